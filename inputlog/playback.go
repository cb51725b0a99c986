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
func (b *Buffer[I]) Applied() Applied { return Applied{b.record.held, b.record.words, b.record.press} }

// Words is the length of an input.
func (f *Format[I]) Words() int { return len(f.fields) }

// Playback steers entities with recorded inputs.
//
// Internal: games do not need this. Use archenet.Verify.
type Playback[I any] struct{ record record[I] }

// NewPlayback returns the playback of one player.
//
// Internal: games do not need this.
func NewPlayback[I any](format *Format[I], world *state.World) *Playback[I] {
	return &Playback[I]{newRecord(format, world, 4*format.tickRate+8)}
}

// Log returns the component for the entities that this playback steers.
func (p *Playback[I]) Log() Log[I] { return Log[I]{&p.record} }

// Next makes a recorded input current.
func (p *Playback[I]) Next(tick int64, input Applied) {
	for i := range input.Held {
		p.record.format.repair(input.Held, i)
		p.record.format.repair(input.Pressed, i)
	}
	if input.Press.Number == 0 {
		p.record.use(tick, input.Held, nil)
		return
	}
	p.record.use(tick, input.Held, &press{number: input.Press.Number, seen: input.Press.Seen, words: input.Pressed})
}
