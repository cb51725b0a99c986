package codec

import (
	"math/bits"

	"github.com/archenet/archenet/replication/internal/store"
)

// The encoder picks each column's guess and code by trying them on the column's own values. The decoder is told the
// result, so nothing here is part of the protocol.

// rowsForRates is the least rows for which it pays to look for a rate that no hint names.
const rowsForRates = 8

// chooser is the scratch for choosing.
type chooser struct {
	misses, trial [store.BlockSize]uint64
}

// choose improves the column's choice, and returns the misses under it.
func (ch *chooser) choose(g *group, c *column) []uint64 {
	misses := ch.misses[:c.count]
	union := g.measure(misses, c, c.guess, c.rows)
	if !g.namesGuess(c) {
		return misses
	}
	if !c.slot.IsLikeLast {
		c.tolerated = c.count/2 + 4
	}
	total := c.count / 2
	if union > 1 {
		total = significantBits(misses)
	}
	if total > c.tolerated {
		if better := ch.bestGuess(g, c, total); better != c.guess {
			c.guess, union = better, g.measure(misses, c, better, c.rows)
			total = significantBits(misses)
		}
	}
	// If the next field is like this one, it keeps this guess unless that does clearly worse there.
	c.tolerated = total + c.count + 4
	if c.count > fewRows {
		c.code = bestCode(misses, union, c)
	}
	return misses
}

// significantBits sums the lengths of the misses. A code takes about that, plus a fixed amount for each.
func significantBits(misses []uint64) (total int) {
	for _, miss := range misses {
		total += bits.Len64(miss)
	}
	return total
}

// sampleOf returns about 8 to 16 of the rows, spread over the block, or all if they are few.
func sampleOf(rows uint64, count int) uint64 {
	const everySecond, everyFourth = 0x5555555555555555, 0x1111111111111111
	switch {
	case count >= 32 && bits.OnesCount64(rows&everyFourth) >= 6:
		return rows & everyFourth
	case count >= 16 && bits.OnesCount64(rows&everySecond) >= 6:
		return rows & everySecond
	}
	return rows
}

// plainCosts returns the significant bits that some rows' misses have under each guess that needs no rate. It reads each
// word once for all the guesses.
func (g *group) plainCosts(c *column, rows uint64) (costs [firstRate]int) {
	t, unused, earlier, earliest := g.findTrends(), 64-c.slot.Bits, g.baseline(2), g.baseline(3)
	for ; rows != 0; rows &= rows - 1 {
		place := placeOf(rows)
		now, base := g.now.word(place, c.at), g.base.word(place, c.at)
		costs[steady] += bits.Len64(missOf(now-base, one/2, unused))
		costs[zero] += bits.Len64(missOf(now-uint64(c.slot.Zero), one/2, unused))
		if g.depth == 1 {
			continue
		}
		before := earlier.word(place, c.at)
		recent, older := int64(base-before), int64(before-earliest.word(place, c.at))
		for _, by := range [...]guess{curve, line, recentLine} {
			costs[by] += bits.Len64(missOf(now-base, one/2+t[by].recent*recent+t[by].older*older, unused))
		}
	}
	if g.depth == 1 {
		costs[curve], costs[line], costs[recentLine] = costs[steady], costs[steady], costs[steady]
	}
	return costs
}

// bestGuess returns the guess that leaves the fewest bits in a sample of the rows, with the bits of its name counted. total
// is what the column's present guess leaves in all of them.
func (ch *chooser) bestGuess(g *group, c *column, total int) guess {
	sample := sampleOf(c.rows, c.count)
	size, plain := bits.OnesCount64(sample), g.plainCosts(c, sample)
	bitsLeft := func(by guess, rows uint64, count int) int {
		if meant := by.meaning(c.slot); meant != usual && meant < firstRate {
			return plain[meant]
		}
		g.measure(ch.trial[:count], c, by, rows)
		return significantBits(ch.trial[:count])
	}
	if size < c.count {
		total = bitsLeft(c.guess, sample, size)
	}
	// Costs are for the whole column, times the sample's size.
	best, least := c.guess, total*c.count
	try := func(by guess) {
		if by == c.guess {
			return
		}
		if cost := bitsLeft(by, sample, size)*c.count + gammaBits(uint64(by))*size; cost < least {
			best, least = by, cost
		}
	}
	for _, by := range [...]guess{usual, steady, line, curve, recentLine, zero} {
		try(by)
	}
	for i := 0; c.count >= rowsForRates && i < len(c.slot.Rates); i++ {
		// Most fields are nothing like its rate, which two rows are enough to show.
		first, last := sample&-sample, uint64(1)<<(bits.Len64(sample)-1)
		if by := firstRate + guess(i); (bitsLeft(by, first|last, 2)-4)*c.count*size < 2*least {
			try(by)
		}
	}
	return best
}

func gammaBits(v uint64) int { return 2*bits.Len64(v+1) - 1 }

// lengths describes the misses of a column. longer[n] counts those of over n bits, and beyond[n] sums their bits past the
// nth.
type lengths struct {
	count, longest int
	longer, beyond [64 + 8]int16
}

// bestCode returns the code that takes about the fewest bits for the misses, with the bits of its name counted. union has
// every bit that any of them has.
func bestCode(misses []uint64, union uint64, c *column) code {
	fixed := code{low: uint8(bits.Len64(union))}
	if union <= 1 && c.code.low == 0 && (c.code.steps > 0 || union == 0) {
		// A fixed code saves a bit for each miss if all are zero, and otherwise for about one in four.
		saved := c.count
		if union == 1 {
			saved /= 4
		}
		if saved > c.nameBits(fixed) {
			return fixed
		}
		return c.code
	}
	l := lengths{count: len(misses), longest: int(fixed.low)}
	l.tally(misses)
	// One more low bit costs every miss a bit. It saves one for each miss that is one longer, and two for the rest.
	low := 0
	for int(l.longer[low]+l.longer[low+1]) > l.count {
		low++
	}
	best, least := c.code, l.size(c.code, c.slot.Bits)
	for _, tried := range [...]code{fixed, {0, 1}, {uint8(low), 3}, {uint8(low), 6}} {
		if size := l.size(tried, c.slot.Bits) + c.nameBits(tried); size < least {
			best, least = tried, size
		}
	}
	return best
}

// nameBits returns what it costs to name a code with the column's guess.
func (c *column) nameBits(named code) int {
	return gammaBits(uint64(c.guess)) + 2 + gammaBits(uint64(named.low))
}

func (l *lengths) tally(misses []uint64) {
	var exactly [64 + 1]int16
	for _, miss := range misses {
		exactly[bits.Len64(miss)]++
	}
	for n := l.longest - 1; n >= 0; n-- {
		l.longer[n] = l.longer[n+1] + exactly[n+1]
		l.beyond[n] = l.beyond[n+1] + l.longer[n]
	}
}

// size returns the bits that a code takes for the misses, or a huge number if it has no room for them.
func (l *lengths) size(c code, width uint8) int {
	low := int(c.low)
	if c.steps == 0 {
		if low < l.longest {
			return 1 << 30
		}
		return low * l.count
	}
	last := low + int(c.steps) - 1
	zeros, escapes := int(l.beyond[low]-l.beyond[last]), int(l.longer[last])
	return (1+low)*l.count + zeros + escapes*int(c.escapeBits(width)) + int(l.beyond[low+1])
}
