package codec

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

const (
	// EventWindow bounds how far an event's number is above the floor.
	EventWindow = 4 * MaxEvents
	// RunsFollow takes the place of a private section's count of events, when it has runs instead of a plain list.
	RunsFollow = MaxEvents + 1
	// EventHeaderBits is room for RunsFollow, an [EventHeader] and the end of the runs. RunHeaderBits is room for the start
	// of a run.
	EventHeaderBits, RunHeaderBits = 104, 48
	// CauseBits is the size of an event's cause.
	CauseBits = 32

	maxEventNumber = 1 << 48
)

var errEvent = errors.New("an unknown event, too many, or one out of range")

// EventHeader says where a client's events stand at a packet's tick. Each client's are numbered from 0 in a level.
type EventHeader struct {
	// No event below Floor will be sent again. End is the next number to be given.
	Floor, End int64
	// Backlog is true if some events of this tick or earlier have no number yet.
	Backlog bool
}

// Write writes the header that comes before runs.
func (h EventHeader) Write(w *wire.Writer) {
	w.Uvarint(uint64(h.Floor))
	w.Uvarint(uint64(h.End - h.Floor))
	w.Bool(h.Backlog)
}

// NumberedEvent is an event with its place in one client's order.
type NumberedEvent struct {
	Event
	Number int64
	// Withdrawn says that the server has given up on this number. The rest is then meaningless.
	Withdrawn bool
}

// GammaBits returns the size of n as a gamma.
func GammaBits(n int64) int { return 2*bits.Len64(uint64(n)+1) - 1 }

// WriteEvent writes an event in a packet of this tick. rows gets its size, if it has a meter.
func WriteEvent(w *wire.Writer, world *state.World, e *Event, tick int64, rows *RowWriter) {
	start := w.BitLen()
	w.Gamma(uint64(tick - e.Tick))
	w.Gamma(uint64(e.Kind))
	w.Uvarint(uint64(e.Source))
	w.Bool(e.Cause != 0)
	if e.Cause != 0 {
		w.Bits(uint64(e.Cause), CauseBits)
	}
	t := world.Events[e.Kind]
	t.Layout.Write(w, e.Words, layout.Quantized)
	if rows.Meter != nil {
		rows.charge(t.Name+".(event)", w, start)
	}
}

// EventSection is the events of one packet. It reuses its memory from one packet to the next.
type EventSection struct {
	EventHeader
	Events []NumberedEvent
}

// ReadPrivate reads the events of a private section. baseEnd is its baseline's End, or zero if it has no baseline.
func (s *EventSection) ReadPrivate(r *wire.Reader, world *state.World, tick, baseEnd int64) {
	count := r.Gamma()
	if count == RunsFollow {
		s.ReadRuns(r, world, tick)
		return
	}
	if count > MaxEvents {
		r.Fail(errEvent)
	}
	s.EventHeader, s.Events = EventHeader{Floor: baseEnd, End: baseEnd + int64(count)}, s.Events[:0]
	for number := s.Floor; number < s.End && r.Err() == nil; number++ {
		readEvent(r, world, &s.add(number, false).Event, tick)
	}
}

// ReadRuns reads a header, and runs of consecutive events.
func (s *EventSection) ReadRuns(r *wire.Reader, world *state.World, tick int64) {
	s.Events = s.Events[:0]
	floor, span := r.Uvarint(), r.Uvarint()
	if floor >= maxEventNumber || span > EventWindow {
		r.Fail(errEvent)
		return
	}
	s.EventHeader = EventHeader{Floor: int64(floor), End: int64(floor + span), Backlog: r.Bool()}
	for at := uint64(0); r.Err() == nil; {
		count := r.Gamma()
		if count == 0 {
			return
		}
		skip := r.Gamma()
		if skip > span-at || count > span-at-skip || len(s.Events)+int(count) > MaxEvents {
			r.Fail(errEvent)
			return
		}
		for at += skip; count > 0 && r.Err() == nil; at, count = at+1, count-1 {
			if e := s.add(int64(floor+at), r.Bool()); !e.Withdrawn {
				readEvent(r, world, &e.Event, tick)
			}
		}
	}
}

func (s *EventSection) add(number int64, withdrawn bool) *NumberedEvent {
	s.Events = slices.Grow(s.Events, 1)[:len(s.Events)+1]
	e := &s.Events[len(s.Events)-1]
	*e = NumberedEvent{Event: Event{Words: e.Words[:0]}, Number: number, Withdrawn: withdrawn}
	return e
}

func readEvent(r *wire.Reader, world *state.World, e *Event, tick int64) {
	age, kind := r.Gamma(), r.Gamma()
	if age > MaxAge || kind >= uint64(len(world.Events)) {
		r.Fail(errEvent)
		return
	}
	e.Tick, e.Kind, e.Source = tick-int64(age), int(kind), ecs.NetID(r.Uvarint())
	if r.Bool() {
		e.Cause = uint32(r.Bits(CauseBits))
	}
	words, err := world.Events[kind].Layout.Read(r, e.Words, layout.Quantized)
	if err != nil {
		r.Fail(err)
		return
	}
	e.Words = words
}
