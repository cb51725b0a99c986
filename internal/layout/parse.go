package layout

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unsafe"
)

// maxNesting bounds the collections within collections of a layout that comes from a file.
const maxNesting = 64

// Parse undoes [Layout.Describe] for a type whose lines start with name. The result has no Go type, so it cannot load or store.
// It reads words, and [NewConverter] turns them into those of a type that this build has.
func Parse(name string, lines []string) (*Layout, error) {
	p := parser{name: name, lines: lines}
	l, err := p.parse("", 0)
	if err == nil && len(p.lines) > 0 {
		err = fmt.Errorf("%q is no field of %s", p.lines[0], name)
	}
	return l, err
}

// parser has the lines that are left.
type parser struct {
	name  string
	lines []string
}

// parse reads the fields whose paths are within a prefix.
func (p *parser) parse(prefix string, depth int) (*Layout, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("%s is nested too deeply", p.name)
	}
	l := &Layout{name: joinPath(p.name, prefix)}
	for len(p.lines) > 0 && strings.HasPrefix(p.lines[0], l.name) {
		line := p.lines[0]
		p.lines = p.lines[1:]
		path, rest, _ := strings.Cut(strings.TrimPrefix(line[len(p.name):], "."), " ")
		kind, rest, _ := strings.Cut(rest, " ")
		at, facts := location{root: p.name, path: path}, parseFacts(rest)
		var err error
		if tail, isTail := tailKinds[kind]; isTail {
			err = p.addTail(l, at, tail, facts, depth)
		} else {
			err = l.addParsedField(at, kind, facts)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", line, err)
		}
	}
	for i, f := range l.fields {
		startsRun := f.Quaternion == 1 && i+3 < len(l.fields) && l.fields[i+3].Quaternion == 4
		if f.Quaternion == 1 && !startsRun || f.Quaternion > 1 && (i == 0 || l.fields[i-1].Quaternion != f.Quaternion-1) {
			return nil, fmt.Errorf("%s is part of a quaternion that is not whole", f.Name)
		}
	}
	return l, nil
}

var tailKinds = map[string]tailKind{"string": stringKind, "slice": sliceKind, "array": arrayKind, "map": mapKind, "codec": codecKind}

var errFact = errors.New("a size, a range or a step is impossible")

// parseFacts splits the end of a line, such as "min=0 max=9 pulse". The place in a quaternion gets the key "quat".
func parseFacts(text string) map[string]string {
	facts := map[string]string{}
	for fact := range strings.FieldsSeq(strings.NewReplacer("quat[", "quat=", "]", "").Replace(text)) {
		key, value, _ := strings.Cut(fact, "=")
		facts[key] = value
	}
	return facts
}

func (p *parser) addTail(l *Layout, at location, kind tailKind, facts map[string]string, depth int) (err error) {
	tf := tailField{kind: kind, memory: newTypedMemory(reflect.TypeFor[byte]())}
	if kind == codecKind {
		tf.codec = anyBits{}
		return l.addTailField(at, tf)
	}
	tf.limit, err = strconv.Atoi(facts["maxlen"] + facts["len"])
	if err != nil || tf.limit < 1 || tf.limit > math.MaxInt32 {
		return errFact
	}
	if kind == stringKind {
		return l.addString(at, tf.limit)
	}
	tf.element, err = p.parse(at.path+"[]", depth+1)
	if err != nil {
		return err
	}
	if tf.element.leafCount() == 0 || kind == mapKind && !tf.element.startsWithKey() {
		return errors.New("its elements are not described")
	}
	if fields := tf.element.fields; kind != mapKind && tf.element.leafCount() == 1 && len(fields) == 1 {
		tf.bytes = fields[0].Path == at.path+"[]" && fields[0].Kind == Uint && fields[0].Bits[Exact] == 8 && !fields[0].Ranged
	}
	return l.addTailField(at, tf)
}

// keySuffix ends the path of a map's key.
const keySuffix = ".(key)"

// hasStringKey reports whether the layout is that of a map's entry whose key is a string.
func (l *Layout) hasStringKey() bool {
	return len(l.tail) > 0 && l.tail[0].kind == stringKind && strings.HasSuffix(l.tail[0].path, keySuffix)
}

func (l *Layout) startsWithKey() bool {
	if l.hasStringKey() || len(l.fields) == 0 {
		return l.hasStringKey()
	}
	key := &l.fields[0]
	return strings.HasSuffix(key.Path, keySuffix) && (key.Kind == Int || key.Kind == Uint) && !key.Ranged
}

// anyBits stands for an own codec that this build may not have.
type anyBits struct{}

func (anyBits) Encode(dst []uint64, _ unsafe.Pointer) ([]uint64, int, bool) { return dst, 0, false }
func (anyBits) Decode(unsafe.Pointer, []uint64, int) error                  { return nil }

// scalars has the kind and the width of each word that a line can name.
var scalars = map[string]struct {
	kind  Kind
	width int
}{
	"bool": {Bool, 1}, "reference": {Ref, 64}, "float32": {Float32, 32}, "float64": {Float64, 64},
	"int8": {Int, 8}, "int16": {Int, 16}, "int32": {Int, 32}, "int64": {Int, 64},
	"uint8": {Uint, 8}, "uint16": {Uint, 16}, "uint32": {Uint, 32}, "uint64": {Uint, 64},
}

func (l *Layout) addParsedField(at location, kind string, facts map[string]string) error {
	scalar, isKnown := scalars[kind]
	if !isKnown || l.HasTail() {
		return errors.New("it is of no known kind, or out of place")
	}
	f := newField(scalar.kind, scalar.width, at)
	quantized, isSound := op{code: rawOp(scalar.width)}, true
	switch {
	case facts["quat"] != "":
		quantized.code, isSound = f.parseQuaternion(facts)
	case facts["min"] == "":
	case f.IsFloat():
		quantized, isSound = f.parseStep(facts)
	default:
		lowest, errLow := strconv.ParseInt(facts["min"], 10, 64)
		highest, errHigh := strconv.ParseInt(facts["max"], 10, 64)
		f.Ranged, f.Lowest, quantized.code = true, lowest, opRanged
		f.setQuantizedMax(uint64(highest - lowest))
		isSound = errLow == nil && errHigh == nil && lowest < highest && (f.Kind == Int || f.Kind == Uint)
	}
	if !isSound {
		return errFact
	}
	f.Rate = facts["rate"]
	l.addFixed(f, at, rawOp(scalar.width), quantized)
	l.hasRefs = l.hasRefs || f.Kind == Ref
	return nil
}

func (f *Field) parseQuaternion(facts map[string]string) (code opcode, isSound bool) {
	place, errPlace := strconv.Atoi(facts["quat"])
	width, errWidth := strconv.Atoi(facts["bits"])
	if errPlace != nil || errWidth != nil || place < 0 || place > 3 || width < 2 || width > maxQuaternionBits || f.Kind != Float32 {
		return opNone, false
	}
	f.Quaternion = place + 1
	if place == 0 {
		f.setQuantizedMax(3)
		return opQuaternion, true
	}
	f.setQuantizedMax(lowBits(width) - 1)
	return opNone, true
}

func (f *Field) parseStep(facts map[string]string) (quantized op, isSound bool) {
	first, errFirst := strconv.ParseFloat(facts["min"], f.Bits[Exact])
	last, errLast := strconv.ParseFloat(facts["max"], f.Bits[Exact])
	step, errStep := strconv.ParseFloat(facts["step"], 64)
	lowest, highest := math.Round(first/step), math.Round(last/step)
	if errors.Join(errFirst, errLast, errStep) != nil || !(step > 0 && lowest < highest && max(-lowest, highest) <= 2*maxIndex) {
		return op{}, false
	}
	f.Step, f.Lowest = step, int64(lowest)
	f.setQuantizedMax(uint64(highest - lowest))
	quantized = op{code: opQuantize32, quantizer: &quantizer{step: step, lowest: f.Lowest}}
	if f.Kind == Float64 {
		quantized.code = opQuantize64
	}
	return quantized, true
}
