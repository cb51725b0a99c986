package audit

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// table is an archetype of the live world: the entities that have one set of components and one relation target.
// arche keeps each of those components in an array, so the audit copies and compares a column at a time.
type table struct {
	key      tableKey
	relation *typeInfo
	entities []arche.Entity
	columns  []*block
	// listedAt is the last tick on which the table had entities.
	listedAt int64
	// placements says, for each shadow, where the table stands there.
	placements [rowOrders]placement
}

type tableKey struct {
	mask   arche.Mask
	target arche.Entity
}

// liveTables is the structure of the live world on this tick.
type liveTables struct {
	all        []*table
	byKey      map[tableKey]*table
	byFirstRow map[arche.Entity]*table
	rows       int
	// networked has the entities that are networked or simulated. The rest are usually the level.
	networked []arche.Entity
	// pool is arche's record of which handles are in use. It is nil until this tick needs it.
	pool  *arche.EntityDump
	query arche.Query
}

// listTables brings a.tables up to date with the live world.
func (a *Auditor) listTables() {
	l, ids := &a.tables, &a.live.IDs
	l.all, l.networked, l.rows, l.pool = l.all[:0], l.networked[:0], 0, nil
	clear(l.byFirstRow)
	eachArchetype(a.live.World, &l.query, func(entities []arche.Entity) {
		t := a.tableAt(&l.query)
		if !sameEntities(t.entities, entities) {
			t.setEntities(entities)
		}
		for _, b := range t.columns {
			b.live = l.query.Get(b.id)
		}
		t.listedAt = a.ticks
		l.all, l.rows = append(l.all, t), l.rows+len(entities)
		l.byFirstRow[entities[0]] = t
		if t.key.mask.Get(ids.Networked) || t.key.mask.Get(ids.Simulated) {
			l.networked = append(l.networked, entities...)
		}
	})
	if len(l.byKey) > len(l.all) {
		maps.DeleteFunc(l.byKey, func(_ tableKey, t *table) bool { return t.listedAt != a.ticks })
	}
}

// tableAt returns the table of the archetype that a query of the live world has reached.
func (a *Auditor) tableAt(query *arche.Query) *table {
	key := tableKey{mask: query.Mask()}
	var relation *typeInfo
	for _, c := range a.components {
		if c.isRelation && key.mask.Get(c.id) {
			relation, key.target = c, query.Relation(c.id)
		}
	}
	t := a.tables.byKey[key]
	if t == nil {
		t = &table{key: key, relation: relation}
		for _, c := range a.components {
			if key.mask.Get(c.id) {
				t.columns = append(t.columns, &block{typeInfo: c, table: t})
			}
		}
		a.tables.byKey[key] = t
	}
	return t
}

// setEntities gives the table other rows, which makes every copy of its columns useless.
func (t *table) setEntities(entities []arche.Entity) {
	t.entities = append(t.entities[:0], entities...)
	for _, b := range t.columns {
		*b = block{typeInfo: b.typeInfo, table: t}
	}
	for order := range t.placements {
		t.placements[order].entities = nil
	}
}

// entityPool returns the live world's handles, both those in use and the free ones.
func (a *Auditor) entityPool() *arche.EntityDump {
	if a.tables.pool == nil {
		pool := a.live.DumpEntities()
		a.tables.pool = &pool
	}
	return a.tables.pool
}

func sameEntities(a, b []arche.Entity) bool {
	return len(a) == len(b) &&
		sameBytes(unsafe.Pointer(unsafe.SliceData(a)), unsafe.Pointer(unsafe.SliceData(b)), len(a)*int(unsafe.Sizeof(arche.Entity{})))
}

// queryFields finds the unexported fields of a query that hold an archetype's entities. arche has no call that returns
// them, and stepping through a large level on every run would cost more than the rest of the audit. The fields are
// looked up on first use, so that a game without the audit does not depend on them.
var queryFields = sync.OnceValue(func() (fields struct{ lastRow, entities []int }) {
	lastRow, _ := reflect.TypeFor[arche.Query]().FieldByName("entityIndexMax")
	access, _ := reflect.TypeFor[arche.Query]().FieldByName("access")
	entities, _ := access.Type.Elem().FieldByName("entityPointer")
	fields.lastRow, fields.entities = lastRow.Index, slices.Concat(access.Index, entities.Index)
	return fields
})

// eachArchetype calls visit with the entities of each archetype that has any, while query stands on the first of them.
// The slice is arche's own, and holds until the next structural change.
func eachArchetype(w *arche.World, query *arche.Query, visit func(entities []arche.Entity)) {
	*query = w.Query(&everything)
	v, fields := reflect.ValueOf(query).Elem(), queryFields()
	for more := query.Next(); more; {
		rows := int(v.FieldByIndex(fields.lastRow).Uint()) + 1
		first := v.FieldByIndex(fields.entities).UnsafePointer()
		visit(unsafe.Slice((*arche.Entity)(first), rows))
		more = query.Step(rows)
	}
}

var everything = arche.All()
