package archenet

import (
	"errors"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
)

var errNotServer = errors.New("archenet: only a server can rewind: call it from a system added with RunOnServer")

// rewinder is the resource through which a server's systems reach its captures.
type rewinder struct {
	capture  *replication.Capture
	tick     *Tick
	predicts func(PlayerID, arche.Entity) bool
	// limit is the most ticks that a press can look back, and capped counts the presses that wanted more.
	limit  float64
	capped *int64
	// counted are the players whose press on the tick countedAt is in capped.
	counted   []PlayerID
	countedAt int64
}

// viewOf returns the tick that a press looked at, held to the limit.
func (r *rewinder) viewOf(player PlayerID, press *ecs.Press) float64 {
	oldest := float64(r.tick.Number) - r.limit
	if r.countedAt != r.tick.Number {
		r.counted, r.countedAt = r.counted[:0], r.tick.Number
	}
	if press.Seen < oldest && !slices.Contains(r.counted, player) {
		r.counted = append(r.counted, player)
		*r.capped++
	}
	return min(max(press.Seen, oldest), float64(r.tick.Number-1))
}

// Rewind returns target's marked component T as shooter's owner saw it when they made the press that shooter's
// input holds on this tick. Call it from a server's system; the world is not changed. The time that the player claims
// is held to what their link explains, and to [ServerConfig.MaxRewind]. A target that the player predicts
// was not drawn in the past, and is given as the last tick left it. See [ErrNoPress] and [ErrDidNotExist].
func Rewind[T any](w *arche.World, shooter, target arche.Entity) (T, error) {
	var none T
	r, press, owner := simulation.FindResource[rewinder](w), ecs.Get[ecs.Press](w, shooter), ecs.Get[Owner](w, shooter)
	if r == nil {
		return none, errNotServer
	}
	if press == nil || press.Number == 0 || owner == nil {
		return none, ErrNoPress
	}
	if w.Alive(target) && r.predicts(owner.Player, target) {
		return replication.Rewind[T](r.capture, target, float64(r.tick.Number-1))
	}
	return replication.Rewind[T](r.capture, target, r.viewOf(owner.Player, press))
}

// RewindTo is [Rewind] to a tick of your choice, which may have a fraction. See [ErrNotHeld].
func RewindTo[T any](w *arche.World, target arche.Entity, tick float64) (T, error) {
	if r := simulation.FindResource[rewinder](w); r != nil {
		return replication.Rewind[T](r.capture, target, tick)
	}
	var none T
	return none, errNotServer
}
