package ws

import (
	"time"

	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	markInterval = 50 * time.Millisecond
	// maxDatagramDelay is how long a datagram may have to wait, beyond the link's own delay, and still be sent.
	maxDatagramDelay = 250 * time.Millisecond
	// maxMarks bounds what a peer that never echoes can make us remember.
	maxMarks = 256
)

// delayProbe notices when the socket is behind. Kernels, proxies and browsers all buffer without saying so,
// so the sender puts numbered marks between its packets, and times the echo that the peer sends for each.
type delayProbe struct {
	marks     peer.Queue[sentMark] // not yet echoed
	next      uint32
	last      time.Time
	roundTrip time.Duration // the round trip when nothing is queued in the socket
}

type sentMark struct {
	at    time.Time
	alone bool // no earlier mark was waiting for its echo
}

// behind reports whether an echo is so late that new datagrams would be stale on arrival.
func (p *delayProbe) behind(now time.Time) bool {
	return p.marks.Len() >= maxMarks || p.marks.Len() > 0 && now.Sub(p.marks.At(0).at) > p.roundTrip+maxDatagramDelay
}

func (p *delayProbe) markDue(now time.Time) bool { return now.Sub(p.last) >= markInterval }

// mark notes that a mark is being sent, and returns its number.
func (p *delayProbe) mark(now time.Time) uint32 {
	p.marks.Push(sentMark{at: now, alone: p.marks.Len() == 0})
	p.last = now
	p.next++
	return p.next
}

// echoed answers the mark with this number and all before it. It reports false if none was sent.
func (p *delayProbe) echoed(now time.Time, number uint32) bool {
	later := p.next - number
	if later > uint32(p.marks.Len()) {
		return false
	}
	for p.marks.Len() > int(later) {
		// Any mark can lower the round trip. One that waited behind no other can raise it too, since routes change.
		if m := p.marks.Pop(); m.alone || now.Sub(m.at) < p.roundTrip {
			p.roundTrip = now.Sub(m.at)
		}
	}
	return true
}
