package view

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// viewSet is the viewed components of one shape.
type viewSet struct {
	shape *state.Shape
	parts []viewedPart
	// offsets has where each of the world's viewed components starts in a sample's words, or -1 if the set lacks it.
	offsets []int
	width   int
	// views has the IDs of their View components. unwanted has those of all other views, and of the marker Removed.
	views, unwanted arche.Mask
	// teleportsAt is the index of the teleport count in a value's words, or -1 if the shape has none.
	teleportsAt int
}

// viewedPart is one component of a viewSet.
type viewedPart struct {
	*state.Component
	// view is its index in the world's viewed components.
	view int
	// Its fields start at from in a value's words, and at offset in a sample's.
	fields, from, offset int
	form                 layout.Form
	// These mix the words of two values, and of two samples. They are nil if the component needs more than a mixer does.
	valueMixer, sampleMixer layout.Mixer
}

// setOf returns the viewed components of a shape. Neighbours mostly have the same one.
func (ip *Interpolator) setOf(shape *state.Shape) *viewSet {
	if ip.lastSet.shape != shape {
		ip.findSet(shape)
	}
	return ip.lastSet
}

func (ip *Interpolator) findSet(shape *state.Shape) {
	ip.lastSet = ip.sets[shape]
	if ip.lastSet == nil {
		ip.lastSet = newViewSet(ip.world, shape)
		ip.sets[shape] = ip.lastSet
	}
}

func newViewSet(w *state.World, shape *state.Shape) *viewSet {
	startOf := func(c *state.Component) int {
		at := slices.IndexFunc(shape.Parts, func(part state.Part) bool { return part.Component == c })
		if at < 0 {
			return -1
		}
		return shape.Parts[at].From
	}
	set := &viewSet{shape: shape, unwanted: arche.All(w.IDs.Removed), teleportsAt: startOf(state.ComponentOf[ecs.Teleports](w))}
	for view, c := range w.Viewed {
		part := viewedPart{Component: c, view: view, fields: len(c.Fields), from: startOf(c), offset: set.width, form: shape.Form}
		if part.from < 0 {
			set.offsets = append(set.offsets, -1)
			set.unwanted.Set(c.ViewID, true)
			continue
		}
		if c.Interpolate && c.Mix == nil {
			part.valueMixer, part.sampleMixer = layout.NewMixer(c.Layout, shape.Form), layout.NewMixer(c.Layout, layout.Exact)
		}
		set.parts, set.offsets = append(set.parts, part), append(set.offsets, set.width)
		set.width += part.fields
		set.views.Set(c.ViewID, true)
	}
	return set
}

// load puts the component's exact fixed words at the start of dst, given the words of a value.
func (p *viewedPart) load(dst, value []uint64) {
	if p.form == layout.Exact {
		copy(dst, value[p.from:][:p.fields])
	} else {
		p.Layout.Dequantize(dst, value[p.from:])
	}
}

// teleportsIn returns the teleport count in a value of the set's shape.
func (s *viewSet) teleportsIn(v state.Value) uint8 {
	if s.teleportsAt < 0 {
		return 0
	}
	return uint8(v.Words[s.teleportsAt])
}

// HasViews reports whether a shape has any viewed component.
func (ip *Interpolator) HasViews(shape *state.Shape) bool { return len(ip.setOf(shape).parts) > 0 }
