package server

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/wire"
)

// Send is the server's stage "send". On the ticks that have a snapshot, it sends each player theirs from the newest
// capture, and then the messages that were waiting for one.
type Send[I any] struct {
	pipeline.Stateless
	*Sessions[I]
	// LastID returns the newest ID that has been given out.
	LastID func() ecs.NetID

	feedback wire.Writer
}

// IsSnapshotTick reports whether the running tick ends with a snapshot.
func (ss *Sessions[I]) IsSnapshotTick() bool {
	return ecs.NetTick(ss.sim.Tick)%int64(ss.config.SnapshotInterval) == 0 && ss.sim.World.Timeline.EndsNetTick(ss.sim.Tick)
}

func (send *Send[I]) Update(*arche.World) {
	if !send.IsSnapshotTick() {
		return
	}
	tick := ecs.NetTick(send.sim.Tick)
	for _, s := range send.All {
		if s.Peer != nil {
			send.feedback.Reset()
			send.feedbackFor(s, tick).Write(&send.feedback, send.sim.World.TickRate)
			s.Peer.Note = append(s.Peer.Note[:0], send.feedback.Bytes()...)
			s.Peer.Away = s.Conn == nil || s.End != nil
			s.congestion.TransportRate = 0
			if paced, ok := s.Conn.(interface{ SendRate() int }); ok {
				s.congestion.TransportRate = float64(paced.SendRate())
			}
		}
	}
	send.clock.FollowSpeed()
	send.sender.SetInterval(time.Duration(send.config.SnapshotInterval) * send.clock.NetTickLength())
	send.sender.Send(send.clock.Now)
	for _, s := range send.All {
		if s.Peer != nil {
			sent, _, _ := s.Peer.Sequences()
			s.lag.noteSent(send.clock.Now, sent)
		}
		send.Actions.sendVerdicts(s)
		send.Post.sendDue(s, true)
		if s.Peer != nil && s.Peer.Stats.OverBudget > 0 && !s.warnedOfBudget {
			s.warnedOfBudget = true
			send.sim.Log.Warn("the private section alone is over the Budget, and goes whole: raise it, or have the player predict less", "player", s.Name, "id", s.ID)
		}
	}
	send.Actions.lastID = send.LastID()
	send.sim.WarnOfClamps()
}

// feedbackFor returns the feedback of a player's snapshot. It has the match's speed until they have acknowledged one that did.
func (send *Send[I]) feedbackFor(s *Session[I], tick int64) protocol.Feedback {
	feedback, speeds := s.takeFeedback(tick), send.sim.World.Timeline
	if s.speedChanges != speeds.Changes {
		s.speedChanges, s.speedSentAt = speeds.Changes, tick
	}
	feedback.HasSpeed, feedback.Speed = s.speedChanges > 0 && s.Peer.AckedTick() < s.speedSentAt, speeds.Current()
	return feedback
}

// EndFrame is the system that follows a frame's last tick. It sends the messages that wait for no snapshot, and
// removes the players who have left.
type EndFrame[I any] struct {
	pipeline.Stateless
	*Sessions[I]
}

func (end EndFrame[I]) Update(*arche.World) {
	for _, s := range end.All {
		end.Post.sendDue(s, false)
	}
	end.RemoveLeavers()
}
