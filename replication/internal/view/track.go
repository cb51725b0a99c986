// Package view sets the views of watched entities, by interpolating between the values that the server has sent. It knows
// nothing of packets or blocks: the mirror keeps a [Track] for each entity, and passes it to an [Interpolator].
//
// A track says, for each time, which viewed components its entity had and what they held. So an entity, and each of
// its components, is drawn from the first snapshot that had it until the first that did not.
package view

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
)

// maxSamples bounds what a track keeps while nothing is drawn.
const maxSamples = 96

// Track is an entity's recent viewed components.
type Track struct {
	// samples are in order of tick. words has the exact fixed words of each, in the same order.
	samples []sample
	words   []uint64
	// extendsBackwards is whether the first sample also stands for all earlier times.
	extendsBackwards bool
	// lastShape is that of the last value to be added, and lastSet its viewed components.
	lastShape *state.Shape
	lastSet   *viewSet

	// drawnAt is the time that was last shown, if wasDrawn, and drawnTeleports the entity's teleport count then.
	drawnAt        float64
	drawnTeleports uint64
	wasDrawn       bool

	ease  easing
	delay budgetDelay
}

// sample is an entity at one snapshot.
type sample struct {
	tick int64
	// set is nil if the snapshot lacked the entity.
	set       *viewSet
	teleports uint64
	// returned is whether it has been out of sight since the sample before.
	returned bool
}

// viewSet is the viewed components of one shape.
type viewSet struct {
	// offsets has where each of the world's viewed components starts in a sample's words, or -1 if the set lacks it.
	offsets []int
	width   int
	// views has the IDs of their View components.
	views arche.Mask
}

func (s *sample) width() int {
	if s.set == nil {
		return 0
	}
	return s.set.width
}

// leadsTo reports whether the entity moved from s to next with no teleport or absence between them.
func (s *sample) leadsTo(next *sample) bool {
	return s.set != nil && next.set != nil && s.teleports == next.teleports && !next.returned
}

// Clear empties the track for another entity, and keeps its memory.
func (t *Track) Clear() {
	*t = Track{samples: t.samples[:0], words: t.words[:0], ease: easing{gaps: t.ease.gaps}}
}

// ShowAtOnce has the entity drawn even before its first sample. It is for one that is known to be older than that.
func (t *Track) ShowAtOnce() { t.extendsBackwards = true }

// IsWaiting reports whether the entity has viewed components, but is not drawn because its time has yet to come.
func (t *Track) IsWaiting() bool {
	return !t.wasDrawn && len(t.samples) > 0 && t.samples[len(t.samples)-1].width() > 0
}

// ReturnsAfter reports whether the entity was out of sight just after tick, and is waiting for the view time to reach its
// return. An event of that tick need not wait for it: there will be no view to show the event on.
func (ip *Interpolator) ReturnsAfter(t *Track, tick int64) bool {
	at := slices.IndexFunc(t.samples, func(s sample) bool { return s.tick >= tick && s.set != nil && float64(s.tick) > ip.viewTick })
	if !t.IsWaiting() || at < 0 {
		return false
	}
	wasAway := t.samples[at].returned || at > 0 && t.samples[at-1].set == nil
	return wasAway && t.samples[at].tick >= tick+ip.snapshots.interval
}

// Delay is how many ticks behind the view time the entity is drawn.
func (t *Track) Delay() float64 { return t.delay.ticks }

// HasMoreToShow reports whether the entity, which the server no longer sends, is still to be drawn.
func (t *Track) HasMoreToShow(viewTick float64) bool {
	return len(t.samples) > 0 && t.ease.cause != wasPredicted && viewTick-t.delay.ticks < float64(t.samples[len(t.samples)-1].tick)
}

// wordsOf returns the words of one component of the sample at an index, or nil if it lacks that.
func (t *Track) wordsOf(index, view, fields int) []uint64 {
	set := t.samples[index].set
	if set == nil || set.offsets[view] < 0 {
		return nil
	}
	return t.words[t.startOf(index)+set.offsets[view]:][:fields:fields]
}

func (t *Track) startOf(index int) (start int) {
	for i := range index {
		start += t.samples[i].width()
	}
	return start
}

// indexAt returns that of the sample in force at a time, or -1 if the time is before the track.
func (t *Track) indexAt(at float64) int {
	index := -1
	for index+1 < len(t.samples) && float64(t.samples[index+1].tick) <= at {
		index++
	}
	if index < 0 && t.extendsBackwards && len(t.samples) > 0 {
		return 0
	}
	return index
}

// insert adds a sample, unless the track has one of that tick. Samples may come in any order.
func (t *Track) insert(s sample, words []uint64) {
	index := len(t.samples)
	for index > 0 && t.samples[index-1].tick > s.tick {
		index--
	}
	if index > 0 && t.samples[index-1].tick == s.tick || index == 0 && len(t.samples) > 0 && t.extendsBackwards {
		return
	}
	// If the last frame was drawn between the samples that this one comes between, it was a guess.
	if t.wasDrawn && s.set != nil && index > 0 && float64(t.samples[index-1].tick) < t.drawnAt &&
		(index == len(t.samples) || t.drawnAt < float64(t.samples[index].tick)) {
		t.ease.cause = max(t.ease.cause, pathChanged)
	}
	t.words = slices.Insert(t.words, t.startOf(index), words...)
	t.samples = slices.Insert(t.samples, index, s)
	if len(t.samples) > maxSamples {
		t.dropFirst(1)
	}
}

// dropBefore drops the samples that no time from at onward needs. An extrapolation needs three.
func (t *Track) dropBefore(at float64) { t.dropFirst(t.indexAt(at) - 2) }

func (t *Track) dropFirst(n int) {
	if n > 0 {
		t.words = t.words[:copy(t.words, t.words[t.startOf(n):])]
		t.samples = t.samples[:copy(t.samples, t.samples[n:])]
		t.extendsBackwards = true
	}
}
