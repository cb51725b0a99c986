// Package lossy models a reliable stream beside unreliable packets, on one direction of a conditioned
// link. A lost segment is sent again one retransmit timeout later, independently of the others, and
// segments are delivered in order. Acknowledgements are not modelled.
package lossy

import (
	"encoding/binary"
	"time"

	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	window = 512
	// minTimeout is KCP's smallest retransmit timeout.
	minTimeout = 30 * time.Millisecond

	unreliable, reliable byte = 0, 1
	reliableHeader            = 1 + 4
)

// Link is what a path needs of a conditioner.
type Link interface {
	Send(now time.Time, payload []byte) bool
	Receive(now time.Time) ([]byte, time.Time, bool)
	RoundTrip() time.Duration
}

// Path is one direction of a link.
type Path struct {
	link     Link
	segments peer.Queue[segment] // from the oldest that is not delivered
	first    uint32              // the number of segments' front
	lost     int
	spare    [][]byte
	scratch  []byte
}

type segment struct {
	packet        []byte
	lost, arrived bool
	resend        time.Time
}

// NewPath returns an empty path over link.
func NewPath(link Link) *Path { return &Path{link: link} }

// Send sends a packet once.
func (p *Path) Send(now time.Time, packet []byte) {
	p.scratch = append(append(p.scratch[:0], unreliable), packet...)
	p.link.Send(now, p.scratch)
}

// Full reports whether the stream's window is used up.
func (p *Path) Full() bool { return p.segments.Len() >= window }

// SendReliably sends a packet until it arrives.
func (p *Path) SendReliably(now time.Time, packet []byte) {
	var buffer []byte
	if last := len(p.spare) - 1; last >= 0 {
		buffer, p.spare = p.spare[last], p.spare[:last]
	}
	buffer = binary.LittleEndian.AppendUint32(append(buffer[:0], reliable), p.first+uint32(p.segments.Len()))
	p.segments.Push(segment{packet: append(buffer, packet...)})
	p.transmit(now, p.segments.At(p.segments.Len()-1))
}

func (p *Path) transmit(now time.Time, s *segment) {
	s.lost = !p.link.Send(now, s.packet)
	if s.lost {
		p.lost++
		s.resend = now.Add(p.link.RoundTrip() + minTimeout)
	}
}

// Resend sends the lost segments whose timeout has passed, and gives the size of each to count.
func (p *Path) Resend(now time.Time, count func(size int)) {
	for i := 0; p.lost > 0 && i < p.segments.Len(); i++ {
		if s := p.segments.At(i); s.lost && !now.Before(s.resend) {
			p.lost--
			p.transmit(now, s)
			count(len(s.packet) - reliableHeader)
		}
	}
}

// Receive returns the next unreliable packet that is due, valid until the next call, and when it
// arrived. The segments that it passes become ready for PeekReliable.
func (p *Path) Receive(now time.Time) (packet []byte, at time.Time, ok bool) {
	for {
		packet, at, ok = p.link.Receive(now)
		if !ok {
			return nil, at, false
		}
		if packet[0] == unreliable {
			return packet[1:], at, true
		}
		if i := binary.LittleEndian.Uint32(packet[1:]) - p.first; i < uint32(p.segments.Len()) {
			p.segments.At(int(i)).arrived = true
		}
	}
}

// PeekReliable returns the next reliable packet in order, if it has arrived.
func (p *Path) PeekReliable() ([]byte, bool) {
	if p.segments.Len() == 0 || !p.segments.At(0).arrived {
		return nil, false
	}
	return p.segments.At(0).packet[reliableHeader:], true
}

// PopReliable discards the packet that PeekReliable returned.
func (p *Path) PopReliable() {
	const maxSpare = 32
	p.first++
	if s := p.segments.Pop(); len(p.spare) < maxSpare {
		p.spare = append(p.spare, s.packet)
	}
}
