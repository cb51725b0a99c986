package layout

import (
	"math"
	"math/bits"
	"reflect"
	"strconv"
)

// newField returns a field that is the same in both forms. The caller may then narrow the Quantized one.
func newField(kind Kind, width int, at location) Field {
	f := Field{Name: at.name(), Path: at.path, Kind: kind, Bits: [2]int{width, width}, Max: [2]uint64{lowBits(width), lowBits(width)}}
	if kind == Bool {
		f.Pulse = at.tags[keyPulse].markUsed() != nil
	}
	if with := at.tags[keyWith]; with != nil && !f.Pulse {
		f.With = with.markUsed().text
	}
	if tolerance := at.tags[keyTolerance]; tolerance != nil && f.IsFloat() {
		// A Tolerance of zero means the default, so tolerance=0 is stored as the smallest number above it.
		f.Tolerance = max(tolerance.markUsed().number, math.SmallestNonzeroFloat64)
	}
	return f
}

// setQuantizedMax sets the largest Quantized word, and the number of bits that it takes.
func (f *Field) setQuantizedMax(largest uint64) {
	f.Bits[Quantized], f.Max[Quantized] = bits.Len64(largest), largest
}

// addFixed appends a fixed word, with the op that loads and stores it in each form.
func (l *Layout) addFixed(f Field, at location, exact opcode, quantized op) {
	if rate := at.tags[keyRate]; rate != nil && (f.Ranged || f.Step > 0) {
		f.Rate = rate.markUsed().text
	}
	quantized.offset = at.offset
	l.fields = append(l.fields, f)
	l.ops[Exact] = append(l.ops[Exact], op{code: exact, offset: at.offset})
	l.ops[Quantized] = append(l.ops[Quantized], quantized)
}

func (l *Layout) addBool(at location) {
	l.addFixed(newField(Bool, 1, at), at, opBool, op{code: opBool})
}

func (l *Layout) addReference(at location) {
	l.addFixed(newField(Ref, 64, at), at, opRef, op{code: opRef})
	l.hasRefs = true
}

func (l *Layout) addInteger(kind Kind, t reflect.Type, at location) error {
	f, raw := newField(kind, t.Bits(), at), rawOp(t.Bits())
	lo, hi, ranged, err := integerRange(kind, t, at)
	if err != nil {
		return err
	}
	quantized := op{code: raw}
	if ranged {
		f.Ranged, f.Lowest, quantized.code = true, lo, opRanged
		f.setQuantizedMax(uint64(hi - lo))
	}
	l.addFixed(f, at, raw, quantized)
	return nil
}

// integerRange returns the min and max that apply to an integer. A range that does not suit it is an error on the field
// itself. On a struct around the field it is ignored, since it may be meant for other fields.
func integerRange(kind Kind, t reflect.Type, at location) (lo, hi int64, ranged bool, err error) {
	low, high, step := at.tags[keyMin], at.tags[keyMax], at.tags[keyStep]
	unsuited := func(format string, args ...any) (int64, int64, bool, error) {
		if at.isOwn(low) || at.isOwn(high) || at.isOwn(step) {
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
	least, most := int64(0), int64(min(lowBits(t.Bits()), math.MaxInt64))
	if kind == Int {
		most = int64(lowBits(t.Bits() - 1))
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
	low.markUsed()
	high.markUsed()
	if step != nil && step.number == 1 {
		step.markUsed()
	}
	return lo, hi, true, nil
}

func (l *Layout) addFloat(kind Kind, t reflect.Type, at location) error {
	f, raw := newField(kind, t.Bits(), at), rawOp(t.Bits())
	if angle := at.tags[keyAngle].markUsed(); angle != nil {
		f.Angle = angle.number
	}
	low, high, step := at.tags[keyMin], at.tags[keyMax], at.tags[keyStep]
	lo, hi := -f.Angle/2, f.Angle/2
	switch {
	case step != nil && f.Angle > 0 && !at.isOwn(low) && !at.isOwn(high) && (low == nil || high == nil || low.depth < at.tags[keyAngle].depth):
		// An angle covers the whole circle. A range on a struct around it was meant for the other fields.
	case step != nil && low != nil && high != nil:
		lo, hi = low.markUsed().number, high.markUsed().number
	case at.isOwn(low) || at.isOwn(high) || at.isOwn(step):
		return at.errorf(`is a float with an incomplete range: give min, max and step, as in net:"min=-512,max=512,step=0.01"`)
	default:
		l.addFixed(f, at, raw, op{code: raw})
		return nil
	}
	q, err := newQuantizer(kind, lo, hi, step.markUsed().number, f.Angle)
	if err != nil {
		return at.errorf("%w", err)
	}
	f.Step, f.Lowest = q.step, q.lowest
	f.setQuantizedMax(uint64(q.highest - q.lowest))
	if f.Tolerance == 0 {
		f.Tolerance = f.Step / 2
	}
	quantized := op{code: opQuantize32, quantizer: q}
	if kind == Float64 {
		quantized.code = opQuantize64
	}
	l.addFixed(f, at, raw, quantized)
	return nil
}

// addQuaternion appends four fixed words. In the Quantized form, the op of the first one handles all four.
func (l *Layout) addQuaternion(t reflect.Type, at location) {
	width := int(at.tags[keyQuat].markUsed().number)
	for i := range 4 {
		inner := at.element(strconv.Itoa(i), at.offset+uintptr(4*i))
		if t.Kind() == reflect.Struct {
			inner = at.field(t, i)
		}
		f, code := newField(Float32, 32, inner), opNone
		f.Quaternion = i + 1
		f.setQuantizedMax(lowBits(width) - 1) // an odd number of codes, so that the middle one is zero
		if i == 0 {
			f.setQuantizedMax(3)
			code = opQuaternion
		}
		l.addFixed(f, inner, op32, op{code: code})
	}
}
