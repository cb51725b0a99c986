package layout

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// The default tolerance covers what fused multiply-adds change between builds.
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

// Differences lists every leaf that keeps [Layout.Agree] from holding. Slices of different lengths are one difference.
func (l *Layout) Differences(aFixed, aTail, bFixed, bTail []uint64, tolerance float64, c *Context) []Difference {
	cmp := comparison{tolerance: tolerance, context: c, listing: true}
	cmp.fixed(l, l.name, aFixed, bFixed)
	cmp.tail(l, l.name, &aTail, &bTail)
	return cmp.found
}

// A comparison stops at the first difference, by returning false, unless it is listing them.
// Its methods take the value's name, which unlike its layout's has the indices filled in.
type comparison struct {
	tolerance float64
	context   *Context
	listing   bool
	found     []Difference
}

func (c *comparison) fixed(l *Layout, name string, a, b []uint64) bool {
	for i := range l.fields {
		f := &l.fields[i]
		if a[i] == b[i] && f.Kind != Ref && f.Quaternion == 0 || c.wordsAgree(f, a, b, i) {
			continue
		}
		if !c.listing {
			return false
		}
		c.found = append(c.found, Difference{name + f.Name[len(l.name):], f.Format(a[i], Exact), f.Format(b[i], Exact)})
	}
	return true
}

func (c *comparison) wordsAgree(f *Field, a, b []uint64, i int) bool {
	switch {
	case f.Quaternion > 0:
		n := f.Quaternion - 1
		if a, b = a[i-n:][:4], b[i-n:][:4]; slices.Equal(a, b) {
			return true
		}
		q := exactQuaternion(a)
		return c.floatsAgree(f, q[n], exactQuaternion(b).facing(q)[n])
	case f.IsFloat():
		return c.floatsAgree(f, f.Float(a[i], Exact), f.Float(b[i], Exact))
	case f.Kind == Ref && c.context != nil && c.context.SameRef != nil:
		return c.context.SameRef(a[i], b[i])
	}
	return a[i] == b[i]
}

func (c *comparison) floatsAgree(f *Field, a, b float64) bool {
	if !finite(a) || !finite(b) {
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
		p, partName := &l.tail[i], ""
		if c.listing {
			partName = name + p.name[len(l.name):]
		}
		if p.unit() == 0 && (*a)[0] == (*b)[0] {
			if !c.elements(p, partName, a, b) {
				return false
			}
			continue
		}
		aRest, bRest := p.walk(*a, nil), p.walk(*b, nil)
		aWords, bWords := (*a)[:len(*a)-len(aRest)], (*b)[:len(*b)-len(bRest)]
		if !slices.Equal(aWords, bWords) {
			if !c.listing {
				return false
			}
			c.found = append(c.found, Difference{partName, p.format(aWords), p.format(bWords)})
		}
		*a, *b = aRest, bRest
	}
	return true
}

func (c *comparison) elements(p *part, name string, a, b *[]uint64) bool {
	count, fixed := int((*a)[0]), len(p.element.fields)
	*a, *b = (*a)[1:], (*b)[1:]
	for i := range count {
		elementName := ""
		if c.listing {
			elementName = name + "[" + strconv.Itoa(i) + "]"
		}
		aFixed, bFixed := *a, *b
		*a, *b = aFixed[fixed:], bFixed[fixed:]
		if !c.fixed(p.element, elementName, aFixed, bFixed) || !c.tail(p.element, elementName, a, b) {
			return false
		}
	}
	return true
}

// format quotes text, so that a player's string stays text in a log.
func (p *part) format(words []uint64) string {
	const shown = 64
	count, packed, _ := p.split(words)
	if p.unit() == 0 {
		return fmt.Sprintf("%d elements", count)
	}
	size := (count*p.unit() + 7) / 8
	b := make([]byte, min(size, shown))
	UnpackBytes(b, packed)
	s := fmt.Sprintf("0x%x", b)
	if p.shape == text || size == 0 {
		s = strconv.Quote(string(b))
	}
	if size > shown {
		s += fmt.Sprintf("... (%d bytes)", size)
	}
	return s
}
