package layout

import (
	"encoding/binary"
	"math"
	"unsafe"
)

type opcode uint8

const (
	op8 opcode = iota
	op16
	op32
	op64
	opBool
	opGrid32
	opGrid64
	opRanged
	opRef
	opQuaternion // moves its own word and the next three
	opNone
)

// An op moves one field between memory and its word.
type op struct {
	code   opcode
	offset uintptr
	grid   *grid
}

func rawOp(width int) opcode {
	switch width {
	case 8:
		return op8
	case 16:
		return op16
	case 32:
		return op32
	}
	return op64
}

// Load fills fixed, which has a word for each field, from the value at p.
func (l *Layout) Load(fixed []uint64, p unsafe.Pointer, form Form, c *Context) {
	ops := l.ops[form]
	fixed = fixed[:len(ops)]
	// The inner loop makes no call, so that it keeps everything in registers.
	for i := 0; i < len(ops); i++ {
	common:
		for ; uint(i) < uint(len(ops)); i++ {
			o := &ops[i]
			at := unsafe.Add(p, o.offset)
			switch o.code {
			case op8, opBool:
				fixed[i] = uint64(*(*uint8)(at))
			case op16:
				fixed[i] = uint64(*(*uint16)(at))
			case op32:
				fixed[i] = uint64(*(*uint32)(at))
			case op64:
				fixed[i] = *(*uint64)(at)
			case opGrid32:
				v, g := float64(*(*float32)(at)), o.grid
				if !(v >= g.first && v <= g.last) {
					break common
				}
				fixed[i] = uint64(g.index(v) - g.lowest)
			case opGrid64:
				v, g := *(*float64)(at), o.grid
				if !(v >= g.first && v <= g.last) {
					break common
				}
				fixed[i] = uint64(g.index(v) - g.lowest)
			case opNone:
			default:
				break common
			}
		}
		if i < len(ops) {
			l.loadRare(fixed, i, &ops[i], p, c)
		}
	}
}

func (l *Layout) loadRare(fixed []uint64, i int, o *op, p unsafe.Pointer, c *Context) (clamped bool) {
	at, f := unsafe.Add(p, o.offset), &l.fields[i]
	switch o.code {
	case opGrid32:
		fixed[i], clamped = o.grid.outside(float64(*(*float32)(at)))
	case opGrid64:
		fixed[i], clamped = o.grid.outside(*(*float64)(at))
	case opRanged:
		fixed[i], clamped = f.packRange(loadRaw(at, f.Bits[Exact]))
	case opQuaternion:
		clamped = packQuaternion(fixed[i:], *(*[4]float32)(at), l.fields[i+1].Max[Quantized])
	case opRef:
		if c != nil && c.ToWord != nil {
			fixed[i] = c.ToWord(at)
		} else {
			fixed[i] = binary.LittleEndian.Uint64((*[8]byte)(at)[:])
		}
	}
	if clamped {
		c.clamped(f.Name)
	}
	return clamped
}

// packRange turns a ranged integer's Exact word into its Quantized one.
func (f *Field) packRange(exact uint64) (word uint64, clamped bool) {
	v := int64(exact)
	if f.Kind == Int {
		v = f.integer(exact, Exact)
	} else if exact > math.MaxInt64 {
		return f.Max[Quantized], true
	}
	if v < f.Lowest {
		return 0, true
	}
	word = uint64(v - f.Lowest)
	return min(word, f.Max[Quantized]), word > f.Max[Quantized]
}

// Store sets the value at p from its fixed words. It leaves the tail and skipped fields alone.
func (l *Layout) Store(p unsafe.Pointer, fixed []uint64, form Form, c *Context) {
	ops := l.ops[form]
	fixed = fixed[:len(ops)]
	for i := 0; i < len(ops); i++ {
	common:
		for ; uint(i) < uint(len(ops)); i++ {
			o, word := &ops[i], fixed[i]
			at := unsafe.Add(p, o.offset)
			switch o.code {
			case opBool:
				*(*bool)(at) = word != 0
			case op8:
				*(*uint8)(at) = uint8(word)
			case op16:
				*(*uint16)(at) = uint16(word)
			case op32:
				*(*uint32)(at) = uint32(word)
			case op64:
				*(*uint64)(at) = word
			case opGrid32:
				*(*float32)(at) = float32(o.grid.value(word))
			case opGrid64:
				*(*float64)(at) = o.grid.value(word)
			case opNone:
			default:
				break common
			}
		}
		if i < len(ops) {
			l.storeRare(p, fixed, i, &ops[i], c)
		}
	}
}

func (l *Layout) storeRare(p unsafe.Pointer, fixed []uint64, i int, o *op, c *Context) {
	at, f := unsafe.Add(p, o.offset), &l.fields[i]
	switch o.code {
	case opRanged:
		storeRaw(at, f.Bits[Exact], fixed[i]+uint64(f.Lowest))
	case opQuaternion:
		*(*[4]float32)(at) = unpackQuaternion(fixed[i:], l.fields[i+1].Max[Quantized])
	case opRef:
		if c != nil && c.FromWord != nil {
			c.FromWord(at, fixed[i])
		} else {
			binary.LittleEndian.PutUint64((*[8]byte)(at)[:], fixed[i])
		}
	}
}

// Dequantize fills exact with the fixed words of the value that Store makes from quantized. They may be one slice.
func (l *Layout) Dequantize(exact, quantized []uint64) {
	for i, o := range l.ops[Quantized] {
		switch o.code {
		case opGrid32:
			exact[i] = uint64(math.Float32bits(float32(o.grid.value(quantized[i]))))
		case opGrid64:
			exact[i] = math.Float64bits(o.grid.value(quantized[i]))
		case opRanged:
			exact[i] = (quantized[i] + uint64(l.fields[i].Lowest)) & l.fields[i].Max[Exact]
		case opQuaternion:
			putExactQuaternion(exact[i:], unpackQuaternion(quantized[i:], l.fields[i+1].Max[Quantized]))
		case opNone:
		default:
			exact[i] = quantized[i]
		}
	}
}

func loadRaw(at unsafe.Pointer, width int) uint64 {
	switch width {
	case 8:
		return uint64(*(*uint8)(at))
	case 16:
		return uint64(*(*uint16)(at))
	case 32:
		return uint64(*(*uint32)(at))
	}
	return *(*uint64)(at)
}

func storeRaw(at unsafe.Pointer, width int, word uint64) {
	switch width {
	case 8:
		*(*uint8)(at) = uint8(word)
	case 16:
		*(*uint16)(at) = uint16(word)
	case 32:
		*(*uint32)(at) = uint32(word)
	default:
		*(*uint64)(at) = word
	}
}
