package ws

import (
	"encoding/binary"

	"github.com/archenet/archenet/transport"
)

// kind is the first byte of a packet. A packet is one binary WebSocket message.
type kind byte

const (
	hello kind = 1 + iota
	datagram
	stream
	ping
	goodbye
	mark
	echo
)

const (
	maxChunk  = 8 << 10
	maxPacket = 1 + maxChunk
)

// parsePacket reports false unless packet has a known kind and a length that suits it.
func parsePacket(packet []byte) (k kind, payload []byte, ok bool) {
	if len(packet) == 0 || len(packet) > maxPacket {
		return 0, nil, false
	}
	k, payload = kind(packet[0]), packet[1:]
	switch size := len(payload); k {
	case hello:
		ok = size >= 2
	case datagram:
		ok = size <= transport.MaxDatagram
	case stream, goodbye:
		ok = size > 0
	case ping:
		ok = size == 0
	case mark:
		ok = size == 4
	case echo:
		ok = size == 8
	}
	return k, payload, ok
}

// packetBatch is a batch of packets in one buffer.
type packetBatch struct {
	data []byte
	ends []int
}

func (f *packetBatch) add(k kind, payload []byte) {
	f.data = append(append(f.data, byte(k)), payload...)
	f.ends = append(f.ends, len(f.data))
}

func (f *packetBatch) addNumbers(k kind, numbers ...uint32) {
	payload := make([]byte, 0, 8)
	for _, number := range numbers {
		payload = binary.LittleEndian.AppendUint32(payload, number)
	}
	f.add(k, payload)
}

func (f *packetBatch) all(yield func(packet []byte) bool) {
	start := 0
	for _, end := range f.ends {
		if !yield(f.data[start:end]) {
			return
		}
		start = end
	}
}

func (f *packetBatch) len() int { return len(f.ends) }
func (f *packetBatch) reset()   { f.data, f.ends = f.data[:0], f.ends[:0] }
