package prediction

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/replication"
)

// Status says why the game is hearing of an event.
type Status uint8

const (
	// Predicted is the first news of an event that this client's own systems emitted. Confirmed or Cancelled follows.
	Predicted Status = iota
	// Confirmed says that the server emitted a predicted event too.
	Confirmed
	// Cancelled says that the server did not.
	Cancelled
	// Received is the only news of an event that this client did not predict.
	Received
)

func (s Status) String() string {
	return [...]string{"predicted", "confirmed", "cancelled", "received"}[s]
}

// New reports whether this is the first news of the event: the time to play its sound.
func (s Status) New() bool { return s == Predicted || s == Received }

// Heard is news of an event.
type Heard struct {
	Status Status
	// ID is the same for an event's prediction and its verdict.
	ID   uint32
	Tick int64
	// Source is zero if there is none, or it is gone or out of sight.
	Source arche.Entity
}

type events struct {
	// pending await the server's verdict.
	pending replication.Events
	// due have yet to be heard, by status.
	due [Received + 1]replication.Events
}

func (es *events) find(kind int, cause uint32) *replication.Event {
	for i := range es.pending {
		if e := &es.pending[i]; e.Cause == cause && e.Kind == kind {
			return e
		}
	}
	return nil
}

func (es *events) cancelAll() {
	for _, e := range es.pending {
		es.due[Cancelled].Push(e)
	}
	es.pending, es.due[Received] = es.pending[:0], es.due[Received][:0]
}

// predictEvents takes what this tick emitted. One that an earlier simulation emitted is not news.
func (p *Predictor) predictEvents() {
	simulated, _ := p.inputs.Progress()
	for _, emitted := range p.commands.TakeEmitted() {
		if emitted.Cause == 0 || p.timelineOf(emitted.Source) == nil {
			continue
		}
		if known := p.events.find(emitted.Kind, emitted.Cause); known != nil {
			known.Tick = p.tick.Number
			continue
		}
		e := replication.Event{Tick: p.tick.Number, Kind: emitted.Kind, Cause: emitted.Cause, Source: emitted.SourceID, Words: emitted.Words, After: simulated}
		p.events.pending.Push(e)
		p.events.due[Predicted].Push(e)
	}
}

func (p *Predictor) confirmEvents(fromServer replication.Events) {
	es := &p.events
	for _, e := range fromServer {
		if known := es.find(e.Kind, e.Cause); known != nil && e.Cause != 0 {
			known.Cause = 0
			es.due[Confirmed].Push(e)
		} else if len(es.due[Received]) < 4*replication.MaxEvents {
			es.due[Received].Push(e)
		}
	}
	es.pending.Keep(func(e *replication.Event) bool { return e.Cause != 0 })
}

// cancelEvents gives up on what the server has passed without emitting. A press that it has yet to apply may still cause one.
func (p *Predictor) cancelEvents(tick int64) {
	_, settled := p.inputs.Progress()
	p.events.pending.Keep(func(e *replication.Event) bool {
		if e.Tick > tick || e.After > settled {
			return true
		}
		p.events.due[Cancelled].Push(*e)
		return false
	})
}

// Announce tells hear the news of events. One about a watched entity waits until views, drawn at viewTick, have reached it.
func (p *Predictor) Announce(viewTick float64, hear func(kind int, words []uint64, heard Heard)) {
	for status := range p.events.due {
		p.events.due[status].Keep(func(e *replication.Event) bool {
			source := p.world.Directory.Entity(e.Source)
			if Status(status) == Received && float64(e.Tick) > viewTick && p.timelineOf(source) == nil {
				return true
			}
			hear(e.Kind, e.Words, Heard{Status: Status(status), ID: e.Cause, Tick: e.Tick, Source: source})
			return false
		})
	}
}
