package send

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
)

// maxWaitingEvents bounds the events that have yet to be sent to one client.
const maxWaitingEvents = 4 * codec.MaxEvents

// queuedEvent is an event on its way to a client.
type queuedEvent struct {
	codec.Event
	owner, actor ecs.PlayerID
	// bits is its size on the wire, without its age.
	bits int
	// queuedAt is the queue's answeredTicks when it came.
	queuedAt int64

	// copies counts the times that it has been sent, last in the snapshot of tick sentAt. It is owed that many more.
	copies, owed int
	sentAt       int64
	// A withdrawn event went stale after it was sent. Only its number is still sent, so that the client does not wait for it.
	withdrawn bool
	// A chosen event goes in the snapshot that is being written.
	chosen          bool
	acked, onStream bool
}

// size returns the bits that e takes in a run, in a packet of this tick.
func (e *queuedEvent) size(tick int64) int {
	if e.withdrawn {
		return 1
	}
	return 1 + e.bits + codec.GammaBits(tick-e.Tick)
}

// eventList reuses the words of the events that leave it.
type eventList []queuedEvent

func (l *eventList) push(e queuedEvent) {
	n := len(*l)
	*l = slices.Grow(*l, 1)[:n+1]
	e.Words = append((*l)[n].Words[:0], e.Words...)
	(*l)[n] = e
}

// remove takes out the events for which done is true, keeps the order of the rest, and returns how many went.
func (l *eventList) remove(done func(*queuedEvent) bool) int {
	list, kept := *l, 0
	for i := range list {
		if !done(&list[i]) {
			list[kept], list[i] = list[i], list[kept]
			kept++
		}
	}
	*l = list[:kept]
	return len(list) - kept
}

// removeFirst takes out the first n events.
func (l *eventList) removeFirst(n int) {
	if n > 0 {
		l.remove(func(*queuedEvent) bool {
			n--
			return n >= 0
		})
	}
}

// eventQueue is one client's events. Each gets a number when it is first sent. The server counts as dropped only those
// that never got one: of the others, only the client knows which it heard.
type eventQueue struct {
	// sent has the events from the number floor on. waiting follows it.
	sent, waiting eventList
	floor         int64
	// baseEnd is what end returned when the private baseline was written.
	baseEnd int64
	// answeredTicks is a clock that runs only while the client acknowledges snapshots. An ack moves it by at most
	// longestStep, since a longer step is the end of a silence.
	answeredTicks, longestStep int64
	// beforeJoin is how many of the sender's new events were emitted before the client joined.
	beforeJoin int
}

// end returns the number that the next event will get.
func (q *eventQueue) end() int64 { return q.floor + int64(len(q.sent)) }

// EventsSent returns how many events have been sent to the client at least once.
func (p *Peer) EventsSent() int64 { return p.events.end() }

// Announce queues a tick's events for the next snapshot.
func (s *Sender) Announce(tick int64, emitted []ecs.Emitted) {
	for _, e := range emitted {
		event := codec.Event{Tick: tick, Kind: e.Kind, Cause: e.Cause, Source: e.SourceID, Words: e.Words}
		s.eventBits.Reset()
		codec.WriteEvent(&s.eventBits, s.world, &event, tick, &s.eventRows)
		s.events.push(queuedEvent{Event: event, owner: e.Owner, actor: e.Actor, bits: s.eventBits.BitLen() - codec.GammaBits(0)})
	}
}

// queueEvents gives the peer the new events whose source it sees or has just seen, and gives up on the stale ones.
// private is nil if the peer gets no snapshot now.
func (s *Sender) queueEvents(peer *Peer, private *store.Page) {
	q := &peer.events
	for _, e := range s.events[q.beforeJoin:] {
		if !peer.has(e.owner) && private.Find(e.Source) == nil && peer.lastPrivate.Page.Find(e.Source) == nil {
			if e.Source != 0 && interest.Filters(&s.Interest) && !peer.saw(e.Source) {
				continue
			}
			if e.Cause != 0 && !peer.has(e.actor) {
				e.Cause, e.bits = 0, e.bits-codec.CauseBits
			}
		}
		e.queuedAt = q.answeredTicks
		q.waiting.push(e)
	}
	q.beforeJoin = 0
	if len(q.waiting)+len(q.sent) > 0 {
		peer.Stats.DroppedEvents += int64(s.dropWaitingEvents(q))
		s.withdrawStaleEvents(q)
	}
}

// isStale reports whether e is too old to send. One that the client may have predicted ages only while the client answers,
// so that it can still confirm the prediction after an outage.
func (s *Sender) isStale(q *eventQueue, e *queuedEvent) bool {
	age := s.captured.Tick - e.Tick
	if e.Cause != 0 {
		age = q.answeredTicks - e.queuedAt
	}
	return s.world.Events[e.Kind].IsStale(float64(age), s.world.TickRate)
}

// dropWaitingEvents drops the unsent events that are stale or too many, and returns how many those were. Of too many, the
// oldest go, and those of a type that is never stale go last.
func (s *Sender) dropWaitingEvents(q *eventQueue) int {
	had := len(q.waiting)
	q.waiting.remove(func(e *queuedEvent) bool { return s.isStale(q, e) })
	if excess := len(q.waiting) - maxWaitingEvents; excess > 0 {
		q.waiting.remove(func(e *queuedEvent) bool {
			if s.world.Events[e.Kind].NeverStale {
				return false
			}
			excess--
			return excess >= 0
		})
		q.waiting.removeFirst(excess)
	}
	return had - len(q.waiting)
}

// withdrawStaleEvents stops repeating the stale events, and raises the floor past all that need not be sent again.
func (s *Sender) withdrawStaleEvents(q *eventQueue) {
	done := 0
	for i := range q.sent {
		e := &q.sent[i]
		e.withdrawn = e.withdrawn || !e.acked && s.isStale(q, e)
		if done == i && (e.acked || e.withdrawn) {
			done++
		}
	}
	q.sent.removeFirst(done)
	q.floor += int64(done)
}

// movedBase notes that a packet's private section has become the baseline, which is ticks newer than the last.
func (q *eventQueue) movedBase(sent *sentEvents, ticks int64) {
	q.baseEnd, q.answeredTicks = sent.End, q.answeredTicks+min(ticks, q.longestStep)
}

// maxEventRuns bounds the runs of one packet.
const maxEventRuns = 8

// sentEvents is which events a packet carried.
type sentEvents struct {
	codec.EventHeader
	runCount int
	runs     [maxEventRuns]eventRun
}

// eventRun is count consecutive events, of which the first is from places above the packet's floor.
type eventRun struct{ from, count uint16 }

// each visits the events of a packet that are still in the queue.
func (q *eventQueue) each(sent *sentEvents, visit func(*queuedEvent)) {
	for _, run := range sent.runs[:sent.runCount] {
		first := sent.Floor + int64(run.from) - q.floor
		for i := max(0, first); i < first+int64(run.count); i++ {
			visit(&q.sent[i])
		}
	}
}

func (q *eventQueue) acknowledge(sent *sentEvents) {
	q.each(sent, func(e *queuedEvent) { e.acked = true })
}

// putOnStream notes that the stream will deliver a packet's events, so that they need no repeat.
func (q *eventQueue) putOnStream(sent *sentEvents) {
	q.each(sent, func(e *queuedEvent) { e.onStream = true })
}

// loseStream has the next snapshot carry the events of a packet whose stream has gone.
func (q *eventQueue) loseStream(sent *sentEvents) {
	q.each(sent, func(e *queuedEvent) { e.onStream, e.owed = false, 1 })
}
