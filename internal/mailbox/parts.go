package mailbox

import (
	"errors"
	"fmt"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const (
	// minPartBytes is the least that a part carries, unless it is the last. maxPartBytes is the most.
	minPartBytes, maxPartBytes = 256, 64 << 10
	// maxPartHeaderBytes is room for a part's prefix, type, size and offset.
	maxPartHeaderBytes = 24
)

var errPart = errors.New("a part of a message is empty, out of order or too long")

// appendPart appends the packet that carries message[from:to]. Its type is the first that the game does not have.
func (ts Types) appendPart(packet []byte, w *wire.Writer, message []byte, from, to int) []byte {
	w.Reset()
	w.Bits(uint64(protocol.KindMessage), 8)
	w.Gamma(uint64(len(ts)))
	w.Uvarint(uint64(len(message)))
	w.Uvarint(uint64(from))
	return append(append(packet, w.Bytes()...), message[from:to]...)
}

// Joiner puts together the messages that a server has sent in parts.
type Joiner struct {
	Types Types
	// MaxMessageBytes bounds a whole message.
	MaxMessageBytes int

	// joined is the start of a message of size bytes. It grows with what arrives, and never with what a part claims.
	joined []byte
	size   uint64
}

// Join takes a message's packet from the stream, and returns it unless it is a part. For the last part it returns the whole
// message's packet, and for any other nil.
func (j *Joiner) Join(packet []byte) (whole []byte, err error) {
	var r wire.Reader
	r.Reset(packet[1:])
	if r.Gamma() != uint64(len(j.Types)) || r.Err() != nil {
		return packet, nil
	}
	size, offset := r.Uvarint(), r.Uvarint()
	if r.Err() != nil {
		return nil, r.Err()
	}
	if size > uint64(j.MaxMessageBytes) {
		return nil, protocol.Ended(transport.ErrLimit, fmt.Sprintf("a message of %d bytes is over MaxMessage, %d", size, j.MaxMessageBytes))
	}
	if offset == 0 {
		j.joined, j.size = nil, size
	}
	data := packet[len(packet)-r.BitsLeft()/8:]
	if size != j.size || offset != uint64(len(j.joined)) || len(data) == 0 || offset+uint64(len(data)) > size {
		return nil, errPart
	}
	j.joined = append(j.joined, data...)
	if uint64(len(j.joined)) < size {
		return nil, nil
	}
	whole, j.joined = j.joined, nil
	return whole, nil
}
