package send

import (
	"math/bits"

	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// span locates an encoded block in [encodings.bodies], in bits.
type span struct{ at, bits int }

func (s span) end() int { return s.at + s.bits }

// encodings has the blocks that one encoder has coded for this snapshot. Clients that are sent all of a block against the
// same baselines share its bits.
type encodings struct {
	bodies wire.Writer
	// sharedBits is how much of bodies may be wanted by a later client.
	sharedBits int
	shared     []encoding
	// newest has, by a block's index, the index in shared of its newest encoding plus one, or zero for none.
	newest []int32
}

type encoding struct {
	recipe
	body span
	// previous is the block's encoding before this one, in the form of [encodings.newest].
	previous int32
}

func (e *encodings) reset(blocks int) {
	e.bodies.Reset()
	e.sharedBits, e.shared, e.newest = 0, e.shared[:0], store.Zeroed(e.newest, blocks)
}

// encode gives the plan its body, which is an earlier client's if that one had the same recipe.
func (s *encoder) encode(peer *Peer, plan *blockPlan) {
	// Clients come in order of lag, so a match is among the newest few.
	const maxTries = 16
	pb, e := &peer.blocks[plan.at], &s.encodings
	peer.findEarlierSent(plan)
	isShared := plan.sent != 0 && plan.sent == pb.source.live && pb.olderRows == 0
	if isShared {
		for i, tries := e.newest[pb.source.index], 0; i != 0 && tries < maxTries; tries++ {
			found := &e.shared[i-1]
			if found.recipe == plan.recipe {
				plan.body = found.body
				return
			}
			i = found.previous
		}
	}
	start := e.bodies.BitLen()
	s.rows.Write(&e.bodies, s.describe(peer, plan))
	plan.body = span{start, e.bodies.BitLen() - start}
	s.work += blockWork + bits.OnesCount64(s.block.Changed&plan.sent|plan.sent&^plan.baseSent)
	if isShared {
		e.shared = append(e.shared, encoding{plan.recipe, plan.body, e.newest[pb.source.index]})
		e.newest[pb.source.index], e.sharedBits = int32(len(e.shared)), e.bodies.BitLen()
	}
}

func (p *Peer) findEarlierSent(plan *blockPlan) {
	if pb := &p.blocks[plan.at]; plan.earlier != 0 {
		plan.earlierSent, plan.earliestSent = p.past.sentAt(pb, uint(plan.earlier)), p.past.sentAt(pb, uint(plan.earliest))
	}
}

// description is the memory behind what [encoder.describe] returns.
type description struct {
	block                        codec.Block
	now, base, earlier, earliest store.Version
	olderVersions                [store.BlockSize]store.Version
	older                        [store.BlockSize]*store.Version
}

// describe returns a plan's block as the codec takes it. The result is valid until the next call.
func (s *encoder) describe(peer *Peer, plan *blockPlan) *codec.Block {
	pb, b := &peer.blocks[plan.at], &s.block
	setVersion(&s.now, s.captured.Tick, pb.source.page, plan.present, plan.sent).Returned = plan.returned
	b.Now, b.Base, b.Earlier, b.Earliest, b.Older = &s.now, &store.NoVersion, &store.NoVersion, &store.NoVersion, nil
	b.Changed, b.Turned = store.AllRows, store.AllRows
	if plan.basePresent != 0 {
		changes := pb.source.captured.ChangesOf(s.now.Tick - pb.base.tick)
		b.Base, b.Changed, b.Turned = pb.base.toStore(&s.base), changes.Changed, changes.Turned
	}
	if plan.earlier != 0 {
		b.Earlier = s.recentVersion(&s.earlier, pb, plan.earlier, plan.earlierSent)
	}
	if plan.earliest != 0 {
		b.Earliest = s.recentVersion(&s.earliest, pb, plan.earliest, plan.earliestSent)
	}
	if pb.olderRows&plan.sent != 0 {
		b.Older = s.olderBaselines(peer, pb, plan.sent)
	}
	return b
}

// recentVersion sets v to the block's version of so many snapshots before its baseline.
func (s *Sender) recentVersion(v *store.Version, pb *peerBlock, back uint16, sent uint64) *store.Version {
	snapshot := pb.base.snapshot - int64(back)
	return setVersion(v, s.blocks.tickOf(snapshot), pb.source.pageAt(snapshot), sent, sent)
}

// setVersion fills and returns one of a description's versions, and leaves Returned as it is. Assigning a whole struct
// here takes several times as long.
func setVersion(v *store.Version, tick int64, page *store.Page, present, sent uint64) *store.Version {
	v.Tick, v.Serial, v.Page, v.Present, v.Sent = tick, 1, page, present, sent
	return v
}

// olderBaselines returns, by place, the baselines of those entities of a set that the block's baseline held back.
func (d *description) olderBaselines(peer *Peer, pb *peerBlock, set uint64) *[store.BlockSize]*store.Version {
	clear(d.older[:])
	for v := range peer.past.withRows(pb) {
		if rows := v.rows & set; rows != 0 && pb.usable(&v.sentVersion) {
			version := v.toStore(&d.olderVersions[bits.TrailingZeros64(rows)])
			for ; rows != 0; rows &= rows - 1 {
				d.older[bits.TrailingZeros64(rows)] = version
			}
		}
	}
	return &d.older
}

// prefetchPlans asks for the rows of the blocks that the peer sees only part of. Those rows are far apart and seldom in the
// cache, and it is faster to wait for them all at once than for each in turn.
func (s *encoder) prefetchPlans(peer *Peer) {
	for i := range s.plans {
		plan := &s.plans[i]
		pb := &peer.blocks[plan.at]
		if known := plan.sent & plan.baseSent; plan.sent != pb.source.live && known != 0 {
			pb.base.page.Prefetch(known)
			pb.source.page.Prefetch(known)
		}
	}
}
