package capture

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
)

// checkMembers forgets the entities that are gone, regroups each block in which arche has moved an entity, and returns how
// many entities are left.
func (c *Capture) checkMembers() (count int) {
	for _, b := range c.captured.Blocks {
		if !b.membersAreUnmoved(c.world.World, c.world.IDs.Networked) {
			c.regroup(b)
		}
		count += len(b.Members)
	}
	return count
}

// membersAreUnmoved reports whether the block has the same entities, at the same addresses, as at the last regrouping. arche
// moves all of an entity's components when one is added or removed, so checking one component is enough.
func (b *Block) membersAreUnmoved(w *arche.World, networked arche.ID) bool {
	addresses, rest := b.addresses, b.Live
	if len(addresses) != len(b.Members) {
		return false
	}
	for i, e := range b.Members {
		if !w.Alive(e) || (*ecs.Networked)(w.GetUnchecked(e, networked)) != addresses[i] || addresses[i].ID != store.IDOf(b.Number, rest) {
			return false
		}
		rest &= rest - 1
	}
	return true
}

func (c *Capture) regroup(b *Block) {
	w, former, rest := c.world, b.Members, b.Live
	b.Members, b.addresses, b.regrouped = b.Members[:0], slices.Grow(b.addresses[:0], cap(former)), true
	b.Regroupings++
	var public, ownerOnly [store.BlockSize]*state.Shape
	for _, e := range former {
		id, n := store.IDOf(b.Number, rest), len(b.Members)
		rest &= rest - 1
		if w.Directory.ID(e) != id {
			b.Live &^= store.BitOf(id)
			w.Directory.Forget(id)
			continue
		}
		b.Members, b.addresses = append(b.Members, e), append(b.addresses, (*ecs.Networked)(w.GetUnchecked(e, w.IDs.Networked)))
		mask, selection := w.Mask(e), c.public
		if mask.Get(w.IDs.Exact) {
			selection = c.exact
		}
		public[n] = selection.ShapeOf(&mask)
		if !c.captured.OwnerOnly.Empty() {
			ownerOnly[n] = c.captured.OwnerOnly.ShapeOf(&mask)
		}
	}
	c.groupByShape(b, &b.Public, &public)
	if !c.captured.OwnerOnly.Empty() {
		c.groupByShape(b, &b.ownerOnly, &ownerOnly)
	}
}

func (c *Capture) groupByShape(b *Block, l *Layer, shapes *[store.BlockSize]*state.Shape) {
	l.groups = l.groups[:0]
	for from, to := 0, 0; from < len(b.Members); from = to {
		for to = from + 1; to < len(b.Members) && shapes[to] == shapes[from] && !shapes[from].HasTails; {
			to++
		}
		l.groups = slices.Grow(l.groups, 1)[:len(l.groups)+1]
		l.groups[len(l.groups)-1].Reset(b.Members[from:to], shapes[from])
	}
}

// record gives a block its pages for this tick.
func (c *Capture) record(b *Block) {
	before := b.newestPages()
	found := c.recordLayer(b, &b.Public)
	if !c.captured.OwnerOnly.Empty() {
		c.recordLayer(b, &b.ownerOnly)
	}
	b.regrouped = false
	c.remember(b, before, found)
	if before.public != b.Public.Page {
		before.public.Release()
	}
	if before.ownerOnly != b.ownerOnly.Page {
		before.ownerOnly.Release()
	}
}

// recordLayer gives a layer a new page if anything has changed. The caller must then release the old one.
func (c *Capture) recordLayer(b *Block, l *Layer) (found Changes) {
	last := l.Page
	switch {
	case b.Live == 0:
		l.Page = nil
		return found
	case last != nil && !b.regrouped && !last.HasTails:
		l.Page, found = c.reload(l, last)
	default:
		l.Page = c.load(b, l, last)
		found = compareRows(l.Page, last)
	}
	if found.Changed == 0 && last.Mask == b.Live {
		l.Page.Release()
		l.Page = last
	}
	return found
}

// load reads the members from the world.
func (c *Capture) load(b *Block, l *Layer, last *store.Page) *store.Page {
	words, rest := 0, b.Live
	for i := range l.groups {
		words += len(l.groups[i].Entities) * len(l.groups[i].Shape.Slots)
	}
	if last != nil && last.HasTails {
		words = max(words, len(last.Words))
	}
	p := c.captured.Pages.Take(len(b.Members), words)
	p.Mask = b.Live
	for i := range l.groups {
		shape := l.groups[i].Shape
		for _, e := range l.groups[i].Entities {
			from := len(p.Words)
			p.Words = c.world.Append(p.Words, e, shape)
			p.EndRow(store.IDOf(b.Number, rest), shape, from)
			rest &= rest - 1
		}
	}
	return p
}

// reload does the work of load and compareRows, faster, for a layer whose entities and shapes are as in the last page. It
// returns no page if no component was written to.
func (c *Capture) reload(l *Layer, last *store.Page) (p *store.Page, found Changes) {
	due := false
	for i := range l.groups {
		due = c.world.Poll(&l.groups[i]) || due
	}
	if !due {
		return nil, found
	}
	p = c.captured.Pages.Take(last.Size())
	p.Mask = last.Mask
	p.CopyRows(last, last.Mask)
	words, skipped := p.Words, 0
	for i := range l.groups {
		g := &l.groups[i]
		changed, turned := c.world.Reload(words, g)
		found.Changed, found.Turned = found.Changed|changed<<skipped, found.Turned|turned<<skipped
		words, skipped = words[len(g.Entities)*len(g.Shape.Slots):], skipped+len(g.Entities)
	}
	return p, Changes{Changed: bitset.Deposit(found.Changed, p.Mask), Turned: bitset.Deposit(found.Turned, p.Mask)}
}
