package peer

import "encoding/binary"

// Outbox turns messages into a stream of bytes, each behind its length.
type Outbox struct {
	stream []byte
	taken  int
}

// Len is how many bytes are waiting.
func (b *Outbox) Len() int { return len(b.stream) - b.taken }

func (b *Outbox) add(message []byte) {
	if b.taken > 0 && b.taken >= len(b.stream)/2 {
		b.stream, b.taken = discard(b.stream, b.taken), 0
	}
	b.stream = append(binary.AppendUvarint(b.stream, uint64(len(message))), message...)
}

// Take removes and returns up to limit bytes. They are valid until the next message is sent.
func (b *Outbox) Take(limit int) []byte {
	data := b.stream[b.taken:][:min(limit, b.Len())]
	b.taken += len(data)
	if b.Len() == 0 && cap(b.stream) > maxIdleBuffer {
		*b = Outbox{}
	}
	return data
}
