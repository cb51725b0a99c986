package inputlog

import (
	"math"
	"slices"
	"unsafe"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

const (
	// maxWaitingPresses bounds the presses that wait for a tick.
	maxWaitingPresses = 8
	// maxUnsettledPresses bounds the presses kept while the server says nothing.
	maxUnsettledPresses = 512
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
	// Drawn has the times of the frame that is on the screen. A press carries them for lag compensation.
	Drawn drawn.Times

	history inputHistory[I]
	format  *Format[I]

	// scratch is where an input is encoded and decoded, so that neither allocates.
	scratch I
	// thisFrame and previousFrame are the last two inputs given to Set. held is thisFrame without pulses and payloads.
	thisFrame, previousFrame, held []uint64
	// waiting are the presses that have no tick yet.
	waiting pressQueue

	// values has an input for each tick from firstTick to lastTick, if started. lastLogged is that of lastTick.
	values              inputRing
	lastLogged          []uint64
	firstTick, lastTick int64
	started             bool
	// changedTick is the newest with a change or a press.
	changedTick int64

	// presses have a tick, and are not yet settled: the server has neither applied nor dropped them.
	presses pressQueue
	// These number the newest press that has been given a tick, settled, and simulated.
	newestPress, settledPress, simulatedPress uint32
	// acked is the most that the server is known to have received.
	acked Coverage
}

// NewSampler returns a sampler that remembers depth ticks.
//
// Internal: games do not need this.
func NewSampler[I any](format *Format[I], world *state.World, depth int) *Sampler[I] {
	return &Sampler[I]{
		history: newInputHistory(format, world, int64(depth)), format: format,
		previousFrame: format.newNeutral(), thisFrame: format.newNeutral(), held: format.newNeutral(), lastLogged: format.newNeutral(),
		values: newInputRing(len(format.neutral), int64(depth)),
	}
}

// Deepen makes the sampler remember at least depth ticks, and keeps what it has.
func (s *Sampler[I]) Deepen(depth int) {
	if int64(depth) <= s.values.depth {
		return
	}
	old := s.values
	s.values = newInputRing(int(old.width), int64(depth))
	for tick := s.firstTick; tick <= s.lastTick; tick++ {
		copy(s.values.at(tick), old.at(tick))
	}
	s.history.deepen(depth)
}

// Log returns the component for the entities that this sampler steers.
func (s *Sampler[I]) Log() Log[I] { return Log[I]{&s.history} }

// Set takes one frame's input. A pulse that was false and is now true is a press.
// viewTick is the time at which watched entities are on the screen, which a press carries for lag compensation.
func (s *Sampler[I]) Set(input I, viewTick float64) {
	s.scratch = input
	s.format.layout.Load(s.thisFrame, unsafe.Pointer(&s.scratch), layout.Quantized, s.history.context)
	for i := range s.thisFrame {
		s.format.repair(s.thisFrame, i)
	}
	for _, i := range s.format.held {
		s.held[i] = s.thisFrame[i]
	}
	for _, p := range s.format.pulses {
		if s.thisFrame[p.field] == 1 && s.previousFrame[p.field] == 0 {
			s.queuePress(p, viewTick)
		}
	}
	copy(s.previousFrame, s.thisFrame)
}

// queuePress adds a pulse of this frame to the presses that wait for a tick.
func (s *Sampler[I]) queuePress(p pulse, seen float64) {
	n := len(s.waiting)
	// Different pulses of one frame share a tick.
	if n == 0 || s.waiting[n-1].words[p.field] == 1 || s.waiting[n-1].seen != seen {
		if n == maxWaitingPresses {
			return
		}
		next := s.waiting.push(s.format.neutral)
		next.seen, next.drawn = seen, s.Drawn
	}
	copyPulse(s.waiting[len(s.waiting)-1].words, s.thisFrame, p)
}

// Held returns what the player holds now, quantised and without pulses.
func (s *Sampler[I]) Held() I { return *s.decodeHeld() }

// decodeHeld returns the held input, in the scratch value.
func (s *Sampler[I]) decodeHeld() *I {
	// The server never gets a field tagged "-", so neither may a prediction.
	s.scratch = *new(I)
	s.format.layout.Store(unsafe.Pointer(&s.scratch), s.heldWords(), layout.Quantized, s.history.context)
	return &s.scratch
}

func (s *Sampler[I]) heldWords() []uint64 {
	if s.Neutral {
		return s.format.neutral
	}
	return s.held
}

// Hold makes the held input current, without logging it.
func (s *Sampler[I]) Hold() {
	s.history.input, s.history.press = s.decodeHeld(), ecs.Press{}
}

// Repeat logs, for tick and any ticks skipped, what the server assumes when it hears nothing.
// It is for a tick that the server will have run before any news can reach it.
func (s *Sampler[I]) Repeat(tick int64) {
	if !s.started || tick <= s.lastTick {
		s.restart(tick)
	}
	if tick-s.lastTick > s.format.tickRate {
		copy(s.lastLogged, s.format.neutral)
	}
	for t := max(s.lastTick+1, tick-s.values.depth+1); t <= tick; t++ {
		copy(s.values.at(t), s.lastLogged)
	}
	s.lastTick, s.firstTick = tick, max(s.firstTick, tick-s.values.depth+1)
}

// Sample logs the held input for tick, with the next waiting press.
func (s *Sampler[I]) Sample(tick int64) {
	s.Repeat(tick)
	if s.Neutral {
		s.waiting = s.waiting[:0]
	}
	if held := s.heldWords(); !slices.Equal(s.lastLogged, held) {
		copy(s.lastLogged, held)
		copy(s.values.at(tick), held)
		s.changedTick = tick
	}
	if len(s.waiting) > 0 {
		if len(s.presses) == maxUnsettledPresses {
			s.presses.pop()
		}
		s.newestPress++
		p := s.presses.push(s.waiting[0].words)
		p.number, p.tick, p.seen, p.drawn = s.newestPress, tick, s.waiting[0].seen, s.waiting[0].drawn
		s.waiting.pop()
		s.changedTick = tick
	}
}

// restart begins the log at tick: for the first time, or after the clock has jumped back.
func (s *Sampler[I]) restart(tick int64) {
	// Presses on a loading screen must not come out as a burst.
	for !s.started && len(s.waiting) > 1 {
		s.waiting.pop()
	}
	s.acked.restarts++
	s.started, s.firstTick, s.lastTick, s.changedTick, s.acked.Tick = true, tick, tick-1, tick, tick-1
	for i := range s.presses {
		s.presses[i].tick = min(s.presses[i].tick, tick)
	}
}

// Next makes tick's input current, for a first simulation or another.
// Presses go to ticks as they do on the server: in order, one a tick, and never early.
func (s *Sampler[I]) Next(tick int64) {
	if s.history.timeline.Repeats {
		s.history.endPress()
		return
	}
	held := s.format.neutral
	if s.started && tick >= s.firstTick {
		held = s.values.at(min(tick, s.lastTick))
	}
	for i := range s.presses {
		p := &s.presses[i]
		if p.number <= s.simulatedPress {
			continue
		}
		if p.tick > tick || s.history.timeline.Idle {
			break
		}
		s.simulatedPress = p.number
		if tick-p.tick <= s.format.maxPressLateness() {
			s.history.setCurrent(tick, held, p)
			return
		}
	}
	s.history.setCurrent(tick, held, nil)
}

// Settle takes the low bits of the newest press that the server had dealt with at a snapshot.
func (s *Sampler[I]) Settle(low uint32) {
	// The press is the newest of ours that has these low bits.
	behind := (s.newestPress - low) & (1<<SettledBits - 1)
	if behind > s.newestPress {
		return
	}
	s.settledPress = max(s.settledPress, s.newestPress-behind)
	for len(s.presses) > 0 && s.presses[0].number <= s.settledPress {
		s.presses.pop()
	}
}

// Rewind prepares a resimulation from the settled snapshot. A press that the server had not yet got moves to the first tick.
func (s *Sampler[I]) Rewind() { s.simulatedPress = s.settledPress }

// Progress returns the newest press that has been simulated, and the newest in the settled snapshot.
func (s *Sampler[I]) Progress() (simulated, settled uint32) { return s.simulatedPress, s.settledPress }

// OldestUnsettled returns the tick of the oldest press that the server has yet to deal with, or the highest there is.
func (s *Sampler[I]) OldestUnsettled() int64 {
	if len(s.presses) == 0 {
		return math.MaxInt64
	}
	return s.presses[0].tick
}

// CountFrom drops the presses that have a tick, and numbers the next ones on from those that the server has dealt with.
//
// Internal: games do not need this.
func (s *Sampler[I]) CountFrom(presses uint32) {
	s.presses = s.presses[:0]
	s.newestPress, s.settledPress, s.simulatedPress, s.acked.Press = presses, presses, presses, presses
}

// Presses is the number of presses made.
func (s *Sampler[I]) Presses() uint32 { return s.newestPress }

// Urgent reports whether the newest tick needs a packet, apart from keepalives.
func (s *Sampler[I]) Urgent() bool {
	// A change is repeated on every tick while that can still be in time, then less often.
	const everyTickFor, thenEvery = 5, 3
	age := s.lastTick - s.changedTick
	return !s.format.OnChange || s.changedTick > s.acked.Tick && (age < everyTickFor || age%thenEvery == 0)
}
