package mailbox

import (
	"errors"
	"math"
	"slices"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// Received counts the reliable messages that have come.
func (in *Inbox) Received() uint64 { return in.received }

// CountFrom carries on from another process's [Inbox.Received].
func (in *Inbox) CountFrom(received uint64) { in.received = received }

// Unconfirmed returns the packets that no receipt has covered, and the number of the last.
func (o *Outbox) Unconfirmed() (packets [][]byte, sent uint64) {
	return slices.Clone(o.unconfirmed), o.sent
}

// Restore carries on from another process's [Outbox.Unconfirmed]. saver is nil if that was of this build.
func (o *Outbox) Restore(packets [][]byte, sent uint64, saver Build) error {
	if uint64(len(packets)) > sent {
		return errors.New("more messages are unconfirmed than were sent")
	}
	o.sent = sent - uint64(len(packets))
	for _, packet := range packets {
		m, err := o.Types.Unpack(packet, saver)
		if err != nil {
			return err
		}
		o.sent++
		packet, err = o.Types.Encode(m, protocol.EpochOf(packet), o.sent, math.MaxInt)
		if err != nil {
			return err
		}
		o.unconfirmed, o.unconfirmedBytes = append(o.unconfirmed, packet), o.unconfirmedBytes+len(packet)+messageOverhead
	}
	return nil
}

// Reliable returns the reliable messages that are held, in order. The caller must not change them.
func (q *Queue) Reliable() []Message { return q.reliable }

// Pack returns a reliable message as a save holds it.
func (ts Types) Pack(m Message) []byte {
	// Only its size can fail a message.
	packet, _ := ts.Encode(m, 0, 0, math.MaxInt)
	return packet
}

// Unpack reads a reliable message that was saved, by another build unless saver is nil. One that this build cannot send becomes
// [protocol.Withdrawn].
func (ts Types) Unpack(packet []byte, saver Build) (Message, error) {
	if len(packet) == 0 {
		return Message{}, errors.New("a message is empty")
	}
	if saver == nil {
		m, _, err := ts.decode(transport.Stream, packet)
		return m, err
	}
	m, _, err := saver.Messages().decode(transport.Stream, packet)
	if err != nil {
		return m, err
	}
	m, isKnown, err := saver.Message(m)
	if err == nil && (!isKnown || !ts.IsReliable(&m)) {
		return NewMessage(ts, protocol.Withdrawn{}, nil)
	}
	return m, err
}
