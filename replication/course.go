package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
)

// A row's course is where its guessed fields would have been at tick zero, had they always moved at today's pace.
// While the pace holds, a guess from any baseline misses by the difference of two courses. So one subtraction gives
// the misses of all a row's fields, and the baseline's page is not read at all.

const (
	// A course has a lane for each field, the last field lowest, in steps with paceBits of fraction.
	laneBits  = 16
	everyLane = 0x0001_0001_0001_0001
	// courseDepth is how many ticks of courses a block remembers. It is a power of two.
	courseDepth = 32
	// maxStray is how far a field may leave its course in one tick, so that no sum of strays can wrap its lane.
	maxStray = (1<<laneBits - 8<<paceBits) / courseDepth
)

// lanes is a word for each place of a block.
type lanes [blockSize]uint64

// noLanes is never written to.
var noLanes lanes

// courses is a block's recent courses.
type courses struct {
	byTick [courseDepth]lanes
	// rows have one at the newest tick, and expected is where each of their fields should be at the next.
	rows     uint64
	expected [maxTabled][blockSize]int64
}

func (c *courses) at(tick int64) *lanes { return &c.byTick[tick&(courseDepth-1)] }

// hasCourse reports whether a shape's guesses follow from its steady words alone, and fit a word.
func hasCourse(shape *state.Shape) bool {
	return !shape.HasTrend && !shape.Accelerates && len(shape.Guessed) <= maxTabled
}

// chart records the courses of a block's moving rows, and returns those that have kept to theirs since the last tick.
func (b *block) chart(tick int64) (held uint64) {
	var charted, strayed uint64
	for i := range b.public.groups {
		g := &b.public.groups[i]
		rows := g.rows & b.public.page.moving
		if rows == 0 || !hasCourse(g.Shape) {
			continue
		}
		if b.courses == nil {
			b.courses = new(courses)
		}
		charted, strayed = charted|rows, strayed|b.courses.chart(&b.public, rows, g.Shape.Guessed, tick)
	}
	if c := b.courses; c != nil {
		held, c.rows = c.rows&charted&^strayed, charted
	}
	return held
}

// chart returns the rows that have left their course since the last tick, or are where a guess may be clamped.
func (c *courses) chart(l *layer, rows uint64, guessed []state.Guessed, tick int64) (strayed uint64) {
	now := c.at(tick)
	for ; rows != 0; rows &= rows - 1 {
		place, course := bits.TrailingZeros64(rows), uint64(0)
		words := l.page.words[l.starts[place]:]
		for i := range guessed {
			g, expected := &guessed[i], &c.expected[i%maxTabled][place]
			word, pace := int64(words[g.At]), paceOf(words[g.Rate], g)
			if uint64(word<<paceBits-*expected+maxStray) > 2*maxStray || uint64(word-1) >= uint64(g.Max-1) && pace != 0 {
				strayed |= rows & -rows
			}
			*expected, course = word<<paceBits+pace, course<<laneBits+uint64(word<<paceBits-pace*tick)
		}
		now[place] = course
	}
	return strayed
}

// packedBits is how full a word may be and still take another tabled nudge.
const packedBits = 56 - 1 - 2*maxTabled

// packNudges joins the nudges of the first rows, which are off their guesses by now less then, until one is far off or
// there are over packedBits.
//
//go:noinline
func packNudges(now, then *lanes, fields *[blockSize]uint8, rows uint64) (code uint64, length int, nudged, rest uint64) {
	const (
		// This rounds as a guess does, and makes a miss of the whole steps.
		bias     = (asGuessed<<paceBits + 1<<(paceBits-1) - 1) * everyLane
		missBits = 3 << paceBits * everyLane
		beyond   = (1<<laneBits - 4<<paceBits) * everyLane
		// A product with this has each lane's miss in its top byte.
		gather = 1<<48 | 1<<34 | 1<<20 | 1<<6
	)
	for rows != 0 {
		place := bits.TrailingZeros64(rows)
		off := now[place] - then[place] + bias
		nudge := nudges[fields[place]%8][off&missBits*gather>>56]
		if off&beyond != 0 || nudge == 0 {
			break
		}
		rest = rows & (rows - 1)
		code, length = code|nudge.value()<<(length&63), length+int(nudge.length())
		if nudged, rows = nudged|(rows^rest)&nudge.mask(), rest; length > packedBits {
			break
		}
	}
	return code, length, nudged, rows
}
