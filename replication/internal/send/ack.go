package send

import (
	"errors"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/wire"
)

const (
	// maxRoundTrip is the longest that is provided for.
	maxRoundTrip = 6 * time.Second
	// silence is how much longer than a round trip a client may send no ack before it is taken to be gone.
	silence = 2 * time.Second
)

var errAck = errors.New("an ack of something that was not sent")

// ack is a parsed acknowledgement. runs alternates between datagrams received and missed, going back from newest.
type ack struct {
	streamed uint64
	newest   int64
	delay    time.Duration
	runs     []int64
	claims   []claimHash
}

// ParseAck reads an ack, and changes nothing until [Peer.AcceptAck].
func (p *Peer) ParseAck(r *wire.Reader) error {
	a := &p.parsed
	a.streamed, a.runs = r.Uvarint(), a.runs[:0]
	if a.streamed > p.streamAcked+uint64(len(p.streamed)) {
		r.Fail(errAck)
	}
	if r.Bool() {
		a.newest = serial.Nearest(r.Bits(codec.SequenceBits), codec.SequenceBits, p.sequence-1<<(codec.SequenceBits-1)+1)
		a.delay = time.Duration(min(r.Uvarint(), 1<<20)) * codec.AckDelayUnit
		for more := true; more; more = r.Bool() {
			run := r.Gamma()
			if run >= codec.AckWindow || len(a.runs) == codec.MaxAckRuns || a.newest < 1 {
				r.Fail(errAck)
			}
			a.runs = append(a.runs, int64(run)+1)
		}
	}
	a.claims = readClaims(r, a.claims[:0])
	return r.Err()
}

// AcceptAck applies the ack that [Peer.ParseAck] last read: the packets that it names become baselines.
func (p *Peer) AcceptAck(now time.Time) {
	a := &p.parsed
	p.lastAck = now
	for _, claim := range a.claims {
		p.claims[claim.tickBits] = claim
	}
	for ; p.streamAcked < a.streamed; p.streamAcked++ {
		sent := p.streamed[0]
		p.streamed = slices.Delete(p.streamed, 0, 1)
		p.streamBytes -= sent.bytes
		p.privateOnStream = p.privateOnStream && sent.private.Serial == 0
		p.takeOffStream(sent)
		p.acknowledge(sent)
		p.recycle(sent)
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
		for sequence := max(from, first); sequence < from+run; sequence++ {
			switch sent := p.datagrams[sequence-first]; {
			case sent.acked:
			case i%2 == 1:
				p.returnPriority(sent)
			default:
				p.acknowledge(sent)
				p.ackedSnapshot = max(p.ackedSnapshot, sent.snapshot)
				p.Congestion.Delivered(sent.bytes)
				if sequence == a.newest {
					// If the server is late, the ack may have been waiting for it.
					p.Congestion.Measure(now, sent.mark, now.Sub(sent.mark.At)-a.delay, sent.lateness+p.latenessAt(now))
				}
			}
		}
		from += run
	}
}

// latenessAt returns how long the server may have stood still: the time since the last snapshot, if the next is well overdue.
func (p *Peer) latenessAt(now time.Time) time.Duration {
	if gap := now.Sub(p.lastSend); gap > p.interval*5/4 {
		return gap
	}
	return 0
}

// noteLateness is called when a snapshot is due. If it is late, the frame before may have been slow, and then its packets
// left later than the time that it was given.
func (p *Peer) noteLateness(now time.Time) {
	lateness := p.latenessAt(now)
	for i := len(p.datagrams) - 1; lateness > 0 && i >= 0 && p.datagrams[i].mark.At.Equal(p.lastSend); i-- {
		p.datagrams[i].lateness = lateness
	}
	p.lastSend = now
}

// isSilent reports whether the client's acks are so overdue that it may be gone.
func (p *Peer) isSilent(now time.Time) bool {
	return now.Sub(p.lastAck) > p.expectedRoundTrip()+silence
}

// expectedRoundTrip returns the smoothed round trip, or the longest until one has been measured.
func (p *Peer) expectedRoundTrip() time.Duration {
	if !p.Congestion.HasRoundTrip() {
		return maxRoundTrip
	}
	mean, _ := p.RoundTrip()
	return min(mean, maxRoundTrip)
}

// Reconnect forgets what was on the stream of a connection that has been replaced. Baselines stay valid.
func (p *Peer) Reconnect(now time.Time) {
	for _, sent := range p.streamed {
		p.takeOffStream(sent)
		p.events.loseStream(&sent.events)
		p.recycle(sent)
	}
	p.streamed, p.streamAcked, p.streamBytes, p.privateOnStream, p.lastAck = nil, 0, 0, false, now
	p.ackedSnapshot = p.snapshot
	p.restartTransfers()
	p.Congestion.RestartMessages()
}

// isStreamBehind reports whether a snapshot would only wait on the stream and go stale, because an earlier one has taken
// longer than it takes to send a lost segment again.
func (p *Peer) isStreamBehind(now time.Time) bool {
	// slack covers a client that acknowledges only ten times a second.
	const slack = 200 * time.Millisecond
	// A client may decline a packet and so never acknowledge it. One snapshot in each retryInterval gets past that.
	const retryInterval = time.Second
	at := slices.IndexFunc(p.datagrams, func(sent *sentPacket) bool { return sent.snapshot > p.ackedSnapshot })
	if at < 0 || now.Sub(p.datagrams[len(p.datagrams)-1].mark.At) >= retryInterval {
		return false
	}
	return now.Sub(p.datagrams[at].mark.At) > 2*p.expectedRoundTrip()+slack
}
