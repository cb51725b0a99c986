package peer

import (
	"fmt"
	"time"
)

// HandleDatagram queues a copy of a datagram, if the limits allow.
func (s *State) HandleDatagram(now time.Time, data []byte) {
	if !s.allow(now, len(data)) {
		return
	}
	s.heard = true
	if s.inbox.addDatagram(data) {
		s.Drop(ReceiveQueue)
	}
}

// AllowControl charges one of the transport's own packets to the peer's rate, and reports whether to act on it.
// Only a keepalive counts as hearing the peer. The others are sent in the background, even while its game is stuck.
func (s *State) AllowControl(now time.Time, keepalive bool) bool {
	allowed := s.allow(now, 0)
	s.heard = s.heard || allowed && keepalive
	return allowed
}

// allow charges a packet to the datagram lane's rate, and ends the connection if the peer keeps going over it.
// After the end it allows only control packets, while the stream drains.
func (s *State) allow(now time.Time, size int) bool {
	if s.err != nil {
		return s.draining && size == 0
	}
	reason, ok := s.datagramLimiter.allow(now, size)
	if ok {
		return true
	}
	s.Drop(reason)
	reason, ok = s.floodLimiter.allow(now, size)
	if ok {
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
	reason, ok := s.streamLimiter.allow(now, size)
	if !ok {
		s.counters.Drop(reason)
	}
	return ok
}

// StreamFull reports whether the transport should stop calling HandleStream until more is received.
func (s *State) StreamFull() bool { return s.err == nil && s.inbox.streamFull() }

// HandleStream queues the stream's next bytes.
func (s *State) HandleStream(data []byte) {
	if s.err != nil {
		return
	}
	s.heard = true
	if err := s.inbox.addStream(data); err != nil {
		s.fail(MessageSize, codeLimit, ErrLimit, err.Error())
	}
}
