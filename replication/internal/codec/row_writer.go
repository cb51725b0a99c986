package codec

import (
	"slices"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// RowWriter codes entities.
type RowWriter struct {
	// Components is how many component types can be sent.
	Components int
	// Meter, if set, gets the bits of each field.
	Meter map[string]int64
	// Metered is the total that Meter has been given since it was last set to zero.
	Metered int
	// Transferred has the tails to code resources against, in place of their baselines'.
	Transferred []Transferred
	group       group
	batch       batch
	chooser     chooser
}

// charge adds to the meter, under name, the bits written to w since its length was start.
func (rw *RowWriter) charge(name string, w *wire.Writer, start int) {
	n := w.BitLen() - start
	rw.Meter[name] += int64(n)
	rw.Metered += n
}

// WriteWhole writes a value that needs no baseline.
func (rw *RowWriter) WriteWhole(w *wire.Writer, v state.Value) { rw.writeReshaped(w, v, state.Value{}) }

// writeReshaped writes a value's shape and fixed words whole, and its tails against a baseline of any shape, or of none.
func (rw *RowWriter) writeReshaped(w *wire.Writer, v, base state.Value) {
	w.Bool(v.Shape.Form == layout.Exact && !v.Shape.IsPacked)
	for i := 0; i < rw.Components; i += 64 {
		w.Bits(v.Shape.SentSet[i/64], min(64, rw.Components-i))
	}
	rw.writeRaw(w, v)
	rw.writeTails(w, v, base)
}

func (rw *RowWriter) writeRaw(w *wire.Writer, v state.Value) {
	for i := range v.Shape.Slots {
		slot, start := &v.Shape.Slots[i], w.BitLen()
		if slot.Sparse {
			unused := 64 - slot.Bits
			w.Varint(int64(v.Words[i]<<unused) >> unused)
		} else {
			w.Bits(v.Words[i], int(slot.Bits))
		}
		if rw.Meter != nil {
			rw.charge(slot.Field.Name, w, start)
		}
	}
}

// WriteEntity writes one entity against a baseline that is age ticks old.
func (rw *RowWriter) WriteEntity(w *wire.Writer, now, base state.Value, age int64) {
	rw.group.gatherEntity(now.Words, base, age)
	reshaped := uint64(bitset.OneIf(now.Shape != base.Shape))
	rw.writeGroup(w, reshaped, store.AllRows, store.AllRows, func(uint64) (state.Value, state.Value) { return now, base })
}

// rowValues returns a row's value now and in the baseline.
type rowValues func(bit uint64) (now, base state.Value)

// writeGroup writes the gathered group: the exceptions, what changed in them, and the columns. reshaped is the rows whose
// shape is no longer the group's. changed and turned are as in [Block].
func (rw *RowWriter) writeGroup(w *wire.Writer, reshaped, changed, turned uint64, values rowValues) {
	g := &rw.group
	rows := g.rows &^ reshaped
	g.findMoving(rows)
	newTails := g.findNewTails(rows&turned, values)
	exceptions := g.findExceptions(rows&changed, rows&turned, newTails)

	WriteSubset(w, exceptions|reshaped, g.rows)
	WriteSubset(w, reshaped, exceptions|reshaped)
	for i := 0; exceptions != 0 && i < len(g.shape.Parts); i++ {
		if part := &g.shape.Parts[i]; part.From < part.To {
			WriteSubset(w, g.changed[i], exceptions)
		}
	}
	g.eachColumn(exceptions, func(c *column) { rw.writeColumn(w, c) })
	if g.shape.HasTails {
		WriteSubset(w, newTails, exceptions)
	}
	for ; newTails != 0; newTails &= newTails - 1 {
		now, base := values(newTails & -newTails)
		rw.writeTails(w, now, base)
	}
	for ; reshaped != 0; reshaped &= reshaped - 1 {
		now, base := values(reshaped & -reshaped)
		rw.writeReshaped(w, now, base)
	}
}

func (rw *RowWriter) writeColumn(w *wire.Writer, c *column) {
	start, expected := w.BitLen(), c.choice
	misses := rw.chooser.choose(&rw.group, c)
	rw.group.writeChoice(w, c, expected)
	c.code.write(w, misses, c.slot.Bits)
	if rw.Meter != nil {
		rw.charge(c.slot.Field.Name, w, start)
	}
}

// findNewTails returns those of rows whose tails are not the baseline's.
func (g *group) findNewTails(rows uint64, values rowValues) (newTails uint64) {
	for fixed := len(g.shape.Slots); g.shape.HasTails && rows != 0; rows &= rows - 1 {
		now, base := values(rows & -rows)
		if !slices.Equal(now.Words[fixed:], base.Words[fixed:]) {
			newTails |= rows & -rows
		}
	}
	return newTails
}

// findExceptions adds to exceptions the rows that have changed in anything but the motion of a moving component, and
// returns them. It sets g.changed. Only the rows of changed can differ at all, and only those of turned in a steady field.
func (g *group) findExceptions(changed, turned, exceptions uint64) uint64 {
	slots := g.shape.Slots
	clear(g.changed[:len(g.shape.Parts)])
	compare := func(at int, rows uint64) uint64 {
		found := &g.changed[slots[at].Part]
		if rows&^*found != 0 {
			*found |= rowsThatDiffer(&g.now, &g.base, at, rows&^*found)
		}
		return *found
	}
	for at := range slots {
		if slots[at].IsMotion {
			exceptions |= compare(at, changed&^g.moving[slots[at].Part])
		} else {
			exceptions |= compare(at, turned)
		}
	}
	for _, at := range g.shape.Motion() {
		compare(at, exceptions&g.moving[slots[at].Part])
	}
	return exceptions
}
