package interest

import (
	"slices"

	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
)

// Lookout finds what one player after another sees. It only reads its tracker, so each goroutine can have its own.
type Lookout struct {
	tracker *Tracker
	// found is by a block's slot. It is all zeros between players.
	found []found
	// marked has a bit for each captured block in which the player may see something.
	marked []uint64
	hits   []hit
}

// found is the entities of a block that are within the player's radius, and those within the radius plus the hysteresis.
type found struct{ near, far uint64 }

// hit is an entity that a search has found, with the square of its distance.
type hit struct {
	entity          uint32
	distanceSquared float32
}

// Search starts on a player who sees from these foci. It returns a bit for each captured block in which they may see
// something. The caller may add bits, and must give each block to [Lookout.Take] before the next search.
func (l *Lookout) Search(t *Tracker, foci [][3]float32) []uint64 {
	l.tracker, l.marked = t, append(l.marked[:0], t.common...)
	if len(l.found) != len(t.blocks) {
		l.found = store.Zeroed(l.found, len(t.blocks))
	}
	reach, radius := t.settled.cell, t.rules.Radius
	for _, focus := range foci {
		visit := func(items []gridItem) { l.mark(l.within(items, focus, reach*reach), radius*radius) }
		t.settled.around(focus, visit)
		t.moving.around(focus, visit)
	}
	return l.marked
}

// within lists the items whose squared distance is at most limit. About a third are, so it does not branch on that.
func (l *Lookout) within(items []gridItem, centre [3]float32, limit float32) []hit {
	if len(items) > len(l.hits) {
		l.hits = slices.Grow(l.hits[:0], 2*len(items))[:2*len(items)]
	}
	hits, n, x, y, z := l.hits, 0, centre[0], centre[1], centre[2]
	for i := range items {
		item := &items[i]
		dx, dy, dz := x-item.position[0], y-item.position[1], z-item.position[2]
		distance := dx*dx + dy*dy + dz*dz
		hits[n] = hit{item.entity, distance}
		n += bitset.OneIf(distance <= limit)
	}
	return hits[:n]
}

func (l *Lookout) mark(hits []hit, nearLimit float32) {
	found, marked, indices := l.found, l.marked, l.tracker.indices
	for _, h := range hits {
		slot, place := h.entity>>store.BlockBits, h.entity%store.BlockSize
		f, at := &found[slot], indices[slot]
		marked[at/64] |= 1 << (at % 64)
		f.far |= 1 << place
		f.near |= uint64(bitset.OneIf(h.distanceSquared <= nearLimit)) << place
	}
}

// Take returns the entities that the player sees in the captured block at an index, and the marginal ones, which they see
// only if they did in the last snapshot.
func (l *Lookout) Take(at int) (visible, marginal uint64) {
	slot := l.tracker.slots[at]
	f := l.found[slot]
	l.found[slot] = found{}
	return l.tracker.blocks[slot].everywhere | f.near, f.far &^ f.near
}
