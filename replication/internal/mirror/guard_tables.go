package mirror

import (
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// findTables notes the length and the memory of each of arche's tables that the guard's filter matches. arche does not
// list its tables, but a query walks them one after another, each from its first row.
func (g *guard) findTables() {
	for _, t := range g.tables {
		t.rows = 0
		for i := range t.columns {
			t.columns[i].live = nil
		}
	}
	query := g.world.Query(&g.filter)
	for more := query.Next(); more; {
		mask := query.Mask()
		t := g.tableOf(g.keyOf(query.Entity(), &mask))
		first := query.Entity()
		t.rows = 1
		for more = query.Next(); more && g.isIn(&query, &t.key); more = query.Next() {
			t.rows++
			if t.rows == walkedRows {
				t.rows = g.countRows(&t.key)
				more = query.Step(t.rows - walkedRows + 1)
				break
			}
		}
		for i := range t.columns {
			c := &t.columns[i]
			c.live = unsafe.Slice((*byte)(g.world.GetUnchecked(first, c.id)), t.rows*c.size)
		}
	}
}

// isIn reports whether a query is at a row of the table.
func (g *guard) isIn(query *arche.Query, key *tableKey) bool {
	return query.Mask() == key.mask && g.targetOf(query.Entity(), &key.mask) == key.target
}

func (g *guard) countRows(key *tableKey) int {
	g.sameComponents = key.mask.Exclusive()
	var filter arche.Filter = &g.sameComponents
	if _, hasRelation := g.relationIn(&key.mask); hasRelation {
		g.sameTarget = arche.NewRelationFilter(&g.sameComponents, key.target)
		filter = &g.sameTarget
	}
	query := g.world.Query(filter)
	rows := query.Count()
	query.Close()
	return rows
}

func (g *guard) tableOf(key tableKey) *guardedTable {
	t := g.byKey[key]
	if t == nil {
		t = &guardedTable{key: key}
		for _, c := range g.components {
			if key.mask.Get(c.id) {
				t.columns = append(t.columns, c)
			}
		}
		for _, c := range g.withTails {
			if key.mask.Get(c.ID) {
				t.withTails = append(t.withTails, c)
			}
		}
		g.byKey[key], g.tables = t, append(g.tables, t)
	}
	return t
}

// keyOf returns the table of an entity that has this mask.
func (g *guard) keyOf(e arche.Entity, mask *arche.Mask) tableKey {
	if !g.known.Contains(mask) {
		for _, id := range g.world.Ids(e) {
			if info, _ := arche.ComponentInfo(g.world.World, id); info.IsRelation && !g.known.Get(id) {
				g.relations = append(g.relations, id)
			}
			g.known.Set(id, true)
		}
	}
	return tableKey{*mask, g.targetOf(e, mask)}
}

func (g *guard) targetOf(e arche.Entity, mask *arche.Mask) arche.Entity {
	if id, found := g.relationIn(mask); found {
		return g.world.Relations().GetUnchecked(e, id)
	}
	return arche.Entity{}
}

func (g *guard) relationIn(mask *arche.Mask) (id arche.ID, found bool) {
	for _, id := range g.relations {
		if mask.Get(id) {
			return id, true
		}
	}
	return id, false
}
