package view

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/replication/internal/store"
)

const (
	// leastEaseSeconds is how long a view takes to get back to its path.
	leastEaseSeconds = 0.2
	// longestEaseFrame is the most seconds that one frame counts for, since the view time leaps after an outage.
	longestEaseFrame = 0.05
)

// easeCause is why a view may be off its path. A later one overrides an earlier.
type easeCause uint8

const (
	onPath easeCause = iota
	// pathChanged means that a sample has come for a time that was already drawn.
	pathChanged
	wasPredicted
)

// easing takes a view from where it was drawn to its path, evenly and in a finite time.
type easing struct {
	// cause is set until the next frame starts to ease.
	cause easeCause
	// gaps has, for every field of every viewed component, how far from the path it was drawn.
	gaps []float64
	// The ease takes length ticks, of which left remain.
	length, left float64
	isHandover   bool
}

func (e *easing) advance(ticks float64, teleported bool) {
	e.left = max(0, e.left-ticks)
	if teleported {
		e.left = 0
	}
}

func (e *easing) reason() drawn.Ease {
	switch {
	case e.left == 0:
		return drawn.NotEased
	case e.isHandover:
		return drawn.Handover
	}
	return drawn.Overshoot
}

// startEase measures how far e's views are from its path, once the track has a cause to ease.
func (ip *Interpolator) startEase(t *Track, e arche.Entity) {
	w, ease := ip.world, &t.ease
	cause := ease.cause
	ease.cause = onPath
	length := leastEaseSeconds * float64(w.TickRate)
	if cause == wasPredicted {
		t.drawnAt = ip.viewTick - ip.frameTicks
		// The prediction drew it ahead of the view time. If the ease lasts twice that gap, the entity goes on at half
		// speed until the view time has caught up. A shorter ease would stop it, or draw it going backwards.
		if tick := simulationTick(w.World); tick != nil {
			length = max(length, 2*(float64(ecs.NetTick(tick))-t.drawnAt))
		}
	}
	ease.isHandover = cause == wasPredicted || ease.isHandover && ease.left > 0
	length = max(length, ease.left)
	ease.gaps, ease.left = store.Zeroed(ease.gaps, ip.fields), 0
	index := t.indexAt(t.drawnAt)
	if index < 0 || t.samples[index].teleports != t.drawnTeleports {
		return
	}
	for view, c := range w.Viewed {
		shown := w.GetUnchecked(e, c.ViewID)
		if shown == nil || t.wordsOf(index, view, len(c.Fields)) == nil || !c.Interpolate && cause == pathChanged {
			continue
		}
		words, gaps := ip.shown[:len(c.Fields)], ease.gaps[ip.starts[view]:][:len(c.Fields)]
		c.Layout.Load(words, shown, layout.Exact, w.Context)
		distance := c.Layout.Gaps(gaps, words, ip.pathAt(t, index, view, t.drawnAt))
		if c.SnapBeyond > 0 && distance > c.SnapBeyond {
			clear(gaps)
		} else if distance > 0 {
			ease.length, ease.left = length, length
		}
	}
}

// simulationTick returns the world's Tick, or nil if it has none.
func simulationTick(w *arche.World) *ecs.Tick {
	tick, _ := w.Resources().Get(arche.ResourceID[ecs.Tick](w)).(*ecs.Tick)
	return tick
}
