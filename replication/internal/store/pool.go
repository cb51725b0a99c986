package store

import (
	"cmp"
	"slices"
)

// ReplenishEvery is how many snapshots pass between calls of [Pool.Replenish].
const ReplenishEvery = 64

// maxReserve bounds the values that are kept beyond what has been needed, so that a large world at rest pays little for them.
const maxReserve = 256

// Pool recycles values. Demand varies, so a pool that has run out is later given a reserve, and then seldom allocates again.
// One that has been far larger than its demand for a while gives the rest back.
type Pool[T any] struct {
	// Prepare, if set, gives a new value its memory.
	Prepare func(fresh *T)
	// Batch, if set, lowers the bound on the reserve, for values that are large.
	Batch int

	// Each value is allocated by itself, so that one in use does not keep the memory of others.
	free  []*T
	inUse int
	// peaks has the most that were in use in each of the last few periods between calls of Replenish, newest first.
	peaks [3]int
	// floor is a size below which it does not shrink.
	floor  int
	ranOut bool
}

// Take returns a value as it was put back, or a new one.
func (p *Pool[T]) Take() *T {
	if len(p.free) == 0 {
		p.ranOut = true
		p.grow(p.inUse + 1 + p.inUse/8)
	}
	last := len(p.free) - 1
	value := p.free[last]
	p.free, p.inUse = p.free[:last], p.inUse+1
	p.peaks[0] = max(p.peaks[0], p.inUse)
	return value
}

// Put returns a value to the pool, without clearing it.
func (p *Pool[T]) Put(value *T) { p.free, p.inUse = append(p.free, value), p.inUse-1 }

// InUse returns how many values have been taken and not put back.
func (p *Pool[T]) InUse() int { return p.inUse }

// Size returns how many values the pool has, in use or not.
func (p *Pool[T]) Size() int { return p.inUse + len(p.free) }

// Replenish brings the pool to its recent peak plus a reserve, if it has run out since the last call, or if it has
// well over twice that.
func (p *Pool[T]) Replenish() {
	peak := slices.Max(p.peaks[:])
	wanted := max(p.floor, peak+min(peak/2+8, p.batch()))
	if p.ranOut {
		p.grow(wanted)
	} else if p.Size() > 2*wanted+p.batch()/8 {
		p.free = append(make([]*T, 0, wanted), p.free[p.Size()-wanted:]...)
	}
	copy(p.peaks[1:], p.peaks[:])
	p.ranOut, p.peaks[0] = false, p.inUse
}

func (p *Pool[T]) batch() int { return min(cmp.Or(p.Batch, maxReserve), maxReserve) }

// Reserve grows the pool towards a size, below which it will not shrink.
func (p *Pool[T]) Reserve(size int) {
	p.floor = size
	p.grow(size)
}

// grow adds at most one batch of values, towards a size.
func (p *Pool[T]) grow(size int) {
	n := min(size-p.Size(), p.batch())
	if n <= 0 {
		return
	}
	p.free = slices.Grow(p.free, p.inUse+n)[:len(p.free)+n]
	// The new values go to the bottom of the stack, so that recently used ones, which are in the cache, are taken first.
	copy(p.free[n:], p.free)
	for i := n - 1; i >= 0; i-- {
		p.free[i] = new(T)
		if p.Prepare != nil {
			p.Prepare(p.free[i])
		}
	}
}
