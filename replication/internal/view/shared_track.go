package view

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/replication/internal/store"
)

// maxSharedSamples bounds the pages that a shared track keeps while nothing is drawn.
const maxSharedSamples = 24

// SharedTrack is the recent versions of a block. Most entities are in every one of them, and go from each to the next with
// nothing else happening. Such an entity needs no samples of its own: it joins the shared track, which draws it straight
// from the pages, just as its own track would. Before anything else happens to it, it leaves, and takes the samples along.
type SharedTrack struct {
	// samples are in order of tick. They are in few while the whole block rests, and otherwise in many.
	samples []SharedSample
	few     [2]SharedSample
	many    *[maxSharedSamples]SharedSample
	delay   budgetDelay
	// drawnAt is the time of the last frame, less the delay.
	drawnAt float64
}

// SharedSample is a block at one snapshot.
type SharedSample struct {
	Tick int64
	Page *store.Page
	// Steady entities were in the sample before too, with the same shape, and have neither teleported nor been out of sight
	// since. Changed entities had another value there.
	Steady, Changed uint64
}

// Span is the two samples of a shared track that a frame lies between.
type Span struct {
	// Drawable entities can be drawn from the shared track. Of those, the views of the Still ones will stay as they are
	// until a sample changes them.
	Drawable, Still uint64

	// index is that of the first of the two samples.
	index    int
	from, to *store.Page
	share    float64
}

// ClearShared empties a shared track.
func (ip *Interpolator) ClearShared(s *SharedTrack) {
	s.dropFirst(len(s.samples))
	ip.moveSamples(s, false)
}

func (s *SharedTrack) dropFirst(n int) {
	for i := range n {
		s.samples[i].Page.Release()
	}
	s.samples = slices.Delete(s.samples, 0, n)
}

func (s *SharedTrack) newestTick() int64 { return s.samples[len(s.samples)-1].Tick }

// Delay is how many ticks behind the view time the track's entities are drawn.
func (s *SharedTrack) Delay() float64 { return s.delay.ticks }

// MustLeave returns the entities that have to leave before a sample is added, given those that have long been still.
func (s *SharedTrack) MustLeave(next SharedSample, still uint64) uint64 {
	leaving := ^next.Steady
	if len(s.samples) > 0 && s.drawnAt > float64(s.newestTick()) {
		// These were drawn standing still when they had begun to move, so they have to ease.
		leaving |= next.Changed
	}
	if len(s.samples) == maxSharedSamples {
		leaving |= ^still
	}
	return leaving
}

// AddShared gives a shared track a sample that is newer than all that it has had. If all of the block's entities rest, the
// earlier samples say nothing more, and only one is kept.
func (ip *Interpolator) AddShared(s *SharedTrack, next SharedSample, allRest bool) {
	s.delay.noteSample(&ip.snapshots, len(s.samples) == 0)
	room := maxSharedSamples
	if allRest {
		room = len(s.few)
	}
	// One sample is kept before the one that is drawn, for an entity that leaves to extrapolate.
	old := max(0, len(s.samples)+1-room)
	for old+2 < len(s.samples) && float64(s.samples[old+2].Tick) <= s.drawnAt {
		old++
	}
	s.dropFirst(old)
	ip.moveSamples(s, !allRest)
	next.Page.Retain()
	s.samples = append(s.samples, next)
}

// moveSamples moves a track's samples to many or to few, unless they are there.
func (ip *Interpolator) moveSamples(s *SharedTrack, toMany bool) {
	samples := s.samples
	switch {
	case toMany && s.many == nil:
		s.many = ip.spareSamples.Take()
		s.samples = append(s.many[:0], samples...)
		clear(samples)
	case !toMany && s.many != nil:
		s.samples = append(s.few[:0], samples...)
		clear(samples)
		ip.spareSamples.Put(s.many)
		s.many = nil
	case samples == nil:
		s.samples = s.few[:0]
	}
}

// Replenish fits the memory of the shared tracks to what they have needed lately.
func (ip *Interpolator) Replenish() { ip.spareSamples.Replenish() }

// Advance moves a shared track on to the frame's time.
func (ip *Interpolator) Advance(s *SharedTrack) {
	ip.advanceDelay(&s.delay)
	s.drawnAt = ip.viewTick - s.delay.ticks
}

// Span returns where the frame lies in the track. Call it after [Interpolator.Advance].
func (s *SharedTrack) Span() Span {
	last := len(s.samples) - 1
	steady, changed := store.AllRows, uint64(0)
	for index := last; index >= 0; index-- {
		here := &s.samples[index]
		steady, changed = steady&here.Steady, changed|here.Changed
		past := s.drawnAt - float64(here.Tick)
		if past < 0 {
			continue
		}
		// Past the newest sample, what moves has to be extrapolated, which only its own track does.
		span := Span{Drawable: steady &^ changed, Still: steady &^ changed, index: index, from: here.Page, to: here.Page}
		if index < last {
			next := &s.samples[index+1]
			span.Drawable, span.to, span.share = steady, next.Page, past/float64(next.Tick-here.Tick)
		}
		return span
	}
	return Span{}
}

// Join empties the track of a drawable entity that has just been shown, if the shared track would draw the same from now
// on. It reports whether it has.
func (ip *Interpolator) Join(s *SharedTrack, span *Span, t *Track, e arche.Entity) bool {
	if len(t.samples) == 0 {
		return true
	}
	isOnPath := t.wasDrawn && t.ease.cause == onPath && t.ease.left == 0 && t.delay == s.delay
	hasSameSamples := t.samples[t.cursor].tick == s.samples[span.index].Tick && len(t.samples)-t.cursor == len(s.samples)-span.index
	if !isOnPath || !hasSameSamples || !ip.isReadyToShow(e, t.samples[t.cursor].set) {
		return false
	}
	t.samples, t.cursor = t.samples[:0], 0
	return true
}

// Leave fills the track of an entity that has joined a shared track, as if it never had. bit is the entity's in its block.
func (ip *Interpolator) Leave(s *SharedTrack, bit uint64, t *Track) {
	first := len(s.samples) - 1
	for first > 0 && s.samples[first].Steady&bit != 0 {
		first--
	}
	cause := t.ease.cause
	for _, sample := range s.samples[first:] {
		ip.addValue(t, sample.Tick, sample.Page.ValueOf(bit), false)
	}
	t.ease.cause, t.extendsBackwards = cause, len(t.samples) > 0
	t.delay, t.drawnAt = s.delay, s.drawnAt
}

// ShowShared sets the views of a set of drawable entities, which are listed in order. It returns those that it has left
// alone, because they have to leave first.
func (ip *Interpolator) ShowShared(span *Span, members uint64, entities []arche.Entity) (leaving uint64) {
	// Neighbours of one shape are drawn together.
	set, n := ip.lastSet, 0
	for _, e := range entities {
		bit := members & -members
		members ^= bit
		from := span.from.Row(bit)
		if from.Shape != set.shape {
			ip.showRun(span, set, n)
			set, n = ip.setOf(from.Shape), 0
		}
		if !ip.isReadyToShow(e, set) {
			leaving |= bit
			continue
		}
		ip.entities[n], ip.mixings[n].A, ip.mixings[n].B = e, from.From, span.to.Row(bit).From
		n++
	}
	ip.showRun(span, set, n)
	return leaving
}

// showRun sets the views of the first n entities in the scratch, which all have one set.
func (ip *Interpolator) showRun(span *Span, set *viewSet, n int) {
	w, entities, mixings := ip.world, ip.entities[:n], ip.mixings[:n]
	for i := 0; n > 0 && i < len(set.parts); i++ {
		part := &set.parts[i]
		if part.valueMixer != nil {
			for k, e := range entities {
				mixings[k].Value = w.GetUnchecked(e, part.ViewID)
			}
			part.valueMixer.Store(mixings, span.from.Words[part.from:], span.to.Words[part.from:], span.share)
			continue
		}
		words, now, then := ip.words[:part.fields], ip.shown[:part.fields], ip.next[:part.fields]
		for k, e := range entities {
			part.load(now, span.from.Words[mixings[k].A:])
			copy(words, now)
			if part.Interpolate {
				part.load(then, span.to.Words[mixings[k].B:])
				w.MixWords(part.view, words, now, then, span.share)
			}
			w.Show(e, part.Component, words)
		}
	}
}

// IsJudged reports whether a test wants a claim for each entity in this frame.
func (ip *Interpolator) IsJudged() bool { return ip.ledger != nil }

// RecordShared notes for a test that e's views show the time of a shared track.
func (ip *Interpolator) RecordShared(s *SharedTrack, e arche.Entity) {
	ip.ledger[e] = drawn.Claim{Tick: s.drawnAt, Newest: s.newestTick()}
}
