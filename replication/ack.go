package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/wire"
)

const (
	sequenceBits = 15
	// ackWindow is how many datagrams back a client remembers, and an ack can reach.
	ackWindow = 2048
	// ackRepeats is how many acks in a row mention each datagram.
	ackRepeats = 6
	maxAckRuns = 48
	holdUnit   = 2 * time.Millisecond
)

var errAck = errors.New("an ack of something that was not sent")

// ack is a parsed acknowledgement. runs alternates between datagrams received and missed, going back from newest.
type ack struct {
	streamed uint64
	newest   int64
	hold     time.Duration
	runs     []int64
}

// receipts is a client's record of the packets that it has decoded.
type receipts struct {
	streamed uint64
	newest   int64
	arrived  time.Time
	// sequences has each recent datagram's number, at that number's place. Numbers start at 1.
	sequences [ackWindow]int64
	// reported is the newest datagram at each of the last few acks.
	reported [ackRepeats]int64
}

func (r *receipts) has(sequence int64) bool { return r.sequences[sequence%ackWindow] == sequence }

func (r *receipts) add(sequence int64, now time.Time) {
	r.sequences[sequence%ackWindow] = sequence
	if sequence > r.newest {
		r.newest, r.arrived = sequence, now
	}
}

// WriteAck tells the server which packets have been decoded.
func (c *Receiver) WriteAck(w *wire.Writer, now time.Time) {
	r := &c.receipts
	w.Uvarint(r.streamed)
	if w.Bool(r.newest != 0); r.newest == 0 {
		return
	}
	w.Bits(uint64(r.newest), sequenceBits)
	w.Uvarint(uint64(max(0, now.Sub(r.arrived)) / holdUnit))
	oldest := max(1, r.reported[0], r.newest-ackWindow+1)
	copy(r.reported[:], r.reported[1:])
	r.reported[ackRepeats-1] = r.newest
	for at, runs := r.newest, 1; ; runs++ {
		start := at
		for at >= oldest && r.has(at) == r.has(start) {
			at--
		}
		w.Gamma(uint64(start - at - 1))
		if w.Bool(at >= oldest && runs < maxAckRuns); at < oldest || runs == maxAckRuns {
			return
		}
	}
}

// ParseAck reads an ack, and changes nothing until [Peer.AcceptAck].
func (p *Peer) ParseAck(r *wire.Reader) error {
	a := &p.parsed
	a.streamed, a.runs = r.Uvarint(), a.runs[:0]
	if a.streamed > p.streamAcked+uint64(len(p.streamed)) {
		r.Fail(errAck)
	}
	if r.Bool() {
		a.newest = serial.Nearest(r.Bits(sequenceBits), sequenceBits, p.sequence-1<<(sequenceBits-1)+1)
		a.hold = time.Duration(min(r.Uvarint(), 1<<20)) * holdUnit
		for more := true; more; more = r.Bool() {
			run := r.Gamma()
			if run >= ackWindow || len(a.runs) == maxAckRuns || a.newest < 1 {
				r.Fail(errAck)
			}
			a.runs = append(a.runs, int64(run)+1)
		}
	}
	return r.Err()
}

// AcceptAck takes the ack last parsed.
func (p *Peer) AcceptAck(now time.Time) {
	a := &p.parsed
	p.lastAck = now
	for ; p.streamAcked < a.streamed; p.streamAcked++ {
		f := p.streamed[0]
		p.streamed = slices.Delete(p.streamed, 0, 1)
		p.streamBytes -= f.bytes
		p.privateOnStream = p.privateOnStream && f.private.serial == 0
		for _, b := range f.blocks {
			b.link.onStream = false
		}
		p.land(f)
		p.recycle(f)
	}
	if len(a.runs) == 0 || len(p.datagrams) == 0 {
		return
	}
	// Oldest first, so that each version in turn can become the second baseline.
	from := a.newest + 1
	for _, run := range a.runs {
		from -= run
	}
	first := p.datagrams[0].sequence
	for i, run := range slices.Backward(a.runs) {
		for sequence := max(from, first); i%2 == 0 && sequence < from+run; sequence++ {
			if f := p.datagrams[sequence-first]; !f.acked {
				p.land(f)
				p.ackedSnapshot = max(p.ackedSnapshot, f.snapshot)
				if sequence == a.newest {
					p.pace.measure(now, now.Sub(f.sent)-a.hold)
				}
			}
		}
		from += run
	}
}

// Reconnect forgets what was on the stream of a connection that has been replaced. Baselines still hold.
func (p *Peer) Reconnect(now time.Time) {
	for _, f := range p.streamed {
		for _, b := range f.blocks {
			b.link.onStream = false
		}
		p.recycle(f)
	}
	p.streamed, p.streamAcked, p.streamBytes, p.privateOnStream, p.lastAck = nil, 0, 0, false, now
}

// Reconnect is the client's half of [Peer.Reconnect].
func (c *Receiver) Reconnect() { c.receipts.streamed = 0 }
