package layout

import (
	"math"
	"math/bits"
	"unsafe"
)

// MaxWatched is the most values that a [Watch] can have, so that a set of them fits in the bits of a uint64.
const MaxWatched = 64

// Watch keeps the fixed words of some values up to date. It remembers each field's memory, and loads only the fields
// that have changed since. Most of a world stands still on most ticks, and comparing is cheaper than quantising.
//
// Call Reset and Add once, and then Poll and Reload on each tick. In a set of values, bit k stands for the kth one added.
type Watch struct {
	layout *Layout
	form   Form
	values []unsafe.Pointer
	// lastMemory[i*len(values)+k] is the memory of field i of value k at the last Poll.
	lastMemory []uint64
	// dirty[i] is the set of values whose field i must be loaded again.
	dirty []uint64
}

// Reset empties w, and prepares it for values of this layout.
func (w *Watch) Reset(l *Layout, form Form) {
	w.layout, w.form, w.values, w.lastMemory, w.dirty = l, form, w.values[:0], w.lastMemory[:0], w.dirty[:0]
	for range l.ops[form] {
		w.dirty = append(w.dirty, 0)
	}
}

// Add watches the value at p, which must not move. The next Reload loads all of its fields.
func (w *Watch) Add(p unsafe.Pointer) {
	for i := range w.dirty {
		w.dirty[i] |= 1 << len(w.values)
		w.lastMemory = append(w.lastMemory, 0)
	}
	w.values = append(w.values, p)
}

// Poll looks for fields that have changed, and reports whether [Watch.Reload] has any to load.
func (w *Watch) Poll() bool {
	ops, values, anyDirty := w.layout.ops[w.form], w.values, uint64(0)
	for i := range ops {
		o, lastMemory := &ops[i], w.lastMemory[i*len(values):]
		code := o.code
		if code == opRanged {
			code = rawOp(w.layout.fields[i].Bits[Exact])
		}
		switch code {
		case op8, opBool:
			w.dirty[i] |= pollColumn[uint8](lastMemory, values, o.offset)
		case op16:
			w.dirty[i] |= pollColumn[uint16](lastMemory, values, o.offset)
		case op32, opQuantize32:
			w.dirty[i] |= pollColumn[uint32](lastMemory, values, o.offset)
		case op64, opQuantize64:
			w.dirty[i] |= pollColumn[uint64](lastMemory, values, o.offset)
		default:
			// These are always reloaded. A reference's word can change while its memory does not, and each of a
			// quaternion's words depends on all four floats.
			w.dirty[i] = 1<<len(values) - 1
		}
		anyDirty |= w.dirty[i]
	}
	return anyDirty != 0
}

// pollColumn updates one field's lastMemory, and returns the set of values in which it differed.
//
//go:noinline
func pollColumn[T unsigned](lastMemory []uint64, values []unsafe.Pointer, offset uintptr) (written uint64) {
	lastMemory = lastMemory[:len(values)]
	for k := len(values) - 1; k >= 0; k-- {
		raw := uint64(*(*T)(unsafe.Add(values[k], offset)))
		// This is written = written<<1 | differs, without a branch.
		_, differs := bits.Sub64(0, lastMemory[k]^raw, 0)
		written, _ = bits.Add64(written, written, differs)
		lastMemory[k] = raw
	}
	return written
}

// Reload loads the fields that Poll found into words, where those of value k start at k*stride.
// It sets changed[i] to the set of values whose word i is now different.
func (w *Watch) Reload(words []uint64, stride int, changed []uint64, c *Context) {
	ops := w.layout.ops[w.form]
	clear(changed[:len(ops)])
	for i := range ops {
		o, column, lastMemory, pending := &ops[i], words[i:], w.lastMemory[i*len(w.values):], w.dirty[i]
		w.dirty[i] = 0
		if pending == 0 {
			continue
		}
		switch o.code {
		case op8, opBool, op16, op32, op64:
			changed[i], pending = copyColumn(column, stride, lastMemory, pending), 0
		case opQuantize32:
			changed[i], pending = quantizeColumn[float32](column, stride, lastMemory, pending, o.quantizer)
		case opQuantize64:
			changed[i], pending = quantizeColumn[float64](column, stride, lastMemory, pending, o.quantizer)
		case opNone:
			pending = 0
		}
		for ; pending != 0; pending &= pending - 1 {
			w.reloadSlow(words, stride, changed, i, bits.TrailingZeros64(pending), c)
		}
	}
}

// reloadSlow reloads field i of value k with [Layout.loadSlow].
func (w *Watch) reloadSlow(words []uint64, stride int, changed []uint64, i, k int, c *Context) {
	o, fixed, n := &w.layout.ops[w.form][i], words[k*stride:], 1
	if o.code == opQuaternion {
		n = 4
	}
	var before [4]uint64
	copy(before[:n], fixed[i:])
	if w.layout.loadSlow(fixed, i, o, w.values[k], c) {
		// A clamped value stays dirty, so that the clamp is counted on every tick.
		w.dirty[i] |= 1 << k
	}
	for j, word := range before[:n] {
		if fixed[i+j] != word {
			changed[i+j] |= 1 << k
		}
	}
}

// copyColumn reloads a field whose word is its memory, for a set of values. It returns those whose word changed.
func copyColumn(column []uint64, stride int, lastMemory []uint64, set uint64) (changed uint64) {
	for ; set != 0; set &= set - 1 {
		if k := bits.TrailingZeros64(set); column[k*stride] != lastMemory[k] {
			column[k*stride], changed = lastMemory[k], changed|set&-set
		}
	}
	return changed
}

// quantizeColumn is copyColumn for a quantised float. It skips the values that are out of range, and returns their set too.
//
//go:noinline
func quantizeColumn[T float32 | float64](column []uint64, stride int, lastMemory []uint64, set uint64, q *quantizer) (changed, outOfRange uint64) {
	first, last, inverse, lowest := q.first, q.last, q.inverse, q.lowest
	for ; set != 0; set &= set - 1 {
		k := bits.TrailingZeros64(set)
		v := math.Float64frombits(lastMemory[k])
		if unsafe.Sizeof(T(0)) == 4 {
			v = float64(math.Float32frombits(uint32(lastMemory[k])))
		}
		if !(v >= first && v <= last) {
			outOfRange |= set & -set
			continue
		}
		// Working out both outcomes first lets the compiler choose between them without a branch.
		word, withThis := uint64(nearestIndex(v, inverse)-lowest), changed|set&-set
		if column[k*stride] != word {
			changed = withThis
		}
		column[k*stride] = word
	}
	return changed, outOfRange
}
