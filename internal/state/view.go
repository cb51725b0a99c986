package state

import (
	"iter"
	"reflect"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// viewedComponent is what is needed to keep one component's views up to date.
type viewedComponent struct {
	component *Component
	// missing matches the entities that have the component but no view, and orphan those that have only the view.
	missing, orphan *arche.MaskFilter
	// a and b are scratch values for the game's InterpolateWith function.
	a, b unsafe.Pointer
}

func newViewedComponent(c *Component, networked arche.ID) viewedComponent {
	return viewedComponent{
		component: c,
		missing:   &arche.MaskFilter{Include: arche.All(networked, c.ID), Exclude: arche.All(c.ViewID)},
		orphan:    &arche.MaskFilter{Include: arche.All(networked, c.ViewID), Exclude: arche.All(c.ID)},
		a:         reflect.New(c.Type.Type).UnsafePointer(),
		b:         reflect.New(c.Type.Type).UnsafePointer(),
	}
}

// SyncViews gives each networked entity a view for each viewed component that it has, and no other.
func (w *World) SyncViews() {
	for _, viewed := range w.viewedComponents {
		for _, e := range w.Matches(viewed.orphan) {
			w.Remove(e, viewed.component.ViewID)
		}
		for _, e := range w.Matches(viewed.missing) {
			w.Add(e, viewed.component.ViewID)
			w.CopyToView(e, viewed.component)
		}
	}
}

// SyncViewsOf is [World.SyncViews] for one living entity.
func (w *World) SyncViewsOf(e arche.Entity) {
	mask := w.Mask(e)
	for _, c := range w.Viewed {
		if has := mask.Get(c.ID); has != mask.Get(c.ViewID) {
			w.Toggle(e, c.ViewID, has)
			if has {
				w.CopyToView(e, c)
			}
		}
	}
}

// OrphanViews walks the networked entities that have a view without its component. The world is unlocked meanwhile.
func (w *World) OrphanViews() iter.Seq2[arche.Entity, *Component] {
	return func(yield func(arche.Entity, *Component) bool) {
		for _, viewed := range w.viewedComponents {
			for _, e := range w.Matches(viewed.orphan) {
				if !yield(e, viewed.component) {
					return
				}
			}
		}
	}
}

// CopyFromView sets a component to what its view shows. e has both.
func (w *World) CopyFromView(e arche.Entity, c *Component) {
	t := c.Type.Type
	reflect.NewAt(t, w.GetUnchecked(e, c.ID)).Elem().Set(reflect.NewAt(t, w.GetUnchecked(e, c.ViewID)).Elem())
}

// CopyToView sets e's view to the component's value. e must have both.
func (w *World) CopyToView(e arche.Entity, c *Component) {
	t := c.Type.Type
	reflect.NewAt(t, w.GetUnchecked(e, c.ViewID)).Elem().Set(reflect.NewAt(t, w.GetUnchecked(e, c.ID)).Elem())
}

// MixWords sets dst to the exact fixed words a share t of the way from a to b, for Viewed[view].
func (w *World) MixWords(view int, dst, a, b []uint64, t float64) {
	viewed := &w.viewedComponents[view]
	c := viewed.component
	if c.Mix == nil {
		c.Layout.Mix(dst, a, b, t)
		return
	}
	c.Layout.Store(viewed.a, a, layout.Exact, w.Context)
	c.Layout.Store(viewed.b, b, layout.Exact, w.Context)
	c.Mix(viewed.a, viewed.a, viewed.b, float32(t))
	c.Layout.Load(dst, viewed.a, layout.Exact, w.Context)
}

// Show writes exact fixed words to e's view of c. Strings and slices are taken from the component.
func (w *World) Show(e arche.Entity, c *Component, fixed []uint64) {
	view := w.GetUnchecked(e, c.ViewID)
	if view == nil {
		return
	}
	if c.Layout.HasTail() && w.HasUnchecked(e, c.ID) {
		w.CopyToView(e, c)
	}
	c.Layout.Store(view, fixed, layout.Exact, w.Context)
}

// ExactWords converts a piece's fixed words from form. dst has their length.
func ExactWords(dst []uint64, piece Piece, form layout.Form) {
	if form == layout.Exact {
		copy(dst, piece.Fixed)
		return
	}
	n := len(piece.Layout.Fields())
	piece.Layout.Dequantize(dst[:n], piece.Fixed[:n])
}
