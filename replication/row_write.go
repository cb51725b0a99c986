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
	run     run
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
	e.guessed = append(e.guessed[:0], b.base[:width]...)
	b.guessAll(e.guessed)
	cost, slots, words := 0, shape.Slots[:len(e.guessed)], v.Words[:len(e.guessed)]
	for i, guessed := range e.guessed {
		length := bits.Len64(wire.Zigzag(difference(words[i], guessed, slots[i].Bits)))
		cost += length + int(slots[i].LengthBits)&(-length>>8)
	}
	switch {
	case cost == 0 && sameTails:
		return false
	case cost+width > shape.RawBits+1:
		w.Bits(rawCode, 3)
		e.raw(w, v)
	default:
		e.delta(w, v, b)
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

func (e *rowWriter) delta(w *wire.Writer, v state.Value, b *basis) {
	slots, words := v.Shape.Slots[:len(e.guessed)], v.Words[:len(e.guessed)]
	pending, held := uint64(deltaCode), uint(2)
	for i, guessed := range e.guessed {
		slot, word := &slots[i], words[i]
		// The field's code, up to the bits of its difference, of which there are length.
		code, size, zigzag, length := uint64(0), uint(1), uint64(0), uint(0)
		if word != guessed {
			// A trend that has ended leaves the field where the baseline had it.
			trended := slot.Guess == state.ByTrend && guessed != b.base[i]
			if code, size = 1, 1+uint(oneIf(trended)); trended && word == b.base[i] {
				code = 0b11
			} else {
				zigzag = wire.Zigzag(difference(word, guessed, slot.Bits))
				length = uint(bits.Len64(zigzag) - 1)
				prefix, prefixSize := lengthCode(slot, length, trended || slot.Guess == state.ByRate)
				code, size = code|prefix<<(size&63), size+prefixSize
			}
		}
		if held+size+length > 56 {
			w.Bits(pending, int(held))
			pending, held = 0, 0
		}
		if size+length > 56 {
			w.Bits(code, int(size))
			w.Bits(zigzag, int(length-1))
			pending, held = zigzag>>(length-1)&1, 1
		} else {
			pending |= (code | zigzag&^(1<<(length&63))<<(size&63)) << (held & 63)
			held += size + length
		}
		if e.meter != nil {
			e.chargeBits(slot.Field.Name, int(size+length))
		}
	}
	w.Bits(pending, int(held))
}

// lengthCode says how many bits a nonzero difference has below its leading one.
func lengthCode(slot *state.Slot, length uint, wasGuessed bool) (code uint64, size uint) {
	switch {
	case !wasGuessed:
		// A field that had no guess is as likely to jump as to creep, so spare codes go to the longest lengths.
		fromTop, spare := uint(slot.Bits)-1-length, spareCodes(slot)
		if fromTop < spare {
			return uint64(fromTop), uint(slot.LengthBits) - 1
		}
		long := uint64(fromTop + spare)
		return long>>1 | long&1<<((slot.LengthBits-1)&7), uint(slot.LengthBits)
	case length < shortLengthMax:
		return uint64(length), shortLengthBits
	}
	return shortLengthMax | uint64(length)<<shortLengthBits, shortLengthBits + uint(slot.LengthBits)
}

// spareCodes is how many lengths take one bit fewer than LengthBits, in a truncated binary code.
func spareCodes(slot *state.Slot) uint { return 1<<(slot.LengthBits&7) - uint(slot.Bits) }
