package capture

import (
	"slices"

	"github.com/archenet/archenet/replication/internal/store"
)

// ChangeDepth is how many ticks of changes a block remembers.
const ChangeDepth = 64

// history is the recent past of a block that has changed lately. A block that has not has none: at every tick that can be
// asked for, it had the pages that it has now.
type history struct {
	// changedAt is the newest tick at which the block got another page.
	changedAt int64
	// changes[i] covers the last i+1 ticks.
	changes [ChangeDepth]Changes
	// pages is a ring indexed by tick, with a reference to each page.
	pages []layerPages
}

// layerPages is the pages of a block's layers at one tick. They are nil if it was empty.
type layerPages struct{ public, ownerOnly *store.Page }

func (p layerPages) retain() layerPages { return layerPages{p.public.Retain(), p.ownerOnly.Retain()} }

func (p layerPages) release() {
	p.public.Release()
	p.ownerOnly.Release()
}

func (b *Block) newestPages() layerPages { return layerPages{b.Public.Page, b.ownerOnly.Page} }

// pagesAt returns the block's pages at a tick that is held.
func (b *Block) pagesAt(tick int64) layerPages {
	if b.history == nil {
		return b.newestPages()
	}
	return b.history.pages[tick%int64(len(b.history.pages))]
}

// ChangesOf returns the changes over the last so many ticks. It may include entities that did not change.
func (b *Block) ChangesOf(ticks int64) Changes {
	switch {
	case uint64(ticks-1) >= ChangeDepth:
		return Changes{store.AllRows, store.AllRows}
	case b.history == nil:
		return Changes{}
	}
	return b.history.changes[ticks-1]
}

// remember adds the tick that has just been recorded to the block's history. before is the pages of the tick before.
func (c *Capture) remember(b *Block, before layerPages, found Changes) {
	tick, now := c.captured.Tick, b.newestPages()
	if now != before {
		if b.history == nil {
			b.history = c.histories.Take()
			for i := range b.history.pages {
				b.history.pages[i] = before.retain()
			}
		}
		b.history.changedAt = tick
	}
	h := b.history
	if h == nil {
		return
	}
	slot := &h.pages[tick%c.depth]
	slot.release()
	*slot = now.retain()
	if c.repeats {
		h.mergeChanges(found)
	} else {
		h.addChanges(found)
	}
	if tick-h.changedAt >= max(c.depth, ChangeDepth) {
		c.dropHistory(b)
	}
}

func (h *history) addChanges(c Changes) {
	if h.changes[0] == c && h.changes[ChangeDepth-1] == c {
		return
	}
	for i := ChangeDepth - 1; i > 0; i-- {
		sum := &h.changes[i-1]
		h.changes[i] = Changes{sum.Changed | c.Changed, sum.Turned | c.Turned}
	}
	h.changes[0] = c
}

// mergeChanges adds to the changes of the newest tick.
func (h *history) mergeChanges(c Changes) {
	for i, sum := range h.changes {
		h.changes[i] = Changes{sum.Changed | c.Changed, sum.Turned | c.Turned}
	}
}

// dropHistory leaves a block with no more memory than its entities need.
func (c *Capture) dropHistory(b *Block) {
	h := b.history
	for _, pages := range h.pages {
		pages.release()
	}
	clear(h.pages)
	clear(h.changes[:])
	c.histories.Put(h)
	b.history = nil
	if b.Live != 0 && cap(b.Members) >= 4*len(b.Members) {
		b.Members, b.addresses = slices.Clone(b.Members), nil
		b.Public.groups, b.ownerOnly.groups = nil, nil
	}
}
