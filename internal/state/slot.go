package state

import (
	"math"
	"slices"

	"github.com/archenet/archenet/internal/layout"
)

// maxRates bounds the fields that a snapshot may take as another's rate without a hint.
const maxRates = 16

// Slot is one fixed word of a [Shape], with all that a snapshot needs to code it.
type Slot struct {
	Field *layout.Field
	// Part is the index of the slot's component in [Shape.Parts].
	Part int
	// Bits is the word's width.
	Bits uint8
	// Sparse words are wide and usually small.
	Sparse bool
	// IsMotion is true for a number that, once it changes, is likely to go on changing, as a position does. Every other slot is
	// steady.
	IsMotion bool
	// IsLikeLast is true if the slot before is of the same component and kind, as X is before Y.
	IsLikeLast bool
	// Max is the largest valid word. Zero is the word of the value 0, which may be out of range.
	Max  uint64
	Zero int64
	// Hint is the rate that the field's tag names, if the shape has it. Rates are the fields that could be its rate, if it
	// has a step and no Hint.
	Hint  *Rate
	Rates []Rate
}

// Rate is a slot that holds another slot's change per second.
type Rate struct {
	// At is the index of the rate's slot.
	At int
	// Scale is how many steps the other slot moves in a tick for each step of the rate, with 32 fraction bits.
	Scale int64
}

func newSlot(c *Component, field, part int, form layout.Form) Slot {
	f := &c.Fields[field]
	width := f.Bits[form]
	slot := Slot{Field: f, Part: part, Bits: uint8(width), Max: f.Max[form], Sparse: width > 16 && !f.IsFloat()}
	if form == layout.Quantized && (f.Step > 0 || f.Ranged) {
		slot.Zero = -f.Lowest
	}
	slot.IsMotion = (f.IsFloat() || width > 8 && f.Kind != layout.Ref) && !c.isRate[field]
	return slot
}

// findRates gives each quantised slot with a step its Hint or its Rates. start has the index of each quantised component's first slot.
func (s *Shape) findRates(start map[*Component]int, tickRate int) {
	var stepped []int
	for at := range s.Slots {
		if slot := &s.Slots[at]; slot.Field.Step > 0 && s.formOf(s.Parts[slot.Part].Component) == layout.Quantized {
			stepped = append(stepped, at)
		}
	}
	for _, at := range stepped {
		slot := &s.Slots[at]
		rateAt := func(at int) Rate {
			scale := math.Round(s.Slots[at].Field.Step / slot.Field.Step / float64(tickRate) * (1 << 32))
			return Rate{At: at, Scale: int64(min(scale, 1<<62))}
		}
		part := &s.Parts[slot.Part]
		named := part.rates[at-part.From]
		if from, isInShape := start[named.component]; isInShape {
			hint := rateAt(from + named.field)
			slot.Hint, slot.IsMotion = &hint, true
			continue
		}
		for i := 0; slot.IsMotion && i < min(len(stepped), maxRates); i++ {
			slot.Rates = append(slot.Rates, rateAt(stepped[i]))
		}
	}
}

// orderSlots sets the shape's CodingOrder, and marks the slots that are like the one before.
func (s *Shape) orderSlots() {
	var motion []int
	for at := range s.Slots {
		slot := &s.Slots[at]
		slot.IsLikeLast = at > 0 && slot.isLike(&s.Slots[at-1])
		if slot.IsMotion {
			motion = append(motion, at)
		} else {
			s.steady = append(s.steady, at)
		}
	}
	s.CodingOrder, s.HasMotion = slices.Concat(s.steady, motion), len(motion) > 0
}

// Motion indexes the slots of motion.
func (s *Shape) Motion() []int { return s.CodingOrder[len(s.steady):] }

func (s *Slot) isLike(other *Slot) bool {
	return s.Part == other.Part && s.Bits == other.Bits && s.IsMotion == other.IsMotion &&
		s.Field.Kind == other.Field.Kind && s.Field.Step == other.Field.Step && (s.Hint == nil) == (other.Hint == nil)
}
