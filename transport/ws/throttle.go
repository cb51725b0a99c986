package ws

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport/internal/peer"
)

// messagesPerPacket is how many WebSocket messages may be read for each of PacketsPerSecond. It leaves room for
// both lanes, and for enough datagrams over the limit that the connection sees a flood and ends.
const messagesPerPacket = 4

// throttle is the byte stream under a WebSocket, which it reads no faster than the peer's frames are allowed.
// The WebSocket library consumes pings, pongs and continuation frames itself, so the connection's own limits never
// see them. Here each counts as one packet, and over the rate TCP holds the peer back.
type throttle struct {
	source   io.Reader
	closer   io.Closer
	scanner  frameScanner
	rate     ratelimit.Rate
	bucket   ratelimit.Bucket
	counters *peer.Counters

	closed    chan struct{}
	closeOnce sync.Once
}

func newThrottle(source io.Reader, closer io.Closer, limits peer.Limits, counters *peer.Counters) *throttle {
	packets := float64(limits.PacketsPerSecond)
	return &throttle{
		source: source, closer: closer, counters: counters,
		rate: ratelimit.Rate{PerSecond: packets, Burst: packets}, closed: make(chan struct{}),
	}
}

func (t *throttle) Read(buffer []byte) (int, error) {
	n, err := t.source.Read(buffer)
	messages, otherFrames := t.scanner.scan(buffer[:n])
	cost := float64(messages)/messagesPerPacket + float64(otherFrames)
	debt := cost - t.bucket.Tokens(time.Now(), t.rate)
	t.bucket.Take(cost)
	if debt <= 0 {
		return n, err
	}
	t.counters.Drop(peer.PacketRate)
	select {
	case <-time.After(time.Duration(debt / t.rate.PerSecond * float64(time.Second))):
		return n, err
	case <-t.closed:
		return 0, net.ErrClosed
	}
}

// Close also interrupts a Read that is waiting.
func (t *throttle) Close() error {
	t.closeOnce.Do(func() { close(t.closed) })
	return t.closer.Close()
}

// frameScanner finds the frame headers in a WebSocket's bytes (RFC 6455, section 5.2). It checks nothing:
// the library closes a socket whose frames are not valid.
type frameScanner struct {
	header      [14]byte
	headerBytes int    // how much of the current header has arrived
	payloadLeft uint64 // how much of the current payload has not
}

// scan takes the next bytes, and counts the frames whose headers end in them: those that begin a message, and the rest.
func (s *frameScanner) scan(data []byte) (messages, otherFrames int) {
	const opcodeMask, opcodeText, opcodeBinary = 0x0f, 1, 2
	for len(data) > 0 {
		if s.payloadLeft > 0 {
			skipped := min(s.payloadLeft, uint64(len(data)))
			s.payloadLeft -= skipped
			data = data[skipped:]
			continue
		}
		s.header[s.headerBytes] = data[0]
		s.headerBytes++
		data = data[1:]
		length, complete := payloadLength(s.header[:s.headerBytes])
		if !complete {
			continue
		}
		s.headerBytes, s.payloadLeft = 0, length
		if opcode := s.header[0] & opcodeMask; opcode == opcodeText || opcode == opcodeBinary {
			messages++
		} else {
			otherFrames++
		}
	}
	return messages, otherFrames
}

// payloadLength reads the length in a frame's header, if the whole header is there.
func payloadLength(header []byte) (length uint64, complete bool) {
	const maskedBit, maskingKeySize, length16, length64 = 0x80, 4, 126, 127
	if len(header) < 2 {
		return 0, false
	}
	extendedSize := len(header) - 2
	if header[1]&maskedBit != 0 {
		extendedSize -= maskingKeySize
	}
	switch short := header[1] &^ maskedBit; {
	case short == length16 && extendedSize == 2:
		return uint64(binary.BigEndian.Uint16(header[2:])), true
	case short == length64 && extendedSize == 8:
		return binary.BigEndian.Uint64(header[2:]), true
	default:
		return uint64(short), short < length16 && extendedSize == 0
	}
}
