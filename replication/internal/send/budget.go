package send

import (
	"math"
	"math/bits"

	"github.com/archenet/archenet/replication/internal/store"
)

// encodeWithin encodes the plans, and cuts them down if they come to more than budget bits.
func (s *Sender) encodeWithin(peer *Peer, plans []blockPlan, budget int) []blockPlan {
	total := 0
	for i := range plans {
		plan := &plans[i]
		if plan.body.bits == 0 {
			s.encode(plan)
		}
		total += plan.body.bits
		if total > budget {
			return s.cutToBudget(peer, plans, budget)
		}
	}
	return plans
}

// A candidate competes for the budget. It is an entity that needs bits, or a block's list of who is present. From the high
// bits down, it has its priority as a float32, then its plan's index and seven bits for its place, both inverted. So the
// largest is the most urgent, and ties go to the lowest ID.
type candidate uint64

// presencePlace stands for a place in the candidate for a block's list of who is present.
const presencePlace = store.BlockSize

func newCandidate(priority float32, plan, place int) candidate {
	return candidate(math.Float32bits(priority))<<32 | candidate(^uint32(plan<<7|place))
}

func (c candidate) where() (plan, place int) { return int(^uint32(c) >> 7), int(^uint32(c) & 127) }

// candidates is a heap, because a tight budget takes only the first few of many.
type candidates []candidate

func (h candidates) siftDown(at int) {
	for child := 2*at + 1; child < len(h); at, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1] > h[child] {
			child++
		}
		if h[at] >= h[child] {
			return
		}
		h[at], h[child] = h[child], h[at]
	}
}

func (h candidates) pop() candidates {
	h[0], h = h[len(h)-1], h[:len(h)-1]
	h.siftDown(0)
	return h
}

// grant is what the budget has granted one plan.
type grant struct {
	// waiting is the entities that need bits and have not been granted them. chosen is true if the block will be sent.
	waiting uint64
	chosen  bool
}

// cutToBudget cuts the plans down to about budget bits: what has waited longest, by weight, goes first.
func (s *Sender) cutToBudget(peer *Peer, plans []blockPlan, budget int) []blockPlan {
	s.candidates, s.grants = s.candidates[:0], s.grants[:0]
	for i := range plans {
		s.grants = append(s.grants, grant{waiting: s.listCandidates(peer, &plans[i], i)})
	}
	queue := s.candidates
	for at := len(queue)/2 - 1; at >= 0; at-- {
		queue.siftDown(at)
	}
	for ; len(queue) > 0 && budget > 0; queue = queue.pop() {
		i, place := queue[0].where()
		plan, granted := &plans[i], &s.grants[i]
		// The first always goes, into debt if it must, so that an entity larger than the budget cannot starve.
		budget -= s.costOf(plan, granted, place)
		if budget < 0 && len(queue) < len(s.candidates) {
			break
		}
		granted.chosen, plan.peerBlock.presencePriority = true, 0
		if place != presencePlace {
			granted.waiting &^= 1 << place
			plan.peerBlock.priorities[place] = 0
		}
	}
	chosen := plans[:0]
	for i, plan := range plans {
		granted := s.grants[i]
		peer.Stats.HeldBack += int64(bits.OnesCount64(granted.waiting))
		if !granted.chosen {
			continue
		}
		if now := plan.now; granted.waiting != 0 {
			plan.now, plan.body = s.newVersion(now.Page, now.Present, now.Sent&^granted.waiting, now.Returned), span{}
		}
		if plan.body.bits == 0 {
			s.encode(&plan)
		}
		chosen = append(chosen, plan)
	}
	return chosen
}

// listCandidates adds a candidate for the block, and one for each of its entities that would cost bits. It returns those
// entities.
func (s *Sender) listCandidates(peer *Peer, plan *blockPlan, index int) (costly uint64) {
	pb, now := plan.peerBlock, plan.now
	if pb.priorities == nil {
		pb.priorities = new([store.BlockSize]float32)
	}
	costly = s.blockOf(plan).Differing()
	for rest := now.Sent &^ costly; rest != 0; rest &= rest - 1 {
		pb.priorities[bits.TrailingZeros64(rest)] = 0
	}
	for rest := costly; rest != 0; rest &= rest - 1 {
		place := bits.TrailingZeros64(rest)
		pb.priorities[place] += s.tracker.Weight(peer.player, plan.source.Entities[place])
		s.candidates = append(s.candidates, newCandidate(pb.priorities[place], index, place))
	}
	// Removals are urgent.
	pb.presencePriority++
	if versionOf(pb.base.version).Present&^now.Present != 0 {
		pb.presencePriority += 3
	}
	s.candidates = append(s.candidates, newCandidate(pb.presencePriority, index, presencePlace))
	return costly
}

// costOf estimates the bits that a candidate adds to the snapshot.
func (s *Sender) costOf(plan *blockPlan, granted *grant, place int) (cost int) {
	// An entity's share of the block's sets, and the block's header.
	const markBits, headerBits = 6, 20
	b := s.blockOf(plan)
	if place != presencePlace {
		cost += markBits + s.rows.Estimate(b, 1<<place)
	}
	if !granted.chosen {
		s.alone = plan.now.Version
		s.alone.Sent &^= granted.waiting
		b.Now = &s.alone
		s.packer.part.Reset()
		s.rows.Write(&s.packer.part, b)
		cost += headerBits + s.packer.part.BitLen()
	}
	return cost
}
