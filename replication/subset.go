package replication

import (
	"errors"
	"math/bits"

	"github.com/archenet/archenet/wire"
)

var errSubset = errors.New("a set of entities runs past its block")

// riceShift is the Rice parameter that suits count members among n.
func riceShift(count, n int) int { return max(0, bits.Len8(uint8(n-count)/uint8(count))-1) }

func lowBits(n int) uint64 { return ^uint64(0) >> (64 - n) }

// gammaOf returns what [wire.Writer.Gamma] writes for a value under 2^27, so that it can be joined to other codes.
func gammaOf(v uint64) (code uint64, length uint) {
	k := uint(bits.Len64(v+1)-1) & 31
	return ((v+1)&^(1<<k)<<1 | 1) << k, 2*k + 1
}

// writeSubset writes a set of the first n bits as its size, then the gaps between its members,
// or between the others if those are fewer. The empty set costs one bit.
func writeSubset(w *wire.Writer, set uint64, n int) {
	count := bits.OnesCount64(set)
	pending, held := gammaOf(uint64(count))
	if 2*count > n {
		set, count = ^set&lowBits(n), n-count
	}
	shift := 0
	if count > 0 {
		if shift = riceShift(count, n); shift == 0 {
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

func readSubset(r *wire.Reader, n int) uint64 {
	size := r.Gamma()
	if size > uint64(n) {
		r.Fail(errSubset)
		return 0
	}
	count, flip := int(size), uint64(0)
	if 2*count > n {
		count, flip = n-count, lowBits(n)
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
		high := min(bits.TrailingZeros64(code), blockSize/2)
		r.Skip(high + 1 + shift)
		if at += high<<shift | int(code>>(high+1)&lowBits(shift)); at >= n {
			r.Fail(errSubset)
			return 0
		}
		set |= 1 << at
		at++
	}
	return set ^ flip
}

// isRun reports whether a set has no gap.
func isRun(set uint64) bool { return (set+set&-set)&set == 0 }

// extract returns the places, among the members of within, of those that are in set.
func extract(set, within uint64) (places uint64) {
	if isRun(within) {
		return set >> (bits.TrailingZeros64(within) & 63)
	}
	for ; set != 0; set &= set - 1 {
		places |= 1 << bits.OnesCount64(within&(set&-set-1))
	}
	return places
}

// deposit undoes extract.
func deposit(places, within uint64) (set uint64) {
	if isRun(within) {
		return places << (bits.TrailingZeros64(within) & 63)
	}
	for ; places != 0; places, within = places>>1, within&(within-1) {
		set |= within & -within & -(places & 1)
	}
	return set
}
