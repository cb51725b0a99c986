package peer

import (
	"encoding/binary"
	"fmt"
)

const (
	// maxUnread is how many bytes of whole messages may wait before the stream is held back.
	maxUnread = mebibyte
	// maxIdleBuffer is the largest stream buffer that is kept once it is empty.
	maxIdleBuffer = 64 << 10
	// smallDatagram is a buffer size that fits a client's inputs and acks, so a server seldom needs full-size buffers.
	smallDatagram = 128
	maxPrefix     = binary.MaxVarintLen32
)

// inbox holds what has arrived until it is received. Adding never overwrites the message that next last returned.
type inbox struct {
	maxDatagrams, maxMessage int

	datagrams    Queue[[]byte]
	spare        [][]byte
	lastReturned []byte

	stream []byte // length-prefixed messages
	read   int    // where the next message to be received starts
	whole  int    // where the last complete message ends
}

// addDatagram queues a copy of data. It reports whether it dropped the oldest to make room.
func (b *inbox) addDatagram(data []byte) (dropped bool) {
	var buffer []byte
	dropped = b.datagrams.Len() >= b.maxDatagrams
	if dropped {
		buffer = b.datagrams.Pop()
	} else if last := len(b.spare) - 1; last >= 0 {
		buffer, b.spare[last], b.spare = b.spare[last], nil, b.spare[:last]
	}
	if buffer == nil && len(data) <= smallDatagram {
		buffer = make([]byte, 0, smallDatagram)
	} else if len(data) > cap(buffer) {
		buffer = make([]byte, 0, MaxDatagram)
	}
	b.datagrams.Push(append(buffer[:0], data...))
	return dropped
}

// addStream appends the stream's next bytes, and finds the messages that they complete. Memory grows with the
// bytes that arrive, never with the length that a message claims.
func (b *inbox) addStream(data []byte) error {
	b.stream = append(b.stream, data...)
	for {
		rest := b.stream[b.whole:]
		size, prefix := binary.Uvarint(rest[:min(len(rest), maxPrefix)])
		switch {
		case prefix == 0 && len(rest) >= maxPrefix:
			return fmt.Errorf("a message's length takes over %d bytes", maxPrefix)
		case size > uint64(b.maxMessage):
			return fmt.Errorf("a message of %d bytes is over MaxMessage, %d", size, b.maxMessage)
		case prefix == 0 || len(rest)-prefix < int(size):
			return nil
		}
		b.whole += prefix + int(size)
	}
}

func (b *inbox) streamFull() bool { return b.whole-b.read >= maxUnread }

func (b *inbox) next() (Lane, []byte, bool) {
	if b.lastReturned != nil && len(b.spare) <= b.maxDatagrams/4 {
		b.spare = append(b.spare, b.lastReturned)
	}
	b.lastReturned = nil
	if b.read > 0 && b.read >= len(b.stream)/2 {
		b.stream, b.whole, b.read = discard(b.stream, b.read), b.whole-b.read, 0
	}
	if b.read < b.whole {
		size, prefix := binary.Uvarint(b.stream[b.read:])
		start := b.read + prefix
		b.read = start + int(size)
		return Stream, b.stream[start:b.read:b.read], true
	}
	if b.datagrams.Len() == 0 {
		return Datagram, nil, false
	}
	b.lastReturned = b.datagrams.Pop()
	return Datagram, b.lastReturned, true
}

// discard removes a buffer's first n bytes, and lets go of a large one that is then mostly empty.
func discard(buffer []byte, n int) []byte {
	if rest := buffer[n:]; cap(buffer) > maxIdleBuffer && len(rest) < cap(buffer)/8 {
		return append([]byte(nil), rest...)
	}
	return buffer[:copy(buffer, buffer[n:])]
}
