// Package view sets the views of watched entities, by interpolating between the values that the server has sent. It knows
// nothing of packets or blocks: the mirror keeps a [Track] for each entity, and passes it to an [Interpolator].
package view

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
)

// maxSamples bounds what a track keeps while nothing is drawn.
const maxSamples = 96

// Track is a watched entity's recent viewed components, as exact words, oldest first.
type Track struct {
	// viewed is the components that each sample has, and stride is how many of words each sample takes.
	viewed  state.Set
	shape   *state.Shape
	stride  int
	samples []sample
	words   []uint64
	// since is the oldest tick that a new sample may have.
	since int64
}

type sample struct {
	tick      int64
	teleports uint64
}

// Clear drops all samples.
func (t *Track) Clear() { t.Restart(0) }

// Restart drops all samples, and ignores any that come later with a tick before since.
func (t *Track) Restart(since int64) { t.samples, t.words, t.since = t.samples[:0], t.words[:0], since }

func (t *Track) drop(n int) {
	t.samples, t.words = slices.Delete(t.samples, 0, n), slices.Delete(t.words, 0, n*t.stride)
}

// fraction returns where at lies between the first sample, 0, and the second, 1. It exceeds 1 when extrapolating, by at most
// ahead ticks. Across a teleport it is 0 or 1.
func (t *Track) fraction(at, ahead float64) float64 {
	if len(t.samples) == 1 {
		return 0
	}
	a, b := t.samples[0], t.samples[1]
	if a.teleports != b.teleports {
		if at < float64(b.tick) {
			return 0
		}
		return 1
	}
	return max(0, min(at, float64(b.tick)+ahead)-float64(a.tick)) / float64(b.tick-a.tick)
}
