package layout

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/archenet/archenet/internal/prefetch"
)

// MaxWatched is the most values that a [Watch] follows, so that a set of them is one word.
const MaxWatched = 64

// A Watch keeps the words of some values up to date. It remembers each field's memory, and loads only what has been
// written to since. Most of a world is still on most ticks, and comparing is cheaper than quantising.
type Watch struct {
	layout *Layout
	form   Form
	values []unsafe.Pointer
	// seen has each field's memory, a field at a time.
	seen []uint64
	// due is, for each field, the values to load.
	due []uint64
}

// Reset makes w watch nothing, for values of this layout.
func (w *Watch) Reset(l *Layout, form Form) {
	w.layout, w.form, w.values, w.seen, w.due = l, form, w.values[:0], w.seen[:0], w.due[:0]
	for range l.ops[form] {
		w.due = append(w.due, 0)
	}
}

// Add watches the value at p, which must stay there. All of it is due.
func (w *Watch) Add(p unsafe.Pointer) {
	for i := range w.due {
		w.due[i] |= 1 << len(w.values)
		w.seen = append(w.seen, 0)
	}
	w.values = append(w.values, p)
}

// Prefetch asks for the memory that Poll will need.
func (w *Watch) Prefetch() {
	prefetch.Slice(w.values)
	prefetch.Slice(w.seen)
}

// Poll reports whether anything is due for [Watch.Reload].
func (w *Watch) Poll() bool {
	ops, values, anyDue := w.layout.ops[w.form], w.values, uint64(0)
	for i := range ops {
		o, seen := &ops[i], w.seen[i*len(values):]
		code := o.code
		if code == opRanged {
			code = rawOp(w.layout.fields[i].Bits[Exact])
		}
		switch code {
		case op8, opBool:
			w.due[i] |= pollColumn[uint8](seen, values, o.offset)
		case op16:
			w.due[i] |= pollColumn[uint16](seen, values, o.offset)
		case op32, opGrid32:
			w.due[i] |= pollColumn[uint32](seen, values, o.offset)
		case op64, opGrid64:
			w.due[i] |= pollColumn[uint64](seen, values, o.offset)
		default:
			// A reference's word changes with its target, and a quaternion's with any of its parts.
			w.due[i] = 1<<len(values) - 1
		}
		anyDue |= w.due[i]
	}
	return anyDue != 0
}

//go:noinline
func pollColumn[T unsigned](seen []uint64, values []unsafe.Pointer, offset uintptr) (written uint64) {
	seen = seen[:len(values)]
	for k := len(values) - 1; k >= 0; k-- {
		raw := uint64(*(*T)(unsafe.Add(values[k], offset)))
		_, differs := bits.Sub64(0, seen[k]^raw, 0)
		written, _ = bits.Add64(written, written, differs)
		seen[k] = raw
	}
	return written
}

// Reload loads what is due into words, where those of the kth value start at k*stride. For each field,
// it sets changed to the values whose word is now different.
func (w *Watch) Reload(words []uint64, stride int, changed []uint64, c *Context) {
	ops := w.layout.ops[w.form]
	clear(changed[:len(ops)])
	for i := range ops {
		o, column, seen, rest := &ops[i], words[i:], w.seen[i*len(w.values):], w.due[i]
		if w.due[i] = 0; rest == 0 {
			continue
		}
		switch o.code {
		case op8, opBool, op16, op32, op64:
			changed[i], rest = copyColumn(column, stride, seen, rest), 0
		case opGrid32:
			changed[i], rest = quantizeColumn[float32](column, stride, seen, rest, o.grid)
		case opGrid64:
			changed[i], rest = quantizeColumn[float64](column, stride, seen, rest, o.grid)
		case opNone:
			rest = 0
		}
		for ; rest != 0; rest &= rest - 1 {
			w.reloadRare(words, stride, changed, i, bits.TrailingZeros64(rest), c)
		}
	}
}

func (w *Watch) reloadRare(words []uint64, stride int, changed []uint64, i, k int, c *Context) {
	o, fixed, n := &w.layout.ops[w.form][i], words[k*stride:], 1
	if o.code == opQuaternion {
		n = 4
	}
	var before [4]uint64
	copy(before[:n], fixed[i:])
	if w.layout.loadRare(fixed, i, o, w.values[k], c) {
		// A value that does not fit is counted on every tick.
		w.due[i] |= 1 << k
	}
	for j, word := range before[:n] {
		if fixed[i+j] != word {
			changed[i+j] |= 1 << k
		}
	}
}

func copyColumn(column []uint64, stride int, seen []uint64, set uint64) (changed uint64) {
	for ; set != 0; set &= set - 1 {
		if k := bits.TrailingZeros64(set); column[k*stride] != seen[k] {
			column[k*stride], changed = seen[k], changed|set&-set
		}
	}
	return changed
}

// quantizeColumn leaves the values that are off the grid, and returns those too.
//
//go:noinline
func quantizeColumn[T float32 | float64](column []uint64, stride int, seen []uint64, set uint64, g *grid) (changed, left uint64) {
	first, last, inverse, lowest := g.first, g.last, g.inverse, g.lowest
	for ; set != 0; set &= set - 1 {
		k := bits.TrailingZeros64(set)
		v := math.Float64frombits(seen[k])
		if unsafe.Sizeof(T(0)) == 4 {
			v = float64(math.Float32frombits(uint32(seen[k])))
		}
		if !(v >= first && v <= last) {
			left |= set & -set
			continue
		}
		word, with := uint64(nearest(v, inverse)-lowest), changed|set&-set
		if column[k*stride] != word {
			changed = with
		}
		column[k*stride] = word
	}
	return changed, left
}
