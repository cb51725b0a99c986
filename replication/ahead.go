package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/prefetch"
)

// A world and its baselines do not fit the cache, so while one block is worked on, the next is fetched.
// These are only hints: a wrong one changes no result.

// occupiedAt returns the block at an index, or nil if there is none or it is empty.
func (c *Capture) occupiedAt(at int) *block {
	if at >= len(c.blocks) || c.blocks[at].live == 0 {
		return nil
	}
	return c.blocks[at]
}

func (b *block) fetchMembers() {
	if b != nil {
		prefetch.Slice(b.members)
		prefetch.Value(&b.ids)
		prefetch.Value(&b.addresses)
	}
}

func (b *block) fetchWatches() {
	for i := 0; b != nil && i < len(b.public.groups); i++ {
		b.public.groups[i].Prefetch()
	}
}

// fetchHistory asks for what recording a tick will need, if the block is as busy as it was on the last.
func (b *block) fetchHistory(tick int64) {
	if b == nil || b.changes[0].changed == 0 || b.public.page == nil {
		return
	}
	prefetch.Slice(b.public.page.words)
	prefetch.Value(&b.changes)
	if c := b.courses; c != nil {
		prefetch.Value(c.at(tick))
		prefetch.Slice(c.expected[:min(maxTabled, b.public.guessed[bits.TrailingZeros64(b.live)])])
	}
}

// fetchRows asks for what the block will be encoded from, and returns the lines of its page that have rows which have
// turned since a tick. A baseline most likely has its rows in the same places.
func (b *block) fetchRows(tick, since int64) (lines uint64) {
	const lineWords = prefetch.LineBytes / 8
	if b == nil {
		return 0
	}
	p := b.public.page
	// A row ends where its neighbour starts.
	turned := b.changesOf(tick - since).turned
	for rest := (turned | turned<<1) & p.mask; rest != 0; rest &= rest - 1 {
		lines |= 1 << (b.public.starts[bits.TrailingZeros64(rest)] / lineWords)
	}
	prefetch.Lines(p.words, lines)
	if b.courses != nil {
		prefetch.Value(b.courses.at(tick))
	}
	return lines
}

// fetchBaselines asks for those of the links after the first, which start with this block's. It takes three steps,
// as each finds where the next must look.
func (b *block) fetchBaselines(links []*blockLink, lines uint64) {
	if len(links) < 4 || links[1].base.edition == nil || links[2].base.edition == nil {
		return
	}
	prefetch.Value(links[3].base.edition)
	prefetch.Value(links[2].base.edition.page)
	base := links[1].base.edition
	if base.page != nil {
		prefetch.Lines(base.page.words, lines)
	}
	if b.courses != nil {
		prefetch.Value(b.courses.at(base.tick))
	}
}

// fetchBaseline asks for a version of the client's block at an index.
func (c *Receiver) fetchBaseline(at int, tick int64) {
	if at >= len(c.blocks) {
		return
	}
	if base := c.blocks[at].versions.at(tick); base != nil && base.page != nil && base.page.moving != 0 {
		prefetch.Slice(base.page.words)
	}
}
