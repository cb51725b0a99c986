package receive

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
)

// maxReadyEvents bounds the events that are in order and wait for the mirror.
const maxReadyEvents = 2 * codec.EventWindow

// EventLog puts the server's events back in order, each once, and counts those that will never come.
type EventLog struct {
	// ready has the events below the number next that have not been taken.
	ready codec.Events
	next  int64
	// early has a place for each number from next on, up to the highest that has come.
	early []eventSlot
	// missed counts the events that were lost since the last Take.
	missed int64

	// Every event up to completeTick has come or been missed.
	completeTick int64
	// The same will hold for promisedTick once next has reached promisedEnd.
	promisedTick, promisedEnd int64
}

type eventSlot struct {
	codec.Event
	arrived, withdrawn bool
}

// add takes the events of a packet of this tick.
func (l *EventLog) add(section *codec.EventSection, tick int64, world *state.World) {
	if len(l.ready) >= codec.EventWindow {
		l.dropStale(tick, world)
	}
	l.advance(section.Floor)
	for i := range section.Events {
		// The parser has checked that the number is within the window above the floor.
		if e := &section.Events[i]; e.Number >= l.next {
			l.hold(e)
		}
	}
	l.advance(l.next)
	if !section.Backlog && tick >= l.promisedTick {
		l.promisedTick, l.promisedEnd = tick, section.End
	}
	if l.next >= l.promisedEnd {
		l.completeTick = max(l.completeTick, l.promisedTick)
	}
}

// hold puts e in its place, unless a copy is there.
func (l *EventLog) hold(e *codec.NumberedEvent) {
	at := int(e.Number - l.next)
	if at >= len(l.early) {
		l.early = slices.Grow(l.early, at+1-len(l.early))[:at+1]
	}
	slot := &l.early[at]
	slot.withdrawn = slot.withdrawn || e.Withdrawn
	if !slot.arrived && !e.Withdrawn {
		words := append(slot.Words[:0], e.Words...)
		slot.Event, slot.arrived = e.Event, true
		slot.Words = words
	}
}

// advance makes ready the events that wait for no other. Those below floor that have not come never will.
func (l *EventLog) advance(floor int64) {
	n := 0
	for ; n < len(l.early) && (l.early[n].arrived || l.early[n].withdrawn || l.next < floor); n++ {
		slot := &l.early[n]
		if slot.arrived && len(l.ready) < maxReadyEvents {
			l.ready.Push(slot.Event)
			l.completeTick = max(l.completeTick, slot.Tick-1)
		} else {
			l.missed++
		}
		slot.arrived, slot.withdrawn = false, false
		l.next++
	}
	// The emptied places go to the end, where their words are reused.
	for i := n; n > 0 && i < len(l.early); i++ {
		l.early[i-n], l.early[i] = l.early[i], l.early[i-n]
	}
	l.early = l.early[:len(l.early)-n]
	if l.next < floor {
		l.missed, l.next = l.missed+floor-l.next, floor
	}
}

// dropStale makes room when a frame finds the packets of a long stall. It keeps what may confirm a prediction.
func (l *EventLog) dropStale(tick int64, world *state.World) {
	had := len(l.ready)
	l.ready.Keep(func(e *codec.Event) bool {
		return e.Cause != 0 || !world.Events[e.Kind].IsStale(float64(tick-e.Tick), world.TickRate)
	})
	l.missed += int64(had - len(l.ready))
}

// Take replaces events with those of the ticks up to tick whose events have all come. It returns by how many ticks that
// falls short of tick, and how many events have been lost since the last call.
//
// A later event must wait even if it has come: a rollback to tick would predict it again after it had been confirmed.
func (l *EventLog) Take(events *codec.Events, tick int64) (lag, missed int64) {
	through := min(tick, l.completeTick)
	*events = (*events)[:0]
	l.ready.Keep(func(e *codec.Event) bool {
		if e.Tick <= through {
			events.Push(*e)
		}
		return e.Tick > through
	})
	missed, l.missed = l.missed, 0
	return tick - through, missed
}
