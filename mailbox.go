package archenet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const (
	defaultMailBytes = 32 << 20
	receiptInterval  = 250 * time.Millisecond
	// letterBytes is what a message counts against the limit, beyond its content.
	letterBytes = 64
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

	received, receipted uint64
	lastReceipt         time.Time

	// waiting are held back until a snapshot has their entities: outgoing on the server, incoming on a client.
	waiting      []letter
	waitingBytes int
}

var errMailFull = errors.New("too many messages are waiting")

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

// send sends a message on conn, which is nil while there is no connection.
func (m *mailbox) send(conn transport.Conn, l letter, epoch uint32) error {
	packet, err := m.encode(l, epoch)
	if err != nil {
		return err
	}
	lane := transport.Datagram
	if !m.types[l.kind].Unreliable {
		if m.unconfirmedBytes+len(packet) > m.limit {
			return errMailFull
		}
		lane, m.sent = transport.Stream, m.sent+1
		m.unconfirmed, m.unconfirmedBytes = append(m.unconfirmed, packet), m.unconfirmedBytes+len(packet)+letterBytes
	}
	if conn != nil {
		// A failure shows in the connection's Err.
		_ = conn.Send(lane, packet)
	}
	return nil
}

// resend repeats on a new connection what the old one may have lost.
func (m *mailbox) resend(conn transport.Conn) {
	m.receipted = 0
	for _, packet := range m.unconfirmed {
		_ = conn.Send(transport.Stream, packet)
	}
}

// open decodes a message. It reports false for one that has come before.
func (m *mailbox) open(lane transport.Lane, packet []byte) (l letter, isNew bool, err error) {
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
	return l, true, nil
}

func (m *mailbox) confirm(packet []byte) error {
	got, err := receiptControl.decode(packet)
	if err != nil {
		return err
	}
	if got.Count > m.sent {
		return errors.New("a receipt for a message that was not sent")
	}
	done := len(m.unconfirmed) - int(min(m.sent-got.Count, uint64(len(m.unconfirmed))))
	for _, packet := range m.unconfirmed[:done] {
		m.unconfirmedBytes -= len(packet) + letterBytes
	}
	m.unconfirmed = slices.Delete(m.unconfirmed, 0, done)
	return nil
}

func (m *mailbox) sendReceipt(conn transport.Conn, now time.Time) {
	if m.received > m.receipted && now.Sub(m.lastReceipt) >= receiptInterval {
		m.receipted, m.lastReceipt = m.received, now
		receiptControl.send(conn, receipt{m.received})
	}
}

func (m *mailbox) hold(l letter) error {
	if m.waitingBytes > m.limit {
		return errMailFull
	}
	m.waiting, m.waitingBytes = append(m.waiting, l), m.waitingBytes+l.size()
	return nil
}

// release passes on each waiting message that is due. A reliable one also waits for those before it.
func (m *mailbox) release(due func(*letter) bool, pass func(letter)) {
	blocked, kept := false, 0
	for i := 0; i < len(m.waiting); i++ {
		l := m.waiting[i]
		reliable := !m.types[l.kind].Unreliable
		if blocked && reliable || !due(&l) {
			blocked = blocked || reliable
			m.waiting[kept] = l
			kept++
			continue
		}
		m.waitingBytes -= l.size()
		pass(l)
	}
	clear(m.waiting[kept:])
	m.waiting = m.waiting[:kept]
}
