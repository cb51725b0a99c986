package server

import "github.com/archenet/archenet/internal/protocol"

// missedEvents counts the events that were sent to a player and never heard, from what the player reports.
// A false report cannot make the count fall, or exceed what was sent.
type missedEvents struct {
	count int64
	// sentEarlier is how many events were sent in the levels before this one.
	sentEarlier int64
}

// take reads a Ready of the present level, in which sent events have been sent so far.
func (m *missedEvents) take(ready protocol.Ready, sent int64) {
	earlier := m.sentEarlier - int64(min(ready.HeardEarlier, uint64(m.sentEarlier)))
	m.count = max(m.count, earlier+int64(min(ready.Missed, uint64(sent))))
}
