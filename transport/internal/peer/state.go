// Package peer is the part of a connection that is the same on every transport: its queues, limits,
// timeout, counters and end. It does no I/O and takes no lock.
//
//   - For one end of a connection, see [State].
//   - To repeat a goodbye over a link that loses packets, see [GoodbyeSender].
//   - For a listener's statistics, see [Counters].
package peer

import (
	"fmt"
	"time"
)

const (
	// Version is the transport protocol's version.
	Version = 1
	// MaxDatagram is what a sealed packet of 1,200 bytes leaves for its payload.
	MaxDatagram = 1170
	// HelloInterval is how often a client repeats its hello.
	HelloInterval = 100 * time.Millisecond

	keepaliveInterval = 200 * time.Millisecond
)

// Lane is how a message travels.
type Lane uint8

// The lanes.
const (
	Datagram Lane = iota
	Stream
)

func (l Lane) String() string {
	switch l {
	case Datagram:
		return "datagram"
	case Stream:
		return "stream"
	}
	return fmt.Sprintf("lane %d", uint8(l))
}

// State is one end of a connection.
type State struct {
	Limits Limits
	// Outbox holds the stream's bytes until the transport takes them.
	Outbox Outbox
	// InFlight is how many bytes the transport has taken and the peer has not yet got.
	InFlight int

	remote   string
	maxSend  int
	counters *Counters
	stats    Stats
	inbox    inbox

	datagramLimiter, streamLimiter limiter
	floodLimiter                   limiter // counts datagrams that were dropped for their rate, and ends the connection when it runs out

	opened   bool
	err      error
	goodbye  []byte // what the peer should be told, if anything
	draining bool   // the stream may still be delivered before the goodbye

	updated    bool // Update has been called
	lastUpdate time.Time

	heard      bool          // the peer has been heard since the last Update
	sinceHeard time.Duration // what counts towards the timeout: the peer's silence, without this process's own pauses

	sentSinceUpdate bool          // a datagram or a keepalive has been sent since the last Update
	sinceSent       time.Duration // decides when a keepalive is due
}

// New returns the state of a connection that is not yet open. Remote names the peer in errors.
func New(limits Limits, role Role, counters *Counters, remote string) *State {
	own := limits.For(role)
	return &State{
		Limits: own, remote: remote, counters: counters, maxSend: limits.For(role.other()).MaxMessage,
		inbox:           inbox{maxDatagrams: own.ReceiveQueue, maxMessage: own.MaxMessage},
		datagramLimiter: newLimiter(own, 1, 1), streamLimiter: newLimiter(own, 1, 1), floodLimiter: newLimiter(own, 0.1, 3),
	}
}

// Open marks the handshake as done.
func (s *State) Open() {
	if s.Connecting() {
		s.opened, s.heard = true, true
		s.counters.accepted.Add(1)
		s.counters.open.Add(1)
	}
}

// Connecting reports whether the connection has neither opened nor ended.
func (s *State) Connecting() bool { return !s.opened && s.err == nil }

// Opened reports whether the handshake ever finished.
func (s *State) Opened() bool { return s.opened }

// Streaming reports whether the transport should be sending the stream.
func (s *State) Streaming() bool { return s.opened && (s.err == nil || s.draining) }

// Err is why the connection ended, or nil.
func (s *State) Err() error { return s.err }

// Update notices timeouts, and reports whether a keepalive is due.
func (s *State) Update(now time.Time) (keepalive bool) {
	var step time.Duration
	if s.updated {
		step = max(now.Sub(s.lastUpdate), 0)
	}
	s.updated, s.lastUpdate = true, now
	if s.err != nil {
		return false
	}
	timeout := s.Limits.Timeout
	if !s.opened {
		timeout = s.Limits.ConnectTimeout
	}
	if s.heard {
		s.heard, s.sinceHeard, s.stats.Silence = false, 0, 0
	} else {
		// A long step means that this process was paused and may not have been listening, so only part of it counts.
		s.sinceHeard += min(step, timeout/3+1)
		s.stats.Silence += step
	}
	switch {
	case s.sinceHeard < timeout:
	case s.opened:
		s.fail(Timeout, codeTimeout, ErrTimeout, fmt.Sprintf("nothing heard for %v", timeout))
	default:
		s.End(s.NoAnswer())
	}
	s.sinceSent += step
	if s.sentSinceUpdate {
		s.sentSinceUpdate, s.sinceSent = false, step
	}
	s.sentSinceUpdate = s.opened && s.err == nil && s.sinceSent >= min(keepaliveInterval, timeout/8)
	return s.sentSinceUpdate
}

// NoAnswer is the error for a handshake that ran out of time.
func (s *State) NoAnswer() error {
	return fmt.Errorf("%w from %s within %v", ErrNoAnswer, s.remote, s.Limits.ConnectTimeout)
}

// Send queues a stream message, or reports whether the transport should send a datagram now.
func (s *State) Send(lane Lane, data []byte) (sendDatagram bool, err error) {
	switch {
	case s.err != nil:
		return false, s.err
	case lane == Datagram && len(data) > MaxDatagram:
		return false, fmt.Errorf("%w: a datagram of %d bytes is over MaxDatagram, %d", ErrLimit, len(data), MaxDatagram)
	case lane == Datagram:
		s.sentSinceUpdate = s.opened
		return s.opened, nil
	case lane != Stream:
		return false, fmt.Errorf("transport: there is no %v: use Datagram or Stream", lane)
	case len(data) > s.maxSend:
		return false, fmt.Errorf("%w: a message of %d bytes is over MaxMessage, %d", ErrLimit, len(data), s.maxSend)
	case s.Backlog()+len(data) > s.Limits.StreamBacklog:
		s.fail(StreamBacklog, codeBacklog, ErrBacklog, fmt.Sprintf("over StreamBacklog, %d bytes", s.Limits.StreamBacklog))
		return false, s.err
	}
	s.Outbox.add(data)
	return false, nil
}

// Backlog is how many bytes of the stream the peer has yet to get.
func (s *State) Backlog() int { return s.Outbox.Len() + s.InFlight }

// Receive returns the next message, valid until the next call.
func (s *State) Receive() (Lane, []byte, bool) { return s.inbox.next() }

// Stats returns the counts so far.
func (s *State) Stats() Stats {
	stats := s.stats
	stats.StreamBacklog = s.Backlog()
	return stats
}

// CountSent counts one packet that was sent.
func (s *State) CountSent(size int) {
	s.stats.PacketsSent++
	s.stats.BytesSent += uint64(size)
	s.counters.CountSent(size)
}

// CountReceived counts one packet that arrived.
func (s *State) CountReceived(size int) {
	s.stats.PacketsReceived++
	s.stats.BytesReceived += uint64(size)
	s.counters.CountReceived(size)
}

// Drop counts one packet that was thrown away.
func (s *State) Drop(reason DropReason) {
	s.stats.Drops++
	s.counters.Drop(reason)
}
