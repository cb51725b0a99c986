// Package capture numbers the server's networked entities and records their state on each tick, for the sender to encode and
// for lag compensation to rewind.
package capture

import (
	"iter"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// Capture numbers the server's networked entities and records them each tick.
type Capture struct {
	world         *state.World
	captured      State
	public, exact *state.Selection
	networked     arche.Mask
	idle, frozen  *arche.MaskFilter
	lastID        ecs.NetID
	// first is the first tick that was ever captured, and depth is how many ticks are kept.
	first, depth int64
	started      bool
	// repeats is whether the update under way is not the first of its tick.
	repeats   bool
	histories store.Pool[history]
	updates   int
}

// New returns a capture that can rewind by depth ticks.
func New(world *state.World, depth int) *Capture {
	isPublic := func(c *state.Component) bool { return c.Audience == mark.Everyone && !c.Resource }
	isOwnerOnly := func(c *state.Component) bool { return !isPublic(c) && !c.Builtin && !c.Resource }
	ids := &world.IDs
	c := &Capture{
		world: world, depth: int64(depth) + 2,
		public:    world.Select(layout.Quantized, isPublic),
		exact:     world.Select(layout.Exact, isPublic),
		captured:  State{World: world, OwnerOnly: world.Select(layout.Exact, isOwnerOnly)},
		networked: arche.All(ids.Networked),
		idle:      &arche.MaskFilter{Include: arche.All(ids.Networked), Exclude: arche.All(ids.Simulated, ids.Frozen)},
		frozen:    &arche.MaskFilter{Include: arche.All(ids.Simulated, ids.Frozen)},
	}
	c.histories.Prepare = func(h *history) { h.pages = make([]layerPages, c.depth) }
	return c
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
	c.bind(c.lastID, e)
	return c.lastID
}

func (c *Capture) bind(id ecs.NetID, e arche.Entity) {
	at, found := c.captured.Search(store.BlockOf(id))
	if !found {
		c.captured.Blocks = slices.Insert(c.captured.Blocks, at, &Block{Number: store.BlockOf(id), Members: make([]arche.Entity, 0, store.BlockSize)})
	}
	b, bit := c.captured.Blocks[at], store.BitOf(id)
	if b.Live&bit == 0 {
		b.Members = slices.Insert(b.Members, b.rank(bit), e)
	}
	b.Members[b.rank(bit)] = e
	b.Live, b.addresses = b.Live|bit, b.addresses[:0]
	c.world.Directory.Bind(id, e)
}

// Prepare numbers new entities, and gives [ecs.Simulated] to exactly those without [ecs.Frozen]. Call it before the systems
// run.
func (c *Capture) Prepare() {
	c.world.Directory.ExpireKeys()
	c.world.ExpireMemos()
	for _, e := range c.world.Matches(c.idle) {
		c.Register(e)
	}
	for _, e := range c.world.Matches(c.frozen) {
		c.world.Remove(e, c.world.IDs.Simulated)
	}
}

// registerUnnumbered registers the entities whose ID is zero or copied from another.
func (c *Capture) registerUnnumbered() {
	var unnumbered []arche.Entity
	var b *Block
	for query := c.world.Query(&c.networked); query.Next(); {
		id := (*ecs.Networked)(query.Get(c.world.IDs.Networked)).ID
		if b == nil || b.Number != store.BlockOf(id) {
			b = nil
			if id != 0 {
				if at, found := c.captured.Search(store.BlockOf(id)); found {
					b = c.captured.Blocks[at]
				}
			}
		}
		if b == nil || !b.has(id, query.Entity()) {
			unnumbered = append(unnumbered, query.Entity())
		}
	}
	for _, e := range unnumbered {
		c.Register(e)
	}
}

// Update records the world as it is at the end of tick. It may be called again for the same tick.
func (c *Capture) Update(tick int64) {
	c.repeats = c.started && tick == c.captured.Tick
	if !c.started {
		c.started, c.first = true, tick
	}
	c.captured.Tick = tick
	c.NumberAll()
	for _, b := range c.captured.Blocks {
		c.record(b)
	}
	c.captured.Blocks = slices.DeleteFunc(c.captured.Blocks, func(b *Block) bool { return b.Live == 0 && b.history == nil })
	c.updates++
	// There are usually two ticks to a snapshot.
	if c.updates%(2*store.ReplenishEvery) == 0 {
		c.histories.Replenish()
		c.captured.Pages.Replenish(false)
		c.captured.Blocks = store.Refit(c.captured.Blocks, 0)
	}
}

// NumberAll gives every networked entity an ID of its own.
//
// Internal: games do not need this.
func (c *Capture) NumberAll() {
	if c.checkMembers() != c.countNetworked() {
		c.registerUnnumbered()
		c.checkMembers()
	}
}

func (c *Capture) countNetworked() int {
	query := c.world.Query(&c.networked)
	defer query.Close()
	return query.Count()
}

// Entities walks the networked entities in order of ID.
func (c *Capture) Entities() iter.Seq2[ecs.NetID, arche.Entity] {
	return func(yield func(ecs.NetID, arche.Entity) bool) {
		for _, b := range c.captured.Blocks {
			for rest := b.Live; rest != 0; rest &= rest - 1 {
				id := store.IDOf(b.Number, rest)
				if e := b.Members[b.rank(rest&-rest)]; c.world.Directory.ID(e) == id && !yield(id, e) {
					return
				}
			}
		}
	}
}

// LastID is the newest ID that has been given out.
func (c *Capture) LastID() ecs.NetID { return c.lastID }

// RestoreLastID makes the next ID the one after last, as it was in a recording.
func (c *Capture) RestoreLastID(last ecs.NetID) { c.lastID = last }

// Restore gives e, which has [ecs.Networked], the ID that it had in a recording.
func (c *Capture) Restore(id ecs.NetID, e arche.Entity) { c.bind(id, e) }
