package replication

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/resource"
)

// Captured is the server's resource that has what the newest capture took from its tick.
//
// Internal: games do not need this. Use archenet.OnEmitted.
type Captured struct {
	// Events were emitted in the tick. They are valid until the next is emitted.
	Events []ecs.Emitted
}

// NewCaptureSystem returns the server's stage "capture". It reads the marked components of every networked entity
// into capture, queues the tick's events in sender, and writes the resource [Captured].
//
// Internal: games do not need this. Use archenet.StageCapture.
func NewCaptureSystem(w *arche.World, capture *Capture, sender *Sender) ecs.System {
	return &captureSystem{capture: capture, sender: sender, tick: arche.GetResource[ecs.Tick](w), commands: arche.GetResource[ecs.Commands](w)}
}

type captureSystem struct {
	resource.User[Captured]
	capture  *Capture
	sender   *Sender
	tick     *ecs.Tick
	commands *ecs.Commands
}

func (s *captureSystem) Update(w *arche.World) {
	s.capture.Update(ecs.NetTick(s.tick))
	captured := resource.Of(&s.User, w)
	captured.Events = ecs.TakeEmitted(s.commands)
	s.sender.Announce(ecs.NetTick(s.tick), captured.Events)
}

// Received is the client's resource that has what [Mirror.Apply] returned in this frame.
//
// Internal: games do not need this. Use archenet.Client.OnReconcile.
type Received struct {
	// Changed is whether any of the server's state has come.
	Changed bool
	// Snapshot is the one to reconcile against, or nil if there is no new one.
	Snapshot *Snapshot
}
