package prediction

import (
	"math"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// correction is an entity's present just before and just after a snapshot changed it.
type correction struct {
	snapshotTick int64
	// A blended entity has them in its timeline instead. Both are rows of words, as a frame has them, since few corrections are ever read.
	before, after rowCopy
}

// rowCopy is one row of a frame, in memory of its own. It has no plan if there is none.
type rowCopy struct {
	plan  *plan
	words []uint64
}

func (c *rowCopy) set(plan *plan, words []uint64) {
	c.plan, c.words = plan, append(c.words[:0], words...)
}

func (c *rowCopy) value() (v state.Value) {
	if c.plan != nil {
		c.plan.decode(&v, c.words)
	}
	return v
}

func (c *correction) clear() { c.snapshotTick, c.before.plan, c.after.plan = 0, nil, nil }

// noteCorrections keeps the change that a rollback has just made to each entity that it did change.
func (p *Predictor) noteCorrections(snapshotTick int64) {
	seen, settled := &p.past.seen, p.past.frameOf(p.past.until)
	for _, t := range p.timelines {
		if int(t.row) >= len(seen.rows) || t.fresh {
			continue
		}
		before, after := seen.rows[t.row], settled.rows[t.row]
		beforeWords, afterWords := seen.words[before.from:before.to], settled.words[after.from:after.to]
		if before.plan != nil && after.plan != nil && (before.plan != after.plan || !slices.Equal(beforeWords, afterWords)) {
			t.lastCorrection.snapshotTick = snapshotTick
			t.lastCorrection.before.set(before.plan, beforeWords)
			t.lastCorrection.after.set(after.plan, afterWords)
		}
	}
}

// LastCorrection returns e's component just before and just after the last snapshot that corrected e, and that
// snapshot's tick. It reports false if there has been none.
//
// Internal: games do not need this. Use archenet.LastCorrection.
func LastCorrection[T any](p *Predictor, e arche.Entity) (before, after T, snapshotTick int64, found bool) {
	t := p.timelineOf(e)
	if t == nil {
		return before, after, 0, false
	}
	c := &t.lastCorrection
	seen, settled := c.before.value(), c.after.value()
	if t.blend != nil && c.snapshotTick != 0 {
		seen, settled = t.seen, t.settled
	}
	before, hadBefore := state.Read[T](p.world, seen)
	after, hasAfter := state.Read[T](p.world, settled)
	return before, after, c.snapshotTick, hadBefore && hasAfter
}

// Latest returns e's marked component as the server last sent it, and the tick that it is from.
//
// Internal: games do not need this. Use archenet.ServerValue.
func Latest[T any](p *Predictor, e arche.Entity) (value T, tick int64, found bool) {
	id := p.world.Directory.ID(e)
	value, found = state.Read[T](p.world, p.mirror.Latest(id))
	return value, p.mirror.SentAt(id), found
}

// correctionOf returns e's state just before and just after the last reconcile, if that changed it.
func (p *Predictor) correctionOf(e arche.Entity) (seen, settled state.Value) {
	t := p.timelineOf(e)
	if t != nil && t.blended {
		return t.seen, t.settled
	}
	if t == nil || t.fresh || t.blend != nil || !p.past.rolledBack {
		return seen, settled
	}
	p.past.seen.read(&t.seen, t.row)
	if p.past.read(&t.settled, t.row, p.past.until); t.seen.Shape == t.settled.Shape && slices.Equal(t.seen.Words, t.settled.Words) {
		return seen, settled
	}
	return t.seen, t.settled
}

// Correction returns e's component just before and just after the last reconcile. It reports false if that did not
// blend e, or if its rollback left e as it was.
func Correction[T any](p *Predictor, e arche.Entity) (seen, settled T, corrected bool) {
	before, after := p.correctionOf(e)
	seen, hadBefore := state.Read[T](p.world, before)
	settled, hasNow := state.Read[T](p.world, after)
	return seen, settled, hadBefore && hasNow
}

// Moved returns how far the last reconcile moved e, as a distance over the float fields of T.
func Moved[T any](p *Predictor, e arche.Entity) float64 {
	c := state.ComponentOf[T](p.world)
	if c == nil {
		return 0
	}
	before, after := p.correctionOf(e)
	seen, hadBefore := before.Piece(c)
	settled, hasNow := after.Piece(c)
	sum := 0.0
	for i := 0; hadBefore && hasNow && i < len(c.Fields); i++ {
		if f := &c.Fields[i]; f.IsFloat() {
			gap := gapOf(f, f.Float(seen.Fixed[i], layout.Exact), f.Float(settled.Fixed[i], layout.Exact))
			sum += gap * gap
		}
	}
	return math.Sqrt(sum)
}
