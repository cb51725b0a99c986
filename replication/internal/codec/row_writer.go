package codec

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

// RowWriter codes entities.
type RowWriter struct {
	// Components is how many component types can be sent.
	Components int
	// Meter, if set, gets the bits of each field.
	Meter map[string]int64
	// Metered is the total that Meter has been given since it was last set to zero.
	Metered int
	deltas  deltaWriter
}

// charge adds to the meter, under name, the bits written to w since its length was start.
func (rw *RowWriter) charge(name string, w *wire.Writer, start int) {
	rw.chargeBits(name, w.BitLen()-start)
}

func (rw *RowWriter) chargeBits(name string, n int) {
	rw.Meter[name] += int64(n)
	rw.Metered += n
}

// WriteWhole writes a value that needs no baseline.
func (rw *RowWriter) WriteWhole(w *wire.Writer, v state.Value) {
	w.Bool(v.Shape.Form == layout.Exact)
	for i := 0; i < rw.Components; i += 64 {
		w.Bits(v.Shape.SentSet[i/64], min(64, rw.Components-i))
	}
	rw.writeRaw(w, v)
	rw.writeTails(w, v, nil)
}

func (rw *RowWriter) writeRaw(w *wire.Writer, v state.Value) {
	for i := range v.Shape.Slots {
		slot, start := &v.Shape.Slots[i], w.BitLen()
		if slot.Sparse {
			w.Varint(difference(v.Words[i], 0, slot.Bits))
		} else {
			w.Bits(v.Words[i], int(slot.Bits))
		}
		if rw.Meter != nil {
			rw.charge(slot.Field.Name, w, start)
		}
	}
}

// WriteChange writes v against b, unless v equals the guess. It reports whether it wrote.
func (rw *RowWriter) WriteChange(w *wire.Writer, v state.Value, b *RowBaseline) bool {
	shape := v.Shape
	if shape != b.Shape {
		w.Bits(wholeCode, 3)
		rw.WriteWhole(w, v)
		return true
	}
	width := len(shape.Slots)
	sameTails := !shape.HasTails || slices.Equal(v.Words[width:], b.Base[width:])
	if sameTails && !shape.Turned(v.Words, b.Base) {
		if code, length, ok := b.nudgeCode(v.Words); ok {
			if length > 0 {
				w.Bits(code, int(length))
				rw.chargeNudge(v, b)
			}
			return length > 0
		}
	}
	start := w.BitLen()
	switch size, differs := rw.deltas.write(w, v.Words, b); {
	case !differs && sameTails:
		w.Truncate(start)
		return false
	case size > shape.RawBits+3:
		w.Truncate(start)
		w.Bits(rawCode, 3)
		rw.writeRaw(w, v)
	case rw.Meter != nil:
		for i := range shape.Slots {
			rw.chargeBits(shape.Slots[i].Field.Name, rw.deltas.fields[i].size(v.Words[i], b.Base[i]))
		}
	}
	rw.writeTails(w, v, b.Base)
	return true
}

// chargeNudge gives the meter each field's share of a nudge.
func (rw *RowWriter) chargeNudge(v state.Value, b *RowBaseline) {
	anyOff := false
	for i := 0; rw.Meter != nil && i < len(b.Shape.Guessed); i++ {
		g, length := &b.Shape.Guessed[i], 1
		if v.Words[g.At] != b.guess(g) {
			if anyOff || i < len(b.Shape.Guessed)-1 {
				length++
			}
			anyOff = true
		}
		rw.chargeBits(b.Shape.Slots[g.At].Field.Name, length)
	}
}
