package mirror

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

const (
	// chunkRows have one word of guardedTable.guarded.
	chunkRows = 64
	// Up to walkedRows of a table are counted by walking them. Asking arche takes as long as walking all of its tables.
	walkedRows = 128
	// idleChecks is for how many checks a table may be empty, or far smaller than its copy, before the copy is dropped.
	idleChecks = 600
	idSize     = int(unsafe.Sizeof(ecs.Networked{}))
)

// guard notices when the game touches an entity that should be as the mirror left it. arche has no change detection, so
// the guard copies the entity's memory, in the order of arche's own tables. Comparing whole columns with their copies then
// takes a few nanoseconds an entity. An entity that has moved in its table or left it counts as touched too.
type guard struct {
	world *state.World
	// components are compared. filter leaves out the entities whose memory does not tell the whole of them.
	components []guardedColumn
	filter     arche.MaskFilter
	// withTails are those of the components whose strings and slices are compared too.
	withTails []*state.Component
	// placeOf returns where a replica notes its row in this guard. touched is called when that row is given up for it.
	placeOf func(*replica) *guardedRow
	touched func(*replica)

	// isUsed is false until the first add.
	isUsed bool
	tables []*guardedTable
	byKey  map[tableKey]*guardedTable
	// relations are the relation components among those that are known.
	relations []arche.ID
	known     arche.Mask
	// These filters are kept here so that a query does not allocate.
	sameComponents arche.MaskFilter
	sameTarget     arche.RelationFilter
}

// tableKey names one of arche's tables.
type tableKey struct {
	mask   arche.Mask
	target arche.Entity
}

// guardedTable is the copy of one of arche's tables.
type guardedTable struct {
	key tableKey
	// The first column is Networked, whose ID says which entity a row is.
	columns []guardedColumn
	// rows is the table's length at the last check. idle counts the checks since it last needed most of its copy.
	rows, idle int
	// guarded has a bit for each row that has a copy, and replicas has the replica of each of those.
	guarded  []uint64
	replicas []*replica
	// outside has one for each row, if the table has any of the guard's withTails.
	withTails []*state.Component
	outside   []outside
}

type guardedColumn struct {
	id   arche.ID
	size int
	// live is arche's memory, as of the last check.
	live, copy []byte
}

// guardedRow is a replica's place in a guard. Its zero value is none.
type guardedRow struct {
	table *guardedTable
	row   int
}

func newGuard(w *state.World, placeOf func(*replica) *guardedRow, touched func(*replica)) *guard {
	return &guard{
		world: w, placeOf: placeOf, touched: touched, byKey: map[tableKey]*guardedTable{},
		components: []guardedColumn{{id: w.IDs.Networked, size: idSize}},
		filter:     arche.MaskFilter{Include: arche.All(w.IDs.Networked), Exclude: arche.All(w.IDs.Removed, w.IDs.Simulated, w.IDs.Globals)},
	}
}

// cover has a component compared. If it is not comparable by its memory, no entity that has it is guarded.
func (g *guard) cover(id arche.ID, isComparable bool) {
	info, _ := arche.ComponentInfo(g.world.World, id)
	if !isComparable {
		g.filter.Exclude.Set(id, true)
	} else if size := int(info.Type.Size()); size > 0 {
		g.components = append(g.components, guardedColumn{id: id, size: size})
	}
}

// add starts to guard a replica's entity as it is now. It reports false if it cannot, or not until after the next check.
func (g *guard) add(r *replica) bool {
	w, e := g.world, r.entity
	if !w.Alive(e) {
		return false
	}
	mask := w.Mask(e)
	if !g.filter.Matches(&mask) {
		return false
	}
	g.isUsed = true
	t := g.byKey[g.keyOf(e, &mask)]
	if t == nil {
		return false
	}
	// If arche has moved the table since the last check, the entity is outside the memory that is known.
	ids := t.columns[0].live
	offset := uintptr(w.GetUnchecked(e, w.IDs.Networked)) - uintptr(unsafe.Pointer(unsafe.SliceData(ids)))
	if offset >= uintptr(len(ids)) {
		return false
	}
	row := int(offset) / idSize
	t.reserve()
	if other := t.replicas[row]; other != nil {
		g.giveUp(other)
	}
	if len(t.withTails) > 0 && !t.outside[row].take(w, e, t.withTails) {
		g.touched(r)
		return false
	}
	for _, c := range t.columns {
		copy(c.copy[row*c.size:], c.live[row*c.size:][:c.size])
	}
	t.guarded[row/chunkRows] |= 1 << (row % chunkRows)
	t.replicas[row], *g.placeOf(r) = r, guardedRow{t, row}
	return true
}

// release stops guarding the row, if there is one.
func (place *guardedRow) release() {
	if t := place.table; t != nil {
		t.guarded[place.row/chunkRows] &^= 1 << (place.row % chunkRows)
		t.replicas[place.row], place.table = nil, nil
	}
}

func (g *guard) giveUp(r *replica) {
	g.placeOf(r).release()
	g.touched(r)
}

// reserve makes room for a copy of every row.
func (t *guardedTable) reserve() {
	if len(t.replicas) >= t.rows {
		return
	}
	rows := t.rows + t.rows/2
	t.replicas, t.guarded = grown(t.replicas, rows), grown(t.guarded, rows/chunkRows+1)
	if len(t.withTails) > 0 {
		t.outside = grown(t.outside, rows)
	}
	for i := range t.columns {
		c := &t.columns[i]
		c.copy = grown(c.copy, rows*c.size)
	}
}

// grown returns s with at least this length. What it adds is zero.
func grown[T any](s []T, length int) []T { return append(s, make([]T, max(0, length-len(s)))...) }

// check gives up each entity that is not as it was added.
func (g *guard) check() {
	if !g.isUsed {
		return
	}
	g.findTables()
	for _, t := range g.tables {
		t.idle++
		if t.rows > 0 && len(t.replicas) <= max(8*t.rows, 4*chunkRows) {
			t.idle = 0
		}
		if t.isStale() {
			// With no rows, it gives up every entity.
			t.rows = 0
			delete(g.byKey, t.key)
		}
		g.compare(t)
	}
	g.tables = slices.DeleteFunc(g.tables, (*guardedTable).isStale)
}

func (t *guardedTable) isStale() bool { return t.idle > idleChecks }

// compare gives up the guarded rows of a table that differ from their copies, or that it no longer has.
func (g *guard) compare(t *guardedTable) {
	for chunk, guarded := range t.guarded {
		if guarded == 0 {
			continue
		}
		first := chunk * chunkRows
		rows := max(0, min(chunkRows, t.rows-first))
		// Those beyond the table's end have left it.
		differing := guarded >> rows << rows
		for i := 0; i < len(t.columns) && guarded != differing; i++ {
			differing |= t.columns[i].differing(first, guarded&^differing)
		}
		for rest := guarded &^ differing; rest != 0 && len(t.withTails) > 0; rest &= rest - 1 {
			if !t.outside[first+bits.TrailingZeros64(rest)].isSame() {
				differing |= rest & -rest
			}
		}
		for ; differing != 0; differing &= differing - 1 {
			g.giveUp(t.replicas[first+bits.TrailingZeros64(differing)])
		}
	}
}

// differing returns those of a set of rows that differ from their copies. The set's lowest bit stands for the row first.
func (c *guardedColumn) differing(first int, set uint64) (differing uint64) {
	for set != 0 {
		from := bits.TrailingZeros64(set)
		to := from + bits.TrailingZeros64(^(set >> from))
		set = set >> to << to
		if c.isSame(first+from, first+to) {
			continue
		}
		for row := from; row < to; row++ {
			if !c.isSame(first+row, first+row+1) {
				differing |= 1 << row
			}
		}
	}
	return differing
}

func (c *guardedColumn) isSame(from, to int) bool {
	return bytes.Equal(c.live[from*c.size:to*c.size], c.copy[from*c.size:to*c.size])
}
