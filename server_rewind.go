package archenet

import (
	"errors"
	"math"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/rewind"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
)

var errNotServer = errors.New("archenet: only a server can rewind: call it from a system added with RunOnServer")

// Rewind returns target's marked component T as shooter's owner drew it when they made the press that shooter's
// input holds on this tick, whether they watch the target or predict it. Call it from a server's system; the world is not
// changed. The times that the player claims are held to what their link explains, and to [ServerConfig.MaxRewind].
// See [ErrNoPress] and [ErrDidNotExist].
func Rewind[T any](w *arche.World, shooter, target arche.Entity) (T, error) {
	var none T
	r, press, owner := simulation.FindResource[rewind.Rewinder](w), ecs.Get[ecs.Press](w, shooter), ecs.Get[Owner](w, shooter)
	if r == nil {
		return none, errNotServer
	}
	if press == nil || press.Number == 0 || owner == nil {
		return none, ErrNoPress
	}
	return rewind.AsDrawn[T](r, owner.Player, press, target)
}

// RewindTo returns target's marked component T as it truly was at a tick, which may have a fraction. See [ErrNotHeld].
func RewindTo[T any](w *arche.World, target arche.Entity, tick float64) (T, error) {
	if r := simulation.FindResource[rewind.Rewinder](w); r != nil {
		return replication.Rewind[T](r.Capture, target, r.World.Timeline.NetTimeOf(tick))
	}
	var none T
	return none, errNotServer
}

// rewindTicks is MaxRewind in ticks.
func (s *Server[I]) rewindTicks() float64 {
	return float64(s.config.MaxRewind) / float64(s.sim.Tick.Length)
}

// captureDepth is how many ticks a rewind may need. The oldest view was drawn from the snapshot before it.
func (s *Server[I]) captureDepth() int {
	return int(math.Ceil(s.rewindTicks())) + s.game.snapshotInterval() - 1
}
