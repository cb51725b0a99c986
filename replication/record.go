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
	// shapes has each member's.
	shapes [blockSize]*state.Shape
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

// survey lists each block's members and their shapes, forgets the entities that are gone, and returns how many are left.
func (c *Capture) survey() (count int) {
	w, networked := c.world.World, c.world.IDs.Networked
	// No entity with an ID has the empty mask.
	var known arche.Mask
	var public, secret *state.Shape
	for _, b := range c.blocks {
		n := 0
		for rest := b.live; rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest) % blockSize
			e, id := b.entities[i], idOf(b.number, rest)
			var has *ecs.Networked
			if w.Alive(e) {
				has = (*ecs.Networked)(w.GetUnchecked(e, networked))
			}
			if has == nil || has.ID != id {
				b.live &^= bitOf(id)
				b.entities[i] = arche.Entity{}
				c.world.Directory.Forget(id)
				continue
			}
			if mask := w.Mask(e); !mask.Contains(&known) || !known.Contains(&mask) {
				known = mask
				public, secret = c.shapesOf(mask)
			}
			b.members[n] = e
			if b.public.shapes[n] != public || b.secret.shapes[n] != secret {
				b.public.shapes[n], b.secret.shapes[n], b.reshaped = public, secret, true
			}
			n++
		}
		count += n
	}
	return count
}

func (c *Capture) shapesOf(mask arche.Mask) (public, secret *state.Shape) {
	if mask.Get(c.world.IDs.Exact) {
		return c.exact.ShapeOf(&mask), c.secret.ShapeOf(&mask)
	}
	return c.public.ShapeOf(&mask), c.secret.ShapeOf(&mask)
}

// record gives a layer its page for this tick, which is last tick's if nothing changed.
func (c *Capture) record(b *block, l *layer) (found changes) {
	last := l.page
	if l.page = nil; b.live != 0 {
		sameRows := last != nil && last.mask == b.live && !b.reshaped && !last.tailed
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
	n := bits.OnesCount64(b.live)
	_, words := last.size()
	p, rest := c.pool.take(n, words), b.live
	if p.mask = b.live; sameRows {
		p.borrowRows(last)
	}
	for from, to := 0, 0; from < n; from = to {
		shape, at := l.shapes[from], len(p.words)
		for to = from + 1; to < n && l.shapes[to] == shape && !shape.HasTails; {
			to++
		}
		p.words = c.world.AppendAll(p.words, b.members[from:to], shape)
		for stride := (len(p.words) - at) / (to - from); len(p.rows) < to; at, rest = at+stride, rest&(rest-1) {
			p.rows = append(p.rows, row{id: idOf(b.number, rest), shape: shape, from: int32(at), to: int32(at + stride)})
			p.summarise(&p.rows[len(p.rows)-1])
		}
	}
	return p
}

// compareWords is compareRows for a page with the last one's rows, whose summary it brings up to date.
func (p *page) compareWords(last *page) (found changes) {
	rows, words, before := p.rows, p.words, last.words[:len(p.words)]
	for i, at := 0, 0; ; i++ {
		for at < len(words) && words[at] == before[at] {
			at++
		}
		if at == len(words) {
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
