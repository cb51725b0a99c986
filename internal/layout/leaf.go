package layout

import (
	"math"
	"math/bits"
	"reflect"
	"strconv"
)

// newField returns a leaf that travels without loss in both forms.
func newField(kind Kind, width int, at place) Field {
	f := Field{Name: at.name(), Path: at.path, Kind: kind, Bits: [2]int{width, width}, Max: [2]uint64{ones(width), ones(width)}}
	if kind == Bool {
		f.Pulse = at.tags[keyPulse].use() != nil
	}
	if with := at.tags[keyWith]; with != nil && !f.Pulse {
		f.With = with.use().text
	}
	if tolerance := at.tags[keyTolerance]; tolerance != nil && f.IsFloat() {
		// Zero stands for the default, so tolerance=0 becomes the next best thing.
		f.Tolerance = max(tolerance.use().number, math.SmallestNonzeroFloat64)
	}
	return f
}

func (f *Field) narrow(largest uint64) {
	f.Bits[Quantized], f.Max[Quantized] = bits.Len64(largest), largest
}

// add appends a fixed word. quantized moves it in that form, and exact in the other.
func (l *Layout) add(f Field, at place, exact opcode, quantized op) {
	if rate := at.tags[keyRate]; rate != nil && (f.Ranged || f.Step > 0) {
		f.Rate = rate.use().text
	}
	quantized.offset = at.offset
	l.fields = append(l.fields, f)
	l.ops[Exact] = append(l.ops[Exact], op{code: exact, offset: at.offset})
	l.ops[Quantized] = append(l.ops[Quantized], quantized)
}

func (l *Layout) addBool(at place) {
	l.add(newField(Bool, 1, at), at, opBool, op{code: opBool})
}

func (l *Layout) addReference(at place) {
	l.add(newField(Ref, 64, at), at, opRef, op{code: opRef})
	l.hasRefs = true
}

func (l *Layout) addInteger(kind Kind, t reflect.Type, at place) error {
	f, raw := newField(kind, t.Bits(), at), rawOp(t.Bits())
	lo, hi, ranged, err := integerRange(kind, t, at)
	if err != nil {
		return err
	}
	quantized := op{code: raw}
	if ranged {
		f.Ranged, f.Lowest, quantized.code = true, lo, opRanged
		f.narrow(uint64(hi - lo))
	}
	l.add(f, at, raw, quantized)
	return nil
}

// integerRange passes over an outer range that does not suit t, which is there for other fields.
func integerRange(kind Kind, t reflect.Type, at place) (lo, hi int64, ranged bool, err error) {
	low, high, step := at.tags[keyMin], at.tags[keyMax], at.tags[keyStep]
	unsuited := func(format string, args ...any) (int64, int64, bool, error) {
		if at.owns(low) || at.owns(high) || at.owns(step) {
			return 0, 0, false, at.errorf(format, args...)
		}
		return 0, 0, false, nil
	}
	if low == nil || high == nil {
		return unsuited(`is an integer with an incomplete range: give both min and max, as in net:"min=0,max=100"`)
	}
	if step != nil && step.number != 1 && step.depth >= max(low.depth, high.depth) {
		return unsuited("is an integer, which takes no step: give only min and max")
	}
	least, most := int64(0), int64(min(ones(t.Bits()), math.MaxInt64))
	if kind == Int {
		most = int64(ones(t.Bits() - 1))
		least = -most - 1
	}
	lo, loWhole := low.integer()
	hi, hiWhole := high.integer()
	if !loWhole || !hiWhole || lo < least || hi > most {
		return unsuited("has the range %s..%s, which does not suit %v: give whole numbers in %d..%d", low.text, high.text, t.Kind(), least, most)
	}
	if lo >= hi {
		return 0, 0, false, at.errorf("has the empty range %d..%d: make min less than max", lo, hi)
	}
	low.use()
	high.use()
	if step != nil && step.number == 1 {
		step.use()
	}
	return lo, hi, true, nil
}

func (l *Layout) addFloat(kind Kind, t reflect.Type, at place) error {
	f, raw := newField(kind, t.Bits(), at), rawOp(t.Bits())
	if angle := at.tags[keyAngle].use(); angle != nil {
		f.Angle = angle.number
	}
	low, high, step := at.tags[keyMin], at.tags[keyMax], at.tags[keyStep]
	lo, hi := -f.Angle/2, f.Angle/2
	switch {
	case step != nil && f.Angle > 0 && !at.owns(low) && !at.owns(high) && (low == nil || high == nil || low.depth < at.tags[keyAngle].depth):
		// An angle takes no range that was written for the lengths around it.
	case step != nil && low != nil && high != nil:
		lo, hi = low.use().number, high.use().number
	case at.owns(low) || at.owns(high) || at.owns(step):
		return at.errorf(`is a float with an incomplete range: give min, max and step, as in net:"min=-512,max=512,step=0.01"`)
	default:
		l.add(f, at, raw, op{code: raw})
		return nil
	}
	g, err := newGrid(kind, lo, hi, step.use().number, f.Angle)
	if err != nil {
		return at.errorf("%w", err)
	}
	f.Step, f.Lowest = g.step, g.lowest
	f.narrow(uint64(g.highest - g.lowest))
	if f.Tolerance == 0 {
		f.Tolerance = f.Step / 2
	}
	quantized := op{code: opGrid32, grid: g}
	if kind == Float64 {
		quantized.code = opGrid64
	}
	l.add(f, at, raw, quantized)
	return nil
}

func (l *Layout) addQuaternion(t reflect.Type, at place) {
	width := int(at.tags[keyQuat].use().number)
	for i := range 4 {
		inner := at.element(strconv.Itoa(i), at.offset+uintptr(4*i))
		if t.Kind() == reflect.Struct {
			inner = at.field(t, i)
		}
		f, code := newField(Float32, 32, inner), opNone
		f.Quaternion = i + 1
		f.narrow(ones(width) - 1) // an odd number of codes, so that the middle one is zero
		if i == 0 {
			f.narrow(3)
			code = opQuaternion
		}
		l.add(f, inner, op32, op{code: code})
	}
}
