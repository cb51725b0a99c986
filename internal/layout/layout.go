package layout

import (
	"reflect"
	"unsafe"

	"github.com/archenet/archenet/internal/rope"
)

// Form says whether words hold a value without loss, or as its tags quantise it.
type Form uint8

// The forms. They index [Field.Bits] and [Field.Max].
const (
	Exact Form = iota
	Quantized
)

// Context holds what a call needs to know of the world that the value is in. A nil Context, and any nil field, is valid.
type Context struct {
	// ToWord and FromWord translate the reference at p. Default: its raw 8 bytes.
	ToWord   func(p unsafe.Pointer) uint64
	FromWord func(p unsafe.Pointer, word uint64)
	// SameRef compares references for Agree and Differences. Default: ==.
	SameRef func(a, b uint64) bool
	// Clamped is called with the name of a field that a Quantized load clamped, or that a load in either form cut at maxlen.
	Clamped func(field string)
	// Ropes has the ropes that words name. See large.go.
	Ropes *rope.Table
	// Memo, if set, says that the value is in a world, and returns its memo. A load then makes a rope of each large collection.
	// Such a Context is for one goroutine.
	Memo func() Memo
	// InPlace lets a store change a large slice in its memory, which copies of the value share. A rollback needs that.
	InPlace bool

	// path is a hash of the indexes of the elements that a load or a store is within.
	path uint64
}

func (c *Context) ropes() *rope.Table {
	if c == nil {
		return nil
	}
	return c.Ropes
}

func (c *Context) clamped(field string) {
	if c != nil && c.Clamped != nil {
		c.Clamped(field)
	}
}

// Layout says how the values of one type become words. It is immutable, and safe for concurrent use.
type Layout struct {
	name   string
	typ    reflect.Type
	fields []Field
	// ops has, for each Form, one op per field.
	ops               [2][]op
	tail              []tailField
	hasRefs, hasLarge bool
	renames           []rename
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
	lines := make([]string, 0, l.leafCount())
	for i := range l.fields {
		lines = append(lines, l.fields[i].describe())
	}
	for i := range l.tail {
		lines = append(lines, l.tail[i].describe()...)
	}
	return lines
}

// leafCount returns the number of fixed words plus the number of tail fields.
func (l *Layout) leafCount() int { return len(l.fields) + len(l.tail) }

// EachRef calls visit with every reference in a whole value's words. visit may change the word.
func (l *Layout) EachRef(words []uint64, form Form, visit func(word *uint64)) {
	if l.hasRefs {
		l.skip(words, visit)
	}
}

// skip returns what follows one value at the front of words, in either form. It calls visitRef, if that is not nil,
// with each reference on the way.
func (l *Layout) skip(words []uint64, visitRef func(word *uint64)) []uint64 {
	if l.hasRefs && visitRef != nil {
		for i := range l.fields {
			if l.fields[i].Kind == Ref {
				visitRef(&words[i])
			}
		}
	}
	words = words[len(l.fields):]
	for i := range l.tail {
		words = l.tail[i].skip(words, visitRef)
	}
	return words
}
