// Package state moves marked components between an arche world and flat words. Captures, snapshots
// and history all hold a [Value], so they copy deeply and hold no pointers into the world.
//
// A word is one field as a uint64. A component has a fixed number of words, and a tail of more if it has strings or
// slices. A [Shape] is the layout of one set of components in a form, which is either exact or quantised.
package state

import (
	"iter"
	"math"
	"math/bits"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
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

// Guess is how the delta code estimates a field's value from its baseline. Only the error of the estimate is sent.
type Guess uint8

const (
	// Steady expects the baseline's value.
	Steady Guess = iota
	// ByRate expects the baseline's value, plus another field's value for each second since the baseline.
	ByRate
	// ByTrend continues the change between two baselines.
	ByTrend
)

// Slot is one fixed word of a [Shape], with all that its delta code needs.
type Slot struct {
	Guess Guess
	// Bits is the word's width, and LengthBits that of a count of those bits.
	Bits, LengthBits uint8
	// Sparse words are wide and usually small.
	Sparse bool
	Max    uint64
	Field  *layout.Field
}

// Guessed is a slot that is not [Steady].
type Guessed struct {
	// At is the index of the slot's word. Rate is the index of its rate's word, or -1 for ByTrend.
	At, Rate int
	// (rate's word + RateLowest) × RateScale is the steps per tick, with 32 fraction bits.
	RateLowest, RateScale int64
	Max                   int64
}

// Part is one component within a [Shape]. Its fixed words are [From, To).
type Part struct {
	*Component
	From, To int
	HasTail  bool
}

// Shape is a set of components in one form.
type Shape struct {
	// Set is by index in [World.Components], and SentSet by index in [World.Sent].
	Set, SentSet                Set
	Form                        layout.Form
	Parts                       []Part
	Slots                       []Slot
	Guessed                     []Guessed
	HasTails, HasRefs, HasTrend bool
	// Accelerates is true if a field that is another's rate is not Steady itself.
	Accelerates bool
	// RawBits is the size of the fixed words at full width.
	RawBits int

	mask arche.Mask
	// fixedOnly is true if the shape has no tail, relation or resource.
	fixedOnly bool
	// steady indexes the slots that are not guessed.
	steady []int
}

// Moves reports whether the guess for any of these words may change with time, because a rate is not zero. The answer
// stays the same for as long as [Shape.Turned] is false.
func (s *Shape) Moves(words []uint64) bool {
	for i := range s.Guessed {
		if g := &s.Guessed[i]; g.Rate >= 0 && int64(words[g.Rate])+g.RateLowest != 0 {
			return true
		}
	}
	return s.Accelerates
}

// Turned reports whether two values differ in a [Steady] word, such as a velocity.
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

// CopyFrom makes v a deep copy of other, reusing v's memory.
func (v *Value) CopyFrom(other Value) {
	v.Shape, v.Words = other.Shape, append(v.Words[:0], other.Words...)
}

type shapeKey struct {
	set  Set
	form layout.Form
}

func (w *World) shape(set Set, form layout.Form) *Shape {
	if shape := w.shapes[shapeKey{set, form}]; shape != nil {
		return shape
	}
	s := &Shape{Set: set, Form: form, fixedOnly: true}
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
		start[c] = from
		s.Parts = append(s.Parts, Part{Component: c, From: from, To: from + len(c.Fields), HasTail: c.Layout.HasTail()})
		s.mask.Set(c.ID, true)
		s.HasTails = s.HasTails || c.Layout.HasTail()
		s.HasRefs = s.HasRefs || c.Layout.HasRefs() || c.Relation
		s.fixedOnly = s.fixedOnly && !c.Layout.HasTail() && !c.Relation && !c.Resource
		for i := range c.Fields {
			s.Slots = append(s.Slots, newSlot(&c.Fields[i], form))
			s.RawBits += c.Fields[i].Bits[form]
		}
	}
	if form == layout.Quantized {
		s.chooseGuesses(start, w.TickRate)
	}
	for i, slot := range s.Slots {
		if slot.Guess == Steady {
			s.steady = append(s.steady, i)
		}
	}
	for _, g := range s.Guessed {
		s.Accelerates = s.Accelerates || g.Rate >= 0 && s.Slots[g.Rate].Guess != Steady
	}
	w.shapes[shapeKey{set, form}] = s
	return s
}

func newSlot(f *layout.Field, form layout.Form) Slot {
	width := f.Bits[form]
	return Slot{
		Field:      f,
		Bits:       uint8(width),
		LengthBits: uint8(bits.Len(uint(width - 1))),
		Max:        f.Max[form],
		Sparse:     width > 16 && !f.IsFloat(),
	}
}

// chooseGuesses sets each slot's Guess. start has the index of each component's first slot.
func (s *Shape) chooseGuesses(start map[*Component]int, tickRate int) {
	for _, part := range s.Parts {
		for i, rate := range part.rates {
			slot := &s.Slots[part.From+i]
			g := Guessed{At: part.From + i, Rate: -1, Max: int64(slot.Max)}
			from, hinted := start[rate.component]
			switch {
			case hinted:
				source := &rate.component.Fields[rate.field]
				slot.Guess, g.Rate, g.RateLowest = ByRate, from+rate.field, source.Lowest
				g.RateScale = int64(min(math.Round(source.Step/slot.Field.Step/float64(tickRate)*(1<<32)), 1<<62))
			case slot.Field.Step > 0 && slot.Field.Quaternion == 0 && !part.isRate[i]:
				slot.Guess, s.HasTrend = ByTrend, true
			default:
				continue
			}
			s.Guessed = append(s.Guessed, g)
		}
	}
}
