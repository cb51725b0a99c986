package send

import (
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

const (
	// trialEvery is the snapshots from one trial to the next, and trialMemory about how many trials count.
	trialEvery, trialMemory = 4, 16
	// leastSaving is the share of the bits that earlier baselines must save.
	leastSaving = 0.04
)

// baselineTrial finds out whether earlier baselines pay in this world, by coding one block after another with and without
// them. They do not where true hints explain the motion, or where nothing does. A block without them is faster to code, and
// more clients share its bits, as fewer lost packets tell them apart.
type baselineTrial struct {
	// with and without are fading sums of bits.
	with, without float64
	// turn picks the next of the blocks that have changed lately.
	turn int

	// The rest is scratch.
	rows     codec.BlockWriter
	bits     wire.Writer
	versions [4]store.Version
}

// gains reports whether a page's block should be sent against earlier baselines too. One with tails always is, as
// no trial speaks for it.
func (t *baselineTrial) gains(p *store.Page) bool {
	return p.HasTails || t.with <= (1-leastSaving)*t.without
}

// tryBaselines runs a trial if one is due. It leaves out entities with no field of motion, and blocks with tails, which
// can take long to code.
func (s *Sender) tryBaselines() {
	t, sb := &s.trial, &s.blocks
	if sb.snapshot%trialEvery != 0 || len(sb.active) == 0 {
		return
	}
	t.turn++
	// The age is that of a usual baseline: 130 to 200 ms.
	b, age := sb.active[t.turn%len(sb.active)], sb.window/4
	gap, common := int64(s.gaps[age]), store.AllRows
	for i, back := range [...]int64{0, age, age + gap, age + 2*gap} {
		page, tick := b.pageAt(sb.snapshot-back), sb.tickOf(sb.snapshot-back)
		if page == nil || page.HasTails || i > 0 && tick >= t.versions[i-1].Tick {
			return
		}
		common &= page.Mask & page.Trending
		t.versions[i].Tick, t.versions[i].Page = tick, page
	}
	if common == 0 {
		return
	}
	for i := range t.versions {
		t.versions[i].Present, t.versions[i].Sent = common, common
	}
	const fade = 1 - 1.0/trialMemory
	t.with = fade*t.with + t.size(&t.versions[2], &t.versions[3])
	t.without = fade*t.without + t.size(&store.NoVersion, &store.NoVersion)
}

// size returns the bits that the trial's block takes against these earlier baselines.
func (t *baselineTrial) size(earlier, earliest *store.Version) float64 {
	t.bits.Reset()
	t.rows.Write(&t.bits, &codec.Block{
		Now: &t.versions[0], Baselines: codec.Baselines{Base: &t.versions[1], Earlier: earlier, Earliest: earliest},
		Changed: store.AllRows, Turned: store.AllRows,
	})
	return float64(t.bits.BitLen())
}
