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
	for _, b := range c.blocks {
		if !b.isInPlace(c.world.World, c.world.IDs.Networked) {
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
		c.world.Regroup(&g.Group, b.members[from:to], shapes[from])
		g.rows = deposit(lowBits(to-from)<<from, b.live)
	}
}

// record gives a layer its page for this tick, which is last tick's if nothing changed.
func (c *Capture) record(b *block, l *layer) (found changes) {
	last := l.page
	if l.page = nil; b.live != 0 {
		sameRows := last != nil && !b.regrouped && !last.tailed
		if l.page = c.load(b, l, last, sameRows); sameRows {
			found = l.compareWords(last)
		} else {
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

// load reads the members from the world, a run of one shape at a time.
func (c *Capture) load(b *block, l *layer, last *page, sameRows bool) *page {
	_, words := last.size()
	p := c.pool.take(len(b.members), words)
	if p.mask = b.live; sameRows {
		p.borrowRows(last)
	}
	for i := range l.groups {
		g, at := &l.groups[i], len(p.words)
		if p.words = c.world.AppendGroup(p.words, &g.Group); sameRows {
			continue
		}
		stride := (len(p.words) - at) / len(g.Entities)
		for range g.Entities {
			place := b.ids[len(p.rows)] % blockSize
			l.starts[place], l.guessed[place] = uint32(at), uint8(len(g.Shape.Guessed))
			p.rows = append(p.rows, row{id: b.ids[len(p.rows)], shape: g.Shape, from: int32(at), to: int32(at + stride)})
			p.summarise(&p.rows[len(p.rows)-1])
			at += stride
		}
	}
	return p
}
