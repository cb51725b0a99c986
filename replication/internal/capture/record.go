package capture

import (
	"math/bits"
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
	for at, b := range c.captured.Blocks {
		c.captured.OccupiedAt(at + 1).prefetchMembers()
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
	addresses, ids := b.addresses[:len(b.Members)], b.ids[:len(b.Members)]
	for i, e := range b.Members {
		if !w.Alive(e) || (*ecs.Networked)(w.GetUnchecked(e, networked)) != addresses[i] || addresses[i].ID != ids[i] {
			return false
		}
	}
	return len(b.Members) == bits.OnesCount64(b.Live)
}

func (c *Capture) regroup(b *Block) {
	w := c.world
	b.Members, b.regrouped = b.memberStorage[:0], true
	b.Regroupings++
	var public, ownerOnly [store.BlockSize]*state.Shape
	for rest := b.Live; rest != 0; rest &= rest - 1 {
		id, n := store.IDOf(b.Number, rest), len(b.Members)
		e := b.Entities[id%store.BlockSize]
		if w.Directory.ID(e) != id {
			b.Live &^= store.BitOf(id)
			b.Entities[id%store.BlockSize] = arche.Entity{}
			w.Directory.Forget(id)
			continue
		}
		b.Members, b.ids[n], b.addresses[n] = append(b.Members, e), id, (*ecs.Networked)(w.GetUnchecked(e, w.IDs.Networked))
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
	l.Groups = l.Groups[:0]
	for from, to := 0, 0; from < len(b.Members); from = to {
		for to = from + 1; to < len(b.Members) && shapes[to] == shapes[from] && !shapes[from].HasTails; {
			to++
		}
		l.Groups = slices.Grow(l.Groups, 1)[:len(l.Groups)+1]
		g := &l.Groups[len(l.Groups)-1]
		g.Reset(b.Members[from:to], shapes[from])
		g.Rows = bitset.Deposit(bitset.LowBits(to-from)<<from, b.Live)
	}
}

// record gives a layer its page for this tick, which is last tick's if nothing changed.
func (c *Capture) record(b *Block, l *Layer) (found Changes) {
	last := l.Page
	l.Page = nil
	if b.Live != 0 {
		if last != nil && !b.regrouped && !last.HasTails {
			l.Page, found = c.reload(l, last)
		} else {
			l.Page = c.load(b, l, last)
			found = compareRows(l.Page, last)
		}
		if found.Changed == 0 && last.Mask == b.Live {
			l.Page.Release()
			l.Page = last.Retain()
		}
	}
	slot := &l.history[c.captured.Tick%c.depth]
	(*slot).Release()
	*slot = l.Page
	return found
}

// load reads the members from the world.
func (c *Capture) load(b *Block, l *Layer, last *store.Page) *store.Page {
	_, words := last.Size()
	p := c.captured.Pages.Take(len(b.Members), words)
	p.Mask = b.Live
	for i := range l.Groups {
		shape := l.Groups[i].Shape
		for _, e := range l.Groups[i].Entities {
			id, from := b.ids[len(p.Rows)], len(p.Words)
			p.Words = c.world.Append(p.Words, e, shape)
			p.EndRow(id, shape, from)
		}
	}
	return p
}

// reload does the work of load and compareRows, faster, for a layer whose entities and shapes are as in the last page. It
// returns no page if no component was written to.
func (c *Capture) reload(l *Layer, last *store.Page) (p *store.Page, found Changes) {
	due := false
	for i := range l.Groups {
		due = c.world.Poll(&l.Groups[i].Group) || due
	}
	if !due {
		return nil, found
	}
	p = c.captured.Pages.Take(last.Size())
	p.Mask = last.Mask
	p.CopyRows(last, last.Mask)
	words, skipped := p.Words, 0
	for i := range l.Groups {
		g := &l.Groups[i]
		changed, turned := c.world.Reload(words, &g.Group)
		found.Changed, found.Turned = found.Changed|changed<<skipped, found.Turned|turned<<skipped
		words, skipped = words[len(g.Entities)*len(g.Shape.Slots):], skipped+len(g.Entities)
	}
	return p, Changes{Changed: bitset.Deposit(found.Changed, p.Mask), Turned: bitset.Deposit(found.Turned, p.Mask)}
}
