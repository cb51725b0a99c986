package layout

import (
	"fmt"
	"math"
	"strconv"
)

// Kind is the sort of scalar that a fixed word holds.
type Kind uint8

// The kinds.
const (
	Bool Kind = iota
	Int
	Uint
	Float32
	Float64
	Ref
)

// Field describes one fixed word.
type Field struct {
	// Name is the type's name followed by the Path: "Body.Points[2].Y".
	Name string
	// Path is the shortest Go selector for the field: "Points[2].Y". It is empty if the type is itself a scalar.
	Path string
	Kind Kind
	// Bits is the word's width in each Form, 1..64. A signed integer is in two's complement, cut to that width.
	Bits [2]int
	// Max is the largest valid word in each Form.
	Max [2]uint64
	// Step is above zero for a quantised float, whose value is (int64(word)+Lowest)*Step.
	Step   float64
	Lowest int64
	// Ranged marks an integer with min and max, whose Quantized word is its value minus Lowest.
	Ranged bool
	// Tolerance is how far apart two floats may be and still agree. Zero means 1e-4 plus 1e-6 of their size.
	Tolerance float64
	// Quaternion is 0, or the field's position in a quaternion, 1..4. The Exact words are the four floats.
	// The Quantized words are the index of the largest, then the other three.
	Quaternion int
	// Angle is the size of a full turn, or 0 if the field is not an angle.
	Angle float64
	// Pulse marks a bool that is true for one tick per press.
	Pulse bool
	// With is the Path of the pulse that this field is sent with, or empty.
	With string
	// Rate is the field that the rate tag names, as it was written. The layout does not look it up.
	Rate string
}

// Float returns the number that a word stands for. One of a quaternion's Quantized words stands for none by itself,
// and is returned as it is: use [Layout.Dequantize] first.
func (f *Field) Float(word uint64, form Form) float64 {
	switch {
	case form == Quantized && f.Step > 0:
		return float64(float64(int64(word)+f.Lowest) * f.Step)
	case form == Quantized && f.Quaternion > 0:
		return float64(word)
	case f.Kind == Float32:
		return float64(math.Float32frombits(uint32(word)))
	case f.Kind == Float64:
		return math.Float64frombits(word)
	case f.isSigned(form):
		return float64(f.integer(word, form))
	}
	return float64(word)
}

// Word returns the Exact word of a float field that holds v.
func (f *Field) Word(v float64) uint64 {
	if f.Kind == Float32 {
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(v)
}

// Format returns the word's value as text.
func (f *Field) Format(word uint64, form Form) string {
	switch {
	case f.Kind == Bool:
		return strconv.FormatBool(word != 0)
	case f.Kind == Ref:
		return "#" + strconv.FormatUint(word, 10)
	case f.IsFloat():
		return strconv.FormatFloat(f.Float(word, form), 'g', -1, f.Bits[Exact])
	case f.isSigned(form):
		return strconv.FormatInt(f.integer(word, form), 10)
	}
	return strconv.FormatUint(word, 10)
}

// IsFloat reports whether the field is a float of either width.
func (f *Field) IsFloat() bool { return f.Kind == Float32 || f.Kind == Float64 }

// isOffset reports whether the word is an integer's distance from Lowest.
func (f *Field) isOffset(form Form) bool { return f.Ranged && form == Quantized }

// isSigned reports whether the word must be read with [Field.integer].
func (f *Field) isSigned(form Form) bool { return f.Kind == Int || f.isOffset(form) }

// integer returns the value of a signed or ranged integer's word.
func (f *Field) integer(word uint64, form Form) int64 {
	if f.isOffset(form) {
		return int64(word) + f.Lowest
	}
	unused := 64 - f.Bits[Exact]
	return int64(word<<unused) >> unused
}

// describeForm returns the start of the field's line of [Layout.Describe]: all that decides what its words stand for.
func (f *Field) describeForm() string {
	line := f.Name + " " + [...]string{"bool", "int", "uint", "float", "float", "reference"}[f.Kind]
	if f.Kind != Bool && f.Kind != Ref {
		line += strconv.Itoa(f.Bits[Exact])
	}
	if f.Ranged || f.Step > 0 {
		line += " min=" + f.Format(0, Quantized) + " max=" + f.Format(f.Max[Quantized], Quantized)
	}
	if f.Step > 0 {
		line += fmt.Sprintf(" step=%v", f.Step)
	}
	if f.Quaternion > 0 {
		line += fmt.Sprintf(" quat[%d] bits=%d", f.Quaternion-1, f.Bits[Quantized])
	}
	return line
}

// describe returns the field's line of [Layout.Describe].
func (f *Field) describe() string {
	line := f.describeForm()
	if f.Angle > 0 {
		line += fmt.Sprintf(" angle=%v", f.Angle)
	}
	if f.Pulse {
		line += " pulse"
	}
	if f.With != "" {
		line += " with=" + f.With
	}
	if f.Rate != "" {
		line += " rate=" + f.Rate
	}
	return line
}

// lowBits returns a word with its low n bits set, for n in 1..64.
func lowBits(n int) uint64 { return math.MaxUint64 >> (64 - n) }

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
