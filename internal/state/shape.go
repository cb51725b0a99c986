// Package state moves marked components between an arche world and flat words. Captures, snapshots
// and history all hold a [Value], so they copy deeply and hold no pointers into the world.
//
// A word is one field as a uint64. A component has a fixed number of words, and a tail of more if it has strings or
// slices. A [Shape] is the layout of one set of components in a form, which is either exact or quantised.
package state

import (
	"iter"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/rope"
)

// Component is a marked type, bound to one world.
type Component struct {
	*mark.Type
	Index int
	// ID is the Globals marker for a resource.
	ID, ViewID arche.ID
	// Fields is the layout's, then a relation's target.
	Fields []layout.Field
	// Tolerance is negative to use each field's own.
	Tolerance float64

	resource arche.ResID
	// rates has, for each field, the field that is its change per second, if any.
	rates []fieldRef
	// isRate marks the fields that another one names as its rate.
	isRate []bool
}

type fieldRef struct {
	component *Component
	field     int
}

// Set is a set of components, by index.
type Set [mark.MaxTypes / 64]uint64

func (s *Set) Add(i int)      { s[i>>6] |= 1 << (i & 63) }
func (s *Set) Has(i int) bool { return s[i>>6]>>(i&63)&1 == 1 }

// Part is one component within a [Shape]. Its fixed words are [From, To).
type Part struct {
	*Component
	From, To int
	HasTail  bool
}

// Shape is a set of components in one form.
type Shape struct {
	// Set is by index in [World.Components], and SentSet by index in [World.Sent].
	Set, SentSet Set
	Form         layout.Form
	// IsPacked is true if the form is exact, but the fixed words of rounded components are quantised. See rounded.go.
	IsPacked bool
	Parts    []Part
	Slots    []Slot
	// CodingOrder indexes the slots: the steady ones, and then those of motion, whose guesses may use the steady ones.
	CodingOrder                  []int
	HasTails, HasRefs, HasMotion bool
	// HasLarge is true if a tail can name a rope, which is then in Ropes.
	HasLarge bool
	Ropes    *rope.Table

	// twin is the packed shape of an exact one, if it has one, and the exact shape of a packed one.
	twin *Shape
	mask arche.Mask
	// fixedOnly is true if the shape has no tail, relation or resource.
	fixedOnly bool
	// steady indexes the slots that are not of motion.
	steady []int
}

// Turned reports whether two values differ in a steady word, such as a velocity that a hint names.
func (s *Shape) Turned(a, b []uint64) bool {
	for _, i := range s.steady {
		if a[i] != b[i] {
			return true
		}
	}
	return false
}

// Value is an entity's marked state: every part's fixed words, then each tail, preceded by its length.
// The zero Value is an entity that does not exist.
type Value struct {
	Shape *Shape
	Words []uint64
	// kept has the ropes that Words name, if the value has memory of its own.
	kept *layout.Kept
}

// Piece is one component of a [Value].
type Piece struct {
	*Component
	Fixed, Tail []uint64
}

// Pieces walks the value's components, by index.
func (v Value) Pieces() iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		if v.Shape == nil {
			return
		}
		at := len(v.Shape.Slots)
		for i := range v.Shape.Parts {
			part := &v.Shape.Parts[i]
			piece := Piece{Component: part.Component, Fixed: v.Words[part.From:part.To]}
			if part.HasTail {
				end := at + 1 + int(v.Words[at])
				piece.Tail = v.Words[at+1 : end]
				at = end
			}
			if !yield(piece) {
				return
			}
		}
	}
}

// Piece returns one component of the value, if it is there.
func (v Value) Piece(c *Component) (Piece, bool) {
	if v.Shape != nil && v.Shape.Set.Has(c.Index) {
		for piece := range v.Pieces() {
			if piece.Component == c {
				return piece, true
			}
		}
	}
	return Piece{}, false
}

// Join returns the value of a shape, given a piece for each of its parts.
func Join(shape *Shape, pieces []Piece) Value {
	var words []uint64
	for _, piece := range pieces {
		words = append(words, piece.Fixed...)
	}
	for _, piece := range pieces {
		if piece.Layout.HasTail() {
			words = append(append(words, uint64(len(piece.Tail))), piece.Tail...)
		}
	}
	return NewValue(shape, words)
}

// CopyFrom makes v a deep copy of other, reusing v's memory.
func (v *Value) CopyFrom(other Value) {
	v.Shape, v.Words = other.Shape, append(v.Words[:0], other.Words...)
	v.keepOwn()
}

type shapeKey struct {
	set  Set
	form layout.Form
}

func (w *World) shape(set Set, form layout.Form) *Shape {
	if shape := w.shapes[shapeKey{set, form}]; shape != nil {
		return shape
	}
	s := w.newShape(set, form, false)
	if form == layout.Exact && slices.ContainsFunc(s.Parts, func(p Part) bool { return p.Rounded }) {
		s.twin = w.newShape(set, form, true)
		s.twin.twin = s
	}
	w.shapes[shapeKey{set, form}] = s
	return s
}

// formOf returns the form of a component's fixed words in the shape.
func (s *Shape) formOf(c *Component) layout.Form {
	if s.IsPacked && c.Rounded {
		return layout.Quantized
	}
	return s.Form
}

func (w *World) newShape(set Set, form layout.Form, isPacked bool) *Shape {
	s := &Shape{Set: set, Form: form, IsPacked: isPacked, Ropes: w.Context.Ropes, fixedOnly: true}
	for i, c := range w.Sent {
		if set.Has(c.Index) {
			s.SentSet.Add(i)
		}
	}
	start := map[*Component]int{}
	for _, c := range w.Components {
		if !set.Has(c.Index) {
			continue
		}
		from := len(s.Slots)
		if s.formOf(c) == layout.Quantized {
			start[c] = from
		}
		s.Parts = append(s.Parts, Part{Component: c, From: from, To: from + len(c.Fields), HasTail: c.Layout.HasTail()})
		s.mask.Set(c.ID, true)
		s.HasTails = s.HasTails || c.Layout.HasTail()
		s.HasLarge = s.HasLarge || c.Layout.HasLarge()
		s.HasRefs = s.HasRefs || c.Layout.HasRefs() || c.Relation
		s.fixedOnly = s.fixedOnly && !c.Layout.HasTail() && !c.Relation && !c.Resource
		for i := range c.Fields {
			s.Slots = append(s.Slots, newSlot(c, i, len(s.Parts)-1, s.formOf(c)))
		}
	}
	s.findRates(start, w.TickRate)
	s.orderSlots()
	return s
}
