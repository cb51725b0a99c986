package send

import (
	"math/bits"

	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

func versionOf(v *blockVersion) *store.Version {
	if v == nil {
		return &store.NoVersion
	}
	return &v.Version
}

func (plan *blockPlan) baselines() codec.Baselines {
	return codec.Baselines{Base: versionOf(plan.base), Earlier: versionOf(plan.past[0]), Earliest: versionOf(plan.past[1])}
}

// blockOf returns what the codec needs of a plan. It is valid until the next call.
func (s *Sender) blockOf(plan *blockPlan) *codec.Block {
	b := &s.block
	*b = codec.Block{Now: &plan.now.Version, Baselines: plan.baselines()}
	if plan.source != nil {
		since := plan.source.ChangesOf(b.Now.Tick - b.Base.Tick)
		b.Changed, b.Turned = since.Changed, since.Turned
	}
	if plan.peerBlock.hasOlder {
		b.Older = &s.older
		for rest := b.Now.Sent &^ b.Base.Sent; rest != 0; rest &= rest - 1 {
			s.older[bits.TrailingZeros64(rest)] = plan.peerBlock.olderOf(rest & -rest)
		}
	}
	return b
}
