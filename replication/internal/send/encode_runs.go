package send

import (
	"slices"
	"sort"

	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
)

// Where everyone sees everything, most clients need the same bits as an earlier client, for many consecutive blocks. Those
// blocks are a run. One plan stands for it, so that each block costs only a check and a note that it was sent.

// canUseRuns reports whether runs are possible. The meter must see each block by itself.
func (s *Sender) canUseRuns() bool { return !interest.Filters(&s.Interest) && s.Meter == nil }

// isSteady reports whether the block can be coded against its baseline alone, provided that the same entities are still
// present. pb must have a baseline.
func (pb *peerBlock) isSteady() bool {
	return (pb.visible^pb.base.version.Present)|pb.left == 0 && !pb.onStream && !pb.hasOlder && !pb.hasPast && pb.serial-pb.base.serial < store.UsableVersions
}

// blocksBefore returns the blocks whose numbers are less than number.
func blocksBefore(blocks []*capture.Block, number uint64) []*capture.Block {
	at, _ := slices.BinarySearchFunc(blocks, number, capture.CompareBlock)
	return blocks[:at]
}

// cacheFirst stores the first encoding made against base for later clients, and joins it to the previous block's if the two
// can be in a run.
func (s *Sender) cacheFirst(base *blockVersion, plan *blockPlan) {
	base.encodedAt, base.first = s.sends, encoding{earlier: plan.earlier, body: plan.body}
	base.source, base.next, base.following = nil, nil, nil
	if plan.earlier != nil || base.Present != plan.now.Present {
		return
	}
	before := s.lastCached
	base.source, base.next, s.lastCached = plan.source, plan.now, base
	if before != nil && before.Tick == base.Tick && before.source.Number+1 == base.source.Number && before.first.body.end() == plan.body.at {
		before.following, before.next.neighbour = base, base.next
	}
}

// planRun does what planBlock and encode would, for as many of the first blocks as make a run, and returns how many. at is
// the index of peerBlocks[0] among the peer's blocks.
func (s *Sender) planRun(peerBlocks []*peerBlock, blocks []*capture.Block, at int) (n int) {
	peerBlocks = peerBlocks[:min(len(peerBlocks), len(blocks))]
	if len(peerBlocks) == 0 {
		return 0
	}
	first := peerBlocks[0].base.version
	if first == nil || first.encodedAt != s.sends || first.source != blocks[0] {
		return 0
	}
	// Each step loads the baseline from its peerBlock, and not by way of following, so that the CPU can overlap the loads.
	for expected := first; n < len(peerBlocks); n++ {
		pb := peerBlocks[n]
		base := pb.base.version
		if base != expected || base == nil || !pb.isSteady() {
			break
		}
		pb.wasVisible, expected = pb.visible, base.following
	}
	if n > 0 {
		start, end := first.first.body.at, peerBlocks[n-1].base.version.first.body.end()
		s.plans = append(s.plans, blockPlan{peerBlock: peerBlocks[0], base: first, body: span{start, end - start}, at: int32(at), run: int32(n)})
	}
	return n
}

// blocksOf returns the peer's blocks that a run covers.
func (p *Peer) blocksOf(run *blockPlan) []*peerBlock { return p.peerBlocks[run.at:][:run.run] }

// withoutRuns gives each block its own plan, in place.
func (p *Peer) withoutRuns(plans []blockPlan) []blockPlan {
	had, n := len(plans), 0
	for i := range plans {
		n += max(1, int(plans[i].run))
	}
	plans = slices.Grow(plans, n-had)[:n]
	for i := had - 1; i >= 0; i-- {
		plan := plans[i]
		if plan.run == 0 {
			n--
			plans[n] = plan
			continue
		}
		for _, pb := range slices.Backward(p.blocksOf(&plan)) {
			base := pb.base.version
			n--
			plans[n] = blockPlan{peerBlock: pb, source: base.source, now: base.next, base: base, body: base.first.body}
		}
	}
	return plans
}

// cutRun removes from the start of a run as many blocks as fit in room bits, and at least one. It returns them and their
// body.
func (p *Peer) cutRun(run *blockPlan, room int) (peerBlocks []*peerBlock, body span) {
	peerBlocks, body = p.blocksOf(run), run.body
	if body.bits > room {
		endOf := func(i int) int { return peerBlocks[i].base.version.first.body.end() }
		n := max(1, sort.Search(len(peerBlocks), func(i int) bool { return endOf(i) > body.at+room }))
		peerBlocks, body.bits = peerBlocks[:n], endOf(n-1)-body.at
	}
	run.at, run.run, run.body = run.at+int32(len(peerBlocks)), run.run-int32(len(peerBlocks)), span{body.end(), run.body.bits - body.bits}
	if run.run > 0 {
		run.peerBlock = p.peerBlocks[run.at]
		run.base = run.peerBlock.base.version
	}
	return peerBlocks, body
}
