package view

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// Interpolator fills tracks and sets views from them. One serves all of a world's entities.
type Interpolator struct {
	world *state.World
	// words is scratch.
	words []uint64
}

// NewInterpolator returns an interpolator for the viewed components of a world.
func NewInterpolator(world *state.World) Interpolator { return Interpolator{world: world} }

// Add gives a track the value that its entity had at a tick. Values may come in any order: late says that the entity
// already has a newer one. A value with other viewed components than the track's restarts it, unless it is late.
func (ip *Interpolator) Add(t *Track, tick int64, value state.Value, late bool) {
	if value.Shape != t.shape {
		var viewed state.Set
		stride := 0
		for _, c := range ip.world.Viewed {
			if value.Shape.Set.Has(c.Index) {
				viewed.Add(c.Index)
				stride += len(c.Fields)
			}
		}
		if viewed != t.viewed {
			if late {
				return
			}
			t.Clear()
		}
		t.shape, t.viewed, t.stride = value.Shape, viewed, stride
	}
	at := len(t.samples)
	for at > 0 && t.samples[at-1].tick > tick {
		at--
	}
	if t.viewed == (state.Set{}) || tick < t.since || at > 0 && t.samples[at-1].tick == tick {
		return
	}
	ip.words = store.Zeroed(ip.words, t.stride)
	words := ip.words
	for piece := range value.Pieces() {
		if piece.HasView() {
			state.ExactWords(words[:len(piece.Fixed)], piece, value.Shape.Form)
			words = words[len(piece.Fixed):]
		}
	}
	t.samples = slices.Insert(t.samples, at, sample{tick, ip.world.TeleportsIn(value)})
	t.words = slices.Insert(t.words, at*t.stride, ip.words...)
	if len(t.samples) > maxSamples {
		t.drop(1)
	}
}

// Show sets e's views to the tick at, which has a fraction, and drops the samples that are no longer needed.
// Past the newest sample it extrapolates for at most ahead ticks, then holds.
func (ip *Interpolator) Show(t *Track, e arche.Entity, at, ahead float64) {
	if len(t.samples) == 0 || !ip.world.Alive(e) {
		return
	}
	passed := 0
	for passed+2 < len(t.samples) && float64(t.samples[passed+1].tick) <= at {
		passed++
	}
	t.drop(passed)
	ip.setViews(t, e, t.fraction(at, ahead))
}

// setViews mixes the first two samples into e's views. A component that is not interpolated shows the newest sample.
func (ip *Interpolator) setViews(t *Track, e arche.Entity, fraction float64) {
	from, to, newest := t.words, t.words[min(1, len(t.samples)-1)*t.stride:], t.words[len(t.words)-t.stride:]
	at := 0
	for view, c := range ip.world.Viewed {
		if !t.viewed.Has(c.Index) {
			continue
		}
		end := at + len(c.Fields)
		if c.Interpolate {
			ip.words = store.Zeroed(ip.words, end-at)
			ip.world.MixWords(view, ip.words, from[at:end], to[at:end], fraction)
			ip.world.Show(e, c, ip.words)
		} else {
			ip.world.Show(e, c, newest[at:end])
		}
		at = end
	}
}
