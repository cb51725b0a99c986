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
	// Name is the type's name and the Path: "Body.Points[2].Y".
	Name string
	// Path is the shortest Go selector for the leaf: "Points[2].Y". It is empty if the type is itself a scalar.
	Path string
	Kind Kind
	// Bits is the word's width by Form, 1..64. Signed integers are two's complement, truncated to it.
	Bits [2]int
	// Max is the largest valid word by Form.
	Max [2]uint64
	// Step is above zero for a quantised float, whose value is (int64(word)+Lowest)*Step.
	Step   float64
	Lowest int64
	// Ranged marks an integer with min and max, whose Quantized word is its value less Lowest.
	Ranged bool
	// Tolerance is how far apart two floats may be and still agree. Zero means 1e-4 plus 1e-6 of their size.
	Tolerance float64
	// Quaternion is 0, or the field's position in a quaternion, 1..4. The Exact words are the four floats.
	// The Quantized words are the index of the largest, then the other three.
	Quaternion int
	// Angle is 0, or the size of a full turn.
	Angle float64
	// Pulse marks a bool that is true for one tick per press.
	Pulse bool
	// With is the Path of the pulse whose payload this field is.
	With string
	// Rate is the text of the rate tag, unresolved.
	Rate string
}

// Float returns the word's numeric value. A quaternion's Quantized words have none alone: see [Layout.Dequantize].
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
	case f.signed(form):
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
	case f.signed(form):
		return strconv.FormatInt(f.integer(word, form), 10)
	}
	return strconv.FormatUint(word, 10)
}

// IsFloat reports whether the field is a float of either width.
func (f *Field) IsFloat() bool { return f.Kind == Float32 || f.Kind == Float64 }

func (f *Field) packed(form Form) bool { return f.Ranged && form == Quantized }

// signed reports whether the word's value comes from integer.
func (f *Field) signed(form Form) bool { return f.Kind == Int || f.packed(form) }

func (f *Field) integer(word uint64, form Form) int64 {
	if f.packed(form) {
		return int64(word) + f.Lowest
	}
	spare := 64 - f.Bits[Exact]
	return int64(word<<spare) >> spare
}

func (f *Field) describe() string {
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

// ones returns a word with its low n bits set, for n in 1..64.
func ones(n int) uint64 { return math.MaxUint64 >> (64 - n) }

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
