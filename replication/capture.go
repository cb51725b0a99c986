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
	number uint64
	live   uint64
	// whole is the edition with all of it, if the snapshot being sent has needed one. unseen stands for no baseline.
	whole    *edition
	unseen   edition
	entities [blockSize]arche.Entity
	// members is the entities without the gaps, with their IDs and where those are stored.
	members   []arche.Entity
	room      [blockSize]arche.Entity
	ids       [blockSize]ecs.NetID
	addresses [blockSize]*ecs.Networked
	// regrouped is true if they have changed since the newest page.
	regrouped      bool
	public, secret layer
	// changes[i] is of the newest i+1 ticks.
	changes [changeDepth]changes
	// courses is nil until an entity has had one.
	courses *courses
	// occupied is the newest tick at which it had an entity.
	occupied int64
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
		b := &block{number: blockOf(id)}
		b.public.history, b.secret.history = make([]*page, c.depth), make([]*page, c.depth)
		c.blocks = slices.Insert(c.blocks, at, b)
	}
	b := c.blocks[at]
	b.entities[id%blockSize] = e
	b.live |= bitOf(id)
	c.world.Directory.Bind(id, e)
}

func (c *Capture) search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(c.blocks, number, compareBlock)
}

func compareBlock(b *block, number uint64) int { return cmp.Compare(b.number, number) }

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
	skipped := tick != c.tick+1
	c.tick = tick
	if c.survey() != c.countNetworked() {
		c.number()
		c.survey()
	}
	for at, b := range c.blocks {
		next := c.occupiedAt(at + 1)
		next.fetchWatches()
		found := c.record(b, &b.public)
		next.fetchHistory(tick)
		found.offCourse = ^b.chart(tick)
		if b.addChanges(found, skipped); !c.secret.Empty() {
			c.record(b, &b.secret)
		}
		if b.regrouped = false; b.live != 0 {
			b.occupied = tick
		}
	}
	c.blocks = slices.DeleteFunc(c.blocks, func(b *block) bool { return b.live == 0 && tick-b.occupied > c.depth })
}

func (c *Capture) countNetworked() int {
	query := c.world.Query(&c.networked)
	defer query.Close()
	return query.Count()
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
