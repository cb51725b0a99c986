package layout

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/archenet/archenet/internal/rope"
)

// The default tolerance allows for builds that round differently, because some fuse a multiply and an add.
const (
	absoluteTolerance = 1e-4
	relativeTolerance = 1e-6
)

// Difference is a leaf on which two values disagree, with each one's value as text.
type Difference struct{ Field, A, B string }

// Agree reports whether two values, in Exact words, are the same within tolerance. A tolerance of zero or more
// overrides every field's. NaN agrees with NaN, angles wrap, and a quaternion agrees with its negation.
// It does not allocate.
func (l *Layout) Agree(aFixed, aTail, bFixed, bTail []uint64, tolerance float64, c *Context) bool {
	cmp := comparison{tolerance: tolerance, context: c}
	return cmp.fixed(l, l.name, aFixed, bFixed) && cmp.tail(l, l.name, &aTail, &bTail)
}

// Differences lists every leaf on which [Layout.Agree] would fail. Slices of different lengths are one difference.
func (l *Layout) Differences(aFixed, aTail, bFixed, bTail []uint64, tolerance float64, c *Context) []Difference {
	cmp := comparison{tolerance: tolerance, context: c, collectAll: true}
	cmp.fixed(l, l.name, aFixed, bFixed)
	cmp.tail(l, l.name, &aTail, &bTail)
	return cmp.found
}

// comparison compares the words of two values. Its methods return false to stop at the first difference, unless
// collectAll is set. They take the name of the value, such as "Bag.Items[3]", since a layout only knows "Bag.Items[]".
type comparison struct {
	tolerance  float64
	context    *Context
	collectAll bool
	found      []Difference
}

// fixed compares the fixed words at the front of a and b.
func (c *comparison) fixed(l *Layout, name string, a, b []uint64) bool {
	for i := range l.fields {
		f := &l.fields[i]
		if a[i] == b[i] && f.Kind != Ref && f.Quaternion == 0 || c.wordsAgree(f, a, b, i) {
			continue
		}
		if !c.collectAll {
			return false
		}
		c.found = append(c.found, Difference{name + f.Name[len(l.name):], f.Format(a[i], Exact), f.Format(b[i], Exact)})
	}
	return true
}

// wordsAgree compares word i of a and b. It takes all the words, because a quaternion is compared as a whole.
func (c *comparison) wordsAgree(f *Field, a, b []uint64, i int) bool {
	switch {
	case f.Quaternion > 0:
		n := f.Quaternion - 1
		a, b = a[i-n:][:4], b[i-n:][:4]
		if slices.Equal(a, b) {
			return true
		}
		q := exactQuaternion(a)
		return c.floatsAgree(f, q[n], exactQuaternion(b).alignedWith(q)[n])
	case f.IsFloat():
		return c.floatsAgree(f, f.Float(a[i], Exact), f.Float(b[i], Exact))
	case f.Kind == Ref && c.context != nil && c.context.SameRef != nil:
		return c.context.SameRef(a[i], b[i])
	}
	return a[i] == b[i]
}

func (c *comparison) floatsAgree(f *Field, a, b float64) bool {
	if !isFinite(a) || !isFinite(b) {
		return a == b || math.IsNaN(a) && math.IsNaN(b)
	}
	gap := a - b
	if f.Angle > 0 {
		gap = math.Remainder(gap, f.Angle)
	}
	limit := f.Tolerance
	if c.tolerance >= 0 {
		limit = c.tolerance
	} else if limit == 0 {
		limit = absoluteTolerance + relativeTolerance*max(math.Abs(a), math.Abs(b))
	}
	return math.Abs(gap) <= limit
}

// tail compares the tails at the front of a and b, and moves both past them.
func (c *comparison) tail(l *Layout, name string, a, b *[]uint64) bool {
	for i := range l.tail {
		tf, fieldName := &l.tail[i], ""
		if c.collectAll {
			fieldName = name + tf.name[len(l.name):]
		}
		if tf.bitsPerCount() == 0 && (*a)[0] == (*b)[0] && !isRope(*a) && tf.kind != mapKind {
			if !c.elements(tf, fieldName, a, b) {
				return false
			}
			continue
		}
		aRest, bRest := tf.skip(*a, nil), tf.skip(*b, nil)
		aWords, bWords := (*a)[:len(*a)-len(aRest)], (*b)[:len(*b)-len(bRest)]
		switch {
		case slices.Equal(aWords, bWords):
		case aWords[0] == bWords[0] && (isRope(aWords) || tf.kind == mapKind):
			if !c.mismatches(tf, fieldName, aWords, bWords) {
				return false
			}
		case !c.collectAll:
			return false
		default:
			c.found = append(c.found, Difference{fieldName, tf.format(aWords), tf.format(bWords)})
		}
		*a, *b = aRest, bRest
	}
	return true
}

// mismatches compares two ropes or two maps of the same length. It reads only the elements that are not identical, and
// lists the differences of no more than mostListed.
func (c *comparison) mismatches(tf *tailField, name string, a, b []uint64) bool {
	const mostListed = 256
	s, fixed, listed := borrowScratch(), len(tf.element.fields), len(c.found)
	defer s.release()
	tf.open(&s.before, a, Exact, c.context.ropes())
	tf.open(&s.now, b, Exact, c.context.ropes())
	for from, to := range rope.Mismatches(&s.before.Cursor, &s.now.Cursor, 0) {
		for i := from; i < to; i++ {
			elementName := ""
			switch {
			case len(c.found)-listed >= mostListed:
				return true
			case c.collectAll && tf.kind == mapKind:
				elementName = name + "[" + tf.formatKey(s.before.At(i)) + "]"
			case c.collectAll:
				elementName = name + "[" + strconv.Itoa(i) + "]"
			}
			inA, inB := tf.wordsAt(&s.before, i, Exact), tf.wordsAt(&s.now, i, Exact)
			aTail, bTail := inA[fixed:], inB[fixed:]
			if !c.fixed(tf.element, elementName, inA, inB) || !c.tail(tf.element, elementName, &aTail, &bTail) {
				return false
			}
		}
	}
	return true
}

// elements compares two slices or arrays of the same length, and moves a and b past them.
func (c *comparison) elements(tf *tailField, name string, a, b *[]uint64) bool {
	count, fixed := int((*a)[0]), len(tf.element.fields)
	*a, *b = (*a)[1:], (*b)[1:]
	for i := range count {
		elementName := ""
		if c.collectAll {
			elementName = name + "[" + strconv.Itoa(i) + "]"
		}
		aFixed, bFixed := *a, *b
		*a, *b = aFixed[fixed:], bFixed[fixed:]
		if !c.fixed(tf.element, elementName, aFixed, bFixed) || !c.tail(tf.element, elementName, a, b) {
			return false
		}
	}
	return true
}

// format returns a tail field's value as text. A string is quoted, so that a player cannot forge a line of a log with it.
func (tf *tailField) format(words []uint64) string {
	const maxShown = 64
	count, packed, _ := tf.split(words)
	if tf.bitsPerCount() == 0 || isRope(words) {
		return fmt.Sprintf("%d elements", count)
	}
	size := (count*tf.bitsPerCount() + 7) / 8
	b := make([]byte, min(size, maxShown))
	UnpackBytes(b, packed)
	s := fmt.Sprintf("0x%x", b)
	if tf.kind == stringKind || size == 0 {
		s = strconv.Quote(string(b))
	}
	if size > maxShown {
		s += fmt.Sprintf("... (%d bytes)", size)
	}
	return s
}
