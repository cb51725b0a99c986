package mailbox

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
)

// receiptInterval is the least time between two receipts.
const receiptInterval = time.Second / 4

// Build is another build of the game.
type Build interface {
	// Messages are its types.
	Messages() Types
	// Message converts one of its messages, or reports false if this build lacks the type.
	Message(theirs Message) (ours Message, isKnown bool, err error)
}

// Inbox opens messages, and tells their sender which have come.
type Inbox struct {
	Types Types
	// Sender is nil unless the other side is of another build.
	Sender Build
	// Rate is the limit on the sender in messages a second, or zero for none.
	Rate int

	bucket ratelimit.Bucket
	// received counts the reliable messages. lastReceipt is the newest receipt on this connection, sent at lastReceiptAt.
	received      uint64
	lastReceipt   protocol.Receipt
	lastReceiptAt time.Time
}

// Open decodes a message. It reports false for one that has come before, or whose type this build lacks. One from another level refers to nothing.
func (in *Inbox) Open(lane transport.Lane, packet []byte, isThisLevel bool) (m Message, isNew bool, err error) {
	sent := in.Types
	if in.Sender != nil {
		sent = in.Sender.Messages()
	}
	m, number, err := sent.decode(lane, packet)
	if err != nil {
		return m, false, err
	}
	if sent.IsReliable(&m) {
		if number > in.received+1 {
			return m, false, errors.New("a reliable message is missing")
		}
		if number <= in.received {
			return m, false, nil
		}
		in.received++
	}
	if in.Sender != nil {
		m, isNew, err = in.Sender.Message(m)
		if !isNew {
			return m, false, err
		}
	}
	if !isThisLevel {
		m = in.Types.Translated(m, func(uint64) uint64 { return 0 })
	}
	return m, true, nil
}

// Charge counts one packet of the stream against the limit, and returns an error if it is over.
func (in *Inbox) Charge(now time.Time) error {
	if in.bucket.Allow(now, streamRate(in.Rate)) {
		return nil
	}
	return protocol.Ended(transport.ErrLimit, fmt.Sprintf("sending faster than MaxMessageRate, %d", in.Rate))
}

// credit is how many more messages the limit allows at once.
func (in *Inbox) credit(now time.Time) uint64 {
	if in.Rate == 0 {
		return 0
	}
	tokens := in.bucket.Tokens(now, streamRate(in.Rate)) - streamRate(0).Burst
	return uint64(max(0, min(tokens, math.MaxUint32)))
}

// NextReceipt returns a receipt for all that has come, which the caller must send.
func (in *Inbox) NextReceipt(now time.Time) protocol.Receipt {
	in.lastReceipt = protocol.Receipt{Count: in.received, Credit: in.credit(now)}
	return in.lastReceipt
}

// SendReceipt sends one if messages have come since the last, or if it would more than double the sender's credit.
func (in *Inbox) SendReceipt(conn transport.Conn, now time.Time) {
	if now.Sub(in.lastReceiptAt) < receiptInterval {
		return
	}
	if in.received > in.lastReceipt.Count || in.credit(now) > 2*in.lastReceipt.Credit {
		in.lastReceiptAt = now
		protocol.ReceiptCodec.Send(conn, in.NextReceipt(now))
	}
}

// Reconnect has the next connection send a receipt, since the old one may have lost the last.
func (in *Inbox) Reconnect() { in.lastReceipt = protocol.Receipt{} }
