package codec

import (
	"errors"
	"math/bits"

	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

var errSubset = errors.New("a set of entities runs past its block")

// riceShift is the Rice parameter that suits count members among n.
func riceShift(count, n int) int { return max(0, bits.Len8(uint8(n-count)/uint8(count))-1) }

// gammaOf returns what [wire.Writer.Gamma] writes for a value under 2^27, so that it can be joined to other codes.
func gammaOf(v uint64) (code uint64, length uint) {
	k := uint(bits.Len64(v+1)-1) & 31
	return ((v+1)&^(1<<k)<<1 | 1) << k, 2*k + 1
}

// WriteSubset writes a set of the first n bits as its size, then the gaps between its members,
// or between the others if those are fewer. The empty set costs one bit.
func WriteSubset(w *wire.Writer, set uint64, n int) {
	count := bits.OnesCount64(set)
	pending, held := gammaOf(uint64(count))
	if 2*count > n {
		set, count = ^set&bitset.LowBits(n), n-count
	}
	shift := 0
	if count > 0 {
		shift = riceShift(count, n)
		if shift == 0 {
			w.Bits(pending, int(held))
			w.Bits(set, n)
			return
		}
	}
	for ; set != 0; set = set >> 1 >> (bits.TrailingZeros64(set) & 63) {
		gap, k := uint(bits.TrailingZeros64(set)), uint(shift)&7
		size := gap>>k + 1 + k
		if held+size > 56 {
			w.Bits(pending, int(held))
			pending, held = 0, 0
		}
		pending, held = pending|uint64(gap&(1<<k-1)<<1|1)<<((held+gap>>k)&63), held+size
	}
	w.Bits(pending, int(held))
}

func ReadSubset(r *wire.Reader, n int) uint64 {
	size := r.Gamma()
	if size > uint64(n) {
		r.Fail(errSubset)
		return 0
	}
	count, flip := int(size), uint64(0)
	if 2*count > n {
		count, flip = n-count, bitset.LowBits(n)
	}
	if count == 0 {
		return flip
	}
	shift := riceShift(count, n)
	if shift == 0 {
		return r.Bits(n) ^ flip
	}
	set, at := uint64(0), 0
	for range count {
		code := r.Peek()
		high := min(bits.TrailingZeros64(code), store.BlockSize/2)
		r.Skip(high + 1 + shift)
		at += high<<shift | int(code>>(high+1)&bitset.LowBits(shift))
		if at >= n {
			r.Fail(errSubset)
			return 0
		}
		set |= 1 << at
		at++
	}
	return set ^ flip
}
