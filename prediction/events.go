package prediction

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/replication"
)

const (
	// maxQueuedEvents bounds the server's events that wait for the views to reach them.
	maxQueuedEvents = 16 * replication.MaxEvents
	// verdictSeconds is how long a prediction waits for the server's events while snapshots come without them.
	verdictSeconds = 10
)

// event is a predicted event that the server has yet to confirm, or one that is queued for the game's handlers.
type event struct {
	status Status
	id     uint32
	tick   int64
	kind   int
	cause  uint32
	source ecs.NetID
	words  []uint64
	// press is the source's press on that tick, if it had one. madeAt is when it was emitted.
	press  uint32
	madeAt progress
	// byAction events have a cause that no correction changes.
	byAction bool
	// undone events were rolled back, and have not been emitted again.
	undone bool
	// passedAt is the tick of the first snapshot by which the server must have emitted it, or zero before that.
	passedAt int64
}

// eventList reuses the words of the events that leave it.
type eventList []event

func (l *eventList) push(e event, status Status) {
	n := len(*l)
	*l = slices.Grow(*l, 1)[:n+1]
	e.status, e.words = status, append((*l)[n].words[:0], e.words...)
	(*l)[n] = e
}

func (l *eventList) remove(done func(*event) bool) {
	list, kept := *l, 0
	for i := range list {
		if !done(&list[i]) {
			list[kept], list[i] = list[i], list[kept]
			kept++
		}
	}
	*l = list[:kept]
}

// eventTracker matches predicted events with the server's, so that the game hears each once.
type eventTracker struct {
	// pending are predicted and not yet confirmed or cancelled. queued wait for Announce. unmatched is scratch memory.
	pending, queued, unmatched eventList
	// No pending event before firstUndone is undone.
	firstUndone int
	lastID      uint32
	// snapshotTick is that of the newest snapshot. Predictions up to gaveUpAt were cancelled without the server's events.
	snapshotTick, gaveUpAt int64
}

// cancelAllEvents ends a level's events: what was predicted is cancelled, and what waits for the views is missed.
func (p *Predictor) cancelAllEvents() {
	es := &p.events
	had := len(es.queued)
	es.queued.remove(func(e *event) bool { return e.status == Received })
	p.Stats.MissedEvents += int64(had - len(es.queued))
	for _, e := range es.pending {
		es.queued.push(e, Cancelled)
	}
	es.pending, es.firstUndone = es.pending[:0], 0
}

// forget takes back a prediction that has not been heard. It reports false if that has its verdict already.
func (es *eventTracker) forget(id uint32) bool {
	had := len(es.pending)
	es.pending.remove(func(e *event) bool { return e.id == id })
	es.firstUndone = 0
	return len(es.pending) < had
}

// replaceSource changes the source of pending events from a spawn's provisional ID to the server's.
func (es *eventTracker) replaceSource(provisional, id ecs.NetID) {
	for i := range es.pending {
		if e := &es.pending[i]; e.source == provisional {
			e.source = id
		}
	}
}

// undoEvents readies the pending events for their ticks to run again. Those of blended entities, which are
// not resimulated, are undone only if blendedToo is set.
func (p *Predictor) undoEvents(blendedToo bool) {
	p.events.firstUndone = 0
	for i := range p.events.pending {
		e := &p.events.pending[i]
		t := p.trackingOf(p.world.Directory.Entity(e.source))
		e.undone = e.passedAt == 0 && (blendedToo || t == nil || t.blend == nil)
	}
}

// equalExceptFloats reports whether two events differ only in their floats, which a correction changes.
func (p *Predictor) equalExceptFloats(a, b *event) bool {
	if a.kind != b.kind {
		return false
	}
	fields := p.world.Events[a.kind].Layout.Fields()
	for i := range fields {
		f := &fields[i]
		if a.words[i] != b.words[i] && !f.IsFloat() && !(f.Kind == layout.Ref && p.world.Context.SameRef(a.words[i], b.words[i])) {
			return false
		}
	}
	return slices.Equal(a.words[len(fields):], b.words[len(fields):])
}

// findByCause returns the candidate that has e's cause and values, or nil.
func (p *Predictor) findByCause(e *event, among eventList, candidate func(*event) bool) *event {
	for i := 0; e.cause != 0 && i < len(among); i++ {
		if known := &among[i]; known.cause == e.cause && candidate(known) && p.equalExceptFloats(known, e) {
			return known
		}
	}
	return nil
}

// findNearby returns a candidate with e's source and values within a quarter of a second of it, or nil. A correction can
// shift an event to another tick, which changes its cause.
func (p *Predictor) findNearby(e *event, among eventList, candidate func(*event) bool) *event {
	window := int64(max(1, p.world.TickRate/4))
	for i := range among {
		known := &among[i]
		near := max(known.tick-e.tick, e.tick-known.tick) <= window
		otherPress := known.press != 0 && e.press != 0 && known.press != e.press
		if known.source == e.source && near && !otherPress && !known.byAction && !e.byAction && candidate(known) && p.equalExceptFloats(known, e) {
			return known
		}
	}
	return nil
}

func isUndone(e *event) bool      { return e.undone }
func isUnconfirmed(e *event) bool { return e.status == Predicted }

// predictEvents queues what this tick emitted, except for events that were already predicted before a rollback.
func (p *Predictor) predictEvents() {
	es := &p.events
	for _, emitted := range ecs.TakeEmitted(p.commands) {
		if emitted.Cause == 0 || emitted.Actor == 0 && p.trackingOf(emitted.Source) == nil {
			continue
		}
		e := event{tick: p.now(), kind: emitted.Kind, cause: emitted.Cause, source: emitted.SourceID, words: emitted.Words, madeAt: p.progress(), byAction: emitted.Actor != 0}
		if press := ecs.Get[ecs.Press](p.world.World, emitted.Source); press != nil {
			e.press = press.Number
		}
		for es.firstUndone < len(es.pending) && !es.pending[es.firstUndone].undone {
			es.firstUndone++
		}
		known := p.findByCause(&e, es.pending[es.firstUndone:], isUndone)
		if known == nil {
			known = p.findNearby(&e, es.pending[es.firstUndone:], isUndone)
		}
		if known != nil {
			known.tick, known.cause, known.source = e.tick, e.cause, e.source
			known.press, known.madeAt = e.press, e.madeAt
			known.undone = false
			continue
		}
		es.lastID++
		e.id = es.lastID
		es.pending.push(e, Predicted)
		es.queued.push(e, Predicted)
	}
}

// confirmEvents pairs the server's events with the pending ones. All exact matches are made first, so that a nearby
// match cannot take an event that has an exact one.
func (p *Predictor) confirmEvents(snapshot *replication.Snapshot) {
	es := &p.events
	es.snapshotTick = snapshot.Tick
	p.Stats.MissedEvents += snapshot.MissedEvents
	confirm := func(e event, known *event) {
		known.status, e.id = Confirmed, known.id
		es.queued.push(e, Confirmed)
	}
	es.unmatched = es.unmatched[:0]
	for _, sent := range snapshot.Events {
		e := event{tick: sent.Tick, kind: sent.Kind, cause: sent.Cause, source: sent.Source, words: sent.Words}
		if known := p.findByCause(&e, es.pending, isUnconfirmed); known != nil {
			confirm(e, known)
		} else {
			es.unmatched.push(e, Received)
		}
	}
	for i := range es.unmatched {
		e := &es.unmatched[i]
		known := p.findNearby(e, es.pending, isUnconfirmed)
		mayHavePlayed := e.cause != 0 && es.gaveUpAt != 0 && e.tick <= es.gaveUpAt
		switch {
		case known != nil:
			confirm(*e, known)
		case mayHavePlayed || len(es.queued) >= maxQueuedEvents:
			p.Stats.MissedEvents++
		default:
			es.lastID++
			e.id = es.lastID
			es.queued.push(*e, Received)
		}
	}
	es.pending.remove(func(e *event) bool { return e.status == Confirmed })
	es.firstUndone = 0
}

// cancelEvents cancels the pending events that the server has passed, once all of its events up to then have come.
func (p *Predictor) cancelEvents(snapshot *replication.Snapshot) {
	es, tick := &p.events, snapshot.Tick
	es.pending.remove(func(e *event) bool {
		if e.passedAt == 0 && p.hasPassed(e.madeAt, tick) {
			e.passedAt = tick
		}
		if e.passedAt == 0 {
			return false
		}
		if e.passedAt > tick-snapshot.EventLag {
			if tick-e.passedAt < verdictSeconds*int64(p.world.TickRate) {
				return false
			}
			es.gaveUpAt = max(es.gaveUpAt, e.passedAt)
		}
		es.queued.push(*e, Cancelled)
		return true
	})
	es.firstUndone = 0
}

// Announce calls hear for each queued event. One about a watched entity waits until viewTick has reached its tick.
// One that is stale by then is dropped.
func (p *Predictor) Announce(viewTick float64, hear func(kind int, words []uint64, heard Heard)) {
	p.events.queued.remove(func(e *event) bool {
		source, eventType := p.mirror.Entity(e.source), p.world.Events[e.kind]
		// The ticks that catch up after a stall predict old events. The server's copy of one then comes as a stale event.
		if e.status == Predicted && eventType.IsStale(viewTick-float64(e.tick), p.world.TickRate) && p.events.forget(e.id) {
			return true
		}
		if e.status == Received {
			late := viewTick - float64(e.tick)
			if p.trackingOf(source) != nil {
				late = max(0, late, float64(p.events.snapshotTick-e.tick))
			} else if !p.mirror.HasReached(e.source, float64(e.tick), viewTick) {
				return false
			} else if !p.mirror.HasViews(e.source) {
				// It left sight, and the event does not wait for it to be drawn again.
				source = arche.Entity{}
			}
			if eventType.IsStale(late, p.world.TickRate) {
				p.Stats.MissedEvents++
				return true
			}
		}
		hear(e.kind, e.words, Heard{Status: e.status, ID: e.id, Tick: e.tick, Source: source})
		return true
	})
}
