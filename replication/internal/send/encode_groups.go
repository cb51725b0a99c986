package send

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/internal/prefetch"
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/wire"
)

// Where everyone sees everything, a block is encoded against all the baselines in use at once, while it is in the cache.
// Clients are grouped by the tick of their baselines, and the first of each group stands for it. A block that this misses is
// encoded when a client needs it.

const (
	maxGroups = 32
	// busyBlockBytes is room for a busy block.
	busyBlockBytes = 192
)

// baselineGroup is the encoding work for the clients whose baselines are of one tick.
type baselineGroup struct {
	tick int64
	// peerBlocks is the first client's blocks that have yet to be encoded.
	peerBlocks []*peerBlock
	bodies     wire.Writer
	plans      []blockPlan
}

// reserveGroups allocates for the most groups that there can be, because loss makes their number vary.
func (s *Sender) reserveGroups(blocks int) {
	s.groups = slices.Grow(s.groups[:0], maxGroups)
	for i := range s.groupStorage {
		group := &s.groupStorage[i]
		group.plans = make([]blockPlan, 0, blocks)
		group.bodies.Reset()
		group.bodies.Grow(blocks * busyBlockBytes)
	}
}

func (s *Sender) findGroups() {
	if n := len(s.captured.Blocks); n > cap(s.groupStorage[0].plans) {
		s.reserveGroups(n + n/2)
	}
	s.groups = s.groups[:0]
	var ages uint64
	for _, peer := range s.peers {
		if peer.Away || peer.cutToBudget || len(peer.peerBlocks) == 0 || peer.peerBlocks[0].base.version == nil {
			continue
		}
		tick := peer.peerBlocks[0].base.version.Tick
		if age := uint64(s.captured.Tick - tick); age < 64 && ages>>age&1 == 0 && len(s.groups) < maxGroups {
			next := &s.groupStorage[len(s.groups)]
			next.tick, next.peerBlocks, next.plans = tick, peer.peerBlocks, next.plans[:0]
			next.bodies.Reset()
			s.groups, ages = append(s.groups, next), ages|1<<age
		}
	}
}

// encodeGroups encodes each group's blocks, and caches the results for every client.
func (s *Sender) encodeGroups() {
	s.findGroups()
	if len(s.groups) == 0 {
		return
	}
	busyRows := 0
	for _, b := range s.captured.Blocks {
		if b.Live != 0 {
			s.wholeVersion(b)
			busyRows += bits.OnesCount64(b.Changes[0].Changed)
		}
	}
	s.runWorkers(busyRows * len(s.groups))
	for _, group := range s.groups {
		start := s.bodies.BitLen()
		s.bodies.Append(&group.bodies)
		for i := range group.plans {
			plan := &group.plans[i]
			plan.body.at += start
			s.cacheFirst(plan.base, plan)
		}
	}
}

func (worker *encodeWorker) encode() {
	captured := worker.sender.captured
	oldest := captured.Tick
	for _, group := range worker.groups {
		oldest = min(oldest, group.tick)
	}
	for at, b := range captured.Blocks {
		next := captured.OccupiedAt(at + 1)
		lines := next.PrefetchRows(captured.Tick, oldest)
		for _, group := range worker.groups {
			for len(group.peerBlocks) > 0 && group.peerBlocks[0].number < b.Number {
				group.peerBlocks = group.peerBlocks[1:]
			}
			if next != nil {
				prefetchBaselines(next, group.peerBlocks, lines)
			}
			if len(group.peerBlocks) > 0 {
				worker.encodeBlock(group, b)
			}
		}
	}
}

func (worker *encodeWorker) encodeBlock(group *baselineGroup, b *capture.Block) {
	pb := group.peerBlocks[0]
	base := pb.base.version
	// A baseline of another tick is skipped, because another group may be encoding against it.
	if pb.number != b.Number || base == nil || base.Tick != group.tick || base.Sent != b.Live || b.Live == 0 || !pb.isSteady() {
		return
	}
	group.plans = append(group.plans, blockPlan{})
	plan := &group.plans[len(group.plans)-1]
	plan.peerBlock, plan.source, plan.now, plan.base = pb, b, worker.sender.wholes[b.Index], base
	plan.body = worker.writeBody(&group.bodies, plan)
}

// prefetchBaselines prefetches for the blocks after peerBlocks[0], the first of which is b. A baseline's words are three
// pointers away, so it fetches the version three blocks ahead, the page two ahead and the words one ahead.
func prefetchBaselines(b *capture.Block, peerBlocks []*peerBlock, lines uint64) {
	if len(peerBlocks) < 4 || peerBlocks[1].base.version == nil || peerBlocks[2].base.version == nil {
		return
	}
	prefetch.Value(peerBlocks[3].base.version)
	prefetch.Value(peerBlocks[2].base.version.Page)
	base := peerBlocks[1].base.version
	if base.Page != nil {
		prefetch.Lines(base.Page.Words, lines)
	}
	if b.Intercepts != nil {
		prefetch.Value(b.Intercepts.At(base.Tick))
	}
}
