package archenet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const (
	defaultMailBytes = 32 << 20
	receiptRate      = 4
	receiptInterval  = time.Second / receiptRate
	// letterBytes is what a message counts against the limit, beyond its content.
	letterBytes = 64
	// streamWindow is the backlog at which messages wait their turn here. It is below what a transport allows by default.
	streamWindow = 3 << 20
)

// letter is a typed message as words.
type letter struct {
	kind int
	// tick is that of the snapshot which has the entities that it refers to.
	tick  int64
	words []uint64
	came  time.Time
}

func (l *letter) size() int { return letterBytes + 8*len(l.words) }

// mailbox carries one player's typed messages, in one direction each way, over however many connections they need.
type mailbox struct {
	types []*mark.Type
	// limit bounds the bytes of unconfirmed, and those of waiting.
	limit, maxMessage int

	// unconfirmed are the reliable messages that a new connection would have to send again. The last is number sent.
	unconfirmed      [][]byte
	unconfirmedBytes int
	sent             uint64
	// written is how many of them the present connection has been given.
	written int

	received, receipted uint64
	lastReceipt         time.Time

	// A backlog that builds up in an outage would break the server's rate limit if it came all at once. So the server
	// grants credit, and a client that keeps under the limit writes no message beyond it.
	// incomingRate is the server's limit on the player, and granted the last message that it has given credit for.
	incomingRate int
	incoming     ratelimit.Bucket
	granted      uint64
	// allowed is the last message that may be written. outgoingRate is the limit as the client has been told it.
	allowed      uint64
	outgoingRate int
	outgoing     ratelimit.Bucket

	// waiting are held back until a snapshot has their entities: outgoing on the server, incoming on a client.
	waiting      struct{ reliable, unreliable []letter }
	waitingBytes int
}

func (m *mailbox) full() *EndError {
	return ended(transport.ErrBacklog, fmt.Sprintf("the messages that wait are over MaxMailBytes, %d", m.limit))
}

// encode gives a message its place in the order, if it is reliable.
func (m *mailbox) encode(l letter, epoch uint32) ([]byte, error) {
	t, limit := m.types[l.kind], transport.MaxDatagram
	var w wire.Writer
	w.Bits(uint64(prefix(messageKind, epoch)), 8)
	w.Gamma(uint64(l.kind))
	if !t.Unreliable {
		limit = m.maxMessage
		w.Uvarint(m.sent + 1)
	}
	if t.Layout.HasRefs() {
		w.Uvarint(uint64(l.tick))
	}
	t.Layout.Write(&w, l.words, layout.Quantized)
	if len(w.Bytes()) > limit {
		return nil, fmt.Errorf("archenet: this %s takes %d bytes, over its limit of %d: %w", t.Name, len(w.Bytes()), limit, transport.ErrLimit)
	}
	return w.Bytes(), nil
}

// send sends a message on conn, which is nil while there is no connection. A reliable one waits for write.
func (m *mailbox) send(conn transport.Conn, l letter, epoch uint32) error {
	packet, err := m.encode(l, epoch)
	switch {
	case err != nil:
		return err
	case m.types[l.kind].Unreliable:
		if conn != nil {
			// A failure shows in the connection's Err.
			_ = conn.Send(transport.Datagram, packet)
		}
	case m.unconfirmedBytes+len(packet) > m.limit:
		return m.full()
	default:
		m.sent++
		m.unconfirmed, m.unconfirmedBytes = append(m.unconfirmed, packet), m.unconfirmedBytes+len(packet)+letterBytes
	}
	return nil
}

// write gives conn as many reliable messages as it has room for. It fails if conn will never take the next.
func (m *mailbox) write(conn transport.Conn) error {
	if conn == nil || m.written == len(m.unconfirmed) {
		return nil
	}
	for backlog := conn.Stats().StreamBacklog; m.written < m.writable() && backlog < streamWindow; m.written++ {
		packet := m.unconfirmed[m.written]
		if err := conn.Send(transport.Stream, packet); err != nil && conn.Err() == nil {
			return err
		}
		backlog += len(packet) + binary.MaxVarintLen32
	}
	return nil
}

// writable is how many of the unconfirmed messages there is credit for.
func (m *mailbox) writable() int {
	return len(m.unconfirmed) - int(min(m.sent-min(m.sent, m.allowed), uint64(len(m.unconfirmed))))
}

// messageRate is a limit of so many a second, with ten seconds' worth at once.
func messageRate(perSecond float64) ratelimit.Rate {
	return ratelimit.Rate{PerSecond: perSecond, Burst: 10 * perSecond}
}

// chargeOutgoing counts a client's new reliable message. One that breaks the limit is held back no longer, so that
// the server drops a flood as it says that it does.
func (m *mailbox) chargeOutgoing(now time.Time) {
	if m.outgoingRate > 0 && !m.outgoing.Allow(now, messageRate(float64(m.outgoingRate)+receiptRate)) {
		m.allowed = max(m.allowed, m.sent)
	}
}

// chargeIncoming counts a packet of a player's stream, and reports whether it is within the limit.
// The limit has room for the few that are not messages.
func (m *mailbox) chargeIncoming(now time.Time) bool {
	return m.incoming.Allow(now, messageRate(float64(m.incomingRate)+receiptRate))
}

func (m *mailbox) credit(now time.Time) uint64 {
	if m.incomingRate == 0 {
		return 0
	}
	tokens := m.incoming.Tokens(now, messageRate(float64(m.incomingRate)+receiptRate))
	return uint64(max(0, min(tokens-messageRate(receiptRate).Burst, math.MaxUint32)))
}

// rewind makes ready for a new connection, which must repeat what the old one may have lost.
func (m *mailbox) rewind() { m.receipted, m.written = 0, 0 }

// open decodes a message. It reports false for one that has come before. One from another level refers to nothing.
func (m *mailbox) open(lane transport.Lane, packet []byte, thisLevel bool) (l letter, isNew bool, err error) {
	r := wire.NewReader(packet[1:])
	index := r.Gamma()
	if index >= uint64(len(m.types)) || m.types[index].Unreliable != (lane == transport.Datagram) {
		return l, false, errors.New("an unknown message, or one on the wrong lane")
	}
	t, number := m.types[index], m.received+1
	if l.kind = int(index); !t.Unreliable {
		number = r.Uvarint()
	}
	if t.Layout.HasRefs() {
		l.tick = int64(r.Uvarint())
	}
	if l.words, err = t.Layout.Read(r, nil, layout.Quantized); err != nil {
		return l, false, fmt.Errorf("a bad %s: %w", t.Name, err)
	}
	if number > m.received+1 {
		r.Fail(errors.New("a reliable message is missing"))
	}
	if atEnd(r) != nil || number <= m.received {
		return l, false, r.Err()
	}
	if !t.Unreliable {
		m.received++
	}
	if !thisLevel {
		t.Layout.EachRef(l.words, layout.Quantized, func(word *uint64) { *word = 0 })
	}
	return l, true, nil
}

// takeReceipt reports whether the receipt covers any message that none before it did.
func (m *mailbox) takeReceipt(packet []byte) (isNews bool, err error) {
	got, err := receiptControl.decode(packet)
	if err != nil {
		return false, err
	}
	before := len(m.unconfirmed)
	err = m.confirm(got)
	return len(m.unconfirmed) < before, err
}

func (m *mailbox) confirm(got receipt) error {
	if got.Count > m.sent {
		return errors.New("a receipt for a message that was not sent")
	}
	m.allowed = max(m.allowed, got.Count+min(got.Credit, math.MaxUint32))
	done := len(m.unconfirmed) - int(min(m.sent-got.Count, uint64(len(m.unconfirmed))))
	for _, packet := range m.unconfirmed[:done] {
		m.unconfirmedBytes -= len(packet) + letterBytes
	}
	m.unconfirmed, m.written = dropFirst(m.unconfirmed, done), max(0, m.written-done)
	return nil
}

func (m *mailbox) sendReceipt(conn transport.Conn, now time.Time) {
	if now.Sub(m.lastReceipt) < receiptInterval {
		return
	}
	// New credit is worth a receipt of its own once the player has used half of what they could have.
	credit, left := m.credit(now), m.granted-min(m.granted, m.received)
	if m.received > m.receipted || credit > 2*left {
		m.lastReceipt = now
		receiptControl.send(conn, m.nextReceipt(now))
	}
}

func (m *mailbox) nextReceipt(now time.Time) receipt {
	r := receipt{Count: m.received, Credit: m.credit(now)}
	m.receipted, m.granted = r.Count, r.Count+r.Credit
	return r
}

func (m *mailbox) hold(l letter) error {
	if m.waitingBytes > m.limit {
		return m.full()
	}
	queue := &m.waiting.reliable
	if m.types[l.kind].Unreliable {
		queue = &m.waiting.unreliable
	}
	*queue, m.waitingBytes = append(*queue, l), m.waitingBytes+l.size()
	return nil
}

// release passes on each waiting message that is due. A reliable one also waits for those before it.
// pass must not hold or release another.
func (m *mailbox) release(due func(*letter) bool, pass func(letter)) {
	w := &m.waiting
	for len(w.reliable) > 0 && due(&w.reliable[0]) {
		l := w.reliable[0]
		w.reliable, m.waitingBytes = dropFirst(w.reliable, 1), m.waitingBytes-l.size()
		pass(l)
	}
	kept := w.unreliable[:0]
	for i := range w.unreliable {
		if l := &w.unreliable[i]; due(l) {
			m.waitingBytes -= l.size()
			pass(*l)
		} else {
			kept = append(kept, *l)
		}
	}
	clear(w.unreliable[len(kept):])
	w.unreliable = kept
}

// dropFirst takes time in proportion to n, and not to what is left.
func dropFirst[T any](queue []T, n int) []T {
	if clear(queue[:n]); n == len(queue) {
		return nil
	}
	return queue[n:]
}
