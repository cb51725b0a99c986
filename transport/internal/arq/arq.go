// Package arq is a reliable stream of bytes (automatic repeat request) on kcp-go's protocol core. It refuses
// the input that would stall or crash that core. The core has no goroutine, socket or lock, so a connection that is idle costs no CPU.
package arq

import (
	"encoding/binary"
	"time"

	"github.com/xtaci/kcp-go/v5"

	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// Interval is how often a busy stream needs Flush.
	Interval = 10 * time.Millisecond
	// MaxSegment is the most that Write takes at once.
	MaxSegment = packet.MaxPayload - kcp.IKCP_OVERHEAD

	window       = 128
	conversation = 1 // the packet around the segments names the connection
)

// Stream is both directions of one KCP conversation. It reads the real clock. The caller locks it.
type Stream struct {
	core     *kcp.KCP
	sizes    peer.Queue[uint16] // of the segments that are not acknowledged
	inFlight int
	ackDue   time.Time // when an ack or a window update last became due; zero once it has been sent
	segment  [MaxSegment]byte
}

// New returns a stream that gives output its packets, of at most packet.MaxPayload bytes.
func New(output func(segments []byte)) *Stream {
	core := kcp.NewKCP(conversation, func(buffer []byte, size int) { output(buffer[:size]) })
	core.SetMtu(packet.MaxPayload)
	core.NoDelay(1, int(Interval/time.Millisecond), 2, 1)
	core.WndSize(window, window)
	return &Stream{core: core}
}

// Writable reports whether the window has room for a segment.
func (s *Stream) Writable() bool { return s.core.WaitSnd() < window }

// Write queues one segment of 1 to MaxSegment bytes.
func (s *Stream) Write(segment []byte) {
	s.core.Send(segment)
	s.sizes.Push(uint16(len(segment)))
	s.inFlight += len(segment)
}

// InFlight is how many written bytes are not acknowledged.
func (s *Stream) InFlight() int { return s.inFlight }

// Input takes a packet from the peer. It reports false, and takes none of it, if it is malformed.
func (s *Stream) Input(segments []byte) bool {
	if !Valid(segments) {
		return false
	}
	s.core.Input(segments, kcp.IKCP_PACKET_REGULAR, false)
	s.ackDue = time.Now()
	for s.sizes.Len() > s.core.WaitSnd() {
		s.inFlight -= int(s.sizes.Pop())
	}
	return true
}

// Valid reports whether a packet is whole segments that the core can safely take. An empty or
// fragmented segment would stall it for good, and an oversized one would make it panic.
func Valid(segments []byte) bool {
	if len(segments) == 0 || len(segments) > packet.MaxPayload {
		return false
	}
	for len(segments) >= kcp.IKCP_OVERHEAD {
		command, fragment, size := segments[4], segments[5], binary.LittleEndian.Uint32(segments[20:])
		if binary.LittleEndian.Uint32(segments) != conversation || fragment != 0 ||
			command < kcp.IKCP_CMD_PUSH || command > kcp.IKCP_CMD_WINS ||
			(command == kcp.IKCP_CMD_PUSH) != (size > 0) || size > uint32(len(segments)-kcp.IKCP_OVERHEAD) {
			return false
		}
		segments = segments[kcp.IKCP_OVERHEAD+size:]
	}
	return len(segments) == 0
}

// Read returns the next segment in order, valid until the next Read, or nil.
func (s *Stream) Read() []byte {
	n := s.core.Recv(s.segment[:])
	if n <= 0 {
		return nil
	}
	s.ackDue = time.Now()
	return s.segment[:n]
}

// Busy reports whether Flush has work, now or later.
func (s *Stream) Busy() bool { return s.inFlight > 0 || !s.ackDue.IsZero() }

// Flush sends what is due. The core flushes at most once an Interval and does not report it, so an ack counts as
// sent only by a Flush that comes more than an Interval after it became due.
func (s *Stream) Flush() {
	if time.Since(s.ackDue) > Interval {
		s.ackDue = time.Time{}
	}
	s.core.Update()
}
