package client

import "github.com/archenet/archenet/internal/protocol"

// resourceShare is the most of the progress that stands for large resources.
const resourceShare = 0.5

// InitialSync is how much of a level's world has come, as the server's feedback says.
type InitialSync struct {
	// Progress never falls, and is 1 only once Finish has reported true.
	Progress float64

	// isComplete is true once a snapshot has said that all has come. completeAt is its tick.
	isComplete bool
	completeAt int64
	// hasFeedback is true from the first private section, which waits for large resources. resources is their part of Progress.
	hasFeedback bool
	resources   float64
}

// takeTransfers notes how much of the large resources has come.
func (s *InitialSync) takeTransfers(share float64) {
	if !s.hasFeedback {
		s.resources = max(s.resources, resourceShare*share)
		s.Progress = s.resources
	}
}

func (s *InitialSync) takeFeedback(feedback protocol.Feedback, tick int64) {
	s.hasFeedback = true
	if feedback.Syncing {
		s.Progress = max(s.Progress, s.resources+(1-s.resources)*feedback.SyncProgress)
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
