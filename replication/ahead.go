package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/prefetch"
)

// cachedBlocks is about how many blocks fit a processor's own cache, with their baselines. Hints for so few only cost.
const cachedBlocks = 32

func (c *Capture) outgrowsCache() bool { return len(c.blocks) > cachedBlocks }

// fetchAhead has the processor fetch what the next two plans will be encoded from, while it is busy with this one.
// It takes two steps, as the first finds where the second must look.
func (s *Sender) fetchAhead(next []blockPlan) {
	if len(next) > 1 && next[1].needsDelta() {
		plan := &next[1]
		prefetch.Lines(plan.base.page, 1)
		prefetch.Lines(plan.now.page, 1)
		prefetch.Lines(plan.source.changesOf(s.capture.tick-plan.base.tick), 1)
		prefetch.Value(&plan.source.public)
	}
	if len(next) > 0 && next[0].needsDelta() {
		next[0].fetchRows(s.capture.tick)
	}
}

// needsDelta reports whether the plan is yet to be encoded, against a baseline, with enough rows to be worth the hints.
func (p *blockPlan) needsDelta() bool {
	return p.body.bits == 0 && p.base != nil && bits.OnesCount64(p.now.sent&p.base.sent) >= blockSize/4
}

func (p *blockPlan) fetchRows(tick int64) {
	const lineWords = prefetch.LineBytes / 8
	source, base := p.source, p.base.page
	since := source.changesOf(tick - p.base.tick)
	if base.moving&^since.offCourse != 0 {
		prefetch.Value(source.courses.at(tick))
		prefetch.Value(source.courses.at(p.base.tick))
	}
	// A row's neighbour starts where it ends. The baseline most likely has its rows in the same places.
	var lines uint64
	for rest := (since.turned | since.turned<<1) & p.now.sent; rest != 0; rest &= rest - 1 {
		lines |= 1 << (source.public.starts[bits.TrailingZeros64(rest)] / lineWords)
	}
	if lines != 0 && len(base.words) > 0 && len(p.now.page.words) > 0 {
		prefetch.Lines(&base.words[0], lines)
		prefetch.Lines(&p.now.page.words[0], lines)
	}
}
