package prediction

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/replication"
)

// maxDue bounds the server's events that wait for the views to reach them.
const maxDue = 4 * replication.MaxEvents

// event is a predicted event that awaits its verdict, or news that has yet to be heard.
type event struct {
	status Status
	id     uint32
	tick   int64
	kind   int
	cause  uint32
	source ecs.NetID
	words  []uint64
	// press is the source's on that tick, if it had one, and after the newest that had been simulated.
	press, after uint32
	// undone events were rolled back, and have not been emitted again.
	undone bool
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

type events struct {
	pending, due, unmatched eventList
	// No pending event before firstUndone is undone.
	firstUndone int
	lastID      uint32
}

func (es *events) cancelAll() {
	es.due.remove(func(e *event) bool { return e.status == Received })
	for _, e := range es.pending {
		es.due.push(e, Cancelled)
	}
	es.pending, es.firstUndone = es.pending[:0], 0
}

// rename follows a predicted spawn from its provisional ID to the server's.
func (es *events) rename(provisional, id ecs.NetID) {
	for i := range es.pending {
		if e := &es.pending[i]; e.source == provisional {
			e.source = id
		}
	}
}

// undoEvents readies the pending events for their ticks to run again. Blended entities sit a resimulation out.
func (p *Predictor) undoEvents(blendedToo bool) {
	p.events.firstUndone = 0
	for i := range p.events.pending {
		e := &p.events.pending[i]
		t := p.timelineOf(p.world.Directory.Entity(e.source))
		e.undone = blendedToo || t == nil || t.blend == nil
	}
}

// alike reports whether two events differ only in their floats, which a correction changes.
func (p *Predictor) alike(a, b *event) bool {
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

// same finds the candidate that has e's cause.
func (p *Predictor) same(e *event, among eventList, candidate func(*event) bool) *event {
	for i := 0; e.cause != 0 && i < len(among); i++ {
		if known := &among[i]; known.cause == e.cause && candidate(known) && p.alike(known, e) {
			return known
		}
	}
	return nil
}

// moved finds the candidate that a correction has shifted to e's tick, which gives it another cause.
func (p *Predictor) moved(e *event, among eventList, candidate func(*event) bool) *event {
	window := int64(max(1, p.world.TickRate/4))
	for i := range among {
		known := &among[i]
		near := max(known.tick-e.tick, e.tick-known.tick) <= window
		otherPress := known.press != 0 && e.press != 0 && known.press != e.press
		if known.source == e.source && near && !otherPress && candidate(known) && p.alike(known, e) {
			return known
		}
	}
	return nil
}

func isUndone(e *event) bool   { return e.undone }
func isUnjudged(e *event) bool { return e.status == Predicted }

// predictEvents takes what this tick emitted. One that an earlier simulation emitted is not news.
func (p *Predictor) predictEvents() {
	es := &p.events
	simulated, _ := p.inputs.Progress()
	for _, emitted := range ecs.TakeEmitted(p.commands) {
		if emitted.Cause == 0 || p.timelineOf(emitted.Source) == nil {
			continue
		}
		e := event{tick: p.tick.Number, kind: emitted.Kind, cause: emitted.Cause, source: emitted.SourceID, words: emitted.Words, after: simulated}
		if press := (*ecs.Press)(p.world.GetUnchecked(emitted.Source, p.world.IDs.Press)); press != nil {
			e.press = press.Number
		}
		for es.firstUndone < len(es.pending) && !es.pending[es.firstUndone].undone {
			es.firstUndone++
		}
		known := p.same(&e, es.pending[es.firstUndone:], isUndone)
		if known == nil {
			known = p.moved(&e, es.pending[es.firstUndone:], isUndone)
		}
		if known != nil {
			known.tick, known.cause, known.source, known.press, known.after, known.undone = e.tick, e.cause, e.source, e.press, e.after, false
			continue
		}
		es.lastID++
		e.id = es.lastID
		es.pending.push(e, Predicted)
		es.due.push(e, Predicted)
	}
}

// confirmEvents pairs the server's events with the pending ones: by cause first, so that none takes another's place.
func (p *Predictor) confirmEvents(fromServer replication.Events) {
	es := &p.events
	confirm := func(e event, known *event) {
		known.status, e.id = Confirmed, known.id
		es.due.push(e, Confirmed)
	}
	es.unmatched = es.unmatched[:0]
	for _, sent := range fromServer {
		e := event{tick: sent.Tick, kind: sent.Kind, cause: sent.Cause, source: sent.Source, words: sent.Words}
		if known := p.same(&e, es.pending, isUnjudged); known != nil {
			confirm(e, known)
		} else {
			es.unmatched.push(e, Received)
		}
	}
	for i := range es.unmatched {
		e := &es.unmatched[i]
		if known := p.moved(e, es.pending, isUnjudged); known != nil {
			confirm(*e, known)
		} else if len(es.due) < maxDue {
			es.lastID++
			e.id = es.lastID
			es.due.push(*e, Received)
		}
	}
	es.pending.remove(func(e *event) bool { return e.status == Confirmed })
	es.firstUndone = 0
}

// cancelEvents gives up on what the server has passed without emitting. A press that it has yet to apply may still cause one.
func (p *Predictor) cancelEvents(tick int64) {
	es := &p.events
	_, settled := p.inputs.Progress()
	es.pending.remove(func(e *event) bool {
		passed := e.tick <= tick && e.after <= settled
		if passed {
			es.due.push(*e, Cancelled)
		}
		return passed
	})
	es.firstUndone = 0
}

// Announce tells hear the news of events. One about a watched entity waits until views, drawn at viewTick, have reached it.
func (p *Predictor) Announce(viewTick float64, hear func(kind int, words []uint64, heard Heard)) {
	p.events.due.remove(func(e *event) bool {
		source := p.world.Directory.Entity(e.source)
		if e.status == Received && float64(e.tick) > viewTick && p.timelineOf(source) == nil {
			return false
		}
		hear(e.kind, e.words, Heard{Status: e.status, ID: e.id, Tick: e.tick, Source: source})
		return true
	})
}
