package layout

import "unsafe"

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// StoreEach is [Layout.Store] for many values. It sets one field of them all before the next, which is several times
// faster. The words of values[k] start at rows[k][from].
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
		case opQuantize32:
			dequantizeColumn[float32](values, o, rows, from+i)
		case opQuantize64:
			dequantizeColumn[float64](values, o, rows, from+i)
		case opNone:
		default:
			for k, p := range values {
				l.storeSlow(p, rows[k][from:], i, o, c)
			}
		}
	}
}

// storeColumn sets one field of every value. It and dequantizeColumn are not inlined, so that their loops keep all
// their variables in registers.
//
//go:noinline
func storeColumn[T unsigned](values []unsafe.Pointer, offset uintptr, rows [][]uint64, at int) {
	rows = rows[:len(values)]
	for k, p := range values {
		*(*T)(unsafe.Add(p, offset)) = T(rows[k][at])
	}
}

//go:noinline
func dequantizeColumn[T float32 | float64](values []unsafe.Pointer, o *op, rows [][]uint64, at int) {
	lowest, step, offset := o.quantizer.lowest, o.quantizer.step, o.offset
	rows = rows[:len(values)]
	for k, p := range values {
		*(*T)(unsafe.Add(p, offset)) = T(float64(int64(rows[k][at])+lowest) * step)
	}
}
