package replication

import (
	"slices"
	"sort"
)

// Where everyone sees everything, most clients need just what an earlier one did, for many blocks in a row.
// One plan stands for such a run, so that each of its blocks costs a check and a note that it was sent.

// shares reports whether runs are possible. The meter must see each block by itself.
func (s *Sender) shares() bool { return !s.Interest.filters() && s.Meter == nil }

// isSettled reports whether a link that has a baseline needs that and nothing else, if the same entities are still present.
func (l *blockLink) isSettled() bool {
	return (l.visible^l.base.edition.present)|l.left == 0 && !l.onStream && !l.hasOlder && !l.hasPast && l.serial-l.base.serial < usableVersions
}

// blocksBefore returns the first of the blocks, up to a number.
func blocksBefore(blocks []*block, number uint64) []*block {
	at, _ := slices.BinarySearchFunc(blocks, number, compareBlock)
	return blocks[:at]
}

// offer lets later clients take a plan that is the first to be encoded against base, and perhaps make a run of it.
func (s *Sender) offer(base *edition, plan *blockPlan) {
	base.encodedAt, base.first = s.sends, encoding{earlier: plan.earlier, body: plan.body}
	base.source, base.next, base.following = nil, nil, nil
	if plan.earlier != nil || base.present != plan.now.present {
		return
	}
	before := s.offered
	base.source, base.next, s.offered = plan.source, plan.now, base
	if before != nil && before.tick == base.tick && before.source.number+1 == base.source.number && before.first.body.end() == plan.body.at {
		before.following, before.next.neighbour = base, base.next
	}
}

// planRun does what planBlock and encode would, for as many of the first blocks as make a run, and returns how many.
// The links are the peer's from at on.
func (s *Sender) planRun(links []*blockLink, blocks []*block, at int) (n int) {
	if links = links[:min(len(links), len(blocks))]; len(links) == 0 {
		return 0
	}
	first := links[0].base.edition
	if first == nil || first.encodedAt != s.sends || first.source != blocks[0] {
		return 0
	}
	// Each step reads its link's own baseline, so that it need not wait for the step before.
	for expected := first; n < len(links); n++ {
		l := links[n]
		base := l.base.edition
		if base != expected || base == nil || !l.isSettled() {
			break
		}
		l.wasVisible, expected = l.visible, base.following
	}
	if n > 0 {
		start, end := first.first.body.at, links[n-1].base.edition.first.body.end()
		s.plans = append(s.plans, blockPlan{link: links[0], base: first, body: span{start, end - start}, at: int32(at), run: int32(n)})
	}
	return n
}

// linksOf returns the links of a plan that is a run.
func (p *Peer) linksOf(run *blockPlan) []*blockLink { return p.links[run.at:][:run.run] }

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
		for _, l := range slices.Backward(p.linksOf(&plan)) {
			base := l.base.edition
			n--
			plans[n] = blockPlan{link: l, source: base.source, now: base.next, base: base, body: base.first.body}
		}
	}
	return plans
}

// cutRun takes from the start of a run as many blocks as fit so many bits, and at least one.
func (p *Peer) cutRun(run *blockPlan, room int) (links []*blockLink, body span) {
	links, body = p.linksOf(run), run.body
	if body.bits > room {
		endOf := func(i int) int { return links[i].base.edition.first.body.end() }
		n := max(1, sort.Search(len(links), func(i int) bool { return endOf(i) > body.at+room }))
		links, body.bits = links[:n], endOf(n-1)-body.at
	}
	run.at, run.run, run.body = run.at+int32(len(links)), run.run-int32(len(links)), span{body.end(), run.body.bits - body.bits}
	if run.run > 0 {
		run.link = p.links[run.at]
		run.base = run.link.base.edition
	}
	return links, body
}
