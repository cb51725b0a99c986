package prediction

import (
	"math"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// correction is an entity's state at the present tick, just before and just after a snapshot changed it.
type correction struct {
	snapshotTick int64
	// before and after are left undecoded, since few corrections are ever read. A blended entity does not use them: it has
	// beforeCorrection and afterCorrection in its trackedEntity.
	before, after rowCopy
}

// rowCopy is one row of a frame, in memory of its own. It is empty if format is nil.
type rowCopy struct {
	format *rowFormat
	words  []uint64
	kept   layout.Kept
}

func (c *rowCopy) set(format *rowFormat, words []uint64) {
	c.format, c.words = format, append(c.words[:0], words...)
	c.kept.Reset()
	state.Value{Shape: format.shape, Words: words}.KeepIn(&c.kept)
}

func (c *rowCopy) value() (v state.Value) {
	if c.format != nil {
		c.format.decode(&v, c.words)
	}
	return v
}

func (c *correction) clear() { c.snapshotTick, c.before.format, c.after.format = 0, nil, nil }

// noteCorrections sets lastCorrection for each entity that the rollback has just changed.
func (p *Predictor) noteCorrections(snapshotTick int64) {
	oldFrame, newFrame := &p.history.beforeRollback, p.history.frameOf(p.history.resimulatedTo)
	for _, t := range p.tracked {
		if int(t.row) >= len(oldFrame.rows) || t.isNew {
			continue
		}
		before, after := oldFrame.rows[t.row], newFrame.rows[t.row]
		beforeWords, afterWords := oldFrame.words[before.from:before.to], newFrame.words[after.from:after.to]
		if before.format != nil && after.format != nil && (before.format != after.format || !slices.Equal(beforeWords, afterWords)) {
			t.lastCorrection.snapshotTick = snapshotTick
			t.lastCorrection.before.set(before.format, beforeWords)
			t.lastCorrection.after.set(after.format, afterWords)
		}
	}
}

// LastCorrection returns e's component just before and just after the last snapshot that corrected e, and that
// snapshot's tick. It reports false if there has been none.
//
// Internal: games do not need this. Use archenet.LastCorrection.
func LastCorrection[T any](p *Predictor, e arche.Entity) (before, after T, snapshotTick int64, found bool) {
	t := p.trackingOf(e)
	if t == nil {
		return before, after, 0, false
	}
	c := &t.lastCorrection
	oldState, newState := c.before.value(), c.after.value()
	if t.blend != nil && c.snapshotTick != 0 {
		oldState, newState = t.beforeCorrection, t.afterCorrection
	}
	before, hadBefore := state.Read[T](p.world, oldState)
	after, hasAfter := state.Read[T](p.world, newState)
	return before, after, p.world.Timeline.TickAt(c.snapshotTick), hadBefore && hasAfter
}

// Latest returns e's marked component as the server last sent it, and the tick that it is from.
//
// Internal: games do not need this. Use archenet.ServerValue.
func Latest[T any](p *Predictor, e arche.Entity) (value T, tick int64, found bool) {
	id := p.world.Directory.ID(e)
	value, found = state.Read[T](p.world, p.mirror.Latest(id))
	return value, p.world.Timeline.TickAt(p.mirror.SentAt(id)), found
}

// correctionOf returns e's state just before and just after the last reconcile, if that changed it.
func (p *Predictor) correctionOf(e arche.Entity) (before, after state.Value) {
	t := p.trackingOf(e)
	if t != nil && t.blended {
		return t.beforeCorrection, t.afterCorrection
	}
	if t == nil || t.isNew || t.blend != nil || !p.history.rolledBack {
		return before, after
	}
	p.history.beforeRollback.read(&t.beforeCorrection, t.row)
	p.history.read(&t.afterCorrection, t.row, p.history.resimulatedTo)
	if t.beforeCorrection.Shape == t.afterCorrection.Shape && slices.Equal(t.beforeCorrection.Words, t.afterCorrection.Words) {
		return before, after
	}
	return t.beforeCorrection, t.afterCorrection
}

// Correction returns e's component just before and just after the last reconcile. It reports false if that did not
// blend e, or if its rollback left e as it was.
//
// Internal: games do not need this. Use archenet.Correction.
func Correction[T any](p *Predictor, e arche.Entity) (seen, settled T, corrected bool) {
	before, after := p.correctionOf(e)
	seen, hadBefore := state.Read[T](p.world, before)
	settled, hasNow := state.Read[T](p.world, after)
	return seen, settled, hadBefore && hasNow
}

// Moved returns how far the last reconcile moved e, as a distance over the float fields of T.
//
// Internal: games do not need this. Use archenet.Moved.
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
			gap := f.Gap(f.Float(seen.Fixed[i], layout.Exact), f.Float(settled.Fixed[i], layout.Exact))
			sum += gap * gap
		}
	}
	return math.Sqrt(sum)
}
