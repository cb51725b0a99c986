package state

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// Group is up to [layout.MaxWatched] entities of one shape, with the addresses of their components. It is valid until
// one of them moves to another row or archetype, or its archetype grows. Any of those moves all of the entity's
// components.
type Group struct {
	Shape    *Shape
	Entities []arche.Entity
	// watches has one for each part. It is empty where reading the entities one by one is as fast, or is the only way.
	watches []layout.Watch
}

// Reset makes g the group of these entities, which have all of shape's components.
func (g *Group) Reset(entities []arche.Entity, shape *Shape) {
	g.Shape, g.Entities, g.watches = shape, entities, g.watches[:0]
}

// Poll reports whether the words of a group that has no tails may have changed since [World.Reload] last ran.
func (w *World) Poll(g *Group) (mayHaveChanged bool) {
	if !g.Shape.fixedOnly || len(g.Entities) == 1 {
		return true
	}
	if len(g.watches) == 0 {
		w.watch(g)
	}
	for i := range g.watches {
		mayHaveChanged = g.watches[i].Poll() || mayHaveChanged
	}
	return mayHaveChanged
}

func (w *World) watch(g *Group) {
	g.watches = slices.Grow(g.watches, len(g.Shape.Parts))[:len(g.Shape.Parts)]
	for i, part := range g.Shape.Parts {
		g.watches[i].Reset(part.Layout, g.Shape.Form)
		for _, e := range g.Entities {
			g.watches[i].Add(w.GetUnchecked(e, part.ID))
		}
	}
}

// Reload brings a group's words up to date, after a [World.Poll]. It returns which of its entities have changed,
// and for which of those [Shape.Turned] is true, as one bit for each entity.
func (w *World) Reload(words []uint64, g *Group) (changed, turned uint64) {
	shape, stride := g.Shape, len(g.Shape.Slots)
	if len(g.watches) == 0 {
		for k, e := range g.Entities {
			stored := words[k*stride:][:stride]
			w.words = w.Append(w.words[:0], e, shape)
			if slices.Equal(w.words, stored) {
				continue
			}
			changed |= 1 << k
			if shape.Turned(w.words, stored) {
				turned |= 1 << k
			}
			copy(stored, w.words)
		}
		return changed, turned
	}
	w.words = slices.Grow(w.words[:0], stride)[:stride]
	for i := range g.watches {
		from := shape.Parts[i].From
		g.watches[i].Reload(words[from:], stride, w.words[from:], w.Context)
	}
	for i, set := range w.words {
		changed |= set
		if !shape.Slots[i].IsMotion {
			turned |= set
		}
	}
	return changed, turned
}
