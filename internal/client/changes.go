package client

import (
	"fmt"
	"iter"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
)

// Change has the fields of the root package's, which documents them.
type Change struct {
	Entity arche.Entity
	Value  unsafe.Pointer
	Added  bool

	heard *heardValue
}

// Ranges walks the ranges of indexes that have changed in the slice or the array with this path.
func (c Change) Ranges(path string) iter.Seq2[int, int] {
	if c.heard == nil {
		return func(func(from, to int) bool) {}
	}
	component := c.heard.now.Shape.Parts[0].Component
	now, _ := c.heard.now.Piece(component)
	var before *layout.Words
	if old, found := c.heard.before.Piece(component); found && !c.Added {
		before = &layout.Words{Fixed: old.Fixed, Tail: old.Tail}
	}
	ranges, found := component.Layout.ChangedRanges(path, before, layout.Words{Fixed: now.Fixed, Tail: now.Tail}, c.heard.now.Shape.Ropes)
	if !found {
		panic(fmt.Sprintf("archenet: %s sends no slice or array with the path %q: give the field's path, without the type's name. A map has no ranges", component.Name, path))
	}
	return ranges
}

// Changes tells the game which components differ from what it last heard. It keeps the words that each hook has heard,
// and compares them with the world only where they may differ: on the entities that the mirror has stored, and on those
// that are predicted.
type Changes struct {
	world     *state.World
	listeners []*changeListener
	// stored has the entities that the mirror has written since the last frame. It may repeat them.
	stored []arche.Entity
	// predicted match the entities that any tick may have written.
	predicted [2]arche.Mask
	networked arche.Mask
	// found waits between collect and deliver.
	found  []foundChange
	loaded state.Value
}

// changeListener is one of the game's hooks.
type changeListener struct {
	component *state.Component
	// only selects the component alone.
	only *state.Selection
	hook func(Change)
	// heard has the component's last words for each entity, by arche's index of it. A resource is at zero.
	heard []*heardValue
	spare []*heardValue
	// isNew is true until it has been told of all that was there before it.
	isNew bool
}

type heardValue struct {
	entity arche.Entity
	// now is what the hook is told of, and before what it had heard until then.
	now, before state.Value
}

type foundChange struct {
	listener    *changeListener
	heard       *heardValue
	entity      arche.Entity
	added, gone bool
}

// NewChanges returns the changes of a client's world. They cost nothing until the first Listen.
func NewChanges(w *state.World) *Changes {
	history, blending := arche.ComponentID[prediction.History](w.World), arche.ComponentID[prediction.Blending](w.World)
	return &Changes{world: w, predicted: [2]arche.Mask{arche.All(history), arche.All(blending)}, networked: arche.All(w.IDs.Networked)}
}

// Listen adds a hook. In the next frame it hears of every such component that the world has.
func (c *Changes) Listen(component *state.Component, hook func(Change)) {
	only := c.world.Select(layout.Exact, func(other *state.Component) bool { return other == component })
	c.listeners = append(c.listeners, &changeListener{component: component, only: only, hook: hook, isNew: true})
	c.world.OnMirrored = func(entities []arche.Entity) { c.stored = append(c.stored, entities...) }
}

// collect finds the changes. It runs while the world is as the systems see it, with nothing put back for drawing.
func (c *Changes) collect() {
	for _, l := range c.listeners {
		if l.isNew {
			l.isNew = false
			c.compareAll(l, c.world.Matches(&c.networked))
			continue
		}
		c.compareAll(l, c.stored)
		for i := range c.predicted {
			c.compareAll(l, c.world.Matches(&c.predicted[i]))
		}
	}
	c.stored = c.stored[:0]
}

func (c *Changes) compareAll(l *changeListener, entities []arche.Entity) {
	w := c.world
	for _, e := range entities {
		// An entity that is only kept to be drawn lacks Networked, and has its last change when it disappears.
		if w.Alive(e) && w.HasUnchecked(e, w.IDs.Networked) && w.HasUnchecked(e, w.IDs.Globals) == l.component.Resource {
			c.compare(l, e)
		}
	}
}

func (c *Changes) compare(l *changeListener, e arche.Entity) {
	w, named := c.world, e
	if l.component.Resource {
		named = arche.Entity{}
	}
	mask := w.Mask(e)
	if !mask.Get(l.component.ID) || mask.Get(w.IDs.Removed) {
		if l.forget(named) {
			c.found = append(c.found, foundChange{listener: l, entity: named, gone: true})
		}
		return
	}
	l.only.Load(&c.loaded, e)
	heard, added := l.remember(named)
	if added || !slices.Equal(heard.now.Words, c.loaded.Words) {
		heard.now, heard.before = heard.before, heard.now
		heard.now.CopyFrom(c.loaded)
		c.found = append(c.found, foundChange{listener: l, heard: heard, entity: named, added: added})
	}
}

// remember returns what the listener has heard of e, and whether that is nothing yet.
func (l *changeListener) remember(e arche.Entity) (heard *heardValue, added bool) {
	l.heard = append(l.heard, make([]*heardValue, max(0, int(e.ID())+1-len(l.heard)))...)
	heard = l.heard[e.ID()]
	if heard != nil {
		// The index may have been that of an entity which the game removed directly.
		added, heard.entity = heard.entity != e, e
		return heard, added
	}
	if len(l.spare) == 0 {
		l.spare = append(l.spare, &heardValue{})
	}
	heard, l.spare = l.spare[len(l.spare)-1], l.spare[:len(l.spare)-1]
	heard.entity, l.heard[e.ID()] = e, heard
	return heard, true
}

// forget reports whether the listener had heard of e.
func (l *changeListener) forget(e arche.Entity) bool {
	const maxSpare = 1024
	if int(e.ID()) >= len(l.heard) {
		return false
	}
	heard := l.heard[e.ID()]
	if heard == nil || heard.entity != e {
		return false
	}
	l.heard[e.ID()] = nil
	if len(l.spare) < maxSpare && !l.component.Layout.HasLarge() {
		l.spare = append(l.spare, heard)
	}
	return true
}

// deliver calls the hooks with what collect found, unless an earlier hook has removed it.
func (c *Changes) deliver() {
	w, found := c.world, c.found
	c.found = c.found[:0]
	for _, f := range found {
		component := f.listener.component
		switch {
		case !component.Resource && !w.Alive(f.entity):
		case f.gone:
			f.listener.hook(Change{Entity: f.entity})
		case component.Resource || w.HasUnchecked(f.entity, component.ID):
			f.listener.hook(Change{Entity: f.entity, Value: w.Pointer(f.entity, component), Added: f.added, heard: f.heard})
		case f.added:
			// The hook has yet to hear of it, whenever it is put back.
			f.listener.forget(f.entity)
		}
	}
}

// Retire gives each hook that has heard of e its last change, since e is about to disappear.
func (c *Changes) Retire(e arche.Entity) {
	for _, l := range c.listeners {
		if l.forget(e) && c.world.Alive(e) {
			l.hook(Change{Entity: e})
		}
	}
}
