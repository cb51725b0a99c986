package webtransport

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

// session is a WebTransport session and its one stream, which the embedded interface reads and writes.
// Each of reading and writing, on each of the stream and the datagrams, is for one goroutine at a time.
type session interface {
	io.ReadWriter
	readDatagram() ([]byte, error)
	// awaitRoom waits until QUIC would soon send one more datagram.
	awaitRoom()
	// writeDatagram reports whether QUIC took a copy of the packet.
	writeDatagram(packet []byte) bool
	maxDatagram() int
	// close interrupts all the other methods. Any goroutine may call it.
	close()
}

// kind is the first byte of a packet. A packet is one QUIC datagram, or follows its length on the stream.
type kind byte

const (
	hello kind = 1 + iota
	datagram
	stream
	ping
	goodbye
	credit
)

const (
	maxChunk          = 8 << 10
	maxDatagramPacket = 1 + transport.MaxDatagram
	lengthSize        = 2
)

var helloPayload = binary.LittleEndian.AppendUint16(nil, peer.Version)

// parsePacket reports false unless packet has a known kind, and a length and a lane that suit it.
func parsePacket(lane transport.Lane, packet []byte) (k kind, payload []byte, ok bool) {
	if len(packet) == 0 {
		return 0, nil, false
	}
	k, payload = kind(packet[0]), packet[1:]
	size, isOnStream := len(payload), lane == transport.Stream
	switch k {
	case datagram:
		ok = size <= transport.MaxDatagram
	case ping:
		ok = size == 0
	case hello:
		ok = isOnStream && size >= len(helloPayload)
	case stream, goodbye:
		ok = isOnStream && size > 0
	case credit:
		ok = isOnStream && size == 4
	}
	return k, payload, ok
}

// appendPacket appends a packet as it travels on the stream.
func appendPacket(buffer []byte, k kind, payload []byte) []byte {
	buffer = binary.LittleEndian.AppendUint16(buffer, uint16(1+len(payload)))
	return append(append(buffer, byte(k)), payload...)
}

// readPacket reads the stream's next packet into buffer, which it may replace. One that is too large comes back empty.
func readPacket(from io.Reader, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], lengthSize)[:lengthSize]
	if _, err := io.ReadFull(from, buffer); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint16(buffer))
	if size > 1+maxChunk {
		return buffer[:0], nil
	}
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err := io.ReadFull(from, buffer)
	return buffer, err
}
