package inputlog

import (
	"math"
	"slices"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/state"
)

// maxQueuedPresses bounds the presses that wait on the server for their tick.
const maxQueuedPresses = 256

// Stats counts what became of a player's inputs. When input travels on change, the first four count changes only.
type Stats struct {
	// LateInputs came after their tick. MissingInputs are ticks that ran without theirs.
	LateInputs, MissingInputs int64
	// InputWaitTicks sums, over UsedInputs, the time from an input's first arrival to its use.
	UsedInputs     int64
	InputWaitTicks float64
	// LatePresses are the AppliedPresses that came after their tick. DroppedPresses were over half a second late.
	AppliedPresses, LatePresses, DroppedPresses int64
	// RejectedInputs were for a tick far in the future. RepairedInputs held NaN, or a value out of range.
	RejectedInputs, RepairedInputs int64
	// ClampedRewinds are presses that claimed an older view than the player's link explains.
	ClampedRewinds int64
}

// Arrival is when a packet came, in ticks.
//
// Internal: games do not need this.
type Arrival struct {
	Time float64
	// OldestSeen is the oldest view of the world that the sender's link explains.
	OldestSeen float64
}

// inputArrival is when a tick's input first came, and whether it differs from that of the tick before.
type inputArrival struct {
	tick     int64
	time     float64
	isChange bool
}

// Buffer is the server's side: whatever a client sends, it gives exactly one input a tick.
//
// Internal: games do not need this. Use archenet.Server.
type Buffer[I any] struct {
	Stats Stats

	history inputHistory[I]
	format  *Format[I]
	parsed  packet

	// values and arrivals have the inputs of the ticks to come.
	values   inputRing
	arrivals []inputArrival
	// held is the newest input that was due. It stands in for a missing one.
	held []uint64
	// tick is the newest that has been run, and lastHeard the one at which new input last came.
	tick, lastHeard int64
	// newestTick is the newest that a packet has covered, if started, and newestHeld is its input.
	newestTick int64
	newestHeld []uint64
	started    bool

	// presses wait for their ticks. newestPress numbers the newest that a packet has told of.
	presses     pressQueue
	newestPress uint32
}

// NewBuffer returns the buffer of a player who joins after tick.
//
// Internal: games do not need this.
func NewBuffer[I any](format *Format[I], world *state.World, tick int64) *Buffer[I] {
	depth, width := 4*format.tickRate+8, len(format.neutral)
	return &Buffer[I]{
		history: newInputHistory(format, world, depth), format: format,
		parsed: packet{values: newInputRing(width, format.tickRate+1)},
		values: newInputRing(width, depth), arrivals: make([]inputArrival, depth),
		held: format.newNeutral(), newestHeld: format.newNeutral(), tick: tick,
	}
}

// Log returns the component for the entities that this buffer steers.
func (b *Buffer[I]) Log() Log[I] { return Log[I]{&b.history} }

// Accept takes the packet last parsed, which must be the newest that has come.
func (b *Buffer[I]) Accept(at Arrival) {
	p := &b.parsed
	if !p.hasInput {
		return
	}
	if p.to-b.tick >= b.values.depth {
		b.Stats.RejectedInputs++
		return
	}
	b.Stats.RepairedInputs += p.repaired
	if !b.started || p.to < b.newestTick {
		// This is the first packet, or the client's clock has jumped back. Ticks that have been run do not count as late.
		b.started, b.newestTick = true, max(p.from-1, min(p.to-1, b.tick))
		clear(b.arrivals)
		// The client has moved its waiting presses back too. Left ahead, they would hold up every later one.
		for i := range b.presses {
			b.presses[i].tick = min(b.presses[i].tick, max(p.from, b.tick+1))
		}
	}
	for tick := max(p.from, b.newestTick+1); tick <= p.to; tick++ {
		b.acceptHeld(tick, p.values.at(tick), at.Time)
	}
	// A client that covers no new tick has stopped sampling, so what it held is no longer news.
	if p.to > b.newestTick {
		b.lastHeard = b.tick
	}
	b.newestTick = p.to
	b.acceptPresses(at)
}

// acceptHeld stores a tick's input. If that tick has been run, the input is late and takes effect on the next.
func (b *Buffer[I]) acceptHeld(tick int64, words []uint64, now float64) {
	isChange := !slices.Equal(words, b.newestHeld)
	copy(b.newestHeld, words)
	if tick > b.tick {
		copy(b.values.at(tick), words)
		b.arrivals[b.values.slot(tick)] = inputArrival{tick, now, isChange}
		return
	}
	copy(b.held, words)
	if isChange || !b.format.OnChange {
		b.Stats.LateInputs++
	}
	if isChange && b.format.OnChange {
		b.Stats.MissingInputs++
	}
}

// acceptPresses queues the presses that are new. Those that the packet no longer repeats count as dropped.
func (b *Buffer[I]) acceptPresses(at Arrival) {
	p := &b.parsed
	if p.newestPress <= b.newestPress {
		return
	}
	lost := int64(p.newestPress - b.newestPress)
	for _, sent := range p.presses {
		if sent.number <= b.newestPress || len(b.presses) == maxQueuedPresses {
			continue
		}
		lost--
		queued := b.presses.push(sent.words)
		queued.number, queued.tick, queued.seen, queued.drawn = sent.number, sent.tick, sent.seen, sent.drawn
		// A repeated press is older than its packet, and so was its view.
		oldest := at.OldestSeen - float64(p.to-sent.tick)
		if sent.seen < oldest {
			queued.seen = oldest
			b.Stats.ClampedRewinds++
		}
		if sent.drawn != (drawn.Times{}) {
			queued.drawn.Base = max(sent.drawn.Base, int64(math.Floor(oldest)))
		}
	}
	b.Stats.DroppedPresses += lost
	b.newestPress = p.newestPress
}

// Next makes tick's input current. This is where a held input is repeated: if the tick's own has not arrived, b.held keeps
// its last value, until a second of silence makes it neutral.
func (b *Buffer[I]) Next(tick int64) {
	if b.history.timeline.Repeats {
		b.history.endPress()
		return
	}
	b.tick = tick
	arrived := b.arrivals[b.values.slot(tick)]
	switch {
	case b.started && arrived.tick == tick:
		copy(b.held, b.values.at(tick))
		if arrived.isChange || !b.format.OnChange {
			b.Stats.UsedInputs++
			b.Stats.InputWaitTicks += max(0, float64(tick)-arrived.time)
		}
	case b.started && !b.format.OnChange:
		b.Stats.MissingInputs++
	}
	if arrived.tick != tick && tick-b.lastHeard > b.format.tickRate {
		copy(b.held, b.format.neutral)
	}
	for len(b.presses) > 0 && b.presses[0].tick <= tick {
		p := b.presses[0]
		isTooLate := tick-p.tick > b.format.maxPressLateness()
		if b.history.timeline.Idle && !isTooLate {
			// It waits for a tick of the game.
			break
		}
		b.presses.pop()
		if isTooLate {
			b.Stats.DroppedPresses++
			continue
		}
		b.Stats.AppliedPresses++
		if p.tick < tick {
			b.Stats.LatePresses++
		}
		b.history.setCurrent(tick, b.held, &p)
		return
	}
	b.history.setCurrent(tick, b.held, nil)
}

// Settled is the newest press that has been applied or dropped.
func (b *Buffer[I]) Settled() uint32 {
	if len(b.presses) > 0 {
		return b.presses[0].number - 1
	}
	return b.newestPress
}

// Restart forgets what a client has sent, for one that counts its presses on from a number.
//
// Internal: games do not need this.
func (b *Buffer[I]) Restart(presses uint32) {
	b.started, b.presses, b.newestPress = false, b.presses[:0], presses
	copy(b.held, b.format.neutral)
	clear(b.arrivals)
}
