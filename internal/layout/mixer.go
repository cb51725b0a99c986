package layout

import (
	"math"
	"unsafe"
)

// Mixer does a [Layout.Dequantize], a [Layout.Mix] and a [Layout.Store] in one step. It gives the same bits, several times faster.
type Mixer []mixedField

type mixedField struct {
	op
	field *Field
	// isLinear32 is true for a float32 that is not an angle, which is what most views are made of.
	isLinear32 bool
}

// NewMixer returns the layout's mixer for words of a form, or nil if the layout has a tail, a reference or a quaternion.
func NewMixer(l *Layout, form Form) (m Mixer) {
	if l.HasTail() || l.HasRefs() {
		return nil
	}
	for i := range l.fields {
		f := &l.fields[i]
		if f.Quaternion != 0 {
			return nil
		}
		m = append(m, mixedField{l.ops[form][i], f, f.Kind == Float32 && f.Angle == 0})
	}
	return m
}

// Store sets the value at p to the fraction t of the way from a to b, which start with fixed words. t is from 0 to under 1.
func (m Mixer) Store(p unsafe.Pointer, a, b []uint64, t float64) {
	a, b = a[:len(m)], b[:len(m)]
	for i := range m {
		f := &m[i]
		at := unsafe.Add(p, f.offset)
		switch {
		case !f.isLinear32:
			f.store(at, f.exact(a[i]), f.exact(b[i]), t)
		case f.code == opQuantize32:
			lowest, step := f.quantizer.lowest, f.quantizer.step
			*(*float32)(at) = mix32(float32(float64(int64(a[i])+lowest)*step), float32(float64(int64(b[i])+lowest)*step), t)
		default:
			*(*float32)(at) = mix32(math.Float32frombits(uint32(a[i])), math.Float32frombits(uint32(b[i])), t)
		}
	}
}

func mix32(from, to float32, t float64) float32 {
	step := float64((float64(to) - float64(from)) * t)
	// The step is a finite number only if both ends are.
	if step == 0 || step-step != 0 {
		return from
	}
	return float32(float64(from) + step)
}

// exact returns one of the field's words in the exact form.
func (f *mixedField) exact(word uint64) uint64 {
	switch f.code {
	case opQuantize32, opQuantize64:
		return f.field.Word(f.quantizer.value(word))
	case opRanged:
		return word + uint64(f.field.Lowest)
	}
	return word
}

func (f *mixedField) store(at unsafe.Pointer, a, b uint64, t float64) {
	if f.field.IsFloat() && a != b && t != 0 {
		a = f.field.mix(a, b, a, t)
	}
	storeRaw(at, max(8, f.field.Bits[Exact]), a)
}
