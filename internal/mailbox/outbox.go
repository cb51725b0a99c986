package mailbox

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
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
	// written is how many of the unconfirmed the present connection has been given.
	written int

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
func (o *Outbox) Write(conn transport.Conn) error {
	if conn == nil || o.written == len(o.unconfirmed) {
		return nil
	}
	writable := len(o.unconfirmed)
	if o.rate > 0 {
		writable = o.countUpTo(o.allowed)
	}
	for backlog := conn.Stats().StreamBacklog; o.written < writable && backlog < streamWindow; o.written++ {
		packet := o.unconfirmed[o.written]
		if err := conn.Send(transport.Stream, packet); err != nil && conn.Err() == nil {
			return err
		}
		backlog += len(packet) + binary.MaxVarintLen32
	}
	return nil
}

// countUpTo returns how many of the unconfirmed messages have this number or a lower one.
func (o *Outbox) countUpTo(number uint64) int {
	later := o.sent - min(o.sent, number)
	return len(o.unconfirmed) - int(min(later, uint64(len(o.unconfirmed))))
}

// Reconnect has the next connection repeat whatever the old one may have lost. rate is the receiver's limit, or zero.
func (o *Outbox) Reconnect(rate int) { o.written, o.rate = 0, rate }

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
	o.unconfirmed, o.written = dropFirst(o.unconfirmed, covered), max(0, o.written-covered)
	return nil
}
