package client

import (
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
)

// sentPacket is an input packet that awaits its echo.
type sentPacket struct {
	// sequence is zero once it has been echoed.
	sequence int64
	// at is the local time of its sending.
	at       float64
	coverage inputlog.Coverage
	locals   []localCoverage
}

// localCoverage is what a packet carried of another player on the connection.
type localCoverage struct {
	player   ecs.PlayerID
	coverage inputlog.Coverage
}

// sentPackets remembers the recent input packets. It is a ring that grows with the packets in flight.
type sentPackets struct {
	// maxLength is how many packets an echo can tell apart. Like the ring's length, it is a power of two.
	maxLength    int64
	ring         []sentPacket
	newestEchoed int64
}

// add returns a new packet, for the caller to say what it covers.
func (s *sentPackets) add(sequence int64, at float64) *sentPacket {
	// Half of the ring is for packets that were overtaken.
	const minLength = 128
	if length := int64(len(s.ring)); length < s.maxLength && sequence-s.newestEchoed > length/2 {
		old := s.ring
		s.ring = make([]sentPacket, max(minLength, 2*length))
		for _, kept := range old {
			if kept.sequence != 0 {
				*s.slot(kept.sequence) = kept
			}
		}
	}
	packet := s.slot(sequence)
	*packet = sentPacket{sequence: sequence, at: at, locals: packet.locals[:0]}
	return packet
}

func (s *sentPackets) slot(sequence int64) *sentPacket { return &s.ring[sequence%int64(len(s.ring))] }

// take returns the packet whose sequence has the low bits echo, once.
func (s *sentPackets) take(echo int64) (packet sentPacket, found bool) {
	if len(s.ring) == 0 {
		return packet, false
	}
	slot := s.slot(echo)
	if slot.sequence == 0 || slot.sequence%s.maxLength != echo {
		return packet, false
	}
	packet, slot.sequence = *slot, 0
	s.newestEchoed = max(s.newestEchoed, packet.sequence)
	return packet, true
}
