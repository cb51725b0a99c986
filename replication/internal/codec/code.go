package codec

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/wire"
)

// code is a fixed prefix code for the misses of a column. With no steps, each miss is written in low bits.
//
// Otherwise a miss of up to low bits is a one and then those bits. A miss that is j bits longer is j zeros, a one, and
// its bits below the top one. From j = steps on, the zeros stop, and j - steps is written as a number in place of the one.
type code struct{ low, steps uint8 }

var errMiss = errors.New("a field's change is wider than the field")

// stepCounts are the steps that a code may have.
var stepCounts = [4]uint8{0, 1, 3, 6}

// wordBits is the most bits that one write or peek is sure to take at once.
const wordBits = 56

func (c code) writeName(w *wire.Writer) {
	w.Bits(uint64(slices.Index(stepCounts[:], c.steps)), 2)
	w.Gamma(uint64(c.low))
}

func readCodeName(r *wire.Reader, width uint8) code {
	steps, low := stepCounts[r.Bits(2)], r.Gamma()
	if low > uint64(width) {
		r.Fail(errChoice)
		return code{}
	}
	return code{uint8(low), steps}
}

// escapeBits returns the size of the number that follows the most zeros.
func (c code) escapeBits(width uint8) uint {
	return uint(bits.Len(uint(max(0, int(width)-int(c.low)-int(c.steps)))))
}

// write writes the misses of a field of some width. A code with no steps must have room for each.
func (c code) write(w *wire.Writer, misses []uint64, width uint8) {
	if c.steps == 0 {
		writeFixed(w, misses, int(c.low))
		return
	}
	low, steps, escape := uint(c.low), uint(c.steps), c.escapeBits(width)
	pending, held := uint64(0), uint(0)
	for _, miss := range misses {
		length := max(uint(bits.Len64(miss)), low)
		longer := length - low
		prefix, prefixBits, restBits := uint64(1)<<(longer&63), longer+1, length-min(longer, 1)
		if longer >= steps {
			prefix, prefixBits = uint64(longer-steps)<<(steps&63), steps+escape
		}
		if held+prefixBits+restBits > wordBits {
			flush(w, pending, held)
			pending, held = 0, 0
			if prefixBits+restBits > wordBits {
				w.Bits(prefix, int(prefixBits))
				w.Bits(miss, int(restBits))
				continue
			}
		}
		pending |= (prefix | miss&(1<<(restBits&63)-1)<<(prefixBits&63)) << (held & 63)
		held += prefixBits + restBits
	}
	flush(w, pending, held)
}

// flush writes the low bits of pending, of which there may be none.
func flush(w *wire.Writer, pending uint64, held uint) {
	if held > 0 {
		w.Bits(pending, int(held))
	}
}

func writeFixed(w *wire.Writer, misses []uint64, size int) {
	if size == 0 {
		return
	}
	for len(misses) > 0 {
		n, pending := min(len(misses), missesInWord(size)), uint64(0)
		for i := n - 1; i >= 0; i-- {
			pending = pending<<(size&63) | misses[i]
		}
		w.Bits(pending, n*size)
		misses = misses[n:]
	}
}

// missesInWord returns how many misses of a size are written or read at once.
func missesInWord(size int) int { return max(1, int(wordBits/uint8(size))) }

// read undoes write.
func (c code) read(r *wire.Reader, misses []uint64, width uint8) {
	if c.steps == 0 {
		readFixed(r, misses, int(c.low))
		return
	}
	low, steps, escape := uint(c.low), uint(c.steps), c.escapeBits(width)
	for i := range misses {
		next := r.Peek()
		longer := uint(bits.TrailingZeros64(next | 1<<(steps&63)))
		prefixBits := longer + 1
		if longer == steps {
			longer, prefixBits = steps+uint(next>>(steps&63))&(1<<(escape&63)-1), steps+escape
		}
		if low+longer > uint(width) {
			r.Fail(errMiss)
			return
		}
		hasTop := min(longer, 1)
		restBits := low + longer - hasTop
		rest := next >> (prefixBits & 63) & (1<<(restBits&63) - 1)
		if prefixBits+restBits > wordBits {
			r.Skip(int(prefixBits))
			rest = r.Bits(int(restBits))
		} else {
			r.Skip(int(prefixBits + restBits))
		}
		misses[i] = uint64(hasTop)<<(restBits&63) | rest
	}
}

func readFixed(r *wire.Reader, misses []uint64, size int) {
	if size == 0 {
		clear(misses)
		return
	}
	mask := ^uint64(0) >> ((64 - size) & 63)
	for len(misses) > 0 {
		n := min(len(misses), missesInWord(size))
		pending := r.Bits(n * size)
		for i := range misses[:n] {
			misses[i], pending = pending&mask, pending>>(size&63)
		}
		misses = misses[n:]
	}
}
