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

// estimate returns how far each of rows is expected to have moved from the baseline in column c: that is its sum plus
// bias. The bias includes the half that rounds.
func (g *group) estimate(c *column, by guess, rows uint64, count int) (sums []int64, bias int64) {
	sums = g.sums[:count]
	clear(sums)
	if by == usual && c.slot.IsMotion || by == curve && g.depth < 3 {
		if by == usual && c.slot.Hint != nil {
			return sums, one/2 + g.addRate(sums, c, c.slot.Hint, rows)
		}
		by = line
	}
	switch {
	case by >= firstRate:
		bias = g.addRate(sums, c, &c.slot.Rates[by-firstRate], rows)
	case by == zero:
		g.base.add(sums, c.at, -one, rows)
		bias = c.slot.Zero * one
	case by == usual || by == steady || g.depth == 1:
	case by == curve:
		bend := 3 * g.age * (g.age + g.gap) * (one / 4) / (g.gap + g.earlierGap)
		recent, older := (g.age*one+bend)/g.gap, bend/g.earlierGap
		g.base.add(sums, c.at, recent, rows)
		g.earlier.add(sums, c.at, -recent-older, rows)
		g.earliest.add(sums, c.at, older, rows)
	default:
		from, span := &g.earlier, g.gap
		if by == line {
			from, span = g.oldest()
		}
		weight := g.age * one / span
		g.base.add(sums, c.at, weight, rows)
		from.add(sums, c.at, -weight, rows)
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

// measure sets the miss of each of rows: the zigzag of how far its word is from the guess, within the field's width. It
// returns the union of their bits.
func (g *group) measure(misses []uint64, c *column, by guess, rows uint64) (union uint64) {
	sums, bias := g.estimate(c, by, rows, len(misses))
	now, nowStarts, base, baseStarts := g.now.words[c.at:], g.now.starts, g.base.words[c.at:], g.base.starts
	unused := (64 - c.slot.Bits) & 63
	for i, sum := range sums[:len(misses)] {
		place := placeOf(rows)
		rows &= rows - 1
		sum += bias
		off, flip := int64(now[nowStarts[place]]-base[baseStarts[place]])-sum>>fractionBits, roundedDown(sum)
		off = (off ^ flip - flip) << unused
		misses[i] = uint64(off<<1^off>>63) >> unused
		union |= misses[i]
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
