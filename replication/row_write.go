package replication

import (
	"slices"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// A changed row starts with one of four codes, least significant bit first.
// The shortest (0) is a nudge: only guessed fields differ, each by one step at most.
const (
	// deltaCode (10): each field's difference from its guess.
	deltaCode, deltaBits = 0b01, 2
	// rawCode (110): each field at full width, for motion that cannot be guessed.
	rawCode = 0b011
	// wholeCode (111): another set of components.
	wholeCode = 0b111
)

// rowWriter codes entities.
type rowWriter struct {
	components int
	// meter, if set, gets the bits of each field.
	meter   map[string]int64
	metered int
	deltas  deltaWriter
	run     run
	// misses has how far each row is off its guesses, a field to a lane.
	misses lanes
}

// charge gives the meter what w has gained since it held start bits.
func (e *rowWriter) charge(name string, w *wire.Writer, start int) {
	e.chargeBits(name, w.BitLen()-start)
}

func (e *rowWriter) chargeBits(name string, n int) {
	e.meter[name] += int64(n)
	e.metered += n
}

// whole writes a value that needs no baseline.
func (e *rowWriter) whole(w *wire.Writer, v state.Value) {
	w.Bool(v.Shape.Form == layout.Exact)
	for i := 0; i < e.components; i += 64 {
		w.Bits(v.Shape.SentSet[i/64], min(64, e.components-i))
	}
	e.raw(w, v)
	e.tails(w, v, nil)
}

func (e *rowWriter) raw(w *wire.Writer, v state.Value) {
	for i := range v.Shape.Slots {
		slot, start := &v.Shape.Slots[i], w.BitLen()
		if slot.Sparse {
			w.Varint(difference(v.Words[i], 0, slot.Bits))
		} else {
			w.Bits(v.Words[i], int(slot.Bits))
		}
		if e.meter != nil {
			e.charge(slot.Field.Name, w, start)
		}
	}
}

// tails writes each tail, or with a baseline, only those that changed.
func (e *rowWriter) tails(w *wire.Writer, v state.Value, base []uint64) {
	if !v.Shape.HasTails {
		return
	}
	at := len(v.Shape.Slots)
	for piece := range v.Pieces() {
		if piece.Tail == nil {
			continue
		}
		changed, start := true, w.BitLen()
		if base != nil {
			end := at + 1 + int(base[at])
			changed, at = !slices.Equal(piece.Tail, base[at+1:end]), end
			w.Bool(changed)
		}
		if changed {
			piece.Layout.WriteTail(w, piece.Tail, v.Shape.Form)
		}
		if e.meter != nil {
			e.charge(piece.Name+".(strings and slices)", w, start)
		}
	}
}

// change writes v against b, unless v is just as guessed. It reports whether it wrote.
func (e *rowWriter) change(w *wire.Writer, v state.Value, b *basis) bool {
	shape := v.Shape
	if shape != b.shape {
		w.Bits(wholeCode, 3)
		e.whole(w, v)
		return true
	}
	width := len(shape.Slots)
	sameTails := !shape.HasTails || slices.Equal(v.Words[width:], b.base[width:])
	if sameTails && !shape.Turned(v.Words, b.base) {
		if code, length, ok := b.nudge(v.Words); ok {
			if length > 0 {
				w.Bits(code, int(length))
				e.chargeNudge(v, b)
			}
			return length > 0
		}
	}
	start := w.BitLen()
	switch size, differs := e.deltas.write(w, v.Words, b); {
	case !differs && sameTails:
		w.Truncate(start)
		return false
	case size > shape.RawBits+3:
		w.Truncate(start)
		w.Bits(rawCode, 3)
		e.raw(w, v)
	case e.meter != nil:
		for i := range shape.Slots {
			e.chargeBits(shape.Slots[i].Field.Name, e.deltas.fields[i].size(v.Words[i], b.base[i]))
		}
	}
	e.tails(w, v, b.base)
	return true
}

// chargeNudge gives the meter each field's share of a nudge.
func (e *rowWriter) chargeNudge(v state.Value, b *basis) {
	anyOff := false
	for i := 0; e.meter != nil && i < len(b.shape.Guessed); i++ {
		g, length := &b.shape.Guessed[i], 1
		if v.Words[g.At] != b.guess(g) {
			if anyOff || i < len(b.shape.Guessed)-1 {
				length++
			}
			anyOff = true
		}
		e.chargeBits(b.shape.Slots[g.At].Field.Name, length)
	}
}
