package inputlog

import (
	"slices"
	"unsafe"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

const (
	// maxWaiting bounds the presses that wait for a tick.
	maxWaiting = 8
	// maxUnsettled bounds the presses kept while the server says nothing.
	maxUnsettled = 512
	// SettledBits is how much of a press's number a snapshot carries.
	//
	// Internal: games do not need this.
	SettledBits = 10
)

// Sampler is a client's side: it turns frames into one input per tick, and remembers them for resimulation.
//
// Internal: games do not need this. Use archenet.Client.SetInput.
type Sampler[I any] struct {
	// Neutral makes Sample log the zero input and drop presses, whatever the player does.
	Neutral bool

	record record[I]
	format *Format[I]

	scratch       I
	down, sampled []uint64
	held          []uint64
	waiting       pressQueue

	// values has an input for each tick from first to last, and logged is the last.
	values      ring
	logged      []uint64
	first, last int64
	started     bool
	// changed is the newest tick with a change or a press.
	changed int64

	presses pressQueue
	// issued, settled and cursor are the newest press made, dealt with by the server, and simulated.
	issued, settled, cursor uint32
	acked                   Coverage
}

// NewSampler returns a sampler that remembers depth ticks.
//
// Internal: games do not need this.
func NewSampler[I any](format *Format[I], world *state.World, depth int) *Sampler[I] {
	return &Sampler[I]{
		record: newRecord(format, world, int64(depth)), format: format,
		down: format.blank(), sampled: format.blank(), held: format.blank(), logged: format.blank(),
		values: newRing(len(format.neutral), int64(depth)),
	}
}

// Deepen makes the sampler remember at least depth ticks, and keeps what it has.
func (s *Sampler[I]) Deepen(depth int) {
	if int64(depth) <= s.values.depth {
		return
	}
	old := s.values
	s.values = newRing(int(old.width), int64(depth))
	for tick := s.first; tick <= s.last; tick++ {
		copy(s.values.at(tick), old.at(tick))
	}
	s.record.deepen(depth)
}

// Log returns the component for the entities that this sampler steers.
func (s *Sampler[I]) Log() Log[I] { return Log[I]{&s.record} }

// Set takes one frame's input. A pulse that was false and is now true is a press, made while watched entities were drawn at seen.
func (s *Sampler[I]) Set(input I, seen float64) {
	s.scratch = input
	s.format.layout.Load(s.sampled, unsafe.Pointer(&s.scratch), layout.Quantized, s.record.context)
	for i := range s.sampled {
		s.format.repair(s.sampled, i)
	}
	for _, i := range s.format.held {
		s.held[i] = s.sampled[i]
	}
	for _, p := range s.format.pulses {
		if s.sampled[p.field] == 1 && s.down[p.field] == 0 {
			s.latch(p, seen)
		}
	}
	copy(s.down, s.sampled)
}

func (s *Sampler[I]) latch(p pulse, seen float64) {
	n := len(s.waiting)
	// Different pulses of one frame share a tick.
	if n == 0 || s.waiting[n-1].words[p.field] == 1 || s.waiting[n-1].seen != seen {
		if n == maxWaiting {
			return
		}
		s.waiting.push(s.format.neutral).seen = seen
	}
	copyPulse(s.waiting[len(s.waiting)-1].words, s.sampled, p)
}

// Held returns what the player holds now, quantised and without pulses.
func (s *Sampler[I]) Held() I {
	// The server never gets a field tagged "-", so neither may a prediction.
	s.scratch = *new(I)
	s.format.layout.Store(unsafe.Pointer(&s.scratch), s.heldWords(), layout.Quantized, s.record.context)
	return s.scratch
}

func (s *Sampler[I]) heldWords() []uint64 {
	if s.Neutral {
		return s.format.neutral
	}
	return s.held
}

// Hold makes the held input current, without logging it.
func (s *Sampler[I]) Hold() {
	s.Held()
	s.record.input, s.record.press = &s.scratch, ecs.Press{}
}

// Repeat logs, for tick and any ticks skipped, what the server assumes when it hears nothing.
// It is for a tick that the server will have run before any news can reach it.
func (s *Sampler[I]) Repeat(tick int64) {
	if !s.started || tick <= s.last {
		s.restart(tick)
	}
	if tick-s.last > s.format.tickRate {
		copy(s.logged, s.format.neutral)
	}
	for t := max(s.last+1, tick-s.values.depth+1); t <= tick; t++ {
		copy(s.values.at(t), s.logged)
	}
	s.last, s.first = tick, max(s.first, tick-s.values.depth+1)
}

// Sample logs the held input for tick, with the next waiting press.
func (s *Sampler[I]) Sample(tick int64) {
	s.Repeat(tick)
	if s.Neutral {
		s.waiting = s.waiting[:0]
	}
	if held := s.heldWords(); !slices.Equal(s.logged, held) {
		copy(s.logged, held)
		copy(s.values.at(tick), held)
		s.changed = tick
	}
	if len(s.waiting) > 0 {
		if len(s.presses) == maxUnsettled {
			s.presses.pop()
		}
		s.issued++
		p := s.presses.push(s.waiting[0].words)
		p.number, p.tick, p.seen = s.issued, tick, s.waiting[0].seen
		s.waiting.pop()
		s.changed = tick
	}
}

// restart begins the log at tick: for the first time, or after the clock has jumped back.
func (s *Sampler[I]) restart(tick int64) {
	// Presses on a loading screen must not come out as a burst.
	for !s.started && len(s.waiting) > 1 {
		s.waiting.pop()
	}
	s.acked.restarts++
	s.started, s.first, s.last, s.changed, s.acked.Tick = true, tick, tick-1, tick, tick-1
	for i := range s.presses {
		s.presses[i].tick = min(s.presses[i].tick, tick)
	}
}

// Next makes tick's input current, for a first simulation or another.
// Presses go to ticks as they do on the server: in order, one a tick, and never early.
func (s *Sampler[I]) Next(tick int64) {
	held := s.format.neutral
	if s.started && tick >= s.first {
		held = s.values.at(min(tick, s.last))
	}
	for i := range s.presses {
		p := &s.presses[i]
		if p.number <= s.cursor {
			continue
		}
		if p.tick > tick {
			break
		}
		s.cursor = p.number
		if tick-p.tick <= s.format.lateLimit() {
			s.record.use(tick, held, p)
			return
		}
	}
	s.record.use(tick, held, nil)
}

// Settle takes the low bits of the newest press that the server had dealt with at a snapshot.
func (s *Sampler[I]) Settle(low uint32) {
	behind := (s.issued - low) & (1<<SettledBits - 1)
	if behind > s.issued {
		return
	}
	s.settled = max(s.settled, s.issued-behind)
	for len(s.presses) > 0 && s.presses[0].number <= s.settled {
		s.presses.pop()
	}
}

// Rewind prepares a resimulation from the settled snapshot. A press that the server had not yet got moves to the first tick.
func (s *Sampler[I]) Rewind() { s.cursor = s.settled }

// Progress returns the newest press that has been simulated, and the newest in the settled snapshot.
func (s *Sampler[I]) Progress() (simulated, settled uint32) { return s.cursor, s.settled }

// Presses is the number of presses made.
func (s *Sampler[I]) Presses() uint32 { return s.issued }

// Urgent reports whether the newest tick needs a packet, apart from keepalives.
func (s *Sampler[I]) Urgent() bool {
	// A change is repeated on every tick while that can still be in time, then less often.
	const eagerTicks, lazyEvery = 5, 3
	age := s.last - s.changed
	return !s.format.OnChange || s.changed > s.acked.Tick && (age < eagerTicks || age%lazyEvery == 0)
}
