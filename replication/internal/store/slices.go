package store

import (
	"slices"
)

// Zeroed returns n zero values, in the memory of s if that has room.
func Zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// Refit does for a slice what [Pool.Replenish] does for a pool. The result has the same elements, and room for a reserve
// beyond what is needed, but not for very many more.
func Refit[S ~[]T, T any](s S, needed int) S {
	needed = max(needed, len(s))
	reserve := min(needed+16, maxReserve)
	if spare := cap(s) - needed; spare >= reserve/4 && spare <= needed+8*reserve {
		return s
	}
	return append(make(S, 0, needed+2*reserve), s...)
}
