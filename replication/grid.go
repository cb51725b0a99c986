package replication

import (
	"math"
	"slices"
)

// located is an entity in the grid.
type located struct {
	place  [3]float32
	bucket uint32
	// slot is the block's index in the capture, then six bits for the entity.
	slot uint32
}

// hit is an entity that a search has found, with the square of its distance.
type hit struct {
	slot     uint32
	distance float32
}

// grid hashes cells into as many buckets as there are entities, so that no position can make it grow.
type grid struct {
	cell         float32
	flat         bool
	found, items []located
	// starts[b] is where bucket b begins in items.
	starts []int32
	// everywhere, near and far have a word for each block of the capture.
	everywhere, near, far []uint64
	// common has a bit for each block with something that is seen from anywhere, and inSight adds one client's own.
	common, inSight []uint64
	hits            []hit
}

func (g *grid) cellOf(place [3]float32) (cell [3]int32) {
	for axis, v := range place {
		cell[axis] = int32(max(-1<<30, min(1<<30, math.Floor(float64(v/g.cell)))))
	}
	return cell
}

func (g *grid) bucket(x, y, z int32) uint32 {
	h := (uint32(x)*0x9e3779b1 ^ uint32(y)*0x85ebca77 ^ uint32(z)*0xc2b2ae3d) * 0x27d4eb2f
	return uint32(uint64(h) * uint64(len(g.starts)-1) >> 32)
}

func isFinite(place [3]float32) bool {
	sum := float64(place[0]) + float64(place[1]) + float64(place[2])
	return !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

func (g *grid) sort() {
	g.starts, g.items = zeroed(g.starts, len(g.found)+2), zeroed(g.items, len(g.found))
	g.hits = slices.Grow(g.hits[:0], len(g.found))[:len(g.found)]
	for i := range g.found {
		cell := g.cellOf(g.found[i].place)
		g.found[i].bucket = g.bucket(cell[0], cell[1], cell[2])
		g.starts[g.found[i].bucket]++
	}
	for b := 1; b < len(g.starts); b++ {
		g.starts[b] += g.starts[b-1]
	}
	for _, item := range g.found {
		g.starts[item.bucket]--
		g.items[g.starts[item.bucket]] = item
	}
}

func distanceSquared(a, b [3]float32) float32 {
	x, y, z := a[0]-b[0], a[1]-b[1], a[2]-b[2]
	return x*x + y*y + z*z
}

// search marks what is within radius of centre as near, and what is within a cell's width as far.
func (g *grid) search(centre [3]float32, radius float32) {
	cell := g.cellOf(centre)
	lowZ, highZ := cell[2]-1, cell[2]+1
	if g.flat {
		lowZ, highZ = 0, 0
	}
	for z := lowZ; z <= highZ; z++ {
		for y := cell[1] - 1; y <= cell[1]+1; y++ {
			for x := cell[0] - 1; x <= cell[0]+1; x++ {
				b := g.bucket(x, y, z)
				g.mark(within(g.hits, g.items[g.starts[b]:g.starts[b+1]], centre, g.cell*g.cell), radius*radius)
			}
		}
	}
}

// within lists the items whose squared distance is at most limit. About a third are, so it does not branch on that.
func within(hits []hit, items []located, centre [3]float32, limit float32) []hit {
	n, x, y, z := 0, centre[0], centre[1], centre[2]
	for i := range items {
		item := &items[i]
		dx, dy, dz := x-item.place[0], y-item.place[1], z-item.place[2]
		distance := dx*dx + dy*dy + dz*dz
		hits[n] = hit{item.slot, distance}
		n += oneIf(distance <= limit)
	}
	return hits[:n]
}

func oneIf(condition bool) (n int) {
	if condition {
		n = 1
	}
	return n
}

func (g *grid) mark(hits []hit, nearLimit float32) {
	for _, h := range hits {
		at, place := h.slot>>blockBits, h.slot%blockSize
		g.inSight[at/64] |= 1 << (at % 64)
		g.far[at] |= 1 << place
		g.near[at] |= uint64(oneIf(h.distance <= nearLimit)) << place
	}
}
