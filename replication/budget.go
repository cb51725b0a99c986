package replication

import (
	"cmp"
	"math/bits"
	"slices"
)

// candidate is an entity that needs bits, or with no bit, a block's news of who is present.
type candidate struct {
	plan     int
	bit      uint64
	cost     int
	priority float32
}

// ration cuts the plans down to about budget bits: what has waited longest, by weight, goes first.
func (s *Sender) ration(peer *Peer, plans []blockPlan, budget int) []blockPlan {
	s.candidates, s.overheads = s.candidates[:0], s.overheads[:0]
	for i := range plans {
		s.listCandidates(peer, plans, i)
	}
	slices.SortFunc(s.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), a.plan-b.plan, cmp.Compare(a.bit, b.bit))
	})
	full := budget <= 0
	for i, c := range s.candidates {
		cost := c.cost + s.overheads[c.plan]
		// The first always goes, into debt if it must, so that an entity larger than the budget cannot starve.
		if full = full || i > 0 && cost > budget; full {
			if c.bit != 0 {
				peer.Stats.HeldBack++
			}
			continue
		}
		plan := &plans[c.plan]
		budget -= cost
		s.overheads[c.plan], plan.link.selfWaiting = 0, 0
		if plan.now.sent |= c.bit; c.bit != 0 {
			plan.link.waiting[bits.TrailingZeros64(c.bit)] = 0
		}
	}
	chosen := plans[:0]
	for i, plan := range plans {
		if s.overheads[i] == 0 {
			s.encode(&plan)
			chosen = append(chosen, plan)
		}
	}
	return chosen
}

// listCandidates takes from the plan every entity that would cost bits, and lists it.
func (s *Sender) listCandidates(peer *Peer, plans []blockPlan, i int) {
	// An entity's share of the block's sets, and the block's header.
	const markBits, headerBits = 6, 24
	plan := &plans[i]
	l := plan.link
	if l.waiting == nil {
		l.waiting = new([blockSize]float32)
	}
	for rest := plan.now.sent; rest != 0; rest &= rest - 1 {
		bit, at := rest&-rest, bits.TrailingZeros64(rest)
		s.changes.Reset()
		if plan.base.sent&bit != 0 {
			s.writeChanges(&s.changes, plan, bit)
		} else {
			s.writeUnknown(&s.changes, plan, bit)
		}
		if s.changes.BitLen() == 0 {
			l.waiting[at] = 0
			continue
		}
		plan.now.sent &^= bit
		l.waiting[at] += s.weight(peer, plan.source.entities[at])
		s.candidates = append(s.candidates, candidate{i, bit, s.changes.BitLen() + markBits, l.waiting[at]})
	}
	// Removals are urgent.
	if l.selfWaiting++; plan.base.present&^plan.now.present != 0 {
		l.selfWaiting += 3
	}
	s.candidates = append(s.candidates, candidate{plan: i, priority: l.selfWaiting})
	s.oneRow.Reset()
	writeSubset(&s.oneRow, plan.now.present^plan.base.present, blockSize)
	writeSubset(&s.oneRow, (plan.now.present&^plan.now.sent)^(plan.base.present&^plan.base.sent), blockSize)
	s.overheads = append(s.overheads, headerBits+s.oneRow.BitLen())
}
