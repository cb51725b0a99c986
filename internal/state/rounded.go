package state

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// A rounded component holds only values that its quantised words can stand for. So an exact shape that has one has a packed
// twin, in which its fixed words are quantised. That is far smaller on the wire, and loses nothing.

// Rounder rounds the rounded components of some entities.
type Rounder struct {
	world      *World
	components []*Component
	// filters has one for each of components.
	filters []arche.Mask
	context layout.Context
	words   []uint64
}

// NewRounder returns the rounder of the entities that have a marker.
func (w *World) NewRounder(marker arche.ID) *Rounder {
	r := &Rounder{world: w, context: layout.Context{Clamped: w.Context.Clamped}}
	for _, c := range w.Components {
		if c.Rounded {
			r.components, r.filters = append(r.components, c), append(r.filters, arche.All(marker, c.ID))
		}
	}
	return r
}

// IsIdle reports whether the game has nothing to round.
func (r *Rounder) IsIdle() bool { return len(r.components) == 0 }

// Round moves each fixed field to the nearest value that its tag allows.
func (r *Rounder) Round() {
	for i, c := range r.components {
		words := slices.Grow(r.words[:0], len(c.Fields))[:len(c.Layout.Fields())]
		for query := r.world.Query(&r.filters[i]); query.Next(); {
			p := query.Get(c.ID)
			if c.Resource {
				p = r.world.resourcePointer(c)
			}
			c.Layout.Round(p, words, &r.context)
		}
		r.words = words
	}
}

// Packed returns the packed twin of an exact shape, or the shape itself if it has no rounded component.
func (s *Shape) Packed() *Shape {
	if s.IsPacked || s.twin == nil {
		return s
	}
	return s.twin
}

// Pack turns an exact value into a packed one, in its own memory. It leaves alone one that would lose by that, as after a
// write that has yet to be rounded.
func (v *Value) Pack() {
	if v.Shape == nil || v.Shape.Packed() == v.Shape {
		return
	}
	for i := range v.Shape.Parts {
		if part := &v.Shape.Parts[i]; part.Rounded && !part.Layout.Quantize(v.Words[part.From:part.To]) {
			dequantize(v.Words, v.Shape.Parts[:i])
			return
		}
	}
	v.Shape = v.Shape.twin
}

// Unpacked returns the exact form of a value. If that takes new words, it appends them to memory.
func (v Value) Unpacked(memory *[]uint64) Value {
	if !v.Shape.IsPacked {
		return v
	}
	from := len(*memory)
	*memory = append(*memory, v.Words...)
	exact := Value{Shape: v.Shape.twin, Words: (*memory)[from:]}
	dequantize(exact.Words, v.Shape.Parts)
	return exact
}

func dequantize(words []uint64, parts []Part) {
	for i := range parts {
		if part := &parts[i]; part.Rounded {
			part.Layout.Dequantize(words[part.From:part.To], words[part.From:part.To])
		}
	}
}
