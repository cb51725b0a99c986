package capture

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

// A row's intercept is where its guessed fields would have been at tick zero, had they always moved at their present
// velocity. While the velocity holds, a guess from any baseline misses by the difference of two intercepts. So one
// subtraction gives the misses of all a row's fields, and the baseline's page is not read at all.

const (
	// InterceptDepth is how many ticks of intercepts a block remembers. It is a power of two.
	InterceptDepth = 32
	// maxStray is how far a field's intercept may move in one tick. The sum over InterceptDepth ticks still fits a lane.
	maxStray = (1<<codec.LaneBits - 8<<codec.VelocityBits) / InterceptDepth
)

// intercepts has the intercepts of a block's rows at recent ticks.
type intercepts struct {
	byTick [InterceptDepth]codec.Lanes
	// rows is those that have an intercept at the newest tick. expected[field][place] is the value that the field will have
	// at the next tick if its velocity holds.
	rows     uint64
	expected [codec.MaxTabled][store.BlockSize]int64
}

// At returns the intercepts at one of the last [InterceptDepth] ticks.
func (c *intercepts) At(tick int64) *codec.Lanes { return &c.byTick[tick&(InterceptDepth-1)] }

// hasIntercept reports whether all of a shape's guessed fields move at a constant rate, and their lanes fit one word.
func hasIntercept(shape *state.Shape) bool {
	return !shape.HasTrend && !shape.Accelerates && len(shape.Guessed) <= codec.MaxTabled
}

// recordIntercepts records the intercepts of a block's moving rows. It returns the rows that had one at the last tick too,
// and have not strayed from it.
func (b *Block) recordIntercepts(tick int64) (steady uint64) {
	var recorded, strayed uint64
	for i := range b.Public.Groups {
		g := &b.Public.Groups[i]
		rows := g.Rows & b.Public.Page.Moving
		if rows == 0 || !hasIntercept(g.Shape) {
			continue
		}
		if b.Intercepts == nil {
			b.Intercepts = new(intercepts)
		}
		recorded, strayed = recorded|rows, strayed|b.Intercepts.record(&b.Public, rows, g.Shape.Guessed, tick)
	}
	if c := b.Intercepts; c != nil {
		steady, c.rows = c.rows&recorded&^strayed, recorded
	}
	return steady
}

// record stores the intercepts of rows that share a shape. It returns those that have strayed: a field is over maxStray from
// where it was expected, or is at an end of its range, where a guess may be clamped.
func (c *intercepts) record(l *Layer, rows uint64, guessed []state.Guessed, tick int64) (strayed uint64) {
	now := c.At(tick)
	for ; rows != 0; rows &= rows - 1 {
		place, intercept := bits.TrailingZeros64(rows), uint64(0)
		words := l.Page.Words[l.Starts[place]:]
		for i := range guessed {
			g, expected := &guessed[i], &c.expected[i%codec.MaxTabled][place]
			word, velocity := int64(words[g.At]), codec.VelocityOf(words[g.Rate], g)
			if uint64(word<<codec.VelocityBits-*expected+maxStray) > 2*maxStray || uint64(word-1) >= uint64(g.Max-1) && velocity != 0 {
				strayed |= rows & -rows
			}
			*expected, intercept = word<<codec.VelocityBits+velocity, intercept<<codec.LaneBits+uint64(word<<codec.VelocityBits-velocity*tick)
		}
		now[place] = intercept
	}
	return strayed
}
