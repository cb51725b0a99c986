// Package view sets the views of watched entities, by interpolating between the values that the server has sent. The mirror
// keeps a [Track] for each entity and a [SharedTrack] for each block, and passes them to an [Interpolator].
//
// A track says, for each time, which viewed components its entity had and what they held. So an entity, and each of
// its components, is drawn from the first snapshot that had it until the first that did not.
package view

import "slices"

const (
	// A track has room for leastSamples at first. maxSamples bounds what it keeps while nothing is drawn.
	leastSamples, maxSamples = 8, 96
	// samplesBehind is how many are kept before the one that is drawn. An extrapolation needs that many.
	samplesBehind = 2
)

// Track is an entity's recent viewed components.
type Track struct {
	// samples are in order of tick. Sample i has its exact fixed words at words[i*stride:]. Both slices have room for
	// the same number of samples.
	samples []sample
	words   []uint64
	stride  int
	// cursor is the index of the sample that was last drawn, or zero.
	cursor int

	// drawnAt is the time that was last shown, if wasDrawn, and drawnTeleports the entity's teleport count then.
	drawnAt        float64
	drawnTeleports uint8
	wasDrawn       bool
	// extendsBackwards is whether the first sample also stands for all earlier times.
	extendsBackwards bool

	delay budgetDelay
	ease  easing
}

// sample is an entity at one snapshot.
type sample struct {
	tick int64
	// set is nil if the snapshot lacked the entity.
	set       *viewSet
	teleports uint8
	// returned is whether the entity has been out of sight since the sample before.
	returned bool
}

// leadsTo reports whether the entity moved from s to next with no teleport or absence between them.
func (s *sample) leadsTo(next *sample) bool {
	return s.set != nil && next.set != nil && s.teleports == next.teleports && !next.returned
}

// Clear empties the track for another entity, and keeps its memory.
func (t *Track) Clear() {
	*t = Track{samples: t.samples[:0], words: t.words, stride: t.stride, ease: easing{gaps: t.ease.gaps}}
}

// ShowAtOnce has the entity drawn even before its first sample. It is for one that is known to be older than that.
func (t *Track) ShowAtOnce() { t.extendsBackwards = true }

// IsWaiting reports whether the entity has viewed components, but is not drawn because its time has yet to come.
func (t *Track) IsWaiting() bool {
	return !t.wasDrawn && len(t.samples) > 0 && t.newest().set != nil && t.newest().set.width > 0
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
	// It ends at the first snapshot that lacked it. Later ones that lack it too must not put that off.
	end := len(t.samples) - 1
	for end > 0 && t.samples[end].set == nil && t.samples[end-1].set == nil {
		end--
	}
	return end >= 0 && t.ease.cause != wasPredicted && viewTick-t.delay.ticks < float64(t.samples[end].tick)
}

func (t *Track) newest() *sample { return &t.samples[len(t.samples)-1] }

// wordsOf returns the words of one component of the sample at an index, or nil if the sample lacks that component.
func (t *Track) wordsOf(index, view, fields int) []uint64 {
	set := t.samples[index].set
	if set == nil || set.offsets[view] < 0 {
		return nil
	}
	return t.words[index*t.stride+set.offsets[view]:][:fields:fields]
}

// indexAt returns the index of the sample in force at a time, or -1 if the time is before the track.
func (t *Track) indexAt(at float64) int {
	samples, index := t.samples, t.cursor
	for index < len(samples) && float64(samples[index].tick) <= at {
		index++
	}
	for index > 0 && float64(samples[index-1].tick) > at {
		index--
	}
	if index == 0 && t.extendsBackwards && len(samples) > 0 {
		return 0
	}
	return index - 1
}

// insert adds a sample, and returns its index for the caller to fill its words. Samples may come in any order.
// It returns -1 if the track has one of that tick, or has no use for one so old.
func (t *Track) insert(s sample) int {
	if len(t.samples) == cap(t.samples) {
		t.makeRoom()
	}
	end := len(t.samples)
	index := end
	for index > 0 && t.samples[index-1].tick > s.tick {
		index--
	}
	if index > 0 && t.samples[index-1].tick == s.tick || index == 0 && end > 0 && t.extendsBackwards {
		return -1
	}
	// If the last frame was drawn between the samples that this one comes between, it was a guess.
	if index > 0 && float64(t.samples[index-1].tick) < t.drawnAt && t.wasDrawn && s.set != nil &&
		(index == end || t.drawnAt < float64(t.samples[index].tick)) {
		t.ease.cause = max(t.ease.cause, pathChanged)
	}
	t.samples = t.samples[:end+1]
	if index < end {
		copy(t.samples[index+1:], t.samples[index:])
		copy(t.words[(index+1)*t.stride:], t.words[index*t.stride:end*t.stride])
	}
	t.samples[index] = s
	return index
}

// makeRoom drops the samples that will not be drawn again, or else grows the track. Dropping them only when it is full is
// cheaper than dropping one in each frame.
func (t *Track) makeRoom() {
	if n := max(t.cursor-samplesBehind, len(t.samples)+1-maxSamples); n > 0 {
		copy(t.words, t.words[n*t.stride:])
		t.samples = t.samples[:copy(t.samples, t.samples[n:])]
		t.cursor, t.extendsBackwards = max(0, t.cursor-n), true
	}
	if room := cap(t.samples); len(t.samples) == room {
		t.resize(min(max(leastSamples, 2*room), maxSamples), t.stride)
	}
}

// resize moves the track to new memory, for so many samples of so many words.
func (t *Track) resize(samples, stride int) {
	words := make([]uint64, samples*stride)
	for i := range t.samples {
		copy(words[i*stride:], t.words[i*t.stride:][:t.stride])
	}
	t.samples, t.words, t.stride = append(make([]sample, 0, samples), t.samples...), words, stride
}
