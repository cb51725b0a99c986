package view

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// Interpolator fills tracks and sets views from them. One serves all of a world's entities.
type Interpolator struct {
	world   *state.World
	sets    map[*state.Shape]*viewSet
	lastSet *viewSet
	// allViews has the ID of every View component. starts has where each viewed component begins among all of their fields.
	allViews arche.Mask
	starts   []int
	fields   int

	// viewTick is the time of the frame, frameTicks after the last. maxAhead bounds extrapolation, in ticks.
	viewTick, frameTicks, maxAhead float64
	frames                         int64
	ledgerID                       arche.ResID
	ledger                         drawn.Ledger
	snapshots                      snapshotCount

	spareSamples store.Pool[[maxSharedSamples]SharedSample]

	// The rest is scratch.
	words, shown, next []uint64
	gaps               []float64
	entities           [store.BlockSize]arche.Entity
	mixings            [store.BlockSize]layout.Mixing
}

// NewInterpolator returns an interpolator for the viewed components of a world.
func NewInterpolator(world *state.World) Interpolator {
	ip := Interpolator{world: world, sets: map[*state.Shape]*viewSet{}, lastSet: &viewSet{}, ledgerID: arche.ResourceID[drawn.Ledger](world.World)}
	for _, c := range world.Viewed {
		ip.allViews.Set(c.ViewID, true)
		ip.starts = append(ip.starts, ip.fields)
		ip.fields += len(c.Fields)
	}
	ip.words, ip.shown, ip.next = make([]uint64, ip.fields), make([]uint64, ip.fields), make([]uint64, ip.fields)
	ip.gaps = make([]float64, ip.fields)
	return ip
}

// Add gives a track the value that its entity had at a tick. returned says that it has been out of sight since the last.
func (ip *Interpolator) Add(t *Track, tick int64, value state.Value, returned bool) {
	t.delay.noteSample(&ip.snapshots, len(t.samples) == 0)
	ip.addValue(t, tick, value, returned)
}

func (ip *Interpolator) addValue(t *Track, tick int64, value state.Value, returned bool) {
	set := ip.setOf(value.Shape)
	if len(t.samples) == 0 && len(set.parts) == 0 {
		// Any view that it gains later begins then.
		t.extendsBackwards = false
		return
	}
	if set.width > t.stride {
		t.resize(max(leastSamples, cap(t.samples)), set.width)
	}
	index := t.insert(sample{tick: tick, set: set, teleports: set.teleportsIn(value), returned: returned})
	if index < 0 {
		return
	}
	for i := range set.parts {
		part := &set.parts[i]
		part.load(t.words[index*t.stride+part.offset:], value.Words)
	}
}

// AddAbsence tells a track that the snapshot of a tick lacked its entity.
func (ip *Interpolator) AddAbsence(t *Track, tick int64) {
	if len(t.samples) > 0 && tick > t.samples[0].tick {
		t.insert(sample{tick: tick})
	}
}

// NotePredicted says that the prediction is drawing the track's entity. When the entity is next shown here, it eases from
// where it was drawn, unless its teleport count is no longer the one given.
func (ip *Interpolator) NotePredicted(t *Track, teleports uint8) {
	t.cursor = max(0, t.indexAt(ip.viewTick))
	t.extendsBackwards, t.wasDrawn, t.drawnTeleports = true, true, teleports
	t.ease.cause, t.delay.ticks = wasPredicted, 0
}

// BeginFrame sets the time for [Interpolator.Show]. Past an entity's newest sample, its views run on for at most ahead ticks.
func (ip *Interpolator) BeginFrame(viewTick, ahead float64) {
	ip.frames++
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
	if t.ease.cause != onPath {
		ip.startEase(t, e)
	}
	// An entity that has ended waits for no sample, so its delay stays as it is.
	hasEnded := t.newest().set == nil
	if !hasEnded {
		ip.advanceDelay(&t.delay)
	}
	at := ip.viewTick - t.delay.ticks
	index := t.indexAt(at)
	t.cursor = max(0, index)
	if hasEnded && index == len(t.samples)-1 {
		return
	}

	t.wasDrawn = index >= 0 && t.samples[index].set != nil
	if t.wasDrawn {
		here := &t.samples[index]
		if t.ease.left > 0 {
			t.ease.advance(min(ip.frameTicks, longestEaseFrame*float64(w.TickRate)), here.teleports != t.drawnTeleports)
		}
		t.drawnAt, t.drawnTeleports = at, here.teleports
		ip.setViewComponents(e, &mask, here.set.views)
		ip.setViews(t, e, index, at)
	} else {
		ip.setViewComponents(e, &mask, arche.Mask{})
	}
	if ip.ledger != nil {
		claim := drawn.Claim{Tick: at, Newest: t.newest().tick, Ease: t.ease.reason()}
		if t.wasDrawn && at < float64(t.samples[0].tick) {
			// It was predicted, and waits where the server first had it until the view time is there.
			claim.Ease = drawn.Handover
		}
		ip.ledger[e] = claim
	}
}

// setViews writes e's views for a time, given the index of the sample in force then.
func (ip *Interpolator) setViews(t *Track, e arche.Entity, index int, at float64) {
	w, here := ip.world, &t.samples[index]
	// share is how far the time is on the way to the next sample. It is negative unless a mixer can go by that alone.
	share := -1.0
	if index+1 < len(t.samples) && t.ease.left == 0 {
		if next := &t.samples[index+1]; next.set == here.set && here.leadsTo(next) {
			share = (at - float64(here.tick)) / float64(next.tick-here.tick)
		}
	}
	for i := range here.set.parts {
		part := &here.set.parts[i]
		if view := w.GetUnchecked(e, part.ViewID); view != nil && part.sampleMixer != nil && share >= 0 {
			words := t.words[index*t.stride+part.offset:]
			part.sampleMixer.Store([]layout.Mixing{{Value: view}}, words, words[t.stride:], share)
			continue
		}
		words := ip.pathAt(t, index, part.view, at)
		if t.ease.left > 0 {
			part.Layout.AddGaps(words, t.ease.gaps[ip.starts[part.view]:], t.ease.left/t.ease.length)
		}
		w.Show(e, part.Component, words)
	}
}

// isReadyToShow reports whether e is alive, has no predicted removal, and has the views of a set and no other.
func (ip *Interpolator) isReadyToShow(e arche.Entity, set *viewSet) bool {
	if !ip.world.Alive(e) {
		return false
	}
	mask := ip.world.Mask(e)
	return mask.Contains(&set.views) && !mask.ContainsAny(&set.unwanted)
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
