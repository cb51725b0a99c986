package replication

import "slices"

// Where everyone sees everything, most clients need just what an earlier one did, for many blocks in a row.
// One plan stands for such a run, so that each of its blocks costs a check and a note that it was sent.

// blocksBefore returns the first of the blocks, up to a number.
func blocksBefore(blocks []*block, number uint64) []*block {
	at, _ := slices.BinarySearchFunc(blocks, number, compareBlock)
	return blocks[:at]
}

// planRun does what planBlock and encode would, for as many of the first blocks as make a run, and returns how many.
// The links are the peer's from at on.
func (s *Sender) planRun(links []*blockLink, blocks []*block, at int) (n int) {
	if len(links) == 0 || links[0].base.edition == nil {
		return 0
	}
	first, tick, sends := links[0].base.edition, s.capture.tick, s.sends
	start := first.first[0].body.at
	blocks, end := blocks[:min(len(links), len(blocks))], start
	for number := links[0].number; n < len(blocks); n, number = n+1, number+1 {
		l := links[n]
		base := l.base.edition
		if base == nil || base.encodedAt != sends || base.source != blocks[n] || base.first[0].body.at != end || base.tick != first.tick ||
			l.number != number || l.onStream || !l.usable(l.base) || (l.visible^base.present)|l.left|l.olderMask|uint64(len(l.past)) != 0 {
			break
		}
		l.wasVisible, l.occupied, end = l.visible, tick, end+base.first[0].body.bits
	}
	if n > 0 {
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
			plans[n] = blockPlan{link: l, source: base.source, now: base.next, base: base, body: base.first[0].body}
		}
	}
	return plans
}

// cutRun takes from the start of a run as many blocks as fit so many bits, and at least one.
func (p *Peer) cutRun(run *blockPlan, room int) (links []*blockLink, body span) {
	links, body = p.linksOf(run), run.body
	if body.bits > room {
		n := 1
		for body.bits = run.base.first[0].body.bits; n < len(links); n++ {
			size := body.bits + links[n].base.edition.first[0].body.bits
			if size > room {
				break
			}
			body.bits = size
		}
		links = links[:n]
	}
	run.at, run.run, run.body = run.at+int32(len(links)), run.run-int32(len(links)), span{body.at + body.bits, run.body.bits - body.bits}
	if run.run > 0 {
		run.link = p.links[run.at]
		run.base = run.link.base.edition
	}
	return links, body
}

// carryRun notes the blocks of a run as sent.
func (f *flight) carryRun(links []*blockLink) {
	had := len(f.blocks)
	f.blocks = slices.Grow(f.blocks, len(links))[:had+len(links)]
	blocks := f.blocks[had:][:len(links)]
	for i, l := range links {
		now := l.base.edition.next
		l.serial++
		now.holders++
		blocks[i] = blockFlight{l, issue{now, l.serial}}
	}
}
