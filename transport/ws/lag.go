package ws

import (
	"time"

	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	markInterval = 50 * time.Millisecond
	// stale is how long a datagram may have to wait, beyond the link's own delay, and still be sent.
	stale = 250 * time.Millisecond
	// maxMarks bounds what a peer that never echoes can make us remember.
	maxMarks = 256
)

// lag notices when the socket is behind. Kernels, proxies and browsers all buffer without saying so,
// so it puts marks between the frames and times their echoes.
type lag struct {
	marks     peer.Queue[sentMark] // not yet echoed
	next      uint32
	last      time.Time
	roundTrip time.Duration // of an empty socket
}

type sentMark struct {
	at    time.Time
	alone bool // nothing was known to be ahead of it
}

func (l *lag) behind(now time.Time) bool {
	return l.marks.Len() >= maxMarks || l.marks.Len() > 0 && now.Sub(l.marks.At(0).at) > l.roundTrip+stale
}

func (l *lag) markDue(now time.Time) bool { return now.Sub(l.last) >= markInterval }

// mark returns the number to send.
func (l *lag) mark(now time.Time) uint32 {
	l.marks.Push(sentMark{at: now, alone: l.marks.Len() == 0})
	l.last = now
	l.next++
	return l.next
}

// echoed answers the mark with this number and all before it. It reports false if none was sent.
func (l *lag) echoed(now time.Time, number uint32) bool {
	later := l.next - number
	if later > uint32(l.marks.Len()) {
		return false
	}
	for l.marks.Len() > int(later) {
		// A mark that had the socket to itself may also raise the round trip: the route can change.
		if m := l.marks.Pop(); m.alone || now.Sub(m.at) < l.roundTrip {
			l.roundTrip = now.Sub(m.at)
		}
	}
	return true
}
