package replication

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/wire"
)

// Where everyone sees everything, a block is encoded against all the baselines in use at once, while it is in the cache.
// One client for each age of baseline leads the way. What this misses is encoded when a client needs it.

const (
	maxLeads = 32
	// leadBlockBytes is room for a busy block.
	leadBlockBytes = 192
)

// lead is the first client whose baselines are of some tick.
type lead struct {
	tick int64
	// links are those that are still to come.
	links  []*blockLink
	bodies wire.Writer
	plans  []blockPlan
}

// reserveLeads readies all of them, as loss makes their number wander.
func (s *Sender) reserveLeads(blocks int) {
	s.leads = slices.Grow(s.leads[:0], maxLeads)
	for i := range s.leadRoom {
		lead := &s.leadRoom[i]
		lead.plans = make([]blockPlan, 0, blocks)
		lead.bodies.Reset()
		lead.bodies.Grow(blocks * leadBlockBytes)
	}
}

func (s *Sender) findLeads() {
	if n := len(s.capture.blocks); n > cap(s.leadRoom[0].plans) {
		s.reserveLeads(n + n/2)
	}
	s.leads = s.leads[:0]
	var ages uint64
	for _, peer := range s.peers {
		if peer.Away || peer.rationed || len(peer.links) == 0 || peer.links[0].base.edition == nil {
			continue
		}
		tick := peer.links[0].base.edition.tick
		if age := uint64(s.capture.tick - tick); age < 64 && ages>>age&1 == 0 && len(s.leads) < maxLeads {
			next := &s.leadRoom[len(s.leads)]
			next.tick, next.links, next.plans = tick, peer.links, next.plans[:0]
			next.bodies.Reset()
			s.leads, ages = append(s.leads, next), ages|1<<age
		}
	}
}

// encodeLeads encodes what the leads need, and offers it to everyone.
func (s *Sender) encodeLeads() {
	if s.findLeads(); len(s.leads) == 0 {
		return
	}
	busyRows := 0
	for _, b := range s.capture.blocks {
		if b.live != 0 {
			s.whole(b)
			busyRows += bits.OnesCount64(b.changes[0].changed)
		}
	}
	s.shareOut(busyRows * len(s.leads))
	for _, lead := range s.leads {
		start := s.bodies.BitLen()
		s.bodies.Append(&lead.bodies)
		for i := range lead.plans {
			plan := &lead.plans[i]
			plan.body.at += start
			s.offer(plan.base, plan)
		}
	}
}

func (c *crew) encode() {
	capture := c.sender.capture
	oldest := capture.tick
	for _, lead := range c.leads {
		oldest = min(oldest, lead.tick)
	}
	for at, b := range capture.blocks {
		next := capture.occupiedAt(at + 1)
		lines := next.fetchRows(capture.tick, oldest)
		for _, lead := range c.leads {
			for len(lead.links) > 0 && lead.links[0].number < b.number {
				lead.links = lead.links[1:]
			}
			if next != nil {
				next.fetchBaselines(lead.links, lines)
			}
			if len(lead.links) > 0 {
				c.encodeBlock(lead, b)
			}
		}
	}
}

func (c *crew) encodeBlock(lead *lead, b *block) {
	l := lead.links[0]
	base := l.base.edition
	// A baseline of another tick may be another lead's too.
	if l.number != b.number || base == nil || base.tick != lead.tick || base.sent != b.live || b.live == 0 || !l.isSettled() {
		return
	}
	lead.plans = append(lead.plans, blockPlan{})
	plan := &lead.plans[len(lead.plans)-1]
	plan.link, plan.source, plan.now, plan.base = l, b, b.whole, base
	plan.body = c.writeBody(&lead.bodies, plan)
}
