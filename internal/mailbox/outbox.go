package mailbox

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// streamWindow is the transport's backlog at which messages wait here instead. It is below what a transport allows by default.
const streamWindow = 3 << 20

// Outbox sends messages, and keeps the reliable ones for a resume.
type Outbox struct {
	Types Types
	// MaxBytes bounds the unconfirmed messages together, and MaxMessageBytes each.
	MaxBytes, MaxMessageBytes int

	// unconfirmed are the packets that no receipt has covered. Reliable messages count from 1, and the last is number sent.
	unconfirmed      [][]byte
	unconfirmedBytes int
	sent             uint64
	// written is how many of the unconfirmed the present connection has been given, and offset how many bytes of the next.
	written, offset int
	// uncounted is the bytes that have been sent since [Outbox.TakeBytesSent].
	uncounted  int
	part       []byte
	partHeader wire.Writer

	// rate is the receiver's limit in messages a second, or zero if it has none.
	// allowed is the number of the last message that there is credit for.
	rate    int
	bucket  ratelimit.Bucket
	allowed uint64
}

// Send sends an unreliable message on conn, which is nil while there is no connection, or queues a reliable one for [Outbox.Write].
func (o *Outbox) Send(conn transport.Conn, m Message, epoch uint32, now time.Time) error {
	packet, err := o.Types.Encode(m, epoch, o.sent+1, o.MaxMessageBytes)
	if err != nil {
		return err
	}
	if !o.Types.IsReliable(&m) {
		if conn != nil {
			// A failure shows in the connection's Err.
			_ = conn.Send(transport.Datagram, packet)
			o.uncounted += len(packet)
		}
		return nil
	}
	if o.unconfirmedBytes+len(packet) > o.MaxBytes {
		return errFull(o.MaxBytes)
	}
	o.sent++
	o.unconfirmed = append(o.unconfirmed, packet)
	o.unconfirmedBytes += len(packet) + messageOverhead
	// A game that breaks the limit is not held back, so the server drops it as documented and no queue grows unseen.
	if o.rate > 0 && !o.bucket.Allow(now, streamRate(o.rate)) {
		o.allowed = max(o.allowed, o.sent)
	}
	return nil
}

// Write gives conn as many reliable messages as it has room and credit for. It fails if conn will never take the next.
func (o *Outbox) Write(conn transport.Conn) error { return o.WriteUpTo(conn, math.MaxInt) }

// WriteUpTo is [Outbox.Write] for about this many bytes. A message that is longer goes in parts, which need a [Joiner].
func (o *Outbox) WriteUpTo(conn transport.Conn, allowance int) error {
	if conn == nil || !o.HasUnwritten() {
		return nil
	}
	writable := len(o.unconfirmed)
	if o.rate > 0 {
		writable = o.countUpTo(o.allowed)
	}
	for backlog := conn.Stats().StreamBacklog; o.written < writable && backlog < streamWindow && allowance > 0; {
		packet := o.takePacket(allowance)
		if err := conn.Send(transport.Stream, packet); err != nil && conn.Err() == nil {
			return err
		}
		backlog += len(packet) + binary.MaxVarintLen32
		allowance -= len(packet)
		o.uncounted += len(packet)
	}
	return nil
}

// takePacket returns the next message, or its next part, and counts that as written. It is valid until the next call.
func (o *Outbox) takePacket(allowance int) []byte {
	message, size := o.unconfirmed[o.written], max(allowance, minPartBytes)
	if o.offset == 0 && len(message) <= size {
		o.written++
		return message
	}
	end := min(len(message), o.offset+min(size, maxPartBytes, o.MaxMessageBytes-maxPartHeaderBytes))
	o.part = o.Types.appendPart(o.part[:0], &o.partHeader, message, o.offset, end)
	o.offset = end
	if end == len(message) {
		o.written, o.offset = o.written+1, 0
	}
	return o.part
}

// HasUnwritten reports whether any reliable message has yet to be given, whole, to the present connection.
func (o *Outbox) HasUnwritten() bool { return o.written < len(o.unconfirmed) }

// TakeBytesSent returns the bytes that have been sent on either lane since the last call.
func (o *Outbox) TakeBytesSent() (bytes int) {
	bytes, o.uncounted = o.uncounted, 0
	return bytes
}

// countUpTo returns how many of the unconfirmed messages have this number or a lower one.
func (o *Outbox) countUpTo(number uint64) int {
	later := o.sent - min(o.sent, number)
	return len(o.unconfirmed) - int(min(later, uint64(len(o.unconfirmed))))
}

// Reconnect has the next connection repeat whatever the old one may have lost. rate is the receiver's limit, or zero.
func (o *Outbox) Reconnect(rate int) { o.written, o.offset, o.rate = 0, 0, rate }

// TakeReceipt is [Outbox.Confirm] for a receipt's packet. It reports whether the receipt covers any message for the first time.
func (o *Outbox) TakeReceipt(packet []byte) (isNews bool, err error) {
	receipt, err := protocol.ReceiptCodec.Decode(packet)
	if err != nil {
		return false, err
	}
	before := len(o.unconfirmed)
	err = o.Confirm(receipt)
	return len(o.unconfirmed) < before, err
}

// Confirm forgets the messages that a receipt covers, and takes its credit.
func (o *Outbox) Confirm(receipt protocol.Receipt) error {
	if receipt.Count > o.sent {
		return errors.New("a receipt for a message that was not sent")
	}
	o.allowed = max(o.allowed, receipt.Count+min(receipt.Credit, math.MaxUint32))
	covered := o.countUpTo(receipt.Count)
	for _, packet := range o.unconfirmed[:covered] {
		o.unconfirmedBytes -= len(packet) + messageOverhead
	}
	if covered > o.written {
		// The message that is being written in parts had come over an earlier connection.
		o.offset = 0
	}
	o.unconfirmed, o.written = dropFirst(o.unconfirmed, covered), max(0, o.written-covered)
	return nil
}
