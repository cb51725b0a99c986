package mailbox

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// messageOverhead is what a message counts against a limit on bytes, beyond its content.
const messageOverhead = 64

// Message is one of the game's typed messages, as words.
type Message struct {
	// Kind indexes the game's marked messages.
	Kind  int
	Words []uint64
	// Tick is that of the snapshot which has the entities that the message refers to.
	Tick int64
	// Arrived is when a client received it.
	Arrived time.Time
}

func (m *Message) size() int { return messageOverhead + 8*len(m.Words) }

// Types is a game's marked messages.
type Types []*mark.Type

// NewMessage turns a value into a message. The context says how its references are written.
func NewMessage[M any](types Types, value M, context *layout.Context) (Message, error) {
	kind, err := mark.IndexOf[M](types, "Message")
	if err != nil {
		return Message{}, err
	}
	return Message{Kind: kind, Words: types[kind].Layout.Append(nil, unsafe.Pointer(&value), layout.Quantized, context)}, nil
}

// IsReliable reports whether the message travels on the stream.
func (ts Types) IsReliable(m *Message) bool { return !ts[m.Kind].Unreliable }

// RefersTo reports whether matches accepts any of the message's references. It is not asked about those that are zero.
func (ts Types) RefersTo(m *Message, matches func(reference uint64) bool) (found bool) {
	ts[m.Kind].Layout.EachRef(m.Words, layout.Quantized, func(word *uint64) { found = found || *word != 0 && matches(*word) })
	return found
}

// HasReference reports whether the message refers to any entity.
func (ts Types) HasReference(m *Message) bool {
	return ts.RefersTo(m, func(uint64) bool { return true })
}

// Translated returns the message with each reference replaced. It leaves m's words alone, since mailboxes share them.
func (ts Types) Translated(m Message, translate func(reference uint64) uint64) Message {
	if fields := ts[m.Kind].Layout; fields.HasRefs() {
		m.Words = slices.Clone(m.Words)
		fields.EachRef(m.Words, layout.Quantized, func(word *uint64) { *word = translate(*word) })
	}
	return m
}

// Encode returns the packet of a message. A reliable one has this number, and may take maxReliableBytes.
func (ts Types) Encode(m Message, epoch uint32, number uint64, maxReliableBytes int) ([]byte, error) {
	t, limit := ts[m.Kind], transport.MaxDatagram
	var w wire.Writer
	w.Bits(uint64(protocol.Prefix(protocol.KindMessage, epoch)), 8)
	w.Gamma(uint64(m.Kind))
	if !t.Unreliable {
		limit = maxReliableBytes
		w.Uvarint(number)
	}
	if t.Layout.HasRefs() {
		w.Uvarint(uint64(m.Tick))
	}
	t.Layout.Write(&w, m.Words, layout.Quantized)
	if len(w.Bytes()) > limit {
		return nil, fmt.Errorf("archenet: this %s takes %d bytes, over its limit of %d: %w", t.Name, len(w.Bytes()), limit, transport.ErrLimit)
	}
	return w.Bytes(), nil
}

// decode reads a packet. number is zero for an unreliable message.
func (ts Types) decode(lane transport.Lane, packet []byte) (m Message, number uint64, err error) {
	r := wire.NewReader(packet[1:])
	kind := r.Gamma()
	if kind >= uint64(len(ts)) || ts[kind].Unreliable != (lane == transport.Datagram) {
		return m, 0, errors.New("an unknown message, or one on the wrong lane")
	}
	t := ts[kind]
	m.Kind = int(kind)
	if !t.Unreliable {
		number = r.Uvarint()
	}
	if t.Layout.HasRefs() {
		m.Tick = int64(r.Uvarint())
	}
	m.Words, err = t.Layout.Read(r, nil, layout.Quantized)
	if err != nil {
		return m, 0, fmt.Errorf("a bad %s: %w", t.Name, err)
	}
	return m, number, protocol.ExpectEnd(r)
}
