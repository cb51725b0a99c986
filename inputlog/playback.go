package inputlog

import (
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// Applied is one tick's input, as quantised words.
//
// Internal: games do not need this.
type Applied struct {
	// Held is without the press, and Pressed with it.
	Held, Pressed []uint64
	Press         ecs.Press
}

// Applied returns the input of the tick last run. It is valid until the next.
func (b *Buffer[I]) Applied() Applied {
	return Applied{b.history.held, b.history.words, b.history.press}
}

// Words is the length of an input.
func (f *Format[I]) Words() int { return len(f.fields) }

// Playback steers entities with recorded inputs.
//
// Internal: games do not need this. Use archenet.Verify.
type Playback[I any] struct{ history inputHistory[I] }

// NewPlayback returns the playback of one player.
//
// Internal: games do not need this.
func NewPlayback[I any](format *Format[I], world *state.World) *Playback[I] {
	return &Playback[I]{newInputHistory(format, world, 4*format.tickRate+8)}
}

// Log returns the component for the entities that this playback steers.
func (p *Playback[I]) Log() Log[I] { return Log[I]{&p.history} }

// Next makes a recorded input current.
func (p *Playback[I]) Next(tick int64, input Applied) {
	if p.history.timeline.Repeats {
		p.history.endPress()
		return
	}
	for i := range input.Held {
		p.history.format.repair(input.Held, i)
		p.history.format.repair(input.Pressed, i)
	}
	if input.Press.Number == 0 {
		p.history.setCurrent(tick, input.Held, nil)
		return
	}
	p.history.setCurrent(tick, input.Held, &press{number: input.Press.Number, seen: input.Press.Seen, drawn: input.Press.Drawn, words: input.Pressed})
}
