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

// baselines are the versions that a block is coded against. Either may be none.
type baselines struct {
	base, earlier version
	age, trend    int64
}

func newBaselines(tick int64, base, earlier version) baselines {
	b := baselines{base: base, earlier: earlier, age: tick - base.tick}
	if earlier.serial != 0 {
		b.trend = b.age << 16 / (base.tick - earlier.tick)
	}
	return b
}

// of returns the basis of an entity that the base version sent.
func (b *baselines) of(bit uint64) basis {
	r := b.base.page.row(bit)
	found := basis{shape: r.shape, base: b.base.page.words[r.from:r.to], age: b.age, trend: b.trend}
	if r.shape.HasTrend && b.earlier.sent&bit != 0 {
		if e := b.earlier.page.row(bit); e.shape == r.shape {
			found.earlier = b.earlier.page.words[e.from:e.to]
		}
	}
	return found
}

// still reports whether every guess is simply the base version's value.
func (b *baselines) still() bool {
	p := b.base.page
	return p != nil && p.resting && (b.earlier.serial == 0 || b.earlier.page == p || !p.trending)
}

// guess turns words, a copy of the baseline's fixed words, into what they should be by now.
// It uses integers only, so that every build guesses alike.
func (b *basis) guess(words []uint64) {
	for _, i := range b.shape.Guessed {
		slot := &b.shape.Slots[i]
		var moved int64
		if slot.Guess == state.ByRate {
			moved = ((int64(b.base[slot.Rate])+slot.RateLowest)*b.age*slot.RateScale + 1<<31) >> 32
		} else if b.earlier != nil {
			moved = (int64(b.base[i]-b.earlier[i])*b.trend + 1<<15) >> 16
		}
		words[i] = min(uint64(max(0, int64(b.base[i])+moved)), slot.Max)
	}
}
