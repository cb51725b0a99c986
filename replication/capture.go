package replication

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
)

// Capture numbers the server's networked entities and records them each tick.
type Capture struct {
	world                 *state.World
	public, exact, secret *state.Selection
	networked             arche.Mask
	idle, frozen          *arche.MaskFilter
	pool                  pagePool
	blocks                []*block
	lastID                ecs.NetID
	// first and tick are the oldest and newest ticks ever captured, of which depth are kept.
	first, tick, depth int64
	started            bool
	unnumbered         []arche.Entity
}

// block is 64 consecutive IDs on the server.
type block struct {
	number   uint64
	live     uint64
	entities [blockSize]arche.Entity
	// page is the newest of history. It is nil when the block is empty.
	page    *page
	history []*page
	// occupied is the newest tick at which it had an entity.
	occupied  int64
	encodings []encoding
}

// NewCapture returns a capture that can rewind by depth ticks.
func NewCapture(world *state.World, depth int) *Capture {
	isPublic := func(c *state.Component) bool { return c.Audience == mark.Everyone && !c.Resource }
	ids := &world.IDs
	return &Capture{
		world: world, depth: int64(depth) + 2,
		public:    world.Select(layout.Quantized, isPublic),
		exact:     world.Select(layout.Exact, isPublic),
		secret:    world.Select(layout.Exact, func(c *state.Component) bool { return !isPublic(c) && !c.Builtin && !c.Resource }),
		networked: arche.All(ids.Networked),
		idle:      &arche.MaskFilter{Include: arche.All(ids.Networked), Exclude: arche.All(ids.Simulated, ids.Frozen)},
		frozen:    &arche.MaskFilter{Include: arche.All(ids.Simulated, ids.Frozen)},
	}
}

// Register makes the living entity e networked, if it is not yet, and returns its ID.
func (c *Capture) Register(e arche.Entity) ecs.NetID {
	w := c.world
	w.Toggle(e, w.IDs.Networked, true)
	w.Toggle(e, w.IDs.Simulated, !w.HasUnchecked(e, w.IDs.Frozen))
	if id := w.Directory.ID(e); id != 0 && w.Directory.Entity(id) == e {
		return id
	}
	c.lastID++
	c.place(c.lastID, e)
	return c.lastID
}

func (c *Capture) place(id ecs.NetID, e arche.Entity) {
	at, found := c.search(blockOf(id))
	if !found {
		c.blocks = slices.Insert(c.blocks, at, &block{number: blockOf(id), history: make([]*page, c.depth)})
	}
	b := c.blocks[at]
	b.entities[id%blockSize] = e
	b.live |= bitOf(id)
	c.world.Directory.Bind(id, e)
}

func (c *Capture) search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(c.blocks, number, func(b *block, n uint64) int { return cmp.Compare(b.number, n) })
}

// Prepare numbers new entities and keeps [ecs.Simulated] true to [ecs.Frozen]. Call it before the systems run.
func (c *Capture) Prepare() {
	c.world.Directory.ExpireKeys()
	for _, e := range c.world.Matches(c.idle) {
		c.Register(e)
	}
	for _, e := range c.world.Matches(c.frozen) {
		c.world.Remove(e, c.world.IDs.Simulated)
	}
}

// number registers the entities whose ID is zero or copied from another.
func (c *Capture) number() {
	c.unnumbered = c.unnumbered[:0]
	var b *block
	for query := c.world.Query(&c.networked); query.Next(); {
		id := (*ecs.Networked)(query.Get(c.world.IDs.Networked)).ID
		if b == nil || b.number != blockOf(id) {
			if b = nil; id != 0 {
				if at, found := c.search(blockOf(id)); found {
					b = c.blocks[at]
				}
			}
		}
		if b == nil || b.entities[id%blockSize] != query.Entity() {
			c.unnumbered = append(c.unnumbered, query.Entity())
		}
	}
	for _, e := range c.unnumbered {
		c.Register(e)
	}
}

// Update records the world as it is at the end of tick.
func (c *Capture) Update(tick int64) {
	if !c.started {
		c.started, c.first = true, tick
	}
	c.tick = tick
	c.number()
	for _, b := range c.blocks {
		slot := &b.history[tick%c.depth]
		b.page = c.record(b)
		(*slot).release()
		*slot = b.page
	}
	c.blocks = slices.DeleteFunc(c.blocks, func(b *block) bool { return b.live == 0 && tick-b.occupied > c.depth })
}

// record returns the block's page for this tick, which is last tick's if nothing changed.
func (c *Capture) record(b *block) *page {
	w, last, next := c.world, b.page, c.pool.take()
	same := last != nil
	for rest := b.live; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		bit, e, id := uint64(1)<<i, b.entities[i], ecs.NetID(b.number<<blockBits|uint64(i))
		if w.Directory.ID(e) != id {
			b.live &^= bit
			b.entities[i] = arche.Entity{}
			w.Directory.Forget(id)
			continue
		}
		r := c.recordRow(next, id, e)
		r.changed = c.tick
		if last != nil && last.mask&bit != 0 {
			before := last.row(bit)
			if before.shape == r.shape && slices.Equal(last.words[before.from:before.to], next.words[r.from:r.to]) {
				r.changed = before.changed
				same = same && before.secret == r.secret && slices.Equal(last.words[before.to:before.end], next.words[r.to:r.end])
				continue
			}
		}
		same = false
	}
	if next.mask = b.live; b.live == 0 {
		next.release()
		return nil
	}
	b.occupied = c.tick
	if same && last.mask == next.mask {
		next.release()
		return last.hold()
	}
	return next
}

func (c *Capture) recordRow(p *page, id ecs.NetID, e arche.Entity) *row {
	mask, selection := c.world.Mask(e), c.public
	if mask.Get(c.world.IDs.Exact) {
		selection = c.exact
	}
	shape, from := selection.ShapeOf(&mask), len(p.words)
	p.words = c.world.Append(p.words, e, shape)
	r := p.closeRow(id, shape, from)
	if !c.secret.Empty() {
		r.secret = c.secret.ShapeOf(&mask)
		p.words = c.world.Append(p.words, e, r.secret)
		r.end = int32(len(p.words))
	}
	return r
}

// Entities walks the networked entities in order of ID.
func (c *Capture) Entities() iter.Seq2[ecs.NetID, arche.Entity] {
	return func(yield func(ecs.NetID, arche.Entity) bool) {
		for _, b := range c.blocks {
			for rest := b.live; rest != 0; rest &= rest - 1 {
				i := bits.TrailingZeros64(rest)
				id := ecs.NetID(b.number<<blockBits | uint64(i))
				if e := b.entities[i]; c.world.Directory.ID(e) == id && !yield(id, e) {
					return
				}
			}
		}
	}
}
