package replication

import (
	"math/bits"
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
	// sizes has the bits of each field of the last delta.
	sizes []uint8
	run   run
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
	switch size, differs := e.delta(w, v.Words, b); {
	case !differs && sameTails:
		w.Truncate(start)
		return false
	case size > shape.RawBits+3:
		w.Truncate(start)
		w.Bits(rawCode, 3)
		e.raw(w, v)
	case e.meter != nil:
		for i, n := range e.sizes[:width] {
			e.chargeBits(shape.Slots[i].Field.Name, int(n))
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

// delta writes the code and each field's difference, and returns the bits that it took, and whether any field is not as guessed.
func (e *rowWriter) delta(w *wire.Writer, words []uint64, b *basis) (took int, differs bool) {
	slots, guessed, start := b.shape.Slots, b.shape.Guessed, w.BitLen()
	if len(e.sizes) < len(slots) {
		e.sizes = make([]uint8, len(slots))
	}
	words, base, sizes := words[:len(slots)], b.base[:len(slots)], e.sizes[:len(slots)]
	pending, held := uint64(deltaCode), uint(deltaBits)
	for i := range slots {
		slot, guess := &slots[i], base[i]
		if slot.Guess != state.Steady {
			guess, guessed = b.guess(&guessed[0]), guessed[1:]
		}
		// The field's code, up to the bits of its difference, of which there are length.
		code, size, zigzag, length := uint64(0), uint(1), uint64(0), uint(0)
		if word := words[i]; word != guess {
			differs = true
			zigzag = wire.Zigzag(difference(word, guess, slot.Bits))
			length = uint(bits.Len64(zigzag|1) - 1)
			switch {
			case slot.Guess == state.ByRate:
				code, size = shortLength(slot, length)
			case guess == base[i]:
				code, size = plainLength(slot, length)
			case word == base[i]:
				// A trend that has ended leaves the field where the baseline had it.
				code, zigzag, length = 1, 0, 0
			default:
				code, size = shortLength(slot, length)
				code, size = code<<1, size+1
			}
			code, size = code<<1|1, size+1
		}
		if sizes[i] = uint8(size + length); held+size+length > 63 {
			w.Bits(pending, int(held))
			if pending, held = 0, 0; size+length > 63 {
				w.Bits(code, int(size))
				code, size = 0, 0
			}
		}
		pending |= (code | zigzag&^(1<<(length&63))<<(size&63)) << (held & 63)
		held += size + length
	}
	w.Bits(pending, int(held))
	return w.BitLen() - start, differs
}

// shortLength and plainLength say how many bits a nonzero difference has below its leading one.
func shortLength(slot *state.Slot, length uint) (code uint64, size uint) {
	if length < shortLengthMax {
		return uint64(length), shortLengthBits
	}
	return shortLengthMax | uint64(length)<<shortLengthBits, shortLengthBits + uint(slot.LengthBits)
}

// A field that had no guess is as likely to jump as to creep, so spare codes go to the longest lengths.
func plainLength(slot *state.Slot, length uint) (code uint64, size uint) {
	fromTop, spare := uint(slot.Bits)-1-length, spareCodes(slot)
	isShort, long := (fromTop-spare)>>(bits.UintSize-1), fromTop+spare
	return uint64(fromTop&-isShort | (long>>1|long&1<<((slot.LengthBits-1)&7))&(isShort-1)), uint(slot.LengthBits) - isShort
}

// spareCodes is how many lengths take one bit fewer than LengthBits, in a truncated binary code.
func spareCodes(slot *state.Slot) uint { return 1<<(slot.LengthBits&7) - uint(slot.Bits) }
