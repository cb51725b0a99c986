// Package layout flattens a value to uint64 words, on which captures, history and deltas all work.
//
// A value is its fixed words, one per scalar leaf with arrays unrolled, and then its tail: self-delimiting
// words for strings, slices, long arrays and types with their own codec. Equal values give equal words.
//
//   - To build a layout from a type and its tags, see [Compile]. [Layout.Describe] lists the result.
//   - To turn a value into words, see [Layout.Load], [Layout.AppendTail] and [Layout.Append].
//   - To turn words into a value, see [Layout.Store], [Layout.StoreTail] and [Layout.StoreAll].
//   - To send words, see [Layout.Write] and [Layout.Read].
//   - To compare and interpolate, see [Layout.Agree], [Layout.Differences] and [Layout.Mix].
//
// Only Read and ReadTail validate. Every other method trusts that its words came from this layout in the
// same form, and that its pointer points to a value of the layout's type.
package layout

import (
	"reflect"
	"unsafe"
)

// Form says whether words hold a value without loss, or as its tags quantise it.
type Form uint8

// The forms. They index [Field.Bits] and [Field.Max].
const (
	Exact Form = iota
	Quantized
)

// Context connects a call to the world around the value. A nil Context, and any nil field, is valid.
type Context struct {
	// ToWord and FromWord translate the reference at p. Default: its raw 8 bytes.
	ToWord   func(p unsafe.Pointer) uint64
	FromWord func(p unsafe.Pointer, word uint64)
	// SameRef compares references for Agree and Differences. Default: ==.
	SameRef func(a, b uint64) bool
	// Clamped is told the name of a field that a Quantized load clamped, or that either form cut at maxlen.
	Clamped func(field string)
}

func (c *Context) clamped(field string) {
	if c != nil && c.Clamped != nil {
		c.Clamped(field)
	}
}

// Layout is the compiled shape of one type. It is immutable, and safe for concurrent use.
type Layout struct {
	name    string
	typ     reflect.Type
	fields  []Field
	ops     [2][]op // by Form, one per field
	tail    []part
	hasRefs bool
}

// Name returns the type's name without its package.
func (l *Layout) Name() string { return l.name }

// Type returns the type that the layout was compiled from.
func (l *Layout) Type() reflect.Type { return l.typ }

// Fields describes each fixed word. The caller must not change the result.
func (l *Layout) Fields() []Field { return l.fields }

// HasTail reports whether any words follow the fixed ones.
func (l *Layout) HasTail() bool { return len(l.tail) > 0 }

// HasRefs reports whether the type holds a reference, in its tail or its fixed words.
func (l *Layout) HasRefs() bool { return l.hasRefs }

// Describe returns one stable line per leaf, with everything about it that affects the wire.
func (l *Layout) Describe() []string {
	lines := make([]string, 0, l.leaves())
	for i := range l.fields {
		lines = append(lines, l.fields[i].describe())
	}
	for i := range l.tail {
		lines = append(lines, l.tail[i].describe()...)
	}
	return lines
}

func (l *Layout) leaves() int { return len(l.fields) + len(l.tail) }

// EachRef visits every reference in words, which are fixed words and then the tail. visit may change it.
func (l *Layout) EachRef(words []uint64, form Form, visit func(word *uint64)) {
	if l.hasRefs {
		l.walk(words, visit)
	}
}

// walk passes over one value and returns the words after it. Both forms have the same shape.
func (l *Layout) walk(words []uint64, visitRef func(word *uint64)) []uint64 {
	if l.hasRefs && visitRef != nil {
		for i := range l.fields {
			if l.fields[i].Kind == Ref {
				visitRef(&words[i])
			}
		}
	}
	words = words[len(l.fields):]
	for i := range l.tail {
		words = l.tail[i].walk(words, visitRef)
	}
	return words
}
