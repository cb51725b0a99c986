package state

import (
	"reflect"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// viewGap finds the entities where a component and its view are out of step.
type viewGap struct {
	component       *Component
	missing, orphan *arche.MaskFilter
	// a and b are the arguments of the author's own interpolation.
	a, b unsafe.Pointer
}

func newViewGap(c *Component, networked arche.ID) viewGap {
	return viewGap{
		component: c,
		missing:   &arche.MaskFilter{Include: arche.All(networked, c.ID), Exclude: arche.All(c.ViewID)},
		orphan:    &arche.MaskFilter{Include: arche.All(networked, c.ViewID), Exclude: arche.All(c.ID)},
		a:         reflect.New(c.Type.Type).UnsafePointer(),
		b:         reflect.New(c.Type.Type).UnsafePointer(),
	}
}

// SyncViews gives each networked entity a view for each viewed component that it has, and no other.
func (w *World) SyncViews() {
	for _, gap := range w.viewGaps {
		for _, e := range w.Matches(gap.orphan) {
			w.Remove(e, gap.component.ViewID)
		}
		for _, e := range w.Matches(gap.missing) {
			w.Add(e, gap.component.ViewID)
			w.CopyToView(e, gap.component)
		}
	}
}

// CopyToView shows a component as it is. e has both the component and its view.
func (w *World) CopyToView(e arche.Entity, c *Component) {
	t := c.Type.Type
	reflect.NewAt(t, w.GetUnchecked(e, c.ViewID)).Elem().Set(reflect.NewAt(t, w.GetUnchecked(e, c.ID)).Elem())
}

// MixWords sets dst to the exact fixed words a share t of the way from a to b, for Viewed[view].
func (w *World) MixWords(view int, dst, a, b []uint64, t float64) {
	gap := &w.viewGaps[view]
	c := gap.component
	if c.Mix == nil {
		c.Layout.Mix(dst, a, b, t)
		return
	}
	c.Layout.Store(gap.a, a, layout.Exact, w.Context)
	c.Layout.Store(gap.b, b, layout.Exact, w.Context)
	c.Mix(gap.a, gap.a, gap.b, float32(t))
	c.Layout.Load(dst, gap.a, layout.Exact, w.Context)
}

// Show writes exact fixed words to e's view of c. Strings and slices show the component's own.
func (w *World) Show(e arche.Entity, c *Component, fixed []uint64) {
	view := w.GetUnchecked(e, c.ViewID)
	if view == nil || !w.HasUnchecked(e, c.ID) {
		return
	}
	if c.Layout.HasTail() {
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
