package bitset

import (
	"math/bits"
)

func LowBits(n int) uint64 { return ^uint64(0) >> (64 - n) }

func OneIf(condition bool) (n int) {
	if condition {
		n = 1
	}
	return n
}

// isContiguous reports whether a set has no gap.
func isContiguous(set uint64) bool { return (set+set&-set)&set == 0 }

// Extract returns the places, among the members of within, of those that are in set.
func Extract(set, within uint64) (places uint64) {
	if isContiguous(within) {
		return set >> (bits.TrailingZeros64(within) & 63)
	}
	for ; set != 0; set &= set - 1 {
		places |= 1 << bits.OnesCount64(within&(set&-set-1))
	}
	return places
}

// Deposit undoes extract.
func Deposit(places, within uint64) (set uint64) {
	if isContiguous(within) {
		return places << (bits.TrailingZeros64(within) & 63)
	}
	for ; places != 0; places, within = places>>1, within&(within-1) {
		set |= within & -within & -(places & 1)
	}
	return set
}
