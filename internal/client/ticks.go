package client

import (
	"math"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/simulation"
)

// Ticks decides how many new network ticks a frame simulates. As a system, it runs just before the stage "ticks".
type Ticks struct {
	pipeline.Stateless
	Sim        *simulation.Simulation
	Level      *Level
	Timing     *Timing
	Connection *Connection
	// MaxPerFrame caps the ticks of one frame.
	MaxPerFrame int64

	// due is how many ticks this frame has, of which left have yet to begin.
	due, left int64
	// backlog is how many more are due than this frame has room for. isCatchingUp is whether later frames will reach them.
	backlog      int64
	isCatchingUp bool
	// reachable is the earliest of the server's ticks that a packet sent now is in time for.
	reachable float64
	// InputDelay is this frame's.
	InputDelay int64
	// isUpToDate is whether the present was simulated before this frame, and hasInput whether the frame has sampled any.
	isUpToDate, hasInput bool
}

func (t *Ticks) Update(*arche.World) {
	due, earlierBacklog := t.countDue(), t.backlog
	t.due = min(due, t.MaxPerFrame)
	t.backlog = due - t.due
	t.isCatchingUp = t.backlog > 0 && t.backlog < earlierBacklog
	t.left, t.reachable = t.due, t.Timing.Clock.Arrival(t.Timing.local)
	t.InputDelay, t.hasInput = t.Timing.Clock.InputDelay(t.Timing.local), false
}

func (t *Ticks) countDue() int64 {
	clock, predictor := t.Timing.Clock, t.Level.Predictor
	t.isUpToDate = false
	// The match stands still while it is handed over.
	if !t.Level.loaded || !predictor.Started() || !clock.Ready() || t.Connection.isWaiting {
		return 0
	}
	due := int64(math.Floor(clock.Present(t.Timing.local))) - ecs.NetTick(t.Sim.Tick)
	t.isUpToDate = due == 0
	if due < -int64(max(2, t.Sim.World.TickRate/4)) {
		// The server has stood still, and we have run on without it.
		predictor.Restart()
	}
	// Far behind, the next snapshot is a shorter way to the present.
	if due <= 0 || due > int64(t.Level.Prediction.InputDepth) {
		return 0
	}
	return due
}

// BeginTick starts the next tick, or reports false if no more are due in this frame.
func (t *Ticks) BeginTick() bool {
	if t.Sim.World.Timeline.EndsNetTick(t.Sim.Tick) {
		if t.left == 0 {
			return false
		}
		t.left--
	}
	t.Level.Predictor.BeginTick()
	return true
}

// inputTick returns the tick that input is taken for, in the one that is running.
func (t *Ticks) inputTick() int64 { return ecs.NetTick(t.Sim.Tick) + t.InputDelay }

// isTooLate reports whether new input for tick would reach the server after it has run that tick, as in a slow frame.
// Predicting with it would be wrong, so it waits for a later tick. A frame's last tick takes it regardless,
// unless the client is catching up over several frames.
func (t *Ticks) isTooLate(tick int64) bool {
	return float64(tick) < t.reachable && (t.left > 0 || t.isCatchingUp)
}
