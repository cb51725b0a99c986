package replication

import (
	"math"
	"math/bits"
)

// A candidate is an entity that needs bits, or a block's news of who is present. From the top, it has its priority
// as a float32's bits, its plan's index inverted, and seven bits for its place, so that the largest is the most urgent.
type candidate uint64

// ownNews is the place of a block's own candidate.
const ownNews = blockSize

func newCandidate(priority float32, plan, place int) candidate {
	return candidate(math.Float32bits(priority))<<32 | candidate(^uint32(plan<<7|place))
}

func (c candidate) where() (plan, place int) { return int(^uint32(c) >> 7), int(^uint32(c) & 127) }

// candidates is a heap, because a tight budget takes only the first few of many.
type candidates []candidate

func (h candidates) sink(at int) {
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
	h.sink(0)
	return h
}

// portion is what the budget has granted one plan.
type portion struct {
	// Of the entities that need bits, waiting have not been given them.
	waiting uint64
	chosen  bool
}

// ration cuts the plans down to about budget bits: what has waited longest, by weight, goes first.
func (s *Sender) ration(peer *Peer, plans []blockPlan, budget int) []blockPlan {
	peer.rationed, s.candidates, s.portions = true, s.candidates[:0], s.portions[:0]
	for i := range plans {
		s.portions = append(s.portions, portion{waiting: s.listCandidates(peer, &plans[i], i)})
	}
	queue := s.candidates
	for at := len(queue)/2 - 1; at >= 0; at-- {
		queue.sink(at)
	}
	for ; len(queue) > 0 && budget > 0; queue = queue.pop() {
		i, place := queue[0].where()
		plan, granted := &plans[i], &s.portions[i]
		// The first always goes, into debt if it must, so that an entity larger than the budget cannot starve.
		if budget -= s.costOf(plan, granted, place); budget < 0 && len(queue) < len(s.candidates) {
			break
		}
		if granted.chosen, plan.link.selfWaiting = true, 0; place != ownNews {
			granted.waiting &^= 1 << place
			plan.link.waiting[place] = 0
		}
	}
	chosen := plans[:0]
	for i, plan := range plans {
		granted := s.portions[i]
		if peer.Stats.HeldBack += int64(bits.OnesCount64(granted.waiting)); !granted.chosen {
			continue
		}
		if now := plan.now; granted.waiting != 0 {
			plan.now, plan.body = s.publish(now.page, now.present, now.sent&^granted.waiting, now.returned), span{}
		}
		if plan.body.bits == 0 {
			s.encode(&plan)
		}
		chosen = append(chosen, plan)
	}
	return chosen
}

// listCandidates lists the block, and each of its entities that would cost bits, and returns those.
func (s *Sender) listCandidates(peer *Peer, plan *blockPlan, index int) (costly uint64) {
	l, now, base := plan.link, plan.now, versionOf(plan.base)
	if l.waiting == nil {
		l.waiting = new([blockSize]float32)
	}
	if costly = now.sent &^ base.sent; costly != now.sent {
		s.changes.Reset()
		costly |= s.writeChanges(&s.changes, plan, now.sent&base.sent)
	}
	for rest := now.sent &^ costly; rest != 0; rest &= rest - 1 {
		l.waiting[bits.TrailingZeros64(rest)] = 0
	}
	for rest := costly; rest != 0; rest &= rest - 1 {
		place := bits.TrailingZeros64(rest)
		l.waiting[place] += s.weight(peer, plan.source.entities[place])
		s.candidates = append(s.candidates, newCandidate(l.waiting[place], index, place))
	}
	// Removals are urgent.
	if l.selfWaiting++; versionOf(l.base.edition).present&^now.present != 0 {
		l.selfWaiting += 3
	}
	s.candidates = append(s.candidates, newCandidate(l.selfWaiting, index, ownNews))
	return costly
}

// costOf estimates the bits that a candidate adds to the snapshot.
func (s *Sender) costOf(plan *blockPlan, granted *portion, place int) (cost int) {
	// An entity's share of the block's sets, and the block's header.
	const markBits, headerBits = 6, 20
	w, base := &s.changes, versionOf(plan.base)
	if w.Reset(); !granted.chosen {
		alone := plan.now.version
		alone.sent &^= granted.waiting
		writeCast(w, &alone, base)
		cost += headerBits
	}
	if place != ownNews {
		if bit := uint64(1) << place; base.sent&bit != 0 {
			s.writeChanges(w, plan, bit)
		} else {
			s.writeUnknown(w, plan, bit)
		}
		cost += markBits
	}
	return cost + w.BitLen()
}
