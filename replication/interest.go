package replication

import (
	"math"
	"math/bits"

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

// locate files every captured entity, once for all clients.
func (s *Sender) locate() {
	g, blocks := &s.grid, s.capture.blocks
	g.everywhere, g.near, g.far = zeroed(g.everywhere, len(blocks)), zeroed(g.near, len(blocks)), zeroed(g.far, len(blocks))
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
	g.common = zeroed(g.common, (len(blocks)+63)/64)
	for at, set := range g.everywhere {
		if set != 0 {
			g.common[at/64] |= 1 << (at % 64)
		}
	}
	g.sort()
}

// lookAround returns a bit for each of the capture's blocks in which the peer may see something.
// Each must be given to visibleIn, which leaves the grid clean for the next peer.
func (s *Sender) lookAround(peer *Peer) []uint64 {
	g := &s.grid
	if s.foci = s.foci[:0]; s.Interest.Locate == nil {
		return g.common
	}
	g.inSight = append(g.inSight[:0], g.common...)
	for _, entry := range peer.private {
		at, _ := s.capture.search(blockOf(entry.id))
		g.inSight[at/64] |= 1 << (at % 64)
	}
	focusOn := func(e arche.Entity) {
		if place, ok := s.Interest.Locate(e); ok && isFinite(place) {
			s.foci = append(s.foci, place)
			g.search(place, s.Interest.Radius)
		}
	}
	if s.world.Alive(peer.Focus) {
		focusOn(peer.Focus)
		return g.inSight
	}
	for _, entry := range peer.private {
		// A spawn that is not steered, such as a bolt in flight, reveals nothing.
		if entry.owned && (!s.world.HasUnchecked(entry.entity, s.world.IDs.Origin) || s.world.HasUnchecked(entry.entity, s.world.IDs.Press)) {
			focusOn(entry.entity)
		}
	}
	return g.inSight
}

// visibleIn returns what the peer sees of the capture's block at an index, given what it saw.
func (s *Sender) visibleIn(peer *Peer, at int, saw uint64) uint64 {
	g := &s.grid
	visible := g.everywhere[at] | g.near[at] | g.far[at]&saw
	g.near[at], g.far[at] = 0, 0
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
