package send

import (
	"math"
	"math/bits"

	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/store"
)

// fitsBudget encodes the plans, unless they come to more than the budget.
func (s *encoder) fitsBudget(peer *Peer) bool {
	// An entity that the baseline lacks takes at least this much. Where those alone are too many, nothing need be tried.
	const leastBits = 4
	unknown := 0
	for i := range s.plans {
		unknown += bits.OnesCount64(s.plans[i].sent &^ s.plans[i].baseSent)
	}
	if unknown > 0 && leastBits*unknown > s.budget {
		return false
	}
	s.prefetchPlans(peer)
	total := 0
	for i := range s.plans {
		plan := &s.plans[i]
		if plan.body.bits == 0 {
			s.encode(peer, plan)
		}
		total += plan.body.bits
		if total > s.budget {
			return false
		}
	}
	return true
}

// priorities has what each entity of a block has gained while it waits for the budget, by place, and then the same for the
// block's list of who is present.
type priorities struct {
	gained [store.BlockSize + 1]float32
	// waiting is the entities that need bits and have not been granted them.
	waiting uint64
}

// presencePlace stands for a place where a block's list of who is present is meant.
const presencePlace = store.BlockSize

// findWaiting notes which entities would cost bits. The others are sent whenever their block is.
func (s *encoder) findWaiting(peer *Peer) {
	for i := range s.plans {
		plan := &s.plans[i]
		pb, costly := &peer.blocks[plan.at], plan.sent&^plan.baseSent
		if costly != plan.sent {
			costly |= s.changedSinceBaseline(peer, plan)
		}
		if pb.priorities == nil {
			pb.priorities = peer.priorities.Take()
		}
		p := pb.priorities
		for rest := p.waiting &^ costly; rest != 0; rest &= rest - 1 {
			p.gained[bits.TrailingZeros64(rest)] = 0
		}
		p.waiting = costly
		s.work += blockWork + bits.OnesCount64(costly)/16
	}
}

// changedSinceBaseline returns those of a plan's entities that its baseline sent, and that have changed since.
func (s *encoder) changedSinceBaseline(peer *Peer, plan *blockPlan) uint64 {
	pb, known := &peer.blocks[plan.at], plan.sent&plan.baseSent
	if age := s.captured.Tick - pb.base.tick; age <= capture.ChangeDepth {
		return pb.source.captured.ChangesOf(age).Changed & known
	}
	return s.describe(peer, &blockPlan{at: plan.at, recipe: recipe{present: known, sent: known, basePresent: plan.basePresent}}).Differing()
}

// gainPriority adds its weight to the priority of all that waits. It calls the game's function, if there is one.
func (s *Sender) gainPriority(peer *Peer, plans []blockPlan) {
	for i := range plans {
		pb := &peer.blocks[plans[i].at]
		p := pb.priorities
		if p.waiting != 0 {
			s.tracker.AddWeights((*[store.BlockSize]float32)(p.gained[:]), peer.player, peer.foci, pb.source.index, p.waiting)
		}
		p.gained[presencePlace]++
		if pb.base.present&^pb.visible != 0 {
			// Removals are urgent.
			p.gained[presencePlace] += 3
		}
	}
}

// A candidate competes for the budget. It is an entity that needs bits, or a block's list of who is present. From the high
// bits down, it has its priority as a float32, then its plan's index and seven bits for its place, both inverted. So the
// largest is the most urgent, and ties go to the lowest ID.
type candidate uint64

func newCandidate(priority float32, plan, place int) candidate {
	return candidate(math.Float32bits(priority))<<32 | candidate(^uint32(plan<<7|place))
}

func (c candidate) where() (plan, place int) { return int(^uint32(c) >> 7), int(^uint32(c) & 127) }

// highest returns the highest priority of all. Floats that are not negative are in the order of their bits.
func (p *priorities) highest() float32 {
	var even, odd uint32
	for place := 0; place < presencePlace; place += 2 {
		even, odd = max(even, math.Float32bits(p.gained[place])), max(odd, math.Float32bits(p.gained[place+1]))
	}
	return max(math.Float32frombits(max(even, odd)), p.gained[presencePlace])
}

// candidates is a heap, because a tight budget takes only the first few of many.
type candidates []candidate

func (h *candidates) push(c candidate) {
	*h = append(*h, c)
	heap, at := *h, len(*h)-1
	for ; at > 0 && heap[(at-1)/2] < c; at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at] = c
}

func (h *candidates) pop() candidate {
	heap := *h
	top, last, n, at := heap[0], heap[len(heap)-1], len(heap)-1, 0
	for child := 1; child < n; at, child = child, 2*child+1 {
		if heap[child+1] > heap[child] {
			child++
		}
		if last >= heap[child] {
			break
		}
		heap[at] = heap[child]
	}
	heap[at], *h = last, heap[:n]
	return top
}

// grant is what the budget has granted one plan.
type grant struct {
	// A block stands in the heap with its highest priority, and its candidates are listed only if that comes up. It is
	// chosen if it will be sent.
	listed, chosen bool
}

// cutToBudget cuts the plans down to about the budget: what has waited longest, by weight, goes first.
func (s *encoder) cutToBudget(peer *Peer) {
	s.grantBudget(peer)
	chosen := s.plans[:0]
	for i := range s.plans {
		plan := &s.plans[i]
		pb := &peer.blocks[plan.at]
		waiting := pb.priorities.waiting
		peer.Stats.HeldBack += int64(bits.OnesCount64(waiting))
		if !s.grants[i].chosen {
			continue
		}
		if waiting != 0 {
			plan.sent, plan.body, pb.changedAt = plan.sent&^waiting, span{}, s.blocks.snapshot+1
		}
		chosen = append(chosen, *plan)
	}
	s.plans = chosen
}

func (s *encoder) grantBudget(peer *Peer) {
	s.candidates, s.grants = s.candidates[:0], store.Zeroed(s.grants, len(s.plans))
	for i := range s.plans {
		s.candidates.push(newCandidate(peer.blocks[s.plans[i].at].priorities.highest(), i, 0))
	}
	described := -1
	for budget, isFirst := s.budget, true; len(s.candidates) > 0 && budget > 0; {
		i, place := s.candidates.pop().where()
		plan, granted := &s.plans[i], &s.grants[i]
		p := peer.blocks[plan.at].priorities
		if !granted.listed {
			granted.listed = true
			s.listCandidates(p, i)
			continue
		}
		if !granted.chosen {
			budget -= presenceBits(plan, plan.sent&^p.waiting)
		}
		if place != presencePlace {
			if described != i {
				peer.findEarlierSent(plan)
				s.describe(peer, plan)
				described = i
			}
			// This is the entity's share of the block's sets.
			const markBits = 6
			budget -= markBits + s.rows.Estimate(&s.block, 1<<place)
			s.work++
		}
		// The first always goes, into debt if it must, so that an entity larger than the budget cannot starve.
		if budget < 0 && !isFirst {
			return
		}
		granted.chosen, isFirst, s.packer.priority = true, false, p.gained[place]
		p.gained[place], p.gained[presencePlace], p.waiting = 0, 0, p.waiting&^(1<<place)
	}
}

// returnPriority gives the entities of a lost packet back the priority that they spent on it. A full queue drops the end of
// each snapshot, so without this it would starve the same blocks every time.
func (p *Peer) returnPriority(lost *sentPacket) {
	if lost.priority == 0 {
		return
	}
	for _, b := range p.blocksOf(lost) {
		if pb := p.findBlock(b.number); pb != nil && pb.priorities != nil {
			for rest := b.sent & pb.priorities.waiting; rest != 0; rest &= rest - 1 {
				pb.priorities.gained[bits.TrailingZeros64(rest)] += lost.priority
			}
		}
	}
	lost.priority = 0
}

func (s *encoder) listCandidates(p *priorities, plan int) {
	for rest := p.waiting; rest != 0; rest &= rest - 1 {
		place := bits.TrailingZeros64(rest)
		s.candidates.push(newCandidate(p.gained[place], plan, place))
	}
	s.candidates.push(newCandidate(p.gained[presencePlace], plan, presencePlace))
}

// presenceBits estimates what a block takes for its header and its sets, if it sends only these entities.
func presenceBits(plan *blockPlan, sent uint64) int {
	const headerBits, bitsPerMember = 22, 5
	size := headerBits
	for _, set := range [...]uint64{plan.present ^ plan.basePresent, (plan.present &^ sent) ^ (plan.basePresent &^ plan.baseSent), plan.returned} {
		members := bits.OnesCount64(set)
		size += 2*bits.Len(uint(members)) + min(store.BlockSize, bitsPerMember*min(members, store.BlockSize-members))
	}
	return size
}
