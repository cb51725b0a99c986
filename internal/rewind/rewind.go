// Package rewind is lag compensation. From the server's captures it makes the view that a player had of an entity when they
// pressed: an interpolation between two snapshots if they watch it, and their prediction if they predict it.
package rewind

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// Rewinder is the resource through which a server's systems reach its captures.
type Rewinder struct {
	World   *state.World
	Capture *replication.Capture
	Tick    *ecs.Tick
	// SnapshotInterval is the ticks between two snapshots.
	SnapshotInterval int64
	// Limit is the most ticks that a press can look back, and Capped counts the presses that wanted more.
	Limit  float64
	Capped *int64
	// Predicts reports whether a player predicts a living entity.
	Predicts func(ecs.PlayerID, arche.Entity) bool
	// FoundPredicted is told each time that Predicts is true.
	FoundPredicted func(ecs.PlayerID, arche.Entity)
	// InputChanged reports whether the input of a living entity had a press on a tick, or held something new.
	InputChanged func(e arche.Entity, tick int64) bool

	// counted are the players whose press on the tick countedAt is in Capped.
	counted   []ecs.PlayerID
	countedAt int64
}

// AsDrawn returns target's component as a player drew it when they made a press, which is this tick's.
func AsDrawn[T any](r *Rewinder, player ecs.PlayerID, press *ecs.Press, target arche.Entity) (T, error) {
	newest, times := ecs.NetTick(r.Tick)-1, press.Drawn
	isPredicted := r.World.Alive(target) && r.Predicts(player, target)
	if isPredicted {
		r.FoundPredicted(player, target)
	}
	switch {
	case times == drawn.Times{} && isPredicted:
		return replication.Rewind[T](r.Capture, target, float64(newest))
	case times == drawn.Times{}:
		return replication.Rewind[T](r.Capture, target, r.limited(player, press.Seen))
	case !isPredicted:
		return pastOf[T](r, target).watched(r.limited(player, press.Seen), times)
	}
	return pastOf[T](r, target).predicted(player, times)
}

// limited holds a tick that a player claims to the limit and to the newest capture. It counts each press that is over the limit once.
func (r *Rewinder) limited(player ecs.PlayerID, tick float64) float64 {
	oldest := float64(ecs.NetTick(r.Tick)) - r.Limit
	if r.countedAt != ecs.NetTick(r.Tick) {
		r.counted, r.countedAt = r.counted[:0], ecs.NetTick(r.Tick)
	}
	if tick < oldest && !slices.Contains(r.counted, player) {
		r.counted = append(r.counted, player)
		*r.Capped++
	}
	return min(max(tick, oldest), float64(ecs.NetTick(r.Tick)-1))
}
