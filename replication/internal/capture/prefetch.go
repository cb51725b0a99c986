package capture

import (
	"math/bits"

	"github.com/archenet/archenet/internal/prefetch"
	"github.com/archenet/archenet/replication/internal/codec"
)

// A world and its baselines do not fit the cache, so while one block is worked on, the next is fetched.
// These are only hints: a wrong one changes no result.

// OccupiedAt returns the block at an index, or nil if there is none or it is empty.
func (s *State) OccupiedAt(at int) *Block {
	if at >= len(s.Blocks) || s.Blocks[at].Live == 0 {
		return nil
	}
	return s.Blocks[at]
}

func (b *Block) prefetchMembers() {
	if b != nil {
		prefetch.Slice(b.members)
		prefetch.Value(&b.ids)
		prefetch.Value(&b.addresses)
	}
}

func (b *Block) prefetchGroups() {
	for i := 0; b != nil && i < len(b.Public.Groups); i++ {
		b.Public.Groups[i].Prefetch()
	}
}

// prefetchHistory prefetches what recording a tick will read, unless nothing in the block changed on the last one.
func (b *Block) prefetchHistory(tick int64) {
	if b == nil || b.Changes[0].Changed == 0 || b.Public.Page == nil {
		return
	}
	prefetch.Slice(b.Public.Page.Words)
	prefetch.Value(&b.Changes)
	if c := b.Intercepts; c != nil {
		prefetch.Value(c.At(tick))
		prefetch.Slice(c.expected[:min(codec.MaxTabled, b.Public.Guessed[bits.TrailingZeros64(b.Live)])])
	}
}

// PrefetchRows prefetches the rows that have turned since a tick, which the encoder must read. It returns their cache lines
// within the page, because a baseline most likely has the same rows at the same offsets.
func (b *Block) PrefetchRows(tick, since int64) (lines uint64) {
	const lineWords = prefetch.LineBytes / 8
	if b == nil {
		return 0
	}
	p := b.Public.Page
	// A row ends where the next one starts, so that line is fetched too.
	turned := b.ChangesOf(tick - since).Turned
	for rest := (turned | turned<<1) & p.Mask; rest != 0; rest &= rest - 1 {
		lines |= 1 << (b.Public.Starts[bits.TrailingZeros64(rest)] / lineWords)
	}
	prefetch.Lines(p.Words, lines)
	if b.Intercepts != nil {
		prefetch.Value(b.Intercepts.At(tick))
	}
	return lines
}
