package layout

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// opcode says how a field is converted between its memory and its word.
type opcode uint8

const (
	// These copy a value of that many bits as it is.
	op8 opcode = iota
	op16
	op32
	op64
	opBool
	// These round a float32 or a float64 to a multiple of its step.
	opQuantize32
	opQuantize64
	// opRanged turns an integer into its distance from its min.
	opRanged
	opRef
	// opQuaternion handles its own word and the next three, whose op is opNone.
	opQuaternion
	opNone
)

// op is the instruction that loads and stores one field.
type op struct {
	code      opcode
	offset    uintptr
	quantizer *quantizer
}

// rawOp returns the opcode that copies a value of this many bits.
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
	// The inner loop makes no call, so that its variables stay in registers. It breaks out for a field that needs one.
	for i := 0; i < len(ops); i++ {
	fastPath:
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
			case opQuantize32:
				v, q := float64(*(*float32)(at)), o.quantizer
				if !(v >= q.first && v <= q.last) {
					break fastPath
				}
				fixed[i] = uint64(q.index(v) - q.lowest)
			case opQuantize64:
				v, q := *(*float64)(at), o.quantizer
				if !(v >= q.first && v <= q.last) {
					break fastPath
				}
				fixed[i] = uint64(q.index(v) - q.lowest)
			case opNone:
			default:
				break fastPath
			}
		}
		if i < len(ops) {
			l.loadSlow(fixed, i, &ops[i], p, c)
		}
	}
}

// loadSlow loads field i in the cases that need a call: a float outside its range, a ranged integer, a quaternion or
// a reference.
func (l *Layout) loadSlow(fixed []uint64, i int, o *op, p unsafe.Pointer, c *Context) (clamped bool) {
	at, f := unsafe.Add(p, o.offset), &l.fields[i]
	switch o.code {
	case opQuantize32:
		fixed[i], clamped = o.quantizer.quantizeOutOfRange(float64(*(*float32)(at)))
	case opQuantize64:
		fixed[i], clamped = o.quantizer.quantizeOutOfRange(*(*float64)(at))
	case opRanged:
		fixed[i], clamped = f.quantizeRanged(loadRaw(at, f.Bits[Exact]))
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

// quantizeRanged turns a ranged integer's Exact word into its Quantized one.
func (f *Field) quantizeRanged(exact uint64) (word uint64, clamped bool) {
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
	fastPath:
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
			case opQuantize32:
				*(*float32)(at) = float32(o.quantizer.value(word))
			case opQuantize64:
				*(*float64)(at) = o.quantizer.value(word)
			case opNone:
			default:
				break fastPath
			}
		}
		if i < len(ops) {
			l.storeSlow(p, fixed, i, &ops[i], c)
		}
	}
}

// storeSlow stores field i if it is a ranged integer, a quaternion or a reference.
func (l *Layout) storeSlow(p unsafe.Pointer, fixed []uint64, i int, o *op, c *Context) {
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

// Dequantize converts fixed words from the Quantized form to the Exact one, as a Store and then a Load would.
// exact and quantized may be the same slice.
func (l *Layout) Dequantize(exact, quantized []uint64) { l.dequantize(exact, quantized, len(l.fields)) }

// dequantize converts the first n words.
func (l *Layout) dequantize(exact, quantized []uint64, n int) {
	for i, o := range l.ops[Quantized][:n] {
		switch o.code {
		case opQuantize32:
			exact[i] = uint64(math.Float32bits(float32(o.quantizer.value(quantized[i]))))
		case opQuantize64:
			exact[i] = math.Float64bits(o.quantizer.value(quantized[i]))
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
