package wire

import (
	"errors"
	"math"
	"math/bits"

	"github.com/archenet/archenet/internal/layout"
)

const (
	groupBits = 5 // four bits of data, and one that says whether another group follows
	maxGroups = 16
)

var (
	errLongVarint = errors.New("wire: a varint has more than 16 groups")
	errLongGamma  = errors.New("wire: a gamma code has more than 63 leading zeros")
)

// Zigzag maps 0, -1, 1, -2 to 0, 1, 2, 3, so that numbers near zero get short codes.
func Zigzag(v int64) uint64 { return layout.Zigzag(v) }

// Unzigzag undoes [Zigzag].
func Unzigzag(v uint64) int64 { return layout.Unzigzag(v) }

// Uvarint writes groups of 4 data bits, low group first, each followed by a bit that says whether more follow.
func (w *Writer) Uvarint(v uint64) {
	var code uint64
	n := 0
	for ; v > 15; v >>= 4 {
		code |= (v&15 | 16) << (n & 63)
		n += groupBits
		if n+groupBits > maxStep {
			w.Bits(code, n)
			code, n = 0, 0
		}
	}
	w.Bits(code|v<<(n&63), n+groupBits)
}

// Uvarint reads what [Writer.Uvarint] wrote. More than 16 groups is an error.
func (r *Reader) Uvarint() uint64 {
	var v uint64
	word, held := r.Peek(), min(maxStep, r.BitsLeft())
	for n, shift := groupBits, 0; n <= held; n, shift, word = n+groupBits, shift+4, word>>groupBits {
		v |= word & 15 << (shift & 63)
		if word&16 == 0 {
			r.bits += uint(n)
			return v
		}
	}
	// The varint is longer than what Peek returns, or the input is broken.
	v = 0
	for i := range maxGroups {
		group := r.Bits(groupBits)
		v |= group & 15 << (4 * i)
		if group < 16 {
			return r.unlessFailed(v)
		}
	}
	r.Fail(errLongVarint)
	return 0
}

// Varint writes the [Zigzag] of v as a Uvarint.
func (w *Writer) Varint(v int64) { w.Uvarint(Zigzag(v)) }

// Varint reads what [Writer.Varint] wrote.
func (r *Reader) Varint() int64 { return Unzigzag(r.Uvarint()) }

// Gamma writes the Elias gamma code of v+1: k zeros, a one, and the k bits below the top one.
// So 0 costs 1 bit, 1..2 cost 3, and 3..6 cost 5. It panics on the largest uint64.
func (w *Writer) Gamma(v uint64) {
	if v == math.MaxUint64 {
		panic("wire: the largest uint64 has no gamma code")
	}
	k := bits.Len64(v+1) - 1
	if k < 32 {
		w.Bits(((v+1)<<1|1)<<(k&63), 2*k+1)
		return
	}
	w.Bits(1<<k, k+1)
	w.Bits(v+1, k)
}

// Gamma reads what [Writer.Gamma] wrote. More than 63 zeros is an error.
func (r *Reader) Gamma() uint64 {
	word := r.Peek()
	k := bits.TrailingZeros64(word)
	if n := 2*k + 1; n <= maxStep && n <= r.BitsLeft() {
		r.bits += uint(n)
		top := uint64(1) << (k & 63)
		return (top | word>>((k+1)&63)&(top-1)) - 1
	}
	for k = 0; !r.Bool(); k++ {
		if k == 63 || r.err != nil {
			r.Fail(errLongGamma)
			return 0
		}
	}
	// The one-bit code for 0 always takes the fast path above, so k is at least 1, which Bits needs.
	return r.unlessFailed((1<<k | r.Bits(k)) - 1)
}

// unlessFailed returns v, or 0 if an error means that v was only partly read.
func (r *Reader) unlessFailed(v uint64) uint64 {
	if r.err != nil {
		return 0
	}
	return v
}
