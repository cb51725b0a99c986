package replication

import (
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// layer is a block's public state, or its owner-only state, which only a rewind reads.
type layer struct {
	// page is the newest of history. It is nil when the block is empty.
	page    *page
	history []*page
	// groups is the block's members, in runs of one shape.
	groups []group
	// starts has each row's first word in page, and guessed its count of guessed fields, by place.
	starts  [blockSize]uint32
	guessed [blockSize]uint8
}

type group struct {
	state.Group
	rows uint64
}

// survey forgets the entities that are gone, regroups the blocks in which any has moved, and returns how many are left.
func (c *Capture) survey() (count int) {
	for at, b := range c.blocks {
		if c.occupiedAt(at + 1).fetchMembers(); !b.isInPlace(c.world.World, c.world.IDs.Networked) {
			c.regroup(b)
		}
		count += len(b.members)
	}
	return count
}

// isInPlace reports whether the members are as at the last regrouping. Any change of an entity's components moves them all.
func (b *block) isInPlace(w *arche.World, networked arche.ID) bool {
	addresses, ids := b.addresses[:len(b.members)], b.ids[:len(b.members)]
	for i, e := range b.members {
		if !w.Alive(e) || (*ecs.Networked)(w.GetUnchecked(e, networked)) != addresses[i] || addresses[i].ID != ids[i] {
			return false
		}
	}
	return len(b.members) == bits.OnesCount64(b.live)
}

func (c *Capture) regroup(b *block) {
	w := c.world
	b.members, b.regrouped = b.room[:0], true
	var public, secret [blockSize]*state.Shape
	for rest := b.live; rest != 0; rest &= rest - 1 {
		id, n := idOf(b.number, rest), len(b.members)
		e := b.entities[id%blockSize]
		if w.Directory.ID(e) != id {
			b.live &^= bitOf(id)
			b.entities[id%blockSize] = arche.Entity{}
			w.Directory.Forget(id)
			continue
		}
		b.members, b.ids[n], b.addresses[n] = append(b.members, e), id, (*ecs.Networked)(w.GetUnchecked(e, w.IDs.Networked))
		mask, selection := w.Mask(e), c.public
		if mask.Get(w.IDs.Exact) {
			selection = c.exact
		}
		if public[n] = selection.ShapeOf(&mask); !c.secret.Empty() {
			secret[n] = c.secret.ShapeOf(&mask)
		}
	}
	if c.group(b, &b.public, &public); !c.secret.Empty() {
		c.group(b, &b.secret, &secret)
	}
}

func (c *Capture) group(b *block, l *layer, shapes *[blockSize]*state.Shape) {
	l.groups = l.groups[:0]
	for from, to := 0, 0; from < len(b.members); from = to {
		for to = from + 1; to < len(b.members) && shapes[to] == shapes[from] && !shapes[from].HasTails; {
			to++
		}
		l.groups = slices.Grow(l.groups, 1)[:len(l.groups)+1]
		g := &l.groups[len(l.groups)-1]
		g.Reset(b.members[from:to], shapes[from])
		g.rows = deposit(lowBits(to-from)<<from, b.live)
	}
}

// record gives a layer its page for this tick, which is last tick's if nothing changed.
func (c *Capture) record(b *block, l *layer) (found changes) {
	last := l.page
	if l.page = nil; b.live != 0 {
		if last != nil && !b.regrouped && !last.tailed {
			l.page, found = c.reload(l, last)
		} else {
			l.page = c.load(b, l, last)
			found = l.page.compareRows(last)
		}
		if found.changed == 0 && last.mask == b.live {
			l.page.release()
			l.page = last.hold()
		}
	}
	slot := &l.history[c.tick%c.depth]
	(*slot).release()
	*slot = l.page
	return found
}

// load reads the members from the world.
func (c *Capture) load(b *block, l *layer, last *page) *page {
	_, words := last.size()
	p := c.pool.take(len(b.members), words)
	p.mask = b.live
	for i := range l.groups {
		shape := l.groups[i].Shape
		for _, e := range l.groups[i].Entities {
			id, from := b.ids[len(p.rows)], len(p.words)
			l.starts[id%blockSize], l.guessed[id%blockSize] = uint32(from), uint8(len(shape.Guessed))
			p.words = c.world.Append(p.words, e, shape)
			p.closeRow(id, shape, from)
		}
	}
	return p
}

// reload is load and compareRows for a layer whose rows are as in the last page. If none was written to, it gives no page.
func (c *Capture) reload(l *layer, last *page) (p *page, found changes) {
	due := false
	for i := range l.groups {
		due = c.world.Poll(&l.groups[i].Group) || due
	}
	if !due {
		return nil, found
	}
	p = c.pool.take(last.size())
	p.mask = last.mask
	p.copyRows(last, last.mask)
	words, skipped := p.words, 0
	for i := range l.groups {
		g := &l.groups[i]
		changed, turned := c.world.Reload(words, &g.Group)
		found.changed, found.turned = found.changed|changed<<skipped, found.turned|turned<<skipped
		words, skipped = words[len(g.Entities)*len(g.Shape.Slots):], skipped+len(g.Entities)
	}
	for rest := found.turned; rest != 0; rest &= rest - 1 {
		p.summarise(&p.rows[bits.TrailingZeros64(rest)])
	}
	return p, changes{changed: deposit(found.changed, p.mask), turned: deposit(found.turned, p.mask)}
}
