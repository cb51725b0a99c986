package codec

import (
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// RowBaseline is what a row is coded against: its baseline, and perhaps the same row at an earlier one.
type RowBaseline struct {
	Shape         *state.Shape
	Base, earlier []uint64
	Age           int64
	// trend is the age over the gap between the baselines, with 16 fraction bits.
	trend int64
}

// Baselines are the versions that a block is coded against: Base, and the Earlier one that gives a trend. Either may be
// [store.NoVersion].
type Baselines struct {
	Base, Earlier *store.Version
	Age, trend    int64
}

// NewBaselines returns the baselines for coding a block at tick.
func NewBaselines(tick int64, base, earlier *store.Version) Baselines {
	b := Baselines{Base: base, Earlier: earlier, Age: tick - base.Tick}
	if earlier.Serial != 0 {
		b.trend = b.Age << 16 / (base.Tick - earlier.Tick)
	}
	return b
}

// RowBaseline sets found to the baseline of one entity, which the base version must have sent.
func (b *Baselines) RowBaseline(found *RowBaseline, bit uint64) {
	r := b.Base.Page.Row(bit)
	found.Shape, found.Base, found.earlier, found.Age, found.trend = r.Shape, b.Base.Page.WordsOf(r), b.earlierWords(r, bit), b.Age, b.trend
}

// earlierWords returns the words that give a trend to a row of the base, or nil.
func (b *Baselines) earlierWords(r *store.Row, bit uint64) []uint64 {
	if b.Earlier.Sent&bit != 0 {
		if e := b.Earlier.Page.Row(bit); e.Shape == r.Shape {
			return b.Earlier.Page.WordsOf(e)
		}
	}
	return nil
}

// Trending returns the rows whose guess may follow a trend.
func (b *Baselines) Trending() uint64 {
	if b.Earlier.Page == b.Base.Page {
		return 0
	}
	return b.Base.Page.Trending & b.Earlier.Sent
}

// guess returns a guessed field's expected value, b.Age ticks after the baseline. It uses integers only, so that every build
// guesses alike.
func (b *RowBaseline) guess(g *state.Guessed) uint64 {
	word := int64(b.Base[g.At])
	if g.Rate >= 0 {
		word += byRate(VelocityOf(b.Base[g.Rate], g), b.Age)
	} else if b.earlier != nil {
		word += byTrend(word-int64(b.earlier[g.At]), b.trend)
	}
	return clamp(word, g.Max)
}

// VelocityBits is the number of fraction bits in a velocity.
const VelocityBits = 8

// VelocityOf converts the word of a field's rate to the field's velocity, in steps a tick.
func VelocityOf(rate uint64, g *state.Guessed) int64 {
	return ((int64(rate)+g.RateLowest)*g.RateScale + 1<<(31-VelocityBits)) >> (32 - VelocityBits)
}

func byRate(velocity, age int64) int64 { return (velocity*age + 1<<(VelocityBits-1)) >> VelocityBits }

func byTrend(change, trend int64) int64 { return (change*trend + 1<<15) >> 16 }

func clamp(word, limit int64) uint64 {
	if uint64(word) > uint64(limit) {
		return uint64(limit &^ (word >> 63))
	}
	return uint64(word)
}

// GuessAll sets each guessed field of words, which is a copy of the baseline's, to its guess.
func (b *RowBaseline) GuessAll(words []uint64) {
	for i := range b.Shape.Guessed {
		g := &b.Shape.Guessed[i]
		words[g.At] = b.guess(g)
	}
}
