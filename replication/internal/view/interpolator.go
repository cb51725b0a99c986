package view

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/state"
)

// Interpolator fills tracks and sets views from them. One serves all of a world's entities.
type Interpolator struct {
	world *state.World
	sets  map[*state.Shape]*viewSet
	// allViews has the ID of every View component. starts has where each viewed component begins among all of their fields.
	allViews arche.Mask
	starts   []int
	fields   int

	// viewTick is the time of the frame, frameTicks after the last. maxAhead bounds extrapolation, in ticks.
	viewTick, frameTicks, maxAhead float64
	ledgerID                       arche.ResID
	ledger                         drawn.Ledger
	snapshots                      snapshotCount

	// The rest is scratch.
	words, shown []uint64
	gaps         []float64
}

// NewInterpolator returns an interpolator for the viewed components of a world.
func NewInterpolator(world *state.World) Interpolator {
	ip := Interpolator{world: world, sets: map[*state.Shape]*viewSet{}, ledgerID: arche.ResourceID[drawn.Ledger](world.World)}
	for _, c := range world.Viewed {
		ip.allViews.Set(c.ViewID, true)
		ip.starts = append(ip.starts, ip.fields)
		ip.fields += len(c.Fields)
	}
	ip.words, ip.shown, ip.gaps = make([]uint64, ip.fields), make([]uint64, ip.fields), make([]float64, ip.fields)
	return ip
}

func (ip *Interpolator) setOf(shape *state.Shape) *viewSet {
	if set := ip.sets[shape]; set != nil {
		return set
	}
	set := &viewSet{}
	for _, c := range ip.world.Viewed {
		if !shape.Set.Has(c.Index) {
			set.offsets = append(set.offsets, -1)
			continue
		}
		set.offsets = append(set.offsets, set.width)
		set.width += len(c.Fields)
		set.views.Set(c.ViewID, true)
	}
	ip.sets[shape] = set
	return set
}

// Add gives a track the value that its entity had at a tick. returned says that it has been out of sight since the last.
func (ip *Interpolator) Add(t *Track, tick int64, value state.Value, returned bool) {
	if value.Shape != t.lastShape {
		t.lastShape, t.lastSet = value.Shape, ip.setOf(value.Shape)
	}
	if len(t.samples) == 0 && t.lastSet.views.IsZero() {
		// Any view that it gains later begins then.
		t.extendsBackwards = false
		return
	}
	words := ip.words[:0]
	for piece := range value.Pieces() {
		if piece.HasView() {
			start := len(words)
			words = words[:start+len(piece.Fixed)]
			state.ExactWords(words[start:], piece, value.Shape.Form)
		}
	}
	t.delay.noteSample(&ip.snapshots, len(t.samples) == 0)
	t.insert(sample{tick: tick, set: t.lastSet, teleports: ip.world.TeleportsIn(value), returned: returned}, words)
}

// AddAbsence tells a track that the snapshot of a tick lacked its entity.
func (ip *Interpolator) AddAbsence(t *Track, tick int64) {
	if len(t.samples) > 0 && tick > t.samples[0].tick {
		t.insert(sample{tick: tick}, nil)
	}
}

// NotePredicted says that the track's entity is being drawn by the prediction, with this teleport count.
// When it is next shown here, it eases from there.
func (ip *Interpolator) NotePredicted(t *Track, teleports uint64) {
	t.dropBefore(ip.viewTick)
	t.extendsBackwards, t.wasDrawn, t.drawnTeleports = true, true, teleports
	t.ease.cause, t.delay.ticks = wasPredicted, 0
}

// BeginFrame sets the time for [Interpolator.Show]. Past an entity's newest sample, its views run on for at most ahead ticks.
func (ip *Interpolator) BeginFrame(viewTick, ahead float64) {
	ip.frameTicks = max(0, viewTick-ip.viewTick)
	ip.viewTick, ip.maxAhead = viewTick, ahead
	ip.ledger = drawn.LedgerOf(ip.world.World, ip.ledgerID)
}

// ViewTick is the time of the last frame.
func (ip *Interpolator) ViewTick() float64 { return ip.viewTick }

// Show gives e the views that it had at the frame's time, and sets them. While the world is locked, it only sets those that e has.
// The last sample of a track that has ended stays on show, so that the entity has its views until it is removed.
func (ip *Interpolator) Show(t *Track, e arche.Entity) {
	w := ip.world
	if len(t.samples) == 0 || !w.Alive(e) {
		return
	}
	mask := w.Mask(e)
	if mask.Get(w.IDs.Removed) {
		ip.setViewComponents(e, &mask, arche.Mask{})
		return
	}
	ip.startEase(t, e)
	last := len(t.samples) - 1
	hasEnded := t.samples[last].set == nil
	at := ip.viewTick - t.delay.advance(&ip.snapshots, ip.frameTicks, hasEnded)
	t.dropBefore(at)
	index := t.indexAt(at)
	if hasEnded && index == len(t.samples)-1 {
		return
	}

	var wanted arche.Mask
	t.wasDrawn = index >= 0 && t.samples[index].set != nil
	if t.wasDrawn {
		wanted = t.samples[index].set.views
		t.ease.advance(min(ip.frameTicks, longestEaseStep*float64(w.TickRate)), t.samples[index].teleports != t.drawnTeleports)
		t.drawnAt, t.drawnTeleports = at, t.samples[index].teleports
	}
	ip.setViewComponents(e, &mask, wanted)
	for view, c := range w.Viewed {
		if !wanted.Get(c.ViewID) {
			continue
		}
		words := ip.pathAt(t, index, view, at)
		if t.ease.left > 0 {
			c.Layout.AddGaps(words, t.ease.gaps[ip.starts[view]:], t.ease.left/t.ease.length)
		}
		w.Show(e, c, words)
	}
	if ip.ledger != nil {
		ip.ledger[e] = drawn.Claim{Tick: at, Newest: t.samples[len(t.samples)-1].tick, Ease: t.ease.reason()}
	}
}

// setViewComponents adds and removes View components, until those of e are the wanted ones.
func (ip *Interpolator) setViewComponents(e arche.Entity, has *arche.Mask, wanted arche.Mask) {
	w := ip.world
	if has.And(&ip.allViews) == wanted || w.IsLocked() {
		return
	}
	for _, c := range w.Viewed {
		isNew := wanted.Get(c.ViewID) && !has.Get(c.ViewID)
		w.Toggle(e, c.ViewID, wanted.Get(c.ViewID))
		if isNew && has.Get(c.ID) {
			w.CopyToView(e, c)
		}
	}
}

// pathAt returns a viewed component at a time, given the index of the sample in force then, which has that component.
// The words are valid until the next call.
func (ip *Interpolator) pathAt(t *Track, index, view int, at float64) []uint64 {
	c := ip.world.Viewed[view]
	words, here, now := ip.words[:len(c.Fields)], &t.samples[index], t.wordsOf(index, view, len(c.Fields))
	copy(words, now)
	if !c.Interpolate {
		return words
	}
	past := max(0, at-float64(here.tick))
	if index+1 < len(t.samples) {
		next := &t.samples[index+1]
		// Before a teleport, an absence or its end, it holds. To run on could take it through the wall that ended it.
		if then := t.wordsOf(index+1, view, len(words)); then != nil && here.leadsTo(next) {
			ip.world.MixWords(view, words, now, then, past/float64(next.tick-here.tick))
		}
		return words
	}
	// Nothing later is known of this component, so it runs on as it came.
	if before, ticks := t.segmentTo(index, view, len(words)); before != nil {
		ahead := min(past, ip.maxAhead) * ip.steadyShare(t, index, view, before, now, ticks)
		ip.world.MixWords(view, words, before, now, 1+ahead/ticks)
	}
	return words
}

// segmentTo returns a component in the sample before the one at an index, and the ticks between the two.
// It returns nil if there is no such sample, if that lacks the component, or if a teleport or an absence lies between them.
func (t *Track) segmentTo(index, view, fields int) (before []uint64, ticks float64) {
	if index < 1 || !t.samples[index-1].leadsTo(&t.samples[index]) {
		return nil, 0
	}
	return t.wordsOf(index-1, view, fields), float64(t.samples[index].tick - t.samples[index-1].tick)
}

// steadyShare is how much of a component's last speed it also had just before. A shove or a jump that was not declared
// as a teleport is not a speed to run on at.
func (ip *Interpolator) steadyShare(t *Track, index, view int, before, now []uint64, ticks float64) float64 {
	earlier, earlierTicks := t.segmentTo(index-1, view, len(now))
	if earlier == nil {
		return 1
	}
	fields := ip.world.Viewed[view].Layout
	speed, earlierSpeed := fields.Gaps(ip.gaps, now, before)/ticks, fields.Gaps(ip.gaps, before, earlier)/earlierTicks
	if earlierSpeed < speed {
		return earlierSpeed / speed
	}
	return 1
}
