package client

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/pipeline"
)

// Sampling is the client's stage "sample input". It gives a coming tick what each player holds, and the waiting actions.
type Sampling[I any] struct {
	pipeline.Stateless
	Sampler *inputlog.Sampler[I]
	Locals  *Locals[I]
	Actions *Actions
	Ticks   *Ticks

	lastTick int64
}

func (s *Sampling[I]) Update(*arche.World) {
	// While the input delay shrinks, some ticks find their input taken already.
	tick := s.Ticks.inputTick()
	if !s.Ticks.Sim.World.Timeline.Repeats && (tick != s.lastTick || !s.Ticks.Timing.Clock.InputDelayVaries()) {
		s.sample(tick)
	}
}

// AfterTicks is the system that samples in a frame that has no tick only because the input delay grows.
func (s *Sampling[I]) AfterTicks(*arche.World) {
	if tick := s.Ticks.inputTick(); s.Ticks.isUpToDate && tick == s.lastTick+1 && s.Ticks.Timing.Clock.InputDelayVaries() {
		s.sample(tick)
	}
}

func (s *Sampling[I]) sample(tick int64) {
	s.lastTick, s.Ticks.hasInput = tick, true
	// A tick that is too late repeats the input before it, as the server will.
	enter := (*inputlog.Sampler[I]).Repeat
	if !s.Ticks.isTooLate(tick) {
		enter = (*inputlog.Sampler[I]).Sample
		s.Actions.stampWaiting(tick)
	}
	enter(s.Sampler, tick)
	for _, local := range s.Locals.Playing {
		enter(local.Sampler, tick)
	}
}
