package replication

import (
	"errors"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/wire"
)

// MaxEvents bounds the events that one client has yet to acknowledge. The oldest give way.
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

	owner ecs.PlayerID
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

// Announce queues a tick's events for the next snapshot.
func (s *Sender) Announce(tick int64, emitted []ecs.Emitted) {
	for _, e := range emitted {
		s.events.Push(Event{Tick: tick, Kind: e.Kind, Cause: e.Cause, Source: e.SourceID, Words: e.Words, owner: e.Owner})
	}
}

// queueEvents gives the peer the new events whose source it sees or has just seen.
func (s *Sender) queueEvents(peer *Peer, private *page, tick int64) {
	for _, e := range s.events {
		if e.owner != peer.player && private.find(e.Source) == nil && peer.lastPrivate.page.find(e.Source) == nil {
			if e.Cause = 0; e.Source != 0 && s.Interest.filters() && !peer.saw(e.Source) {
				continue
			}
		}
		peer.events.Push(e)
	}
	if len(peer.events) == 0 {
		return
	}
	excess, oldest := len(peer.events)-MaxEvents, tick-eventSeconds*int64(s.world.TickRate)
	peer.events.Keep(func(e *Event) bool {
		acknowledged := peer.privateBase.serial != 0 && e.Tick <= peer.privateBase.tick
		if excess--; !acknowledged && (excess >= 0 || e.Tick < oldest) {
			peer.Stats.DroppedEvents++
			return false
		}
		return !acknowledged
	})
}

// eventSeconds is how long an event is repeated.
const eventSeconds = 5

func (s *Sender) writeEvents(w *wire.Writer, peer *Peer, tick int64) {
	w.Gamma(uint64(len(peer.events)))
	for _, e := range peer.events {
		start := w.BitLen()
		w.Gamma(uint64(tick - e.Tick))
		w.Gamma(uint64(e.Kind))
		w.Uvarint(uint64(e.Source))
		if w.Bool(e.Cause != 0); e.Cause != 0 {
			w.Bits(uint64(e.Cause), 32)
		}
		t := s.world.Events[e.Kind]
		t.Layout.Write(w, e.Words, layout.Quantized)
		if s.rows.meter != nil {
			s.rows.charge(t.Name+".(event)", w, start)
		}
	}
}

func (c *Receiver) readEvents(tick int64) {
	r := &c.reader
	c.parsedEvents = c.parsedEvents[:0]
	count := r.Gamma()
	for i := uint64(0); i < count && r.Err() == nil; i++ {
		age, kind := r.Gamma(), r.Gamma()
		if count > MaxEvents || age > maxAge || kind >= uint64(len(c.world.Events)) {
			r.Fail(errEvent)
			return
		}
		e := c.parsedEvents.Push(Event{Tick: tick - int64(age), Kind: int(kind), Source: ecs.NetID(r.Uvarint())})
		if r.Bool() {
			e.Cause = uint32(r.Bits(32))
		}
		words, err := c.world.Events[kind].Layout.Read(r, e.Words, layout.Quantized)
		if err != nil {
			r.Fail(err)
			return
		}
		e.Words = words
	}
}
