package replication

import (
	"cmp"
	"math/bits"
	"slices"
)

// blockPlan is one block of one client's snapshot.
type blockPlan struct {
	link *blockLink
	// source is nil if the client sees none of it.
	source *block
	// base and earlier are nil for none.
	now, base, earlier *edition
	body               span
	// A plan may stand for a run of blocks, whose links are the peer's from at on, and whose bodies follow each other.
	at, run int32
}

// publish returns an edition of this tick, which is held until the snapshot has been sent.
func (s *Sender) publish(p *page, present, sent, returned uint64) *edition {
	e := s.editions.take()
	e.version = version{tick: s.capture.tick, serial: 1, page: p.hold(), present: present, sent: sent, returned: returned}
	e.holders, e.encodedAt, e.pool = 1, 0, &s.editions
	s.published = append(s.published, e)
	return e
}

// whole returns the edition with all of a block.
func (s *Sender) whole(b *block) *edition {
	if b.whole == nil {
		b.whole = s.publish(b.public.page, b.live, b.live, 0)
	}
	return b.whole
}

// planBlocks merges the blocks in the peer's sight with those that it has, both in order, into what it should be sent.
func (s *Sender) planBlocks(peer *Peer, private *page) []blockPlan {
	blocks, links, own, hidden := s.capture.blocks, peer.links, peer.private, private.rows
	filters, had := s.Interest.filters(), len(links)
	shares := s.shares()
	s.plans, s.unbased, s.anyClosed = s.plans[:0], false, false
	for word, rest := range s.lookAround(peer) {
		for ; rest != 0; rest &= rest - 1 {
			at := word<<6 | bits.TrailingZeros64(rest)
			if shares {
				shareable := blocks[at:min(len(blocks), word<<6+64)]
				if len(own) > 0 {
					shareable = blocksBefore(shareable, blockOf(own[0].id))
				}
				if n := s.planRun(links, shareable, had-len(links)); n > 0 {
					// The loop itself takes off the last.
					links, rest = links[n:], rest&^(1<<((at+n-1)%64)-1)
					continue
				}
			}
			b := blocks[at]
			for ; len(links) > 0 && links[0].number < b.number; links = links[1:] {
				s.planBlock(links[0], nil, 0, 0)
			}
			var l *blockLink
			var saw, inPrivate uint64
			if len(links) > 0 && links[0].number == b.number {
				l, saw, links = links[0], links[0].visible, links[1:]
			}
			visible := b.live
			if filters {
				visible = s.visibleIn(peer, at, saw)
			}
			for ; len(own) > 0 && blockOf(own[0].id) == b.number; own = own[1:] {
				visible |= bitOf(own[0].id)
			}
			for ; len(hidden) > 0 && blockOf(hidden[0].id) == b.number; hidden = hidden[1:] {
				inPrivate |= bitOf(hidden[0].id)
			}
			if l == nil && visible != 0 {
				l = s.links.take()
				l.open(b.number, s.sends-1)
				peer.links = append(peer.links, l)
			}
			if l != nil {
				s.planBlock(l, b, visible, inPrivate)
			}
		}
	}
	for _, l := range links {
		s.planBlock(l, nil, 0, 0)
	}
	if had == 0 {
		// Sight will shift, and should not have to allocate.
		peer.links = slices.Grow(peer.links, len(peer.links))
	}
	if len(peer.links) > had || s.anyClosed {
		s.plans = peer.withoutRuns(s.plans)
		s.tidyLinks(peer)
	}
	return s.plans
}

func (s *Sender) tidyLinks(peer *Peer) {
	peer.links = slices.DeleteFunc(peer.links, func(l *blockLink) bool {
		if l.closed {
			s.links.put(l)
		}
		return l.closed
	})
	slices.SortFunc(peer.links, func(a, b *blockLink) int { return cmp.Compare(a.number, b.number) })
}

func (s *Sender) planBlock(l *blockLink, source *block, visible, inPrivate uint64) {
	tick, base := s.capture.tick, l.base.edition
	l.left |= l.visible &^ visible
	l.wasVisible, l.visible = l.visible, visible
	if base != nil {
		l.left |= base.present &^ visible
	}
	if visible == 0 {
		if l.wasVisible != 0 {
			l.emptied = tick
		}
		s.planEmptyBlock(l)
		return
	}
	if l.onStream {
		return
	}
	var now, earlier *edition
	if returned := l.left & visible; visible != source.live || inPrivate|returned != 0 {
		now = s.publish(source.public.page, visible, visible&^inPrivate, returned)
	} else {
		now = s.whole(source)
	}
	if !l.usable(l.base) || base.present == 0 {
		base, s.unbased = nil, true
	} else if l.hasPast {
		earlier = l.earlier(tick)
	}
	s.plans = append(s.plans, blockPlan{})
	plan := &s.plans[len(s.plans)-1]
	plan.link, plan.source, plan.now, plan.base, plan.earlier = l, source, now, base, earlier
}

// planEmptyBlock says that there is nothing in a block, until the client has acknowledged that.
func (s *Sender) planEmptyBlock(l *blockLink) {
	switch base := l.base.edition; {
	case l.onStream:
	case base != nil && base.tick >= l.emptied:
		l.close()
		s.anyClosed = true
	default:
		s.plans = append(s.plans, blockPlan{link: l, now: s.publish(nil, 0, 0, 0)})
	}
}

// streamFirstStates moves blocks with no baseline to the stream, beyond the first datagram's worth. There they go once,
// instead of in every snapshot until the ack. A tight budget leaves them to take their turn by priority.
func (s *Sender) streamFirstStates(peer *Peer, plans []blockPlan, budget int) ([]blockPlan, int) {
	const maxInFlight = 256 << 10
	s.streamPlans = s.streamPlans[:0]
	if !s.unbased || budget < 8*4*s.maxDatagram {
		return plans, budget
	}
	kept, inline, streamed := plans[:0], 0, 0
	for i := range plans {
		plan := &plans[i]
		if plan.base != nil || plan.now.sent == 0 {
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

// fit encodes the plans, whole if the budget allows.
func (s *Sender) fit(peer *Peer, plans []blockPlan, budget int) []blockPlan {
	total := 0
	peer.rationed = false
	for i := range plans {
		plan := &plans[i]
		if plan.body.bits == 0 {
			s.encode(plan)
		}
		if total += plan.body.bits; total > budget {
			return s.ration(peer, peer.withoutRuns(plans), budget)
		}
	}
	return plans
}
