package peer

import (
	"fmt"
	"time"
)

// HearDatagram queues a copy of a datagram, if the limits allow.
func (s *State) HearDatagram(now time.Time, data []byte) {
	if !s.allow(now, len(data)) {
		return
	}
	s.heard = true
	if s.inbox.addDatagram(data) {
		s.Drop(ReceiveQueue)
	}
}

// HearControl charges one of the transport's own packets to the peer's rate, and reports whether to
// act on it. Only a keepalive proves that the peer's game is running: the rest is sent in the background.
func (s *State) HearControl(now time.Time, keepalive bool) bool {
	allowed := s.allow(now, 0)
	s.heard = s.heard || allowed && keepalive
	return allowed
}

func (s *State) allow(now time.Time, size int) bool {
	if s.err != nil {
		return s.lingering && size == 0
	}
	reason, ok := s.datagramRate.allow(now, size)
	if ok {
		return true
	}
	s.Drop(reason)
	if reason, ok = s.excess.allow(now, size); ok {
		return false
	}
	limit := fmt.Sprintf("sending faster than PacketsPerSecond, %d", s.Limits.PacketsPerSecond)
	if reason == ByteRate {
		limit = fmt.Sprintf("sending faster than BytesPerSecond, %d", s.Limits.BytesPerSecond)
	}
	s.fail(Flood, codeLimit, ErrLimit, limit)
	return false
}

// AllowStream charges one packet of the stream to the peer's rate. If it reports false, the
// transport holds the packet back or has it sent again.
func (s *State) AllowStream(now time.Time, size int) bool {
	reason, ok := s.streamRate.allow(now, size)
	if !ok {
		s.tally.Drop(reason)
	}
	return ok
}

// StreamFull reports whether the transport should stop calling HearStream until more is received.
func (s *State) StreamFull() bool { return s.err == nil && s.inbox.streamFull() }

// HearStream takes the stream's next bytes.
func (s *State) HearStream(data []byte) {
	if s.err != nil {
		return
	}
	s.heard = true
	if err := s.inbox.addStream(data); err != nil {
		s.fail(MessageSize, codeLimit, ErrLimit, err.Error())
	}
}
