package archenet

import (
	"fmt"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/timeline"
)

// MaxSpeed is the highest speed that [Server.SetSpeed] takes.
const MaxSpeed = timeline.MaxSpeed

// SetSpeed has the match run at a multiple of the tick rate, from 0 to [MaxSpeed]. Ticks keep their length in the game's
// time, and clients follow with the next snapshot. At 0 no tick runs, but players still join, leave and resume, messages and
// [ServerAction]s go on, and what the server's hooks change is sent.
func (s *Server[I]) SetSpeed(speed float64) error {
	if err := timeline.CheckSpeed(speed); err != nil {
		return fmt.Errorf("archenet: %w", err)
	}
	if speed != s.Speed() {
		s.clock.SetSpeed(speed)
		s.recorder.ChangeSpeed()
	}
	return nil
}

// Speed is what [Server.SetSpeed] last set. It starts at 1.
func (s *Server[I]) Speed() float64 { return s.sim.World.Timeline.Current().Speed }

// Speed is the match's, as of the newest snapshot. It is 0 during a pause.
func (c *Client[I]) Speed() float64 { return c.sim.World.Timeline.Current().Speed }

// unlessIdle is a system of the game's ticks. It does not run in a network tick that has none.
type unlessIdle struct {
	System
	timeline *timeline.Timeline
}

func (s unlessIdle) Update(w *arche.World) {
	if !s.timeline.Idle {
		s.System.Update(w)
	}
}

func (e *endpoint[I]) unlessIdle(system System) System {
	return unlessIdle{system, e.sim.World.Timeline}
}
