package send

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
)

// blockPlan is one block of one client's snapshot.
type blockPlan struct {
	peerBlock *peerBlock
	// source is nil if the client sees none of it.
	source *capture.Block
	// now is the version to send. base is its baseline and past the two before that. Each may be nil.
	now, base *blockVersion
	past      [2]*blockVersion
	body      span
}

// planBlocks returns a plan for each block that the peer should be sent. It walks two sorted lists together: the captured
// blocks in the peer's sight, and the blocks that the peer has.
func (s *Sender) planBlocks(peer *Peer, private *store.Page) []blockPlan {
	blocks, peerBlocks, own, hidden := s.captured.Blocks, peer.peerBlocks, peer.private, private.Rows
	isFiltered, had := interest.Filters(&s.Interest), len(peerBlocks)
	s.plans, s.anyWithoutBaseline, s.anyClosed = s.plans[:0], false, false
	for word, rest := range s.blocksInSight(peer) {
		for ; rest != 0; rest &= rest - 1 {
			at := word<<6 | bits.TrailingZeros64(rest)
			b := blocks[at]
			for ; len(peerBlocks) > 0 && peerBlocks[0].number < b.Number; peerBlocks = peerBlocks[1:] {
				s.planBlock(peerBlocks[0], nil, 0, 0)
			}
			var pb *peerBlock
			var saw, inPrivate uint64
			if len(peerBlocks) > 0 && peerBlocks[0].number == b.Number {
				pb, saw, peerBlocks = peerBlocks[0], peerBlocks[0].visible, peerBlocks[1:]
			}
			visible := b.Live
			if isFiltered {
				visible = s.tracker.VisibleIn(peer.player, at, saw)
			}
			for ; len(own) > 0 && store.BlockOf(own[0].id) == b.Number; own = own[1:] {
				visible |= store.BitOf(own[0].id)
			}
			for ; len(hidden) > 0 && store.BlockOf(hidden[0].ID) == b.Number; hidden = hidden[1:] {
				inPrivate |= store.BitOf(hidden[0].ID)
			}
			if pb == nil && visible != 0 {
				pb = s.peerBlocks.Take()
				pb.open(b.Number, s.sends-1)
				peer.peerBlocks = append(peer.peerBlocks, pb)
			}
			if pb != nil {
				s.planBlock(pb, b, visible, inPrivate)
			}
		}
	}
	for _, pb := range peerBlocks {
		s.planBlock(pb, nil, 0, 0)
	}
	if had == 0 {
		// Leave room for more blocks to come into sight without allocating.
		peer.peerBlocks = slices.Grow(peer.peerBlocks, len(peer.peerBlocks))
	}
	if len(peer.peerBlocks) > had || s.anyClosed {
		s.tidyPeerBlocks(peer)
	}
	return s.plans
}

// tidyPeerBlocks recycles the peer's closed blocks, and sorts the new ones into place.
func (s *Sender) tidyPeerBlocks(peer *Peer) {
	peer.peerBlocks = slices.DeleteFunc(peer.peerBlocks, func(pb *peerBlock) bool {
		if pb.closed {
			s.peerBlocks.Put(pb)
		}
		return pb.closed
	})
	slices.SortFunc(peer.peerBlocks, func(a, b *peerBlock) int { return cmp.Compare(a.number, b.number) })
}

// planBlock records which of a block's entities the client sees, and adds its plan. inPrivate is those that go in the
// private section instead.
func (s *Sender) planBlock(pb *peerBlock, source *capture.Block, visible, inPrivate uint64) {
	tick, base := s.captured.Tick, pb.base.version
	pb.left |= pb.visible &^ visible
	pb.wasVisible, pb.visible = pb.visible, visible
	if base != nil {
		pb.left |= base.Present &^ visible
	}
	if visible == 0 {
		if pb.wasVisible != 0 {
			pb.emptied = tick
		}
		s.planEmptyBlock(pb)
		return
	}
	if pb.onStream {
		return
	}
	var now *blockVersion
	var past [2]*blockVersion
	if returned := pb.left & visible; visible != source.Live || inPrivate|returned != 0 {
		now = s.newVersion(source.Public.Page, visible, visible&^inPrivate, returned)
	} else {
		now = s.wholeVersion(source)
	}
	if !pb.hasBaseline(s.longKeptSince) || base.Present == 0 {
		base, s.anyWithoutBaseline = nil, true
	} else if pb.hasPast {
		past = pb.earlier(tick)
	}
	s.plans = append(s.plans, blockPlan{})
	plan := &s.plans[len(s.plans)-1]
	plan.peerBlock, plan.source, plan.now, plan.base, plan.past = pb, source, now, base, past
}

// planEmptyBlock tells the client that a block is empty, until it has acknowledged that, and then closes the block.
func (s *Sender) planEmptyBlock(pb *peerBlock) {
	switch base := pb.base.version; {
	case pb.onStream:
	case base != nil && base.Tick >= pb.emptied:
		pb.close()
		s.anyClosed = true
	default:
		s.plans = append(s.plans, blockPlan{peerBlock: pb, now: s.newVersion(nil, 0, 0, 0)})
	}
}

// streamFirstStates moves blocks with no baseline to the stream, beyond the first datagram's worth. There they go once,
// instead of in every snapshot until the ack. A tight budget leaves them to take their turn by priority.
func (s *Sender) streamFirstStates(peer *Peer, plans []blockPlan, budget int) ([]blockPlan, int) {
	const maxInFlight = 256 << 10
	s.streamPlans = s.streamPlans[:0]
	if !s.anyWithoutBaseline || budget < 8*4*s.maxDatagram {
		return plans, budget
	}
	kept, inline, streamed := plans[:0], 0, 0
	for i := range plans {
		plan := &plans[i]
		if plan.base != nil || plan.now.Sent == 0 {
			kept = append(kept, *plan)
			continue
		}
		if streamed > budget/2 || peer.streamBytes > maxInFlight {
			continue
		}
		s.encode(plan)
		if size := plan.body.bits; inline+size <= 8*s.maxDatagram {
			kept, inline = append(kept, *plan), inline+size
		} else {
			s.streamPlans, streamed = append(s.streamPlans, *plan), streamed+size
		}
	}
	return kept, budget - min(streamed, budget/2)
}

// blocksInSight returns a bit for each captured block in which the peer may see something.
func (s *Sender) blocksInSight(peer *Peer) []uint64 {
	t, w := &s.tracker, s.world
	t.Begin()
	if s.Interest.Locate == nil {
		return t.BlocksInSight()
	}
	for _, entry := range peer.private {
		t.Include(entry.id)
	}
	if w.Alive(peer.Focus) {
		t.FocusOn(peer.Focus)
		return t.BlocksInSight()
	}
	for _, entry := range peer.private {
		// A spawn that takes no input, such as a projectile, is not a focus.
		if entry.owned && (!w.HasUnchecked(entry.entity, w.IDs.Origin) || w.HasUnchecked(entry.entity, w.IDs.Press)) {
			t.FocusOn(entry.entity)
		}
	}
	return t.BlocksInSight()
}
