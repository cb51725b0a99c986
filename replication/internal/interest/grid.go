package interest

import (
	"math"

	"github.com/archenet/archenet/replication/internal/store"
)

// gridItem is an entity in a grid.
type gridItem struct {
	position [3]float32
	// entity is the slot of the entity's block, followed by six bits for its place in the block.
	entity uint32
}

// grid hashes cells into as many buckets as there are entities, so that no position can make it grow.
type grid struct {
	// cell is the width of a cell. flat is true if every item's z is zero.
	cell  float32
	flat  bool
	items []gridItem
	// starts[b] is where bucket b begins in items.
	starts []int32
	// buckets is scratch.
	buckets []uint32
}

// cellOf returns the cell of a coordinate that is not NaN.
func (g *grid) cellOf(v float32) int32 {
	const limit = 1 << 30
	switch cell := math.Floor(float64(v / g.cell)); {
	case cell < -limit:
		return -limit
	case cell > limit:
		return limit
	default:
		return int32(cell)
	}
}

func (g *grid) bucket(x, y, z int32) uint32 {
	h := (uint32(x)*0x9e3779b1 ^ uint32(y)*0x85ebca77 ^ uint32(z)*0xc2b2ae3d) * 0x27d4eb2f
	return uint32(uint64(h) * uint64(len(g.starts)-1) >> 32)
}

// fill makes these the grid's items.
func (g *grid) fill(items []gridItem, cell float32) {
	g.cell, g.flat = cell, true
	g.starts, g.items, g.buckets = store.Zeroed(g.starts, len(items)+2), store.Zeroed(g.items, len(items)), store.Zeroed(g.buckets, len(items))
	for i := range items {
		p, z := &items[i].position, int32(0)
		if p[2] != 0 {
			g.flat, z = false, g.cellOf(p[2])
		}
		g.buckets[i] = g.bucket(g.cellOf(p[0]), g.cellOf(p[1]), z)
		g.starts[g.buckets[i]]++
	}
	for b := 1; b < len(g.starts); b++ {
		g.starts[b] += g.starts[b-1]
	}
	for i, b := range g.buckets {
		g.starts[b]--
		g.items[g.starts[b]] = items[i]
	}
}

// around walks the items of the cells around a position, which include all that are within a cell's width of it.
func (g *grid) around(centre [3]float32, visit func([]gridItem)) {
	if len(g.items) == 0 {
		return
	}
	cellX, cellY, lowZ, highZ := g.cellOf(centre[0]), g.cellOf(centre[1]), int32(0), int32(0)
	if !g.flat {
		lowZ, highZ = g.cellOf(centre[2])-1, g.cellOf(centre[2])+1
	}
	for z := lowZ; z <= highZ; z++ {
		for y := cellY - 1; y <= cellY+1; y++ {
			for x := cellX - 1; x <= cellX+1; x++ {
				b := g.bucket(x, y, z)
				visit(g.items[g.starts[b]:g.starts[b+1]])
			}
		}
	}
}

// isFinite reports whether no coordinate is NaN or infinite. Only then is each difference from itself zero.
func isFinite(p [3]float32) bool { return (p[0]-p[0])+(p[1]-p[1])+(p[2]-p[2]) == 0 }

func distanceSquared(a, b [3]float32) float32 {
	x, y, z := a[0]-b[0], a[1]-b[1], a[2]-b[2]
	return x*x + y*y + z*z
}
