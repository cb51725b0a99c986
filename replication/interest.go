package replication

import (
	"math"
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// AlwaysVisible puts an entity in every player's interest, however far away it is.
type AlwaysVisible struct{}

// Interest says who sees what. With the zero value, everyone sees everything.
// A player always sees what they own or predict.
type Interest struct {
	// Locate gives an entity's place. One that has none, or has a [ecs.Key], is visible from anywhere.
	Locate func(e arche.Entity) (place [3]float32, ok bool)
	// An entity enters within Radius of a player's focus, and leaves beyond Radius + Hysteresis.
	Radius, Hysteresis float32
	// Rule can hide an entity that would otherwise be seen.
	Rule func(player ecs.PlayerID, e arche.Entity) bool
	// Priority is how fast a change gains on others while it waits for the budget. The distance is zero without Locate.
	Priority func(player ecs.PlayerID, e arche.Entity, distance float32) float32
}

func (i *Interest) filters() bool { return i.Locate != nil || i.Rule != nil }

// located is an entity in the grid.
type located struct {
	place  [3]float32
	bucket uint32
	// slot is the block's index in the capture, then six bits for the entity.
	slot uint32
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

// locate files every captured entity, once for all clients.
func (s *Sender) locate() {
	g, blocks := &s.grid, s.capture.blocks
	g.everywhere = zeroed(g.everywhere, len(blocks))
	g.cell, g.flat, g.found = s.Interest.Radius+s.Interest.Hysteresis, true, g.found[:0]
	for at, b := range blocks {
		if s.Interest.Locate == nil {
			g.everywhere[at] = b.live
			continue
		}
		for rest := b.live; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			e := b.entities[i]
			place, ok := s.Interest.Locate(e)
			if !ok || s.world.HasUnchecked(e, s.alwaysVisible) || s.world.HasUnchecked(e, s.world.IDs.Key) {
				g.everywhere[at] |= 1 << i
			} else if isFinite(place) {
				g.flat = g.flat && place[2] == 0
				g.found = append(g.found, located{place: place, slot: uint32(at<<blockBits | i)})
			}
		}
	}
	g.sort()
}

func (g *grid) sort() {
	g.starts, g.items = zeroed(g.starts, len(g.found)+2), zeroed(g.items, len(g.found))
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
				for _, item := range g.items[g.starts[b]:g.starts[b+1]] {
					if d := distanceSquared(centre, item.place); d <= g.cell*g.cell {
						g.far[item.slot>>blockBits] |= 1 << (item.slot % blockSize)
						if d <= radius*radius {
							g.near[item.slot>>blockBits] |= 1 << (item.slot % blockSize)
						}
					}
				}
			}
		}
	}
}

// lookAround searches round each of the peer's foci.
func (s *Sender) lookAround(peer *Peer) {
	g := &s.grid
	g.near, g.far = zeroed(g.near, len(g.everywhere)), zeroed(g.far, len(g.everywhere))
	if s.foci = s.foci[:0]; s.Interest.Locate == nil {
		return
	}
	focusOn := func(e arche.Entity) {
		if place, ok := s.Interest.Locate(e); ok && isFinite(place) {
			s.foci = append(s.foci, place)
			g.search(place, s.Interest.Radius)
		}
	}
	if s.world.Alive(peer.Focus) {
		focusOn(peer.Focus)
		return
	}
	for _, entry := range peer.private {
		// A bolt in flight reveals nothing.
		if entry.owned && !s.world.HasUnchecked(entry.entity, s.world.IDs.Origin) {
			focusOn(entry.entity)
		}
	}
}

// visibleIn returns what the peer sees of the capture's block at an index, given what it saw.
func (s *Sender) visibleIn(peer *Peer, at int, saw uint64) uint64 {
	g := &s.grid
	visible := g.everywhere[at] | g.near[at] | g.far[at]&saw
	if rule := s.Interest.Rule; rule != nil {
		for rest := visible; rest != 0; rest &= rest - 1 {
			if !rule(peer.player, s.capture.blocks[at].entities[bits.TrailingZeros64(rest)]) {
				visible &^= rest & -rest
			}
		}
	}
	return visible
}

// weight is what e gains in priority for each snapshot that it waits.
func (s *Sender) weight(peer *Peer, e arche.Entity) float32 {
	const least = 1e-3
	distance, weight := float32(0), float32(1)
	if len(s.foci) > 0 {
		if place, ok := s.Interest.Locate(e); ok && isFinite(place) {
			nearest := float32(math.MaxFloat32)
			for _, focus := range s.foci {
				nearest = min(nearest, distanceSquared(focus, place))
			}
			distance = float32(math.Sqrt(float64(nearest)))
			weight = 1 / (1 + 3*min(1, distance/s.Interest.Radius))
		}
	}
	if s.Interest.Priority != nil {
		weight = s.Interest.Priority(peer.player, e, distance)
	}
	// Nothing may starve, whatever the author's function returns.
	if !(weight > least) {
		return least
	}
	return min(weight, 1/least)
}
