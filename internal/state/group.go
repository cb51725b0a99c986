package state

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// Group is up to [layout.MaxWatched] entities of one shape, and where their components are. It holds until one of them
// moves to another row or archetype, or its archetype grows: all of which change the address of each of its components.
type Group struct {
	Shape    *Shape
	Entities []arche.Entity
	// watches has one for each part, if that pays.
	watches []layout.Watch
}

// Reset makes g the group of these entities, which have all of shape's components.
func (g *Group) Reset(entities []arche.Entity, shape *Shape) {
	g.Shape, g.Entities, g.watches = shape, entities, g.watches[:0]
}

// Poll reports whether the words of a group that has no tails may have changed since [World.Reload] last ran.
func (w *World) Poll(g *Group) (due bool) {
	if !g.Shape.plain || len(g.Entities) == 1 {
		return true
	}
	if len(g.watches) == 0 {
		w.watch(g)
	}
	for i := range g.watches {
		due = g.watches[i].Poll() || due
	}
	return due
}

// Prefetch asks for the memory that [World.Poll] will need.
func (g *Group) Prefetch() {
	for i := range g.watches {
		g.watches[i].Prefetch()
	}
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
// and which of those have [Shape.Turned].
func (w *World) Reload(words []uint64, g *Group) (changed, turned uint64) {
	shape, stride := g.Shape, len(g.Shape.Slots)
	if len(g.watches) == 0 {
		for k, e := range g.Entities {
			held := words[k*stride:][:stride]
			w.words = w.Append(w.words[:0], e, shape)
			if slices.Equal(w.words, held) {
				continue
			}
			changed |= 1 << k
			if shape.Turned(w.words, held) {
				turned |= 1 << k
			}
			copy(held, w.words)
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
		if shape.Slots[i].Guess == Steady {
			turned |= set
		}
	}
	return changed, turned
}
