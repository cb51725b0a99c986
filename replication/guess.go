package replication

import "github.com/archenet/archenet/internal/state"

// basis is what a row is coded against: its baseline, and perhaps the same row at an earlier one.
type basis struct {
	shape         *state.Shape
	base, earlier []uint64
	age           int64
	// trend is the age over the gap between the baselines, with 16 fraction bits.
	trend int64
}

// baselines are the versions that a block is coded against. Either may be noVersion.
type baselines struct {
	base, earlier *version
	age, trend    int64
}

func newBaselines(tick int64, base, earlier *version) baselines {
	b := baselines{base: base, earlier: earlier, age: tick - base.tick}
	if earlier.serial != 0 {
		b.trend = b.age << 16 / (base.tick - earlier.tick)
	}
	return b
}

// of sets found to the basis of an entity that the base version sent.
func (b *baselines) of(found *basis, bit uint64) {
	r := b.base.page.row(bit)
	found.shape, found.base, found.earlier, found.age, found.trend = r.shape, b.base.page.wordsOf(r), b.earlierWords(r, bit), b.age, b.trend
}

// earlierWords returns the words that give a trend to a row of the base, or nil.
func (b *baselines) earlierWords(r *row, bit uint64) []uint64 {
	if b.earlier.sent&bit != 0 {
		if e := b.earlier.page.row(bit); e.shape == r.shape {
			return b.earlier.page.wordsOf(e)
		}
	}
	return nil
}

// trending returns the rows whose guess may follow a trend.
func (b *baselines) trending() uint64 {
	if b.earlier.page == b.base.page {
		return 0
	}
	return b.base.page.trending & b.earlier.sent
}

// guess returns what a guessed word should be by now. It uses integers only, so that every build guesses alike.
func (b *basis) guess(g *state.Guessed) uint64 {
	word := int64(b.base[g.At])
	if g.Rate >= 0 {
		word += byRate(paceOf(b.base[g.Rate], g), b.age)
	} else if b.earlier != nil {
		word += byTrend(word-int64(b.earlier[g.At]), b.trend)
	}
	return clamp(word, g.Max)
}

// paceBits is the fraction bits of a pace, which is a field's steps a tick.
const paceBits = 8

func paceOf(rate uint64, g *state.Guessed) int64 {
	return ((int64(rate)+g.RateLowest)*g.RateScale + 1<<(31-paceBits)) >> (32 - paceBits)
}

func byRate(pace, age int64) int64      { return (pace*age + 1<<(paceBits-1)) >> paceBits }
func byTrend(change, trend int64) int64 { return (change*trend + 1<<15) >> 16 }

func clamp(word, limit int64) uint64 {
	if uint64(word) > uint64(limit) {
		return uint64(limit &^ (word >> 63))
	}
	return uint64(word)
}

// guessAll turns words, a copy of the baseline's, into what they should be by now.
func (b *basis) guessAll(words []uint64) {
	for i := range b.shape.Guessed {
		g := &b.shape.Guessed[i]
		words[g.At] = b.guess(g)
	}
}
