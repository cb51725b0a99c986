package server

import (
	"slices"
	"time"

	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/protocol"
)

// maxAckWait is how long the time of a snapshot's sending is remembered.
const maxAckWait = 5 * protocol.MaxLag

// lagMeter measures one player's round trip from snapshots and their acks, and says when it is over the limit.
// The sender's own figure is for congestion control, and stands still once acks come later than it keeps packets.
type lagMeter struct {
	roundTrip clock.RoundTrip
	// unacked has the snapshots that no ack has reached, oldest first.
	unacked []sentSnapshot
	// sent and acked are the sequence numbers of the newest datagram sent, and the newest acknowledged.
	sent, acked int64
	// isOverLimit is whether the measured round trip is too long for the player's input to be used.
	isOverLimit bool
	// isLastAckLate is whether the newest ack alone was over the limit, which the mean takes a few more to show.
	isLastAckLate bool
	// isReported is whether the game was last told that the player lags.
	isReported bool
}

type sentSnapshot struct {
	// lastSequence numbers its last datagram.
	lastSequence int64
	at           time.Time
}

// endLevel forgets the snapshots in flight. The next level's datagrams are numbered from the start.
func (m *lagMeter) endLevel() {
	m.unacked, m.sent, m.acked = m.unacked[:0], 0, 0
	m.roundTrip.StopWaiting()
}

// noteSent takes the number of the newest datagram after a snapshot has been sent.
func (m *lagMeter) noteSent(now time.Time, sequence int64) {
	if sequence == m.sent {
		return
	}
	if len(m.unacked) > 0 && now.Sub(m.unacked[0].at) > maxAckWait {
		m.unacked = slices.Delete(m.unacked, 0, 1)
	}
	m.sent, m.unacked = sequence, append(m.unacked, sentSnapshot{sequence, now})
	m.roundTrip.Sent(now)
}

// noteAck takes the newest datagram that an ack names, and how long the client held it.
func (m *lagMeter) noteAck(now time.Time, sequence int64, held time.Duration) {
	if sequence <= m.acked {
		return
	}
	at := slices.IndexFunc(m.unacked, func(s sentSnapshot) bool { return s.lastSequence >= sequence })
	if at < 0 {
		return
	}
	sample := now.Sub(m.unacked[at].at) - held
	m.roundTrip.Answered(now, sample)
	m.isLastAckLate = sample > protocol.MaxLag
	m.acked, m.unacked = sequence, slices.Delete(m.unacked, 0, at)

	// A link that is right at the limit must not switch the player's input on and off.
	limit := protocol.MaxLag
	if m.isOverLimit {
		limit -= protocol.MaxLag / 12
	}
	m.isOverLimit = m.roundTrip.Mean() > limit
}

// RoundTrip is a player's, as it is now.
func (ss *Sessions[I]) RoundTrip(s *Session[I]) time.Duration {
	return s.Link().lag.roundTrip.Current(ss.clock.Now, time.Duration(ss.config.SnapshotInterval)*ss.clock.NetTickLength())
}

// reportLag calls the game's hooks if a player's lag has passed the limit, either way.
func (ss *Sessions[I]) reportLag(s *Session[I]) {
	m := &s.lag
	isLagging := m.isOverLimit || m.roundTrip.Silence(ss.clock.Now) > protocol.MaxLag || m.isReported && m.isLastAckLate
	if isLagging == m.isReported || s.End != nil {
		return
	}
	m.isReported = isLagging
	ss.sim.Log.Info("a player's lag passed the limit", "player", s.Name, "id", s.ID, "over", isLagging)
	for _, hook := range ss.Hooks.Lag {
		hook(s.Player, isLagging)
		for _, local := range s.Locals {
			hook(local.Player, isLagging)
		}
	}
}
