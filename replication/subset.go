package replication

import (
	"errors"
	"math/bits"

	"github.com/archenet/archenet/wire"
)

var errSubset = errors.New("a set of entities runs past its block")

// riceShift is the Rice parameter that suits count members among n.
func riceShift(count, n int) int { return max(0, bits.Len(uint((n-count)/count))-1) }

func lowBits(n int) uint64 { return ^uint64(0) >> (64 - n) }

// writeSubset writes a set of the first n bits as its size, then the gaps between its members,
// or between the others if those are fewer. The empty set costs one bit.
func writeSubset(w *wire.Writer, set uint64, n int) {
	count := bits.OnesCount64(set)
	w.Gamma(uint64(count))
	if 2*count > n {
		set, count = ^set&lowBits(n), n-count
	}
	if count == 0 {
		return
	}
	shift := riceShift(count, n)
	if shift == 0 {
		w.Bits(set, n)
		return
	}
	for ; set != 0; set >>= bits.TrailingZeros64(set) + 1 {
		gap := uint64(bits.TrailingZeros64(set))
		high := int(gap >> shift)
		w.Bits((gap&lowBits(shift)<<1|1)<<high, high+1+shift)
	}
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
		for at < n && !r.Bool() {
			at += 1 << shift
		}
		if at += int(r.Bits(shift)); at >= n {
			r.Fail(errSubset)
			return 0
		}
		set |= 1 << at
		at++
	}
	return set ^ flip
}
