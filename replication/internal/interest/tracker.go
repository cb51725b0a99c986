package interest

import (
	"math"
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/store"
)

// resettleEvery is how many snapshots pass between two sortings of the entities into those that move and those that do not.
const resettleEvery = 64

// Tracker knows where each captured entity is. Call [Tracker.Update] once for each snapshot, and then search with a [Lookout].
//
// It has two grids. That of the moving entities is filled for each snapshot. That of the settled ones is filled seldom, and
// an entity that moves or goes is struck out of it. So what stands still costs only a comparison.
type Tracker struct {
	rules           *Interest
	world           *state.World
	captured        *capture.State
	alwaysVisible   arche.ID
	settled, moving grid
	updates         int64
	// struckOut counts the entities that have left the settled grid since it was filled.
	struckOut int

	// A block's slot stays the same while it is captured, unlike its index. blocks and indices go by slot, and slots by index.
	blocks         []trackedBlock
	indices, slots []uint32
	freeSlots      []uint32
	// common has a bit for each captured block with an entity that is seen from anywhere.
	common []uint64

	// These are scratch.
	items  []gridItem
	before []uint32
	roots  []arche.Entity
	spots  [store.BlockSize]spot
}

// trackedBlock is where the entities of one captured block are.
type trackedBlock struct {
	captured *capture.Block
	// regroupings is the captured block's count when its entities were last looked at.
	regroupings int
	// Of the live entities, exempt are seen from anywhere for a component that they have, and everywhere for any reason.
	// moved have been somewhere else since the entities were last sorted.
	live, exempt, everywhere, moved uint64
	// spots has one for each live entity, in order.
	spots []spot
}

// spot is where an entity is.
type spot struct {
	// position is not finite if it is in no grid.
	position [3]float32
	// item is its index in the settled grid plus one, or zero.
	item int32
}

var nowhere = [3]float32{float32(math.NaN())}

// NewTracker returns a tracker that applies rules, which may change between snapshots, to a capture.
func NewTracker(rules *Interest, captured *capture.State) Tracker {
	w := captured.World
	return Tracker{rules: rules, world: w, captured: captured, alwaysVisible: arche.ComponentID[AlwaysVisible](w.World)}
}

// Update locates every captured entity, once for all players.
func (t *Tracker) Update() {
	if !Filters(t.rules) {
		return
	}
	t.matchBlocks()
	t.common, t.items = store.Zeroed(t.common, (len(t.slots)+63)/64), t.items[:0]
	for at, slot := range t.slots {
		b := &t.blocks[slot]
		if b.regroupings != b.captured.Regroupings {
			t.regroup(b)
		}
		b.everywhere = b.live
		if t.rules.Locate != nil {
			t.locate(b, slot)
		}
		if b.everywhere != 0 {
			t.common[at/64] |= 1 << (at % 64)
		}
	}
	cell := t.rules.Radius + t.rules.Hysteresis
	t.updates++
	if t.rules.Locate != nil && (t.updates%resettleEvery == 0 || cell != t.settled.cell) {
		t.resettle(cell)
	}
	t.moving.fill(t.items, cell)
}

// matchBlocks gives each captured block a slot, and frees those of the blocks that have gone.
func (t *Tracker) matchBlocks() {
	t.before, t.slots = t.slots, t.before[:0]
	rest := t.before
	for at, c := range t.captured.Blocks {
		for ; len(rest) > 0 && t.blocks[rest[0]].captured != c && t.blocks[rest[0]].captured.Number <= c.Number; rest = rest[1:] {
			t.freeSlot(rest[0])
		}
		if len(rest) > 0 && t.blocks[rest[0]].captured == c {
			t.slots, rest = append(t.slots, rest[0]), rest[1:]
		} else {
			t.slots = append(t.slots, t.takeSlot(c))
		}
		t.indices[t.slots[at]] = uint32(at)
	}
	for _, slot := range rest {
		t.freeSlot(slot)
	}
}

func (t *Tracker) takeSlot(c *capture.Block) uint32 {
	if len(t.freeSlots) == 0 {
		t.freeSlots = append(t.freeSlots, uint32(len(t.blocks)))
		t.blocks, t.indices = append(t.blocks, trackedBlock{}), append(t.indices, 0)
	}
	slot := t.freeSlots[len(t.freeSlots)-1]
	t.freeSlots, t.blocks[slot] = t.freeSlots[:len(t.freeSlots)-1], trackedBlock{captured: c, regroupings: -1}
	return slot
}

func (t *Tracker) freeSlot(slot uint32) {
	for i := range t.blocks[slot].spots {
		t.strikeOut(&t.blocks[slot].spots[i])
	}
	t.blocks[slot], t.freeSlots = trackedBlock{}, append(t.freeSlots, slot)
}

// strikeOut takes an entity out of the settled grid, if it is there. No distance from NaN is within any radius.
func (t *Tracker) strikeOut(s *spot) {
	if s.item != 0 {
		t.settled.items[s.item-1].position, s.item = nowhere, 0
		t.struckOut++
	}
}

// regroup follows a block whose entities have come, gone, or gained or lost a component.
func (t *Tracker) regroup(b *trackedBlock) {
	c, old, spots := b.captured, b.spots, t.spots[:0]
	b.exempt = 0
	for rest := b.live | c.Live; rest != 0; rest &= rest - 1 {
		bit, s := rest&-rest, spot{position: nowhere}
		if b.live&bit != 0 {
			s, old = old[0], old[1:]
		}
		if c.Live&bit == 0 {
			t.strikeOut(&s)
			continue
		}
		if t.isExempt(c.Members[len(spots)]) {
			b.exempt |= bit
		}
		spots = append(spots, s)
	}
	if cap(b.spots) != cap(c.Members) {
		b.spots = make([]spot, 0, cap(c.Members))
	}
	b.spots, b.live, b.regroupings = append(b.spots[:0], spots...), c.Live, c.Regroupings
}

func (t *Tracker) isExempt(e arche.Entity) bool {
	return t.world.HasUnchecked(e, t.alwaysVisible) || t.world.HasUnchecked(e, t.world.IDs.Key)
}

// followParents returns a block's members with each child's root in its place, and exempts the children whose roots are.
func (t *Tracker) followParents(b *trackedBlock) []arche.Entity {
	t.roots, b.exempt = t.roots[:0], 0
	for rest := b.live; rest != 0; rest &= rest - 1 {
		root := t.world.Family.Root(b.captured.Members[len(t.roots)])
		t.roots = append(t.roots, root)
		if t.isExempt(root) {
			b.exempt |= rest & -rest
		}
	}
	return t.roots
}

// locate asks where a block's entities are, and lists those that are not in the settled grid.
func (t *Tracker) locate(b *trackedBlock, slot uint32) {
	locate, members, rest := t.rules.Locate, b.captured.Members, b.live
	if t.world.Family.IsUsed() {
		members = t.followParents(b)
	}
	b.everywhere = 0
	for i := range b.spots {
		s, bit := &b.spots[i], rest&-rest
		rest ^= bit
		position, ok := locate(members[i])
		isPlaced := ok && b.exempt&bit == 0
		if isPlaced && position[0] == s.position[0] && position[1] == s.position[1] && position[2] == s.position[2] {
			if s.item != 0 {
				continue
			}
		} else if !math.IsNaN(float64(s.position[0])) {
			t.strikeOut(s)
			b.moved |= bit
		}
		s.position = nowhere
		if ok && isFinite(position) {
			s.position = position
		}
		if !isPlaced {
			b.everywhere |= bit
		} else if isFinite(position) {
			t.items = append(t.items, gridItem{position, slot<<store.BlockBits | uint32(bits.TrailingZeros64(bit))})
		}
	}
}

// spotOf returns the spot of a grid's item.
func (t *Tracker) spotOf(item *gridItem) *spot {
	b := &t.blocks[item.entity>>store.BlockBits]
	return &b.spots[bits.OnesCount64(b.live&(1<<(item.entity%store.BlockSize)-1))]
}

// resettle fills the settled grid with every entity that has not moved lately, and takes those out of the moving ones. It
// does so only if the cells must change, or enough entities would change grids to pay for it.
func (t *Tracker) resettle(cell float32) {
	hasMoved := func(item gridItem) bool {
		return t.blocks[item.entity>>store.BlockBits].moved>>(item.entity%store.BlockSize)&1 != 0
	}
	movers := 0
	for i, item := range t.items {
		if hasMoved(item) {
			t.items[movers], t.items[i] = item, t.items[movers]
			movers++
		}
	}
	for i := range t.blocks {
		t.blocks[i].moved = 0
	}
	stopped := len(t.items) - movers
	if cell == t.settled.cell && stopped*resettleEvery+t.struckOut*4 <= len(t.settled.items) {
		return
	}
	t.items = slices.Grow(t.items, len(t.settled.items))
	for _, item := range t.settled.items {
		if isFinite(item.position) {
			t.items = append(t.items, item)
		}
	}
	t.settled.fill(t.items[movers:], cell)
	for i := range t.settled.items {
		t.spotOf(&t.settled.items[i]).item = int32(i + 1)
	}
	t.items, t.struckOut = t.items[:movers], 0
}

// AppendFocus appends the position of e or of its root, if it has one. It needs [Interest.Locate].
func (t *Tracker) AppendFocus(foci [][3]float32, e arche.Entity) [][3]float32 {
	if position, ok := t.rules.Locate(t.world.Family.Root(e)); ok && isFinite(position) {
		return append(foci, position)
	}
	return foci
}
