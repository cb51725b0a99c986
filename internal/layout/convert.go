package layout

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Converter turns the words of a type as it was stored into the exact words of the type that this build has. Fields are matched
// by name.
type Converter struct {
	from, to *Layout
	// fields and tails have, for each of to's, the index of its source in from, or -1. elements has a converter for each
	// collection that has a source.
	fields, tails []int
	elements      []*Converter
	// Differences says, field by field, what is not as it was stored.
	Differences []string
}

// NewConverter matches two layouts. Its error names a field that cannot be converted.
func NewConverter(from, to *Layout) (*Converter, error) {
	c := &Converter{from: from, to: to, elements: make([]*Converter, len(to.tail))}
	stored, present := from.leaves(), to.leaves()
	sources := Match(paths(stored), paths(present), func(i int) []string { return present[i].formerPaths })
	for i, leaf := range present {
		if err := c.addLeaf(i, leaf, sources[i], stored); err != nil {
			return nil, err
		}
	}
	for i, leaf := range stored {
		if slices.Contains(sources, i) {
			continue
		}
		for j, other := range present {
			// A new field is inside this one or around it when, say, a number has become an array.
			if sources[j] < 0 && (isWithin(other.path, leaf.path) || isWithin(leaf.path, other.path)) {
				return nil, other.unconvertible(leaf)
			}
		}
		c.Differences = append(c.Differences, leaf.name+" is gone")
	}
	return c, nil
}

// Match returns, for each present name, the index of the stored one that it continues, or -1. A name that was not stored takes one
// of its former names, which then is no other's.
func Match(stored, present []string, formerNames func(i int) []string) []int {
	free := make(map[string]int, len(stored))
	for i, name := range stored {
		free[name] = i
	}
	sources := make([]int, len(present))
	take := func(i int, name string) {
		if source, isFree := free[name]; isFree && sources[i] < 0 {
			sources[i] = source
			delete(free, name)
		}
	}
	for i, name := range present {
		sources[i] = -1
		for _, former := range formerNames(i) {
			if !slices.Contains(stored, name) {
				take(i, former)
			}
		}
	}
	for i, name := range present {
		take(i, name)
	}
	return sources
}

// leaf is a fixed word or a tail field. Its paths are within its layout, so that those in a collection's element do not
// depend on the collection's name.
type leaf struct {
	name, path, form string
	formerPaths      []string
	field            *Field
	tail             *tailField
}

func (l *Layout) leaves() (all []leaf) {
	add := func(lf leaf, line string) {
		within := lf.path[strings.LastIndex(lf.path, "[]")+1:]
		lf.formerPaths, lf.form = formerPaths(lf.path, l.renames), strings.TrimPrefix(line, lf.name+" ")
		for i, former := range lf.formerPaths {
			lf.formerPaths[i] = former[strings.LastIndex(former, "[]")+1:]
		}
		lf.path = within
		all = append(all, lf)
	}
	for i := range l.fields {
		f := &l.fields[i]
		add(leaf{name: f.Name, path: f.Path, field: f}, f.describeForm())
	}
	for i := range l.tail {
		tf := &l.tail[i]
		add(leaf{name: tf.name, path: tf.path, tail: tf}, tf.describe()[0])
	}
	return all
}

func paths(leaves []leaf) (all []string) {
	for _, lf := range leaves {
		all = append(all, lf.path)
	}
	return all
}

// isWithin reports whether a path is that of outer, or of a field or an element in it.
func isWithin(path, outer string) bool {
	rest, found := strings.CutPrefix(path, outer)
	return found && (outer == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (lf leaf) unconvertible(stored leaf) error {
	return fmt.Errorf("%s (%s) cannot be converted to %s (%s): give the field a new name, to start it afresh", stored.name, stored.form, lf.name, lf.form)
}

func (c *Converter) addLeaf(i int, lf leaf, source int, stored []leaf) error {
	if lf.field != nil {
		c.fields = append(c.fields, source)
	} else {
		c.tails = append(c.tails, max(-1, source-len(c.from.fields)))
	}
	if source < 0 {
		c.Differences = append(c.Differences, lf.name+" is new")
		return nil
	}
	old := stored[source]
	if !lf.takes(old) {
		return lf.unconvertible(old)
	}
	if old.path != lf.path {
		c.Differences = append(c.Differences, lf.name+" was "+old.name)
	}
	if old.form != lf.form {
		c.Differences = append(c.Differences, fmt.Sprintf("%s was %s, and is %s", lf.name, old.form, lf.form))
	}
	if lf.tail == nil || lf.tail.kind == codecKind || lf.tail.kind == stringKind || old.tail.kind == stringKind {
		return nil
	}
	element, err := NewConverter(old.tail.element, lf.tail.element)
	if err == nil {
		c.elements[i-len(c.to.fields)], c.Differences = element, append(c.Differences, element.Differences...)
	}
	return err
}

// takes reports whether a stored leaf can be converted to this one.
func (lf leaf) takes(old leaf) bool {
	if lf.field != nil && old.field != nil {
		from, to := old.field, lf.field
		if strings.HasSuffix(lf.path, keySuffix) {
			// Keys must stay apart, and in their order.
			return from.Kind == to.Kind && from.Bits[Exact] <= to.Bits[Exact]
		}
		return from.Kind == to.Kind || from.isNumber() && to.isNumber()
	}
	if lf.tail == nil || old.tail == nil {
		return false
	}
	isList := func(tf *tailField) bool { return tf.kind == sliceKind || tf.kind == arrayKind }
	return lf.tail.kind == old.tail.kind || isList(lf.tail) && isList(old.tail) || lf.tail.bytes && old.tail.bytes
}

func (f *Field) isNumber() bool { return f.Kind != Bool && f.Kind != Ref }

// Convert appends a value's exact words, given its stored words in a form, with no rope among them. What was not stored comes from
// the exact words of fallback, or is zero if that is nil. It stops early once dst has over most words. It fails if one of this
// build's own codecs refuses what was stored.
func (c *Converter) Convert(dst, stored []uint64, form Form, fallback []uint64, most int) (_ []uint64, err error) {
	fixed := stored[:len(c.from.fields)]
	if form == Quantized {
		var few [32]uint64
		fixed = append(few[:0], fixed...)
		c.from.Dequantize(fixed, fixed)
	}
	for i, source := range c.fields {
		switch {
		case source >= 0:
			dst = append(dst, c.to.fields[i].convert(&c.from.fields[source], fixed[source]))
		case fallback != nil:
			dst = append(dst, fallback[i])
		default:
			dst = append(dst, 0)
		}
	}
	if fallback != nil {
		fallback = fallback[len(c.fields):]
	}
	for i, source := range c.tails {
		var own []uint64
		own, fallback = c.to.tail[i].front(fallback)
		switch {
		case source >= 0:
			dst, err = c.convertTail(dst, i, c.from.tailAt(stored, source), form, most)
			if err != nil {
				return nil, err
			}
		case own != nil:
			dst = append(dst, own...)
		default:
			dst = c.to.tail[i].appendZero(dst)
		}
	}
	return dst, nil
}

// tailAt returns a value's words from those of the tail field at an index on.
func (l *Layout) tailAt(words []uint64, index int) []uint64 {
	words = words[len(l.fields):]
	for i := range index {
		words = l.tail[i].skip(words, nil)
	}
	return words
}

// convert returns the exact word that is nearest to another field's.
func (f *Field) convert(from *Field, word uint64) uint64 {
	switch {
	case f.Kind == from.Kind && f.Bits[Exact] == from.Bits[Exact]:
		return word
	case f.IsFloat():
		return f.Word(from.Float(word, Exact))
	}
	// An integer goes by its sign and size, since no one type holds them all.
	isNegative, size := false, word
	if value := from.Float(word, Exact); from.IsFloat() {
		isNegative, size = value < 0, 0
		if !math.IsNaN(value) {
			size = uint64(min(math.Round(math.Abs(value)), 1<<63))
		}
	} else if value < 0 {
		isNegative, size = true, -uint64(from.integer(word, Exact))
	}
	switch largest := f.Max[Exact]; {
	case f.Kind == Uint && isNegative:
		return 0
	case f.Kind == Uint:
		return min(size, largest)
	case isNegative:
		return -min(size, largest/2+1) & largest
	default:
		return min(size, largest/2)
	}
}

// convertTail appends the tail field at an index. A collection is cut to its new limit, and an array is filled up with zeros.
func (c *Converter) convertTail(dst []uint64, i int, stored []uint64, form Form, most int) (_ []uint64, err error) {
	from, to := &c.from.tail[c.tails[i]], &c.to.tail[i]
	had, packed, rest := from.split(stored)
	if to.kind == codecKind {
		return append(dst, stored[:1+len(packed)]...), to.checkCodec(packed, had)
	}
	var bytes []byte
	if from.bytes {
		bytes = make([]byte, had)
		UnpackBytes(bytes, packed)
	}
	if to.kind == stringKind && had > to.limit {
		had = len(cutAtRune(string(bytes), to.limit))
	}
	kept := min(had, to.limit)
	count := kept
	if to.kind == arrayKind {
		count = to.limit
	}
	dst = append(dst, uint64(count))
	if from.bytes && to.bytes {
		return PackBytes(dst, append(bytes[:kept], make([]byte, count-kept)...)), nil
	}
	start := len(dst)
	for j := 0; j < count && len(dst) <= most && err == nil; j++ {
		switch {
		case j >= kept:
			dst = to.element.AppendZero(dst)
		case from.bytes:
			dst, err = c.elements[i].Convert(dst, []uint64{uint64(bytes[j])}, form, nil, most)
		default:
			dst, err = c.elements[i].Convert(dst, rest, form, nil, most)
			rest = from.element.skip(rest, nil)
		}
	}
	if !to.bytes || err != nil {
		return dst, err
	}
	bytes = bytes[:0]
	for _, word := range dst[start:] {
		bytes = append(bytes, byte(word))
	}
	return PackBytes(dst[:start], bytes), nil
}

// AppendZero appends the exact words of the zero value.
func (l *Layout) AppendZero(dst []uint64) []uint64 {
	dst = append(dst, make([]uint64, len(l.fields))...)
	for i := range l.tail {
		dst = l.tail[i].appendZero(dst)
	}
	return dst
}

func (tf *tailField) appendZero(dst []uint64) []uint64 {
	if tf.kind != arrayKind {
		return append(dst, 0)
	}
	dst = append(dst, uint64(tf.limit))
	if tf.bytes {
		return append(dst, make([]uint64, (tf.limit+7)/8)...)
	}
	for range tf.limit {
		dst = tf.element.AppendZero(dst)
	}
	return dst
}
