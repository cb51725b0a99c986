package send

import (
	"time"

	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/wire"
)

const (
	// leastEventBits is what events may take of a snapshot, however tight the budget is.
	leastEventBits = 8 * 128
	// maxEventDatagrams is about the most that new and overdue events take of one snapshot, and likewise their repeats.
	maxEventDatagrams = 8
	// eventCopies is how many snapshots in a row carry an event, if the budget has room. Waiting to hear that it was lost
	// would put it behind the view time.
	eventCopies = 5
	// overdueCopies is how many more carry one whose ack is overdue.
	overdueCopies = 2
	// ackDelay is the longest that a client which is being updated keeps an ack back.
	ackDelay = 150 * time.Millisecond
)

// chooseEvents chooses the events that this snapshot must carry: the overdue ones, and then new ones, which it numbers.
// They take at most three quarters of budget, though the first always goes. It returns their bits.
func (s *Sender) chooseEvents(peer *Peer, budget int) (size int) {
	q, tick := &peer.events, s.captured.Tick
	if len(q.sent)+len(q.waiting) == 0 {
		return 0
	}
	allowance := max(leastEventBits, min(budget/4*3, 8*maxEventDatagrams*s.maxDatagram))
	choose := func(e *queuedEvent) bool {
		e.chosen = size == 0 || size+e.size(tick) <= allowance
		if e.chosen {
			size += e.size(tick)
		}
		return e.chosen
	}
	mean, deviation := peer.RoundTrip()
	timeout := int64((mean + 2*deviation + ackDelay).Seconds() * float64(s.world.TickRate))
	for i := range q.sent {
		e := &q.sent[i]
		if e.acked || e.onStream {
			continue
		}
		if tick-e.sentAt > timeout {
			e.owed = overdueCopies
		}
		if e.owed > 0 && !choose(e) {
			return size
		}
	}
	n := 0
	for ; n < len(q.waiting) && len(q.sent) < codec.EventWindow && choose(&q.waiting[n]); n++ {
		q.sent.push(q.waiting[n])
	}
	q.waiting.removeFirst(n)
	return size
}

// mostCopies returns how often an event is sent before its ack is overdue. A stream loses nothing.
func (s *Sender) mostCopies() int {
	if s.OnStream {
		return 1
	}
	return eventCopies
}

// chooseRepeats chooses up to room bits of the events that have had fewer than most copies, newest first.
func (q *eventQueue) chooseRepeats(tick int64, room, most int) {
	for i := len(q.sent) - 1; i >= 0; i-- {
		e := &q.sent[i]
		if e.chosen || e.acked || e.onStream || e.sentAt == tick || e.copies >= most {
			continue
		}
		room -= e.size(tick)
		if room < 0 {
			return
		}
		e.chosen = true
	}
}

// writePrivateEvents ends a private section with events. They never make its packet take another datagram, since losing
// that one would lose the section. What does not fit is left for [encoder.sendEventPackets].
func (s *encoder) writePrivateEvents(w *wire.Writer, peer *Peer, hasBase bool, budget int) {
	q, tick, sent := &peer.events, s.captured.Tick, &s.packer.current.events
	budget -= w.BitLen()
	needed := s.chooseEvents(peer, budget)
	room := min(s.packer.bitsLeft(), max(leastEventBits, needed+codec.EventHeaderBits+codec.RunHeaderBits, budget/2))
	sent.EventHeader = q.header()
	if q.fitsPlainList(tick, hasBase, room) {
		w.Gamma(uint64(len(q.sent)))
		for i := range q.sent {
			s.writeEvent(w, &q.sent[i])
		}
		sent.runs[0], sent.runCount = eventRun{0, uint16(len(q.sent))}, 1
		return
	}
	room -= codec.EventHeaderBits
	q.chooseRepeats(tick, room-needed-2*codec.RunHeaderBits, s.mostCopies())
	w.Gamma(codec.RunsFollow)
	s.writeEventRuns(w, q, room, false)
}

func (q *eventQueue) header() codec.EventHeader {
	return codec.EventHeader{Floor: q.floor, End: q.end(), Backlog: len(q.waiting) > 0}
}

// fitsPlainList reports whether the queue is exactly the events since the baseline, and takes at most room bits.
// Then they need no numbers. This is the usual case.
func (q *eventQueue) fitsPlainList(tick int64, hasBase bool, room int) bool {
	if hasBase && q.floor != q.baseEnd || !hasBase && q.floor != 0 || len(q.waiting) > 0 || len(q.sent) > codec.MaxEvents {
		return false
	}
	for i := range q.sent {
		room -= q.sent[i].size(tick)
		if room < codec.GammaBits(codec.MaxEvents) || q.sent[i].withdrawn {
			return false
		}
	}
	return true
}

// writeEventRuns writes the chosen events, oldest first, into the open packet until they have taken room bits.
// If atLeastOne is set, the first goes whatever its size.
func (s *encoder) writeEventRuns(w *wire.Writer, q *eventQueue, room int, atLeastOne bool) {
	sent, tick := &s.packer.current.events, s.captured.Tick
	sent.EventHeader = q.header()
	sent.Write(w)
	for at, total := 0, 0; sent.runCount < maxEventRuns; sent.runCount++ {
		from := at
		for from < len(q.sent) && !q.sent[from].chosen {
			from++
		}
		room -= codec.RunHeaderBits
		to := from
		for ; to < len(q.sent) && q.sent[to].chosen && total < codec.MaxEvents; to, total = to+1, total+1 {
			room -= q.sent[to].size(tick)
			if room < 0 && (total > 0 || !atLeastOne) {
				break
			}
		}
		if to == from {
			break
		}
		w.Gamma(uint64(to - from))
		w.Gamma(uint64(from - at))
		for i := from; i < to; i++ {
			w.Bool(q.sent[i].withdrawn)
			s.writeEvent(w, &q.sent[i])
		}
		sent.runs[sent.runCount], at = eventRun{uint16(from), uint16(to - from)}, to
	}
	w.Gamma(0)
}

// writeEvent writes e unless it is withdrawn, and notes that it has been sent.
func (s *encoder) writeEvent(w *wire.Writer, e *queuedEvent) {
	tick := s.captured.Tick
	e.chosen, e.sentAt, e.copies, e.owed = false, tick, e.copies+1, max(0, e.owed-1)
	if !e.withdrawn {
		codec.WriteEvent(w, s.world, &e.Event, tick, &s.rows.RowWriter)
	}
}

// chosenBits returns the size of the chosen events that have yet to be written.
func (q *eventQueue) chosenBits(tick int64) (size int) {
	for i := range q.sent {
		if e := &q.sent[i]; e.chosen {
			size += e.size(tick)
		}
	}
	return size
}

// sendEventPackets ends a snapshot with the chosen events that its private section had no room for, and with repeats in
// what the blocks have left of budget.
func (s *encoder) sendEventPackets(peer *Peer, budget int) {
	q, tick := &peer.events, s.captured.Tick
	spare := budget - 8*s.packer.bytes - q.chosenBits(tick) - codec.EventHeaderBits - codec.RunHeaderBits
	q.chooseRepeats(tick, min(spare, 8*maxEventDatagrams*s.maxDatagram), s.mostCopies())
	s.rows.Meter = s.Meter
	// A client acknowledges nothing, not even a transfer, until it has had a datagram. So it is sent one, if only of no events.
	for q.chosenBits(tick) > 0 || peer.awaitsTransfer && s.packer.bytes == 0 {
		w := s.packer.addEvents()
		s.writeEventRuns(w, q, s.packer.bitsLeft()-codec.EventHeaderBits, true)
		s.packer.flush()
	}
	s.rows.Meter = nil
}
