package interest

import (
	"math"
	"slices"

	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
)

// gridItem is an entity in the grid.
type gridItem struct {
	position [3]float32
	bucket   uint32
	// entity is the index of the entity's block in the capture, followed by six bits for its place in the block.
	entity uint32
}

// hit is an entity that a search has found, with the square of its distance.
type hit struct {
	entity          uint32
	distanceSquared float32
}

// grid hashes cells into as many buckets as there are entities, so that no position can make it grow.
type grid struct {
	cell         float32
	flat         bool
	found, items []gridItem
	// starts[b] is where bucket b begins in items.
	starts []int32
	// everywhere, near and far have a set of entities for each captured block: those seen from anywhere, those within the
	// current player's radius, and those within the radius plus the hysteresis.
	everywhere, near, far []uint64
	// common has a bit for each block with an entity that is seen from anywhere. inSight adds the blocks that the current
	// player may see.
	common, inSight []uint64
	hits            []hit
}

func (g *grid) cellOf(position [3]float32) (cell [3]int32) {
	for axis, v := range position {
		cell[axis] = int32(max(-1<<30, min(1<<30, math.Floor(float64(v/g.cell)))))
	}
	return cell
}

func (g *grid) bucket(x, y, z int32) uint32 {
	h := (uint32(x)*0x9e3779b1 ^ uint32(y)*0x85ebca77 ^ uint32(z)*0xc2b2ae3d) * 0x27d4eb2f
	return uint32(uint64(h) * uint64(len(g.starts)-1) >> 32)
}

func isFinite(position [3]float32) bool {
	sum := float64(position[0]) + float64(position[1]) + float64(position[2])
	return !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

func (g *grid) sort() {
	g.starts, g.items = store.Zeroed(g.starts, len(g.found)+2), store.Zeroed(g.items, len(g.found))
	g.hits = slices.Grow(g.hits[:0], len(g.found))[:len(g.found)]
	for i := range g.found {
		cell := g.cellOf(g.found[i].position)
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
func within(hits []hit, items []gridItem, centre [3]float32, limit float32) []hit {
	n, x, y, z := 0, centre[0], centre[1], centre[2]
	for i := range items {
		item := &items[i]
		dx, dy, dz := x-item.position[0], y-item.position[1], z-item.position[2]
		distance := dx*dx + dy*dy + dz*dz
		hits[n] = hit{item.entity, distance}
		n += bitset.OneIf(distance <= limit)
	}
	return hits[:n]
}

func (g *grid) mark(hits []hit, nearLimit float32) {
	for _, h := range hits {
		at, place := h.entity>>store.BlockBits, h.entity%store.BlockSize
		g.inSight[at/64] |= 1 << (at % 64)
		g.far[at] |= 1 << place
		g.near[at] |= uint64(bitset.OneIf(h.distanceSquared <= nearLimit)) << place
	}
}
