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

// Mixing is one value to be mixed. Its two sets of fixed words start at A and at B, in slices that many values share.
type Mixing struct {
	Value unsafe.Pointer
	A, B  int32
}

// Store sets each value to the fraction t of the way from its words in a to those in b. t is from 0 to under 1.
func (m Mixer) Store(values []Mixing, a, b []uint64, t float64) {
	for i := range m {
		switch f := &m[i]; {
		case !f.isLinear32:
			f.store(values, a[i:], b[i:], t)
		case f.code == opQuantize32:
			f.storeQuantized32(values, a[i:], b[i:], t)
		default:
			f.storeExact32(values, a[i:], b[i:], t)
		}
	}
}

func (f *mixedField) storeQuantized32(values []Mixing, a, b []uint64, t float64) {
	lowest, step, offset := f.quantizer.lowest, f.quantizer.step, f.offset
	for _, v := range values {
		from, to := float64(float32(float64(int64(a[v.A])+lowest)*step)), float64(float32(float64(int64(b[v.B])+lowest)*step))
		*(*float32)(unsafe.Add(v.Value, offset)) = float32(from + float64((to-from)*t))
	}
}

func (f *mixedField) storeExact32(values []Mixing, a, b []uint64, t float64) {
	for _, v := range values {
		*(*float32)(unsafe.Add(v.Value, f.offset)) = mix32(math.Float32frombits(uint32(a[v.A])), math.Float32frombits(uint32(b[v.B])), t)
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

func (f *mixedField) store(values []Mixing, a, b []uint64, t float64) {
	for _, v := range values {
		word, to := f.exact(a[v.A]), f.exact(b[v.B])
		if f.field.IsFloat() && word != to && t != 0 {
			word = f.field.mix(word, to, word, t)
		}
		storeRaw(unsafe.Add(v.Value, f.offset), max(8, f.field.Bits[Exact]), word)
	}
}
