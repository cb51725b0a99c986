package send

import (
	"math"
	"slices"

	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
)

// blockPlan is one block of one client's snapshot.
type blockPlan struct {
	recipe
	// at is the block's index in [Peer.blocks].
	at int
	// body is empty until the block has been encoded.
	body span
}

// recipe is all that decides a block's bits in a snapshot, apart from the baselines of entities that were held back.
type recipe struct {
	present, sent, returned uint64
	// basePresent is zero if there is no baseline, and then so are the fields after it.
	basePresent, baseSent uint64
	// earlierSent and earliestSent are only looked up if the block is encoded.
	earlierSent, earliestSent uint64
	// baseAge is how many snapshots old the baseline is. The second and third are so many before it, or zero for none.
	baseAge           uint32
	earlier, earliest uint16
}

// planBlocks records what the peer sees now, and plans each block that it should be sent. It walks two sorted lists
// together: the blocks to consider, and those that the peer has.
func (s *encoder) planBlocks(peer *Peer) {
	if peer.hasClosedBlocks {
		peer.blocks, peer.hasClosedBlocks = slices.DeleteFunc(peer.blocks, func(pb peerBlock) bool { return pb.isClosed() }), false
	}
	sight, isComplete := s.look(peer)
	own, hidden, at := peer.private, peer.newPrivate.Page.Rows, 0
	s.plans, s.busy, s.anyWithoutBaseline, peer.awake = s.plans[:0], s.busy[:0], false, peer.awake[:0]
	listsAwake := !interest.Filters(&s.Interest)
	// passBlocks goes past the peer's blocks before a number, which are not among those to consider.
	passBlocks := func(number uint64) {
		for ; isComplete && at < len(peer.blocks) && peer.blocks[at].number < number; at++ {
			s.planBlock(peer, at, 0, 0, listsAwake)
		}
		at = peer.seek(at, number)
	}
	for _, seen := range sight {
		b, visible, inPrivate := seen.block, seen.visible, uint64(0)
		if at < len(peer.blocks) && peer.blocks[at].number < b.number {
			passBlocks(b.number)
		}
		for ; len(own) > 0 && store.BlockOf(own[0].id) == b.number; own = own[1:] {
			visible |= store.BitOf(own[0].id)
		}
		for ; len(hidden) > 0 && store.BlockOf(hidden[0].ID) == b.number; hidden = hidden[1:] {
			inPrivate |= store.BitOf(hidden[0].ID)
		}
		if at == len(peer.blocks) || peer.blocks[at].number != b.number {
			if visible == 0 {
				continue
			}
			// Starting from the snapshot before makes a late ack, from when the peer last had this block, too old to count.
			peer.blocks = slices.Insert(peer.blocks, at, peerBlock{number: b.number, base: sentVersion{snapshot: s.blocks.snapshot - 1}})
		}
		peer.blocks[at].source = b
		s.planBlock(peer, at, visible, visible&^inPrivate, listsAwake)
		at++
	}
	passBlocks(math.MaxUint64)
	peer.plannedAt = s.blocks.snapshot
	if listsAwake {
		peer.listedAwakeAt = s.blocks.snapshot
	}
}

// planBlock records which entities of the peer's block at an index it sees, and adds a plan unless the block is still.
func (s *encoder) planBlock(peer *Peer, at int, visible, public uint64, listsAwake bool) {
	pb, snapshot := &peer.blocks[at], s.blocks.snapshot
	if (visible^pb.visible)|(public^pb.public)|pb.source.changedSince(peer.plannedAt)&public != 0 {
		pb.changedAt = snapshot
	}
	pb.left |= (pb.visible | pb.base.present) &^ visible
	pb.wasVisible, pb.visible, pb.public = pb.visible, visible, public
	returned := pb.left & visible
	if returned != 0 {
		// The client must get a later version, in which they are no longer called returned.
		pb.changedAt = snapshot + 1
	}
	isStill := pb.base.snapshot >= pb.changedAt && !pb.onStream
	if listsAwake && (!isStill || public != visible) {
		peer.awake = append(peer.awake, pb.source)
	}
	if isStill {
		// The newest page has the same values for the baseline's entities, so no old page needs to be kept.
		pb.base.page = pb.source.page
		if !pb.isStill {
			peer.becomeStill(pb)
		}
		return
	}
	pb.isStill, s.busy = false, append(s.busy, at)
	if pb.onStream {
		return
	}
	s.plans = append(s.plans, blockPlan{})
	plan := &s.plans[len(s.plans)-1]
	plan.at, plan.present, plan.sent, plan.returned = at, visible, public, returned
	if visible == 0 {
		return
	}
	if !pb.hasBaseline(peer.longKeptSince) {
		s.anyWithoutBaseline = true
		return
	}
	age := snapshot - pb.base.snapshot
	plan.basePresent, plan.baseSent, plan.baseAge = pb.base.present, pb.base.sent, uint32(age)
	if age >= s.blocks.window || pb.source.page.Trending&pb.base.sent == 0 || !s.trial.gains(pb.source.page) {
		pb.acked = 1
		return
	}
	earlier, earliest := pb.chooseEarlier(s.gaps[age&(maxRecent-1)], uint(s.blocks.window-age))
	plan.earlier, plan.earliest = uint16(earlier), uint16(earliest)
}

// findGaps works out, for a baseline of each age, how many snapshots apart it and the earlier baselines should be.
func (s *Sender) findGaps() {
	sb := &s.blocks
	for age := int64(1); age < min(sb.window, sb.snapshot); age++ {
		ticks := s.captured.Tick - sb.tickOf(sb.snapshot-age)
		wanted := (codec.BaselineGap(ticks)*age + ticks - 1) / max(1, ticks)
		s.gaps[age] = uint(max(1, min(wanted, (sb.window-1-age)/2)))
	}
}

// streamFirstStates moves blocks with no baseline to the stream, beyond the first datagram's worth. There they go once,
// instead of in every snapshot until the ack. A tight budget leaves them to take their turn by priority.
func (s *encoder) streamFirstStates(peer *Peer) {
	const maxInFlight = 256 << 10
	s.streamPlans = s.streamPlans[:0]
	if !s.anyWithoutBaseline || s.budget < 8*4*s.maxDatagram {
		return
	}
	kept, inline, streamed := s.plans[:0], 0, 0
	for i := range s.plans {
		plan := &s.plans[i]
		if plan.basePresent != 0 || plan.sent == 0 {
			kept = append(kept, *plan)
			continue
		}
		if streamed > s.budget/2 || peer.streamBytes > maxInFlight {
			continue
		}
		s.encode(peer, plan)
		if size := plan.body.bits; inline+size <= 8*s.maxDatagram {
			kept, inline = append(kept, *plan), inline+size
		} else {
			s.streamPlans, streamed = append(s.streamPlans, *plan), streamed+size
		}
	}
	s.plans, s.budget = kept, s.budget-min(streamed, s.budget/2)
}
