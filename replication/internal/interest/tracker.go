package interest

import (
	"math"
	"math/bits"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/store"
)

// Tracker works out what each player sees. For each snapshot, call [Tracker.Update] once. Then for each player call
// [Tracker.Begin], then [Tracker.Include] and [Tracker.FocusOn] as needed, and then the methods that give the result.
type Tracker struct {
	rules         *Interest
	world         *state.World
	captured      *capture.State
	alwaysVisible arche.ID
	grid          grid
	// foci are the positions around which the current player sees.
	foci [][3]float32
}

// NewTracker returns a tracker that applies rules, which may change between snapshots, to a capture.
func NewTracker(rules *Interest, captured *capture.State) Tracker {
	w := captured.World
	return Tracker{rules: rules, world: w, captured: captured, alwaysVisible: arche.ComponentID[AlwaysVisible](w.World)}
}

// Update puts every captured entity in the grid, once for all players.
func (t *Tracker) Update() {
	g, blocks := &t.grid, t.captured.Blocks
	g.everywhere, g.near, g.far = store.Zeroed(g.everywhere, len(blocks)), store.Zeroed(g.near, len(blocks)), store.Zeroed(g.far, len(blocks))
	g.cell, g.flat, g.found = t.rules.Radius+t.rules.Hysteresis, true, g.found[:0]
	for at, b := range blocks {
		if t.rules.Locate == nil {
			g.everywhere[at] = b.Live
			continue
		}
		for rest := b.Live; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			e := b.Entities[i]
			position, ok := t.rules.Locate(e)
			if !ok || t.world.HasUnchecked(e, t.alwaysVisible) || t.world.HasUnchecked(e, t.world.IDs.Key) {
				g.everywhere[at] |= 1 << i
			} else if isFinite(position) {
				g.flat = g.flat && position[2] == 0
				g.found = append(g.found, gridItem{position: position, entity: uint32(at<<store.BlockBits | i)})
			}
		}
	}
	g.common = store.Zeroed(g.common, (len(blocks)+63)/64)
	for at, set := range g.everywhere {
		if set != 0 {
			g.common[at/64] |= 1 << (at % 64)
		}
	}
	g.sort()
}

// Begin starts on a player, and forgets the one before.
func (t *Tracker) Begin() {
	t.foci, t.grid.inSight = t.foci[:0], append(t.grid.inSight[:0], t.grid.common...)
}

// Include adds the block of a captured entity to [Tracker.BlocksInSight].
func (t *Tracker) Include(id ecs.NetID) {
	at, _ := t.captured.Search(store.BlockOf(id))
	t.grid.inSight[at/64] |= 1 << (at % 64)
}

// FocusOn brings what is around e into the player's sight. It needs [Interest.Locate].
func (t *Tracker) FocusOn(e arche.Entity) {
	if position, ok := t.rules.Locate(e); ok && isFinite(position) {
		t.foci = append(t.foci, position)
		t.grid.search(position, t.rules.Radius)
	}
}

// BlocksInSight returns a bit for each captured block in which the player may see something.
// With [Interest.Locate], each must be given to [Tracker.VisibleIn], which leaves the grid clean for the next player.
func (t *Tracker) BlocksInSight() []uint64 { return t.grid.inSight }

// VisibleIn returns the entities that the player sees in the captured block at an index. saw is those that it saw in the
// last snapshot.
func (t *Tracker) VisibleIn(player ecs.PlayerID, at int, saw uint64) uint64 {
	g := &t.grid
	visible := g.everywhere[at] | g.near[at] | g.far[at]&saw
	g.near[at], g.far[at] = 0, 0
	if rule := t.rules.Rule; rule != nil {
		for rest := visible; rest != 0; rest &= rest - 1 {
			if !rule(player, t.captured.Blocks[at].Entities[bits.TrailingZeros64(rest)]) {
				visible &^= rest & -rest
			}
		}
	}
	return visible
}

// Weight is what e gains in priority for each snapshot that it waits.
func (t *Tracker) Weight(player ecs.PlayerID, e arche.Entity) float32 {
	const least = 1e-3
	distance, weight := float32(0), float32(1)
	if len(t.foci) > 0 {
		if position, ok := t.rules.Locate(e); ok && isFinite(position) {
			nearest := float32(math.MaxFloat32)
			for _, focus := range t.foci {
				nearest = min(nearest, distanceSquared(focus, position))
			}
			distance = float32(math.Sqrt(float64(nearest)))
			weight = 1 / (1 + 3*min(1, distance/t.rules.Radius))
		}
	}
	if t.rules.Priority != nil {
		weight = t.rules.Priority(player, e, distance)
	}
	// The weight stays positive, so that nothing starves, even if the game's function returns NaN.
	if !(weight > least) {
		return least
	}
	return min(weight, 1/least)
}
