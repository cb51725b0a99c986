package codec

import (
	"github.com/archenet/archenet/internal/state"
)

// guess says how a column's words are estimated from the baselines. The values are those of the wire.
type guess uint8

const (
	// usual is by the hinted rate, or else line for a field of motion, or else steady.
	usual guess = iota
	// curve continues a parabola through the three baselines, with three quarters of its acceleration.
	curve
	// steady is the baseline's word.
	steady
	// line continues a line through the oldest baseline and the newest, and recentLine one through the newest two.
	line
	recentLine
	// zero is the value 0.
	zero
	// firstRate+i takes the slot's Rates[i] as its change per second.
	firstRate
)

// Every guess is the baseline's word plus a weighted sum of other words. The sums are wrapping integers with fractionBits of
// fraction, so that every build guesses alike.
const (
	fractionBits = 24
	one          = 1 << fractionBits
)

// trend is a guess from the baselines alone. It weighs the step from the earlier baseline to the newest, and the step
// before that. A step that the group's depth does not reach has no weight.
type trend struct{ recent, older int64 }

// trends has the trend of each guess from curve to recentLine, for one depth and one set of ages.
type trends struct {
	of                   [zero]trend
	depth                int
	age, gap, earlierGap int64
}

// findTrends returns the group's trends. They are mostly those of the last group.
func (g *group) findTrends() *[zero]trend {
	t := &g.trends
	if t.depth == g.depth && t.age == g.age && t.gap == g.gap && t.earlierGap == g.earlierGap {
		return &t.of
	}
	*t = trends{depth: g.depth, age: g.age, gap: g.gap, earlierGap: g.earlierGap}
	if g.depth > 1 {
		straight := trend{recent: g.age * one / g.gap}
		t.of[recentLine], t.of[line], t.of[curve] = straight, straight, straight
	}
	if g.depth > 2 {
		span := g.gap + g.earlierGap
		weight, bend := g.age*one/span, 3*g.age*(g.age+g.gap)*(one/4)/span
		t.of[line], t.of[curve] = trend{weight, weight}, trend{(g.age*one + bend) / g.gap, -(bend / g.earlierGap)}
	}
	return &t.of
}

// meaning returns what a guess means for a field. Only the usual guess varies, and it stays itself for a hinted field.
func (by guess) meaning(slot *state.Slot) guess {
	switch {
	case by != usual || slot.Hint != nil:
		return by
	case slot.IsMotion:
		return line
	}
	return steady
}

// estimate returns how far each of rows is expected to have moved from the baseline in column c: that is its sum plus
// bias. The bias includes the half that rounds.
func (g *group) estimate(c *column, by guess, rows uint64, count int) (sums []int64, bias int64) {
	sums, by = g.sums[:count], by.meaning(c.slot)
	clear(sums)
	switch {
	case by == usual:
		bias = g.addRate(sums, c, c.slot.Hint, rows)
	case by >= firstRate:
		bias = g.addRate(sums, c, &c.slot.Rates[by-firstRate], rows)
	case by == zero:
		g.base.add(sums, c.at, -one, rows)
		bias = c.slot.Zero * one
	case by != steady && g.depth > 1:
		t := g.findTrends()[by]
		g.base.add(sums, c.at, t.recent, rows)
		if t.older != t.recent {
			g.earlier.add(sums, c.at, t.older-t.recent, rows)
		}
		if t.older != 0 {
			g.earliest.add(sums, c.at, -t.older, rows)
		}
	}
	return sums, one/2 + bias
}

// addRate adds the distance that a rate covers, and returns the part of it that is the same for all rows. If the rate's new
// value is decoded before this column, the mean of the old and the new is used, which is exact for a steady acceleration.
func (g *group) addRate(sums []int64, c *column, rate *state.Rate, rows uint64) (bias int64) {
	slot, half := &g.shape.Slots[rate.At], rate.Scale*g.age>>(33-fractionBits)
	// A steady field of a calm row has not changed, so its old value is the mean.
	if slot.IsMotion && rate.At >= c.at || !slot.IsMotion && c.isCalm {
		g.base.add(sums, rate.At, 2*half, rows)
	} else {
		g.base.add(sums, rate.At, half, rows)
		g.now.add(sums, rate.At, half, rows)
	}
	return -2 * half * slot.Zero
}

// add adds to each row's sum its word at an index, times weight.
//
//go:noinline
func (s *source) add(sums []int64, at int, weight int64, rows uint64) {
	words, starts := s.words[at:], s.starts
	for i := range sums {
		sums[i] += weight * int64(words[starts[placeOf(rows)]])
		rows &= rows - 1
	}
}

// roundedDown returns all ones if rounding a sum took it down, and otherwise zero. The true value is then more likely to be
// one above the guess than one below, so the miss is negated, which gives it the shorter code.
func roundedDown(sum int64) int64 { return sum << (64 - fractionBits) >> 63 }

// missOf returns the zigzag of how far a word has moved beyond a sum, in a field that leaves so many of 64 bits unused.
func missOf(moved uint64, sum int64, unused uint8) uint64 {
	flip := roundedDown(sum)
	off := ((int64(moved) - sum>>fractionBits) ^ flip - flip) << (unused & 63)
	return uint64(off<<1^off>>63) >> (unused & 63)
}

// measure sets the miss of each of rows, and returns the union of their bits.
func (g *group) measure(misses []uint64, c *column, by guess, rows uint64) (union uint64) {
	sums, bias := g.estimate(c, by, rows, len(misses))
	g.now.subtract(misses, &g.base, c.at, rows)
	return missesOf(misses, sums, bias, 64-c.slot.Bits)
}

// subtract sets the difference of each row's word at an index from its word in another source.
//
//go:noinline
func (s *source) subtract(differences []uint64, other *source, at int, rows uint64) {
	words, starts, otherWords, otherStarts := s.words[at:], s.starts, other.words[at:], other.starts
	for i := range differences {
		differences[i] = words[starts[placeOf(rows)]] - otherWords[otherStarts[placeOf(rows)]]
		rows &= rows - 1
	}
}

// missesOf replaces each move with its miss, and returns the union of their bits.
//
//go:noinline
func missesOf(moves []uint64, sums []int64, bias int64, unused uint8) (union uint64) {
	for i, sum := range sums[:len(moves)] {
		moves[i] = missOf(moves[i], sum+bias, unused)
		union |= moves[i]
	}
	return union
}

// restore undoes measure, for words that start as the baseline's. It returns the largest.
func (g *group) restore(misses []uint64, c *column) (largest uint64) {
	sums, bias := g.estimate(c, c.guess, c.rows, len(misses))
	now, starts, rows, mask := g.now.words[c.at:], g.now.starts, c.rows, ^uint64(0)>>((64-c.slot.Bits)&63)
	for i, sum := range sums[:len(misses)] {
		word := &now[starts[placeOf(rows)]]
		rows &= rows - 1
		sum += bias
		off, flip := int64(misses[i]>>1)^-int64(misses[i]&1), roundedDown(sum)
		*word = (*word + uint64(sum>>fractionBits+(off^flip-flip))) & mask
		largest = max(largest, *word)
	}
	return largest
}
