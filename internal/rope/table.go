package rope

import (
	"maps"
	"weak"
)

// Table names ropes, so that two have the same name only if they have the same elements. A name is a hash, and so is the
// same in every table, unless another list has taken it.
//
// A table does not keep a rope alive: whoever keeps a name must keep its rope too. Its zero value is ready. Any number of
// goroutines may call Find, while none calls Intern.
type Table struct {
	entries map[uint64]entry
	// sweepAt is the number of entries at which those of collected ropes are dropped.
	sweepAt    int
	collisions uint64
}

type entry struct {
	rope weak.Pointer[Rope]
	kind uint64
}

// Intern returns the table's rope with the elements of r, which may be r, and its name. Ropes whose elements are read in
// different ways must differ in kind.
func (t *Table) Intern(r *Rope, kind uint64) (*Rope, uint64) {
	const spareNames = 1 << 63
	name := Mix(Mix(kind, r.hash), uint64(r.count)) &^ spareNames
	if e := t.entries[name]; e.rope != (weak.Pointer[Rope]{}) {
		switch known := e.rope.Value(); {
		case known == nil:
		case e.kind == kind && equal(known, r):
			return known, name
		default:
			t.collisions++
			name = spareNames | t.collisions
		}
	}
	if len(t.entries) >= t.sweepAt {
		t.sweep()
	}
	t.entries[name] = entry{weak.Make(r), kind}
	return r, name
}

func (t *Table) sweep() {
	if t.entries == nil {
		t.entries = map[uint64]entry{}
	}
	maps.DeleteFunc(t.entries, func(_ uint64, e entry) bool { return e.rope.Value() == nil })
	t.sweepAt = 2*len(t.entries) + 64
}

// Clone returns a table that finds the same ropes, and that later calls of Intern leave alone.
func (t *Table) Clone() *Table { return &Table{entries: maps.Clone(t.entries)} }

// Find returns the rope with a name that Intern gave.
func (t *Table) Find(name uint64) *Rope {
	r := t.entries[name].rope.Value()
	if r == nil {
		panic("archenet: a fault in archenet: words name a collection that nothing has kept")
	}
	return r
}

func equal(a, b *Rope) bool {
	var inA, inB Cursor
	inA.OpenRope(a)
	inB.OpenRope(b)
	return a.count == b.count && Match(&inA, 0, &inB, 0, a.count) == a.count
}
