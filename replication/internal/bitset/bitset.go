// Package bitset has operations on a set of up to 64 members, which is the bits of one word.
package bitset

import (
	"math/bits"
)

// LowBits returns the set of the n lowest bits.
func LowBits(n int) uint64 { return ^uint64(0) >> (64 - n) }

// OneIf returns 1 if condition is true, and otherwise 0. It compiles without a branch.
func OneIf(condition bool) (n int) {
	if condition {
		n = 1
	}
	return n
}

// isContiguous reports whether a set has no gap.
func isContiguous(set uint64) bool { return (set+set&-set)&set == 0 }

// Extract packs the bits of set, a subset of within, by leaving out the positions that within lacks. It is x86's PEXT.
func Extract(set, within uint64) (places uint64) {
	if isContiguous(within) {
		return set >> (bits.TrailingZeros64(within) & 63)
	}
	for ; set != 0; set &= set - 1 {
		places |= 1 << bits.OnesCount64(within&(set&-set-1))
	}
	return places
}

// Deposit undoes [Extract]. It is x86's PDEP.
func Deposit(places, within uint64) (set uint64) {
	if isContiguous(within) {
		return places << (bits.TrailingZeros64(within) & 63)
	}
	for ; places != 0; places, within = places>>1, within&(within-1) {
		set |= within & -within & -(places & 1)
	}
	return set
}
