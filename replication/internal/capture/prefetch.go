package capture

import (
	"github.com/archenet/archenet/internal/prefetch"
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
		prefetch.Slice(b.Members)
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
func (b *Block) prefetchHistory() {
	if b == nil || b.Changes[0].Changed == 0 || b.Public.Page == nil {
		return
	}
	prefetch.Slice(b.Public.Page.Words)
	prefetch.Value(&b.Changes)
}
