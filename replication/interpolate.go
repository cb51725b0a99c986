package replication

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
)

// maxSamples bounds what a track keeps while nothing is drawn.
const maxSamples = 96

// track is a watched entity's recent viewed components, as exact words, oldest first.
type track struct {
	// viewed is the components in each sample, and stride their words.
	viewed  state.Set
	shape   *state.Shape
	stride  int
	samples []sample
	words   []uint64
	// since is the tick before which samples no longer count.
	since int64
}

type sample struct {
	tick      int64
	teleports uint64
}

func (t *track) clear() { t.restart(0) }

func (t *track) restart(since int64) { t.samples, t.words, t.since = t.samples[:0], t.words[:0], since }

func (t *track) drop(n int) {
	t.samples, t.words = slices.Delete(t.samples, 0, n), slices.Delete(t.words, 0, n*t.stride)
}

func (m *Mirror) sample(r *replica, tick int64, value state.Value) {
	t := &r.track
	if value.Shape != t.shape {
		var viewed state.Set
		stride := 0
		for _, c := range m.world.Viewed {
			if value.Shape.Set.Has(c.Index) {
				viewed.Add(c.Index)
				stride += len(c.Fields)
			}
		}
		if viewed != t.viewed {
			if tick < r.tick {
				return
			}
			t.clear()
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
	m.words = zeroed(m.words, t.stride)
	words := m.words
	for piece := range value.Pieces() {
		if piece.HasView() {
			state.ExactWords(words[:len(piece.Fixed)], piece, value.Shape.Form)
			words = words[len(piece.Fixed):]
		}
	}
	t.samples = slices.Insert(t.samples, at, sample{tick, m.world.TeleportsIn(value)})
	t.words = slices.Insert(t.words, at*t.stride, m.words...)
	if len(t.samples) > maxSamples {
		t.drop(1)
	}
}

// Interpolate sets the views of watched entities to a tick with a fraction. Past an entity's newest value it
// extrapolates for at most ahead ticks, then holds.
func (m *Mirror) Interpolate(at, ahead float64) {
	if len(m.world.Viewed) == 0 {
		return
	}
	for r := range m.watched() {
		if t := &r.track; len(t.samples) > 0 && m.world.Alive(r.entity) {
			passed := 0
			for passed+2 < len(t.samples) && float64(t.samples[passed+1].tick) <= at {
				passed++
			}
			t.drop(passed)
			m.show(r, t.share(at, ahead))
		}
	}
}

// share is how far at is from the first sample to the second.
func (t *track) share(at, ahead float64) float64 {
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

func (m *Mirror) show(r *replica, share float64) {
	t := &r.track
	from, to, newest := t.words, t.words[min(1, len(t.samples)-1)*t.stride:], t.words[len(t.words)-t.stride:]
	at := 0
	for view, c := range m.world.Viewed {
		if !t.viewed.Has(c.Index) {
			continue
		}
		end := at + len(c.Fields)
		if c.Interpolate {
			m.words = zeroed(m.words, end-at)
			m.world.MixWords(view, m.words, from[at:end], to[at:end], share)
			m.world.Show(r.entity, c, m.words)
		} else {
			m.world.Show(r.entity, c, newest[at:end])
		}
		at = end
	}
}
