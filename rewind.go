package archenet

import (
	"errors"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication"
)

var errNotServer = errors.New("archenet: only a server can rewind: call it from a system added with RunOnServer")

// rewinder is the resource through which a server's systems reach its captures.
type rewinder struct {
	capture *replication.Capture
	tick    *Tick
	// limit is the most ticks that a press can look back. capped counts the presses that wanted more, of which last is the latest.
	limit  float64
	capped *int64
	last   ecs.Press
}

// Rewind returns target's marked component T as shooter's owner saw it when they made the press that shooter's
// input holds on this tick. Call it from a server's system; the world is not changed. The time that the player claims
// is held to what their link explains, and to [ServerConfig.MaxRewind]. See [ErrNoPress] and [ErrDidNotExist].
func Rewind[T any](w *arche.World, shooter, target arche.Entity) (T, error) {
	var none T
	r, press := findResource[rewinder](w), ecs.Get[ecs.Press](w, shooter)
	if r == nil {
		return none, errNotServer
	}
	if press == nil || press.Number == 0 {
		return none, ErrNoPress
	}
	oldest := float64(r.tick.Number) - r.limit
	if press.Seen < oldest && *press != r.last {
		*r.capped, r.last = *r.capped+1, *press
	}
	return replication.Rewind[T](r.capture, target, min(max(press.Seen, oldest), float64(r.tick.Number-1)))
}

// RewindTo is [Rewind] to a tick of your choice, which may have a fraction. See [ErrNotHeld].
func RewindTo[T any](w *arche.World, target arche.Entity, tick float64) (T, error) {
	if r := findResource[rewinder](w); r != nil {
		return replication.Rewind[T](r.capture, target, tick)
	}
	var none T
	return none, errNotServer
}
