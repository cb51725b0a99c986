package codec

import (
	"errors"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// MaxEvents bounds the events that one client has yet to acknowledge. Beyond it, the oldest are dropped.
const MaxEvents = 1024

var errEvent = errors.New("an unknown event, or too many")

// Event is an event that the server emitted.
type Event struct {
	Tick int64
	Kind int
	// Cause is nonzero if this client may have predicted it.
	Cause  uint32
	Source ecs.NetID
	Words  []uint64
}

// Events is a list that reuses the words of the events that leave it.
type Events []Event

// Push adds a copy of e.
func (es *Events) Push(e Event) *Event {
	*es = slices.Grow(*es, 1)[:len(*es)+1]
	added := &(*es)[len(*es)-1]
	e.Words = append(added.Words[:0], e.Words...)
	*added = e
	return added
}

// Keep drops the events that keep rejects, and keeps the order of the rest.
func (es *Events) Keep(keep func(*Event) bool) {
	n := 0
	for i := range *es {
		if keep(&(*es)[i]) {
			(*es)[n], (*es)[i] = (*es)[i], (*es)[n]
			n++
		}
	}
	*es = (*es)[:n]
}

// WriteEvents writes the events of a private section of this tick. rows gets their sizes, if it has a meter.
func WriteEvents(w *wire.Writer, world *state.World, events Events, tick int64, rows *RowWriter) {
	w.Gamma(uint64(len(events)))
	for _, e := range events {
		start := w.BitLen()
		w.Gamma(uint64(tick - e.Tick))
		w.Gamma(uint64(e.Kind))
		w.Uvarint(uint64(e.Source))
		w.Bool(e.Cause != 0)
		if e.Cause != 0 {
			w.Bits(uint64(e.Cause), 32)
		}
		t := world.Events[e.Kind]
		t.Layout.Write(w, e.Words, layout.Quantized)
		if rows.Meter != nil {
			rows.charge(t.Name+".(event)", w, start)
		}
	}
}

// ReadEvents replaces events with those that [WriteEvents] wrote.
func ReadEvents(r *wire.Reader, world *state.World, events *Events, tick int64) {
	*events = (*events)[:0]
	count := r.Gamma()
	for i := uint64(0); i < count && r.Err() == nil; i++ {
		age, kind := r.Gamma(), r.Gamma()
		if count > MaxEvents || age > MaxAge || kind >= uint64(len(world.Events)) {
			r.Fail(errEvent)
			return
		}
		e := events.Push(Event{Tick: tick - int64(age), Kind: int(kind), Source: ecs.NetID(r.Uvarint())})
		if r.Bool() {
			e.Cause = uint32(r.Bits(32))
		}
		words, err := world.Events[kind].Layout.Read(r, e.Words, layout.Quantized)
		if err != nil {
			r.Fail(err)
			return
		}
		e.Words = words
	}
}
