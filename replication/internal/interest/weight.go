package interest

import (
	"math"
	"math/bits"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/store"
)

// AddWeights adds to priorities, by place, what each of a set of entities gains for one snapshot of waiting. They are in the
// captured block at an index. It is safe on any goroutine unless there is an [Interest.Priority], which it calls.
func (t *Tracker) AddWeights(priorities *[store.BlockSize]float32, player ecs.PlayerID, foci [][3]float32, at int, set uint64) {
	const least = 1e-3
	if len(foci) == 0 && t.rules.Priority == nil {
		for ; set != 0; set &= set - 1 {
			priorities[bits.TrailingZeros64(set)%store.BlockSize]++
		}
		return
	}
	c := t.captured.Blocks[at]
	for ; set != 0; set &= set - 1 {
		member, distance, weight := bits.OnesCount64(c.Live&(set&-set-1)), float32(0), float32(1)
		if len(foci) > 0 {
			distance = distanceToNearest(foci, t.blocks[t.slots[at]].spots[member].position)
			weight = 1 / (1 + 3*min(1, distance/t.rules.Radius))
		}
		if t.rules.Priority != nil {
			weight = t.rules.Priority(player, c.Members[member], distance)
		}
		// The weight stays positive, so that nothing starves, even if the game's function returns NaN.
		if !(weight > least) {
			weight = least
		}
		priorities[bits.TrailingZeros64(set)%store.BlockSize] += min(weight, 1/least)
	}
}

// distanceToNearest returns zero for an entity with no position.
func distanceToNearest(foci [][3]float32, position [3]float32) float32 {
	if !isFinite(position) {
		return 0
	}
	nearest := float32(math.MaxFloat32)
	for _, focus := range foci {
		nearest = min(nearest, distanceSquared(focus, position))
	}
	return float32(math.Sqrt(float64(nearest)))
}
