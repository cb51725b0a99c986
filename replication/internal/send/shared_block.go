package send

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/store"
)

// maxRecent is the most snapshots for which a block's pages are kept. It is a power of two.
const maxRecent = 32

// recentPages has a block's page at each recent snapshot, by the snapshot's number modulo maxRecent, and a reference to each.
type recentPages [maxRecent]*store.Page

// sharedBlock is what all clients' snapshots need of one captured block. Encoders only read it.
type sharedBlock struct {
	number, live uint64
	// page is the newest, or nil if the block is empty. The block has a reference to it.
	page *store.Page
	// changedAt is the newest snapshot with another page than the one before, and changed is the entities that differed.
	changedAt int64
	changed   uint64
	// index is the block's in [capture.State.Blocks], or -1 once the capture has dropped it.
	index    int
	captured *capture.Block
	// recent is nil if every recent snapshot has had the newest page.
	recent *recentPages
}

// changedSince returns the entities that may differ from what they were at a snapshot.
func (b *sharedBlock) changedSince(snapshot int64) uint64 {
	switch {
	case b.changedAt <= snapshot:
		return 0
	case b.changedAt == snapshot+1:
		return b.changed
	}
	return store.AllRows
}

// pageAt returns the page of a recent snapshot.
func (b *sharedBlock) pageAt(snapshot int64) *store.Page {
	if b.recent == nil {
		return b.page
	}
	return b.recent[snapshot&(maxRecent-1)]
}

// sharedBlocks follows the capture from snapshot to snapshot, and keeps alive the pages that may be baselines.
//
// A client's records point to pages without counting references, because encoders must not write to what they share. A
// page is safe while it is recent. Before that ends, [sharedBlocks.repin] takes a reference for any record that is left.
type sharedBlocks struct {
	// snapshot is the number of the newest, from 1. window is how many snapshots are recent, and ticks has their ticks.
	snapshot, window int64
	ticks            [maxRecent]int64
	// all has one for each captured block, in the same order. changed has a bit for each that this snapshot changed.
	all     []*sharedBlock
	changed []uint64
	// lostEntities is true if a block that had entities at the last snapshot has been dropped since.
	lostEntities bool

	// active is the blocks that have recent pages.
	active []*sharedBlock
	rings  store.Pool[recentPages]
	pinned []*store.Page
	// These are scratch.
	before   []*sharedBlock
	unpinned []*store.Page
}

func (sb *sharedBlocks) tickOf(snapshot int64) int64 { return sb.ticks[snapshot&(maxRecent-1)] }

func (sb *sharedBlocks) countEntities() (n int) {
	for _, b := range sb.all {
		n += bits.OnesCount64(b.live)
	}
	return n
}

// update starts a snapshot of the newest capture.
func (sb *sharedBlocks) update(captured *capture.State) {
	ticks := captured.Tick - sb.tickOf(sb.snapshot)
	sb.snapshot++
	sb.ticks[sb.snapshot&(maxRecent-1)] = captured.Tick
	sb.match(captured.Blocks)
	sb.changed = store.Zeroed(sb.changed, (len(sb.all)+63)/64)
	for at, b := range sb.all {
		if c := b.captured; c.Public.Page != b.page {
			sb.change(b, c.Public.Page, c.ChangesOf(ticks).Changed)
			sb.changed[at/64] |= 1 << (at % 64)
		}
	}
	sb.active = slices.DeleteFunc(sb.active, sb.advance)
}

// match gives each captured block a shared one, and empties those whose captured block has gone.
func (sb *sharedBlocks) match(blocks []*capture.Block) {
	sb.lostEntities = false
	same := 0
	for same < min(len(blocks), len(sb.all)) && sb.all[same].captured == blocks[same] {
		same++
	}
	sb.before, sb.all = append(sb.before[:0], sb.all[same:]...), slices.Delete(sb.all, same, len(sb.all))
	rest := sb.before
	for _, c := range blocks[same:] {
		for ; len(rest) > 0 && rest[0].number <= c.Number && rest[0].captured != c; rest = rest[1:] {
			sb.drop(rest[0])
		}
		if len(rest) > 0 && rest[0].captured == c {
			sb.all, rest = append(sb.all, rest[0]), rest[1:]
		} else {
			sb.all = append(sb.all, &sharedBlock{number: c.Number, captured: c})
		}
		sb.all[len(sb.all)-1].index = len(sb.all) - 1
	}
	for _, b := range rest {
		sb.drop(b)
	}
	clear(sb.before)
}

func (sb *sharedBlocks) drop(b *sharedBlock) {
	if b.page != nil {
		sb.lostEntities = true
		sb.change(b, nil, store.AllRows)
	}
	b.index, b.captured = -1, nil
}

func (sb *sharedBlocks) change(b *sharedBlock, page *store.Page, changed uint64) {
	if b.recent == nil {
		b.recent, sb.active = sb.rings.Take(), append(sb.active, b)
		for back := range sb.window {
			b.recent[(sb.snapshot-1-back)&(maxRecent-1)] = b.page.Retain()
		}
	}
	b.page.Release()
	b.page, b.live, b.changed, b.changedAt = page.Retain(), 0, changed, sb.snapshot
	if page != nil {
		b.live = page.Mask
	}
}

// advance gives an active block's ring this snapshot's page in place of its oldest. It reports whether the block has not
// changed for so long that it has given up the ring.
func (sb *sharedBlocks) advance(b *sharedBlock) bool {
	oldest := &b.recent[(sb.snapshot-sb.window)&(maxRecent-1)]
	(*oldest).Release()
	*oldest = nil
	b.recent[sb.snapshot&(maxRecent-1)] = b.page.Retain()
	if sb.snapshot-b.changedAt < sb.window {
		return false
	}
	for _, p := range b.recent {
		p.Release()
	}
	clear(b.recent[:])
	sb.rings.Put(b.recent)
	b.recent = nil
	return true
}

// repin is called after each snapshot. Twice in a window, it takes references to the pages that the peers still point to
// and that will not be recent the next time, and drops the references that it took before.
func (sb *sharedBlocks) repin(peers []*Peer) {
	if sb.snapshot%(sb.window/2) != 0 {
		return
	}
	sb.unpinned, sb.pinned = sb.pinned, slices.Grow(sb.unpinned[:0], len(sb.all))
	for _, peer := range peers {
		peer.pinPages(sb)
	}
	for _, p := range sb.unpinned {
		p.Release()
	}
	clear(sb.unpinned)
}

// isAging reports whether the pages of a snapshot may cease to be recent before the next repin.
func (sb *sharedBlocks) isAging(snapshot int64) bool { return snapshot <= sb.snapshot-sb.window/2 }

func (sb *sharedBlocks) pin(p *store.Page) {
	if p != nil {
		sb.pinned = append(sb.pinned, p.Retain())
	}
}

// pinPages pins the pages of the peer's aging baselines, and of the aging versions that it may yet acknowledge.
func (p *Peer) pinPages(sb *sharedBlocks) {
	pinBaselines := func(pb *peerBlock) {
		if pb.base.page != pb.source.page && sb.isAging(pb.base.snapshot) {
			sb.pin(pb.base.page)
		}
		for v := range p.past.withRows(pb) {
			if sb.isAging(v.snapshot) {
				sb.pin(v.page)
			}
		}
	}
	if p.listedAwakeAt == sb.snapshot {
		// The baseline of every other block has the block's newest page.
		for _, b := range p.awake {
			pinBaselines(p.findBlock(b.number))
		}
	} else {
		for i := range p.blocks {
			pinBaselines(&p.blocks[i])
		}
	}
	for _, packets := range [...][]*sentPacket{p.datagrams, p.streamed} {
		for _, sent := range packets {
			if sent.acked || !sb.isAging(sent.sharedSnapshot) {
				continue
			}
			for _, b := range p.blocksOf(sent) {
				sb.pin(b.page)
			}
		}
	}
}
