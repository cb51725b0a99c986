package layout

import "unsafe"

// LoadEach is [Layout.Load] for many values, a field at a time, which is several times faster.
// The words of values[k] start at words[k*stride].
func (l *Layout) LoadEach(words []uint64, stride int, values []unsafe.Pointer, form Form, c *Context) {
	for i := range l.ops[form] {
		switch o, column := &l.ops[form][i], words[i:]; o.code {
		case op8, opBool:
			loadColumn[uint8](column, stride, values, o.offset)
		case op16:
			loadColumn[uint16](column, stride, values, o.offset)
		case op32:
			loadColumn[uint32](column, stride, values, o.offset)
		case op64:
			loadColumn[uint64](column, stride, values, o.offset)
		case opNone:
		default:
			for k := 0; k < len(values); k++ {
				if o.code == opGrid32 {
					k += quantizeColumn[float32](column[k*stride:], stride, values[k:], o)
				} else if o.code == opGrid64 {
					k += quantizeColumn[float64](column[k*stride:], stride, values[k:], o)
				}
				if k < len(values) {
					l.loadRare(words[k*stride:], i, o, values[k], c)
				}
			}
		}
	}
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// The column loops are not inlined, so that each has the registers to itself.
//
//go:noinline
func loadColumn[T unsigned](column []uint64, stride int, values []unsafe.Pointer, offset uintptr) {
	at := 0
	for _, p := range values {
		column[at] = uint64(*(*T)(unsafe.Add(p, offset)))
		at += stride
	}
}

// quantizeColumn stops at the first value that is off the grid, and returns how many it has done.
//
//go:noinline
func quantizeColumn[T float32 | float64](column []uint64, stride int, values []unsafe.Pointer, o *op) int {
	first, last, inverse, lowest, offset, at := o.grid.first, o.grid.last, o.grid.inverse, o.grid.lowest, o.offset, 0
	for k, p := range values {
		v := float64(*(*T)(unsafe.Add(p, offset)))
		if !(v >= first && v <= last) {
			return k
		}
		column[at] = uint64(nearest(v, inverse) - lowest)
		at += stride
	}
	return len(values)
}

// StoreEach is [Layout.Store] for many values. The words of values[k] start at rows[k][from].
func (l *Layout) StoreEach(values []unsafe.Pointer, rows [][]uint64, from int, form Form, c *Context) {
	for i := range l.ops[form] {
		switch o := &l.ops[form][i]; o.code {
		case op8, opBool:
			storeColumn[uint8](values, o.offset, rows, from+i)
		case op16:
			storeColumn[uint16](values, o.offset, rows, from+i)
		case op32:
			storeColumn[uint32](values, o.offset, rows, from+i)
		case op64:
			storeColumn[uint64](values, o.offset, rows, from+i)
		case opGrid32:
			dequantizeColumn[float32](values, o, rows, from+i)
		case opGrid64:
			dequantizeColumn[float64](values, o, rows, from+i)
		case opNone:
		default:
			for k, p := range values {
				l.storeRare(p, rows[k][from:], i, o, c)
			}
		}
	}
}

//go:noinline
func storeColumn[T unsigned](values []unsafe.Pointer, offset uintptr, rows [][]uint64, at int) {
	rows = rows[:len(values)]
	for k, p := range values {
		*(*T)(unsafe.Add(p, offset)) = T(rows[k][at])
	}
}

//go:noinline
func dequantizeColumn[T float32 | float64](values []unsafe.Pointer, o *op, rows [][]uint64, at int) {
	lowest, step, offset := o.grid.lowest, o.grid.step, o.offset
	rows = rows[:len(values)]
	for k, p := range values {
		*(*T)(unsafe.Add(p, offset)) = T(float64(int64(rows[k][at])+lowest) * step)
	}
}
