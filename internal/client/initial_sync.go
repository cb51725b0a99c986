package client

import "github.com/archenet/archenet/internal/protocol"

// InitialSync is how much of a level's world has come, as the server's feedback says.
type InitialSync struct {
	// Progress never falls, and is 1 only once Finish has reported true.
	Progress float64

	// isComplete is true once a snapshot has said that all has come. completeAt is its tick.
	isComplete bool
	completeAt int64
}

func (s *InitialSync) takeFeedback(feedback protocol.Feedback, tick int64) {
	if feedback.Syncing {
		s.Progress = max(s.Progress, feedback.SyncProgress)
	} else if !s.isComplete {
		s.isComplete, s.completeAt = true, tick
	}
}

// Finish reports true once: when all has come, and the view time has reached it, so that it is drawn too.
func (s *InitialSync) Finish(viewTick float64) bool {
	if !s.isComplete || s.Progress == 1 || viewTick < float64(s.completeAt) {
		return false
	}
	s.Progress = 1
	return true
}
