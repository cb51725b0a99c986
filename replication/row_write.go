package replication

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// A changed row starts with one of four codes, least significant bit first.
const (
	// nudgeCode (0): only guessed fields differ, each by one step at most.
	nudgeCode = 0b0
	// deltaCode (10): each field's difference from its guess.
	deltaCode = 0b01
	// rawCode (110): each field at full width, for motion that cannot be guessed.
	rawCode = 0b011
	// wholeCode (111): another set of components.
	wholeCode = 0b111

	// A guessed field is seldom far off, so its length has a short code, whose last value is an escape.
	shortLengthBits = 3
	shortLengthMax  = 1<<shortLengthBits - 1
)

// rowWriter codes entities.
type rowWriter struct {
	components int
	// meter, if set, gets the bits of each field.
	meter   map[string]int64
	metered int
	guessed []uint64
}

// charge gives the meter what w has gained since it held start bits.
func (e *rowWriter) charge(name string, w *wire.Writer, start int) {
	e.meter[name] += int64(w.BitLen() - start)
	e.metered += w.BitLen() - start
}

// whole writes a value that needs no baseline.
func (e *rowWriter) whole(w *wire.Writer, v state.Value) {
	w.Bool(v.Shape.Form == layout.Exact)
	for i := 0; i < e.components; i += 64 {
		w.Bits(v.Shape.Set[i/64], min(64, e.components-i))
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

// difference is a − b in a field of the given width, the short way round.
func difference(a, b uint64, width uint8) int64 {
	shift := (64 - width) & 63
	return int64((a-b)<<shift) >> shift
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
	e.guessed = append(e.guessed[:0], b.base[:width]...)
	b.guess(e.guessed)
	sameTails := !shape.HasTails || slices.Equal(v.Words[width:], b.base[width:])
	cost, isNudge := 0, sameTails
	for i, guessed := range e.guessed {
		if word := v.Words[i]; word != guessed {
			slot := &shape.Slots[i]
			off := difference(word, guessed, slot.Bits)
			isNudge = isNudge && slot.Guess != state.Steady && (off == 1 || off == -1)
			cost += int(slot.LengthBits) + bits.Len64(wire.Zigzag(off))
		}
	}
	switch {
	case cost == 0 && sameTails:
		return false
	case isNudge:
		w.Bits(nudgeCode, 1)
		e.nudge(w, v)
		return true
	case cost+width > shape.RawBits+1:
		w.Bits(rawCode, 3)
		e.raw(w, v)
	default:
		w.Bits(deltaCode, 2)
		e.delta(w, v, b)
	}
	e.tails(w, v, b.base)
	return true
}

func (e *rowWriter) nudge(w *wire.Writer, v state.Value) {
	anyOff := false
	for n, i := range v.Shape.Guessed {
		slot, start := &v.Shape.Slots[i], w.BitLen()
		off := difference(v.Words[i], e.guessed[i], slot.Bits)
		// If no earlier field is off, the last one must be.
		if anyOff || n < len(v.Shape.Guessed)-1 {
			w.Bool(off != 0)
		}
		if off != 0 {
			w.Bool(off < 0)
			anyOff = true
		}
		if e.meter != nil {
			e.charge(slot.Field.Name, w, start)
		}
	}
}

func (e *rowWriter) delta(w *wire.Writer, v state.Value, b *basis) {
	for i, guessed := range e.guessed {
		slot, word, start := &v.Shape.Slots[i], v.Words[i], w.BitLen()
		if w.Bool(word != guessed); word != guessed {
			// A trend that has ended leaves the field where the baseline had it.
			trended := slot.Guess == state.ByTrend && guessed != b.base[i]
			if trended {
				w.Bool(word == b.base[i])
			}
			if !trended || word != b.base[i] {
				writeDifference(w, slot, difference(word, guessed, slot.Bits))
			}
		}
		if e.meter != nil {
			e.charge(slot.Field.Name, w, start)
		}
	}
}

// writeDifference writes a nonzero difference as its length, then its bits below the leading one.
func writeDifference(w *wire.Writer, slot *state.Slot, off int64) {
	zigzag := wire.Zigzag(off)
	length := bits.Len64(zigzag) - 1
	isShort := slot.Guess != state.Steady && slot.LengthBits > shortLengthBits
	if isShort {
		w.Bits(uint64(min(length, shortLengthMax)), shortLengthBits)
	}
	if slot.LengthBits > 0 && (!isShort || length >= shortLengthMax) {
		w.Bits(uint64(length), int(slot.LengthBits))
	}
	if length > 0 {
		w.Bits(zigzag, length)
	}
}
