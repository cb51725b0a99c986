package replication

import (
	"cmp"
	"slices"
)

// settleEvery is how many snapshots pass between looks at whether a pool has outgrown its reserve.
const settleEvery = 64

// pool recycles values. Demand wanders, so one that has run out is later given a reserve, and then seldom allocates again.
type pool[T any] struct {
	// prepare, if set, gives new values their memory.
	prepare func(fresh []T)
	// batch, if set, bounds how many are made at once, and so the reserve.
	batch int

	free       []*T
	made, peak int
	ranOut     bool
}

func (p *pool[T]) grow(n int) {
	fresh := make([]T, max(1, min(n, cmp.Or(p.batch, 1<<14))))
	if p.prepare != nil {
		p.prepare(fresh)
	}
	p.made += len(fresh)
	p.free = slices.Grow(p.free, p.made-len(p.free))[:len(p.free)+len(fresh)]
	// The new ones go underneath, so that memory in use stays in use.
	copy(p.free[len(fresh):], p.free)
	for i := range fresh {
		p.free[len(fresh)-1-i] = &fresh[i]
	}
}

// take returns a value as it was put back, or a new one.
func (p *pool[T]) take() *T {
	if len(p.free) == 0 {
		p.ranOut = true
		p.grow(8 + p.made/2)
	}
	value := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	p.peak = max(p.peak, p.made-len(p.free))
	return value
}

func (p *pool[T]) put(value *T) { p.free = append(p.free, value) }

// settle makes sure of half as much again as the peak, if the pool has run out since the last call. It reports whether it had.
func (p *pool[T]) settle() bool {
	if !p.ranOut {
		return false
	}
	p.ranOut = false
	p.reserve(p.peak + p.peak/2 + 8)
	return true
}

func (p *pool[T]) reserve(total int) {
	if total > p.made {
		p.grow(total - p.made)
	}
}
