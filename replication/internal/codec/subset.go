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

// fewMembers is the size of the largest set whose subsets are sent as a bit for each member.
const fewMembers = 3

// WriteSubset writes set, which is a subset of within. The empty subset costs one bit, or none if within is empty too.
// Another is its size and the gaps between its members, or between the others if those are fewer.
func WriteSubset(w *wire.Writer, set, within uint64) {
	switch {
	case within == 0:
	case set == 0:
		w.Bits(0, 1)
	default:
		writePlaces(w, bitset.Extract(set, within), bits.OnesCount64(within))
	}
}

// writePlaces writes a set of the first n places that is not empty.
func writePlaces(w *wire.Writer, set uint64, n int) {
	count := bits.OnesCount64(set)
	switch {
	case n == 1:
		w.Bits(1, 1)
		return
	case n <= fewMembers:
		w.Bits(set<<1|1, n+1)
		return
	case 2*count > n:
		set, count = ^set&bitset.LowBits(n), n-count
		w.Bits(0b11, 2)
		w.Gamma(uint64(count))
	default:
		w.Bits(0b01, 2)
		w.Gamma(uint64(count - 1))
	}
	if count == 0 {
		return
	}
	shift := uint(riceShift(count, n)) & 7
	if shift == 0 {
		w.Bits(set, n)
		return
	}
	pending, held := uint64(0), uint(0)
	for ; set != 0; set = set >> 1 >> placeOf(set) {
		gap := uint(placeOf(set))
		size := gap>>shift + 1 + shift
		if held+size > wordBits {
			flush(w, pending, held)
			pending, held = 0, 0
		}
		pending, held = pending|uint64(gap&(1<<shift-1)<<1|1)<<((held+gap>>shift)&63), held+size
	}
	flush(w, pending, held)
}

// ReadSubset undoes [WriteSubset].
func ReadSubset(r *wire.Reader, within uint64) uint64 {
	if within == 0 || !r.Bool() {
		return 0
	}
	return bitset.Deposit(readPlaces(r, bits.OnesCount64(within)), within)
}

func readPlaces(r *wire.Reader, n int) uint64 {
	switch {
	case n == 1:
		return 1
	case n <= fewMembers:
		return r.Bits(n)
	}
	isComplement := r.Bool()
	count, flip := int(min(r.Gamma(), store.BlockSize)), bitset.LowBits(n)
	if !isComplement {
		count, flip = count+1, 0
	}
	if 2*count > n {
		r.Fail(errSubset)
		return 0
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
