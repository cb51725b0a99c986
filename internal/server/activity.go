package server

import (
	"slices"
	"time"
)

// activity is what a player had done when that was last looked at.
type activity struct {
	held     []uint64
	presses  int64
	requests uint64
}

// noteActivity moves ActiveAt on if the player's input has changed, or they have pressed something or submitted an action.
func (s *Session[I]) noteActivity(now time.Time) {
	last, held := &s.activity, s.Inputs.Applied().Held
	if !slices.Equal(last.held, held) || last.presses != s.Inputs.Stats.AppliedPresses || last.requests != s.actions.received {
		*last = activity{append(last.held[:0], held...), s.Inputs.Stats.AppliedPresses, s.actions.received}
		s.ActiveAt = now
	}
}
