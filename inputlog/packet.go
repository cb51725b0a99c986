package inputlog

import (
	"errors"
	"math"
	"slices"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/wire"
)

const (
	// maxPressesPerPacket bounds the presses in one packet.
	maxPressesPerPacket = 64
	// seenSteps is how finely a tick is divided when a press says what the player saw.
	seenSteps = 32
)

var errSpan = errors.New("inputs cover more than a second")

// Coverage is the newest tick and press that a packet carried.
//
// Internal: games do not need this.
type Coverage struct {
	Tick  int64
	Press uint32
	// restarts is how often the log had been restarted. A tick from before a restart may have been logged again since.
	restarts int
}

// Acknowledge stops repeating what a received packet covered.
func (s *Sampler[I]) Acknowledge(c Coverage) {
	// A packet from before the clock jumped back says nothing about these ticks.
	if c.restarts == s.acked.restarts {
		s.acked.Tick = max(s.acked.Tick, c.Tick)
	}
	s.acked.Press = max(s.acked.Press, c.Press)
}

// Write replaces w's content with the unacknowledged inputs of the last second, as many as fit in maxBits.
func (s *Sampler[I]) Write(w *wire.Writer, maxBits int) Coverage {
	span := max(0, min(s.lastTick-max(s.acked.Tick+1, s.firstTick), s.format.tickRate))
	presses := s.presses[max(0, len(s.presses)-maxPressesPerPacket):]
	for len(presses) > 0 && (presses[0].number <= s.acked.Press || s.lastTick-presses[0].tick > s.format.tickRate) {
		presses = presses[1:]
	}
	for {
		w.Reset()
		w.Bool(s.started)
		if !s.started {
			return Coverage{}
		}
		s.writeHeld(w, span)
		s.writePresses(w, presses)
		switch {
		case w.BitLen() <= maxBits, span == 0 && len(presses) == 0:
			return Coverage{s.lastTick, s.newestPress, s.acked.restarts}
		case span > 0:
			span /= 2
		default:
			presses = presses[(len(presses)+1)/2:]
		}
	}
}

func (s *Sampler[I]) writeHeld(w *wire.Writer, span int64) {
	w.Bits(uint64(s.lastTick), serial.TickBits)
	w.Gamma(uint64(span))
	before, beforeTick := s.format.neutral, s.lastTick-span-1
	for tick := s.lastTick - span; tick <= s.lastTick; tick++ {
		words := s.values.at(tick)
		if slices.Equal(words, before) {
			continue
		}
		w.Bool(true)
		w.Gamma(uint64(tick - beforeTick - 1))
		for _, i := range s.format.held {
			w.Bool(words[i] != before[i])
			if words[i] != before[i] {
				s.format.writeField(w, words, i)
			}
		}
		before, beforeTick = words, tick
	}
	w.Bool(false)
}

func (s *Sampler[I]) writePresses(w *wire.Writer, presses []press) {
	w.Uvarint(uint64(s.newestPress))
	w.Gamma(uint64(len(presses)))
	for _, p := range presses {
		w.Gamma(uint64(s.lastTick - p.tick))
		// Rounding to a later time could pass a snapshot, and with it a teleport.
		w.Uvarint(uint64(math.Ceil(max(0, float64(p.tick)-p.seen) * seenSteps)))
		p.drawn.Write(w, p.tick)
		for _, pulse := range s.format.pulses {
			w.Bool(p.words[pulse.field] == 1)
			if p.words[pulse.field] == 1 {
				for _, i := range pulse.payload {
					s.format.writeField(w, p.words, i)
				}
			}
		}
	}
}

// packet is one parsed list of inputs.
type packet struct {
	// hasInput is false for a client that has yet to simulate a tick.
	hasInput bool
	// values has the held input of each tick in the range from, to.
	from, to int64
	values   inputRing
	// newestPress numbers the newest press that the player has made, whether or not it is among presses.
	newestPress uint32
	presses     pressQueue
	// repaired counts the values that had to be made safe.
	repaired int64
}

// Parse reads a client's inputs, and changes nothing until [Buffer.Accept].
func (b *Buffer[I]) Parse(r *wire.Reader) error {
	p := &b.parsed
	p.repaired, p.presses = 0, p.presses[:0]
	p.hasInput = r.Bool()
	if p.hasInput {
		b.parseHeld(r)
		b.parsePresses(r)
	}
	return r.Err()
}

func (b *Buffer[I]) parseHeld(r *wire.Reader) {
	p, f := &b.parsed, b.format
	p.to = serial.Nearest(r.Bits(serial.TickBits), serial.TickBits, b.tick)
	span := r.Gamma()
	if span > uint64(f.tickRate) {
		r.Fail(errSpan)
		return
	}
	p.from = p.to - int64(span)
	before, tick := f.neutral, p.from
	repeatUntil := func(end int64) {
		for ; tick < end; tick++ {
			copy(p.values.at(tick), before)
		}
	}
	for r.Bool() {
		gap := r.Gamma()
		if tick > p.to || gap > uint64(p.to-tick) {
			r.Fail(errSpan)
			return
		}
		repeatUntil(tick + int64(gap) + 1)
		before = p.values.at(tick - 1)
		for _, i := range f.held {
			if r.Bool() && f.readField(r, before, i) {
				p.repaired++
			}
		}
	}
	repeatUntil(p.to + 1)
}

func (b *Buffer[I]) parsePresses(r *wire.Reader) {
	p, f := &b.parsed, b.format
	newest, count := r.Uvarint(), r.Gamma()
	if newest > math.MaxUint32 || count > min(maxPressesPerPacket, newest) {
		r.Fail(errors.New("too many presses"))
		return
	}
	p.newestPress = uint32(newest)
	for number := newest - count + 1; number <= newest && r.Err() == nil; number++ {
		age := r.Gamma()
		if age > uint64(f.tickRate) {
			r.Fail(errSpan)
			return
		}
		next := p.presses.push(f.neutral)
		next.number, next.tick = uint32(number), p.to-int64(age)
		next.seen = float64(next.tick) - float64(r.Uvarint())/seenSteps
		next.drawn = drawn.ReadTimes(r, next.tick)
		for _, pulse := range f.pulses {
			if !r.Bool() {
				continue
			}
			next.words[pulse.field] = 1
			for _, i := range pulse.payload {
				if f.readField(r, next.words, i) {
					p.repaired++
				}
			}
		}
	}
}
