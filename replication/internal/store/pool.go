package store

import (
	"cmp"
	"slices"
)

// ReplenishEvery is how many snapshots pass between calls of [Pool.Replenish].
const ReplenishEvery = 64

// Pool recycles values. Demand varies, so a pool that has run out is later given a reserve, and then seldom allocates again.
type Pool[T any] struct {
	// Prepare, if set, gives new values their memory.
	Prepare func(fresh []T)
	// Batch, if set, bounds how many are made at once, and so the reserve.
	Batch int

	free       []*T
	Made, peak int
	ranOut     bool
}

func (p *Pool[T]) grow(n int) {
	fresh := make([]T, max(1, min(n, cmp.Or(p.Batch, 1<<14))))
	if p.Prepare != nil {
		p.Prepare(fresh)
	}
	p.Made += len(fresh)
	p.free = slices.Grow(p.free, p.Made-len(p.free))[:len(p.free)+len(fresh)]
	// The new values go to the bottom of the stack, so that recently used ones, which are in the cache, are taken first.
	copy(p.free[len(fresh):], p.free)
	for i := range fresh {
		p.free[len(fresh)-1-i] = &fresh[i]
	}
}

// Take returns a value as it was put back, or a new one.
func (p *Pool[T]) Take() *T {
	if len(p.free) == 0 {
		p.ranOut = true
		p.grow(8 + p.Made/2)
	}
	value := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	p.peak = max(p.peak, p.Made-len(p.free))
	return value
}

// Put returns a value to the pool, without clearing it.
func (p *Pool[T]) Put(value *T) { p.free = append(p.free, value) }

// Replenish grows the pool to one and a half times its peak use, if it has run out since the last call. It reports whether
// it had.
func (p *Pool[T]) Replenish() bool {
	if !p.ranOut {
		return false
	}
	p.ranOut = false
	p.Reserve(p.peak + p.peak/2 + 8)
	return true
}

// Reserve grows the pool towards so many values in all.
func (p *Pool[T]) Reserve(total int) {
	if total > p.Made {
		p.grow(total - p.Made)
	}
}

// InUse returns how many values have been taken and not put back.
func (p *Pool[T]) InUse() int { return p.Made - len(p.free) }

// Zeroed returns n zero values, in the memory of s if that has room.
func Zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

// Refit gives a slice room for at least half as many again as it has, and gives back its memory if it has far more. Call it
// every [ReplenishEvery] snapshots.
func Refit[S ~[]T, T any](s S) S {
	const slack = 16
	if cap(s) >= len(s)+len(s)/2+slack/2 && cap(s) <= 8*(len(s)+slack) {
		return s
	}
	return append(make(S, 0, 3*len(s)+slack), s...)
}
