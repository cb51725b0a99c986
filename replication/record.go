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
	groups []state.Group
	// byRate is the members' shape, if they have just one and all its few guesses are by rate. starts has their first words, by place.
	byRate *state.Shape
	starts [blockSize]uint32
}

// changes says which of a block's entities differ between two ticks.
type changes struct {
	// turned are those of changed that differ in more than their guessed fields.
	changed, turned uint64
}

// changeDepth is how many ticks of changes a block remembers. It is a power of two.
const changeDepth = 64

// changesIn includes all that changed in the ticks after from, up to and with to. now is the capture's tick.
func (b *block) changesIn(from, to, now int64) (sum changes) {
	if now-from > changeDepth {
		return changes{everyRow, everyRow}
	}
	for tick := from + 1; tick <= to; tick++ {
		c := &b.changes[tick&(changeDepth-1)]
		sum.changed, sum.turned = sum.changed|c.changed, sum.turned|c.turned
	}
	return sum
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
	if c.group(&b.public, b.members, &public); !c.secret.Empty() {
		c.group(&b.secret, b.members, &secret)
	}
}

func (c *Capture) group(l *layer, members []arche.Entity, shapes *[blockSize]*state.Shape) {
	l.groups = l.groups[:0]
	for from, to := 0, 0; from < len(members); from = to {
		for to = from + 1; to < len(members) && shapes[to] == shapes[from] && !shapes[from].HasTails; {
			to++
		}
		l.groups = slices.Grow(l.groups, 1)[:len(l.groups)+1]
		c.world.Regroup(&l.groups[len(l.groups)-1], members[from:to], shapes[from])
	}
	if l.byRate = nil; len(l.groups) == 1 && !shapes[0].HasTrend && len(shapes[0].Guessed) <= maxTabled {
		l.byRate = shapes[0]
	}
}

// record gives a layer its page for this tick, which is last tick's if nothing changed.
func (c *Capture) record(b *block, l *layer) (found changes) {
	last := l.page
	if l.page = nil; b.live != 0 {
		sameRows := last != nil && !b.regrouped && !last.tailed
		if l.page = c.load(b, l, last, sameRows); sameRows {
			found = l.page.compareWords(last)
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
		if p.words = c.world.AppendGroup(p.words, g); sameRows {
			continue
		}
		stride := (len(p.words) - at) / len(g.Entities)
		for range g.Entities {
			l.starts[b.ids[len(p.rows)]%blockSize] = uint32(at)
			p.rows = append(p.rows, row{id: b.ids[len(p.rows)], shape: g.Shape, from: int32(at), to: int32(at + stride)})
			p.summarise(&p.rows[len(p.rows)-1])
			at += stride
		}
	}
	return p
}

// firstDifference returns the first index from at on where the words differ, or their length.
//
//go:noinline
func firstDifference(a, b []uint64, at int) int {
	b = b[:len(a)]
	for x, y := a[at:], b[at:]; len(x) >= 8 && len(y) >= 8; x, y, at = x[8:], y[8:], at+8 {
		if (x[0]^y[0])|(x[1]^y[1])|(x[2]^y[2])|(x[3]^y[3])|(x[4]^y[4])|(x[5]^y[5])|(x[6]^y[6])|(x[7]^y[7]) != 0 {
			break
		}
	}
	for uint(at) < uint(len(a)) && a[at] == b[at] {
		at++
	}
	return at
}

// compareWords is compareRows for a page with the last one's rows, whose summary it brings up to date.
func (p *page) compareWords(last *page) (found changes) {
	rows, words, before := p.rows, p.words, last.words[:len(p.words)]
	for i, at := 0, 0; ; i++ {
		if at = firstDifference(words, before, at); at == len(words) {
			return found
		}
		for int(rows[i].to) <= at {
			i++
		}
		r := &rows[i]
		found.changed |= bitOf(r.id)
		if at = int(r.to); r.shape.Turned(words[r.from:], before[r.from:]) {
			found.turned |= bitOf(r.id)
			p.summarise(r)
		}
	}
}

// compareRows returns how the page differs from the last one, which may be nil.
func (p *page) compareRows(last *page) (found changes) {
	for i := range p.rows {
		r := &p.rows[i]
		bit, turned := bitOf(r.id), true
		if last != nil && last.mask&bit != 0 && last.row(bit).shape == r.shape {
			words, before, fixed := p.wordsOf(r), last.wordsOf(last.row(bit)), len(r.shape.Slots)
			if slices.Equal(words, before) {
				continue
			}
			turned = r.shape.Turned(words, before) || !slices.Equal(words[fixed:], before[fixed:])
		}
		if found.changed |= bit; turned {
			found.turned |= bit
		}
	}
	return found
}
