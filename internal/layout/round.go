package layout

import "unsafe"

// Round sets the fixed fields of the value at p to the nearest that their Quantized words stand for. words is scratch, with one
// for each field. It leaves the value alone if a float with a step is not finite: that is a mistake, which a number would hide.
func (l *Layout) Round(p unsafe.Pointer, words []uint64, c *Context) {
	l.Load(words, p, Quantized, c)
	for i := range l.ops[Quantized] {
		o := &l.ops[Quantized][i]
		switch at := unsafe.Add(p, o.offset); o.code {
		case opQuantize32:
			if !isFinite(float64(*(*float32)(at))) {
				return
			}
		case opQuantize64:
			if !isFinite(*(*float64)(at)) {
				return
			}
		case opQuaternion:
			// One that is rounded already stays, even if rounding has made another of its parts the largest.
			var kept [4]uint64
			putExactQuaternion(kept[:], *(*[4]float32)(at))
			if quantizeQuaternion(kept[:], l.fields[i+1].Max[Quantized]) {
				copy(words[i:], kept[:])
			}
		}
	}
	l.Store(p, words, Quantized, nil)
}

// Quantize converts fixed words from the Exact form to the Quantized one, if [Layout.Dequantize] would give them back. If not,
// it changes nothing and returns false.
func (l *Layout) Quantize(words []uint64) bool {
	for i, o := range l.ops[Quantized] {
		var isExact bool
		switch f := &l.fields[i]; o.code {
		case opQuantize32, opQuantize64:
			word, _ := o.quantizer.quantizeOutOfRange(f.Float(words[i], Exact))
			isExact = f.Word(o.quantizer.value(word)) == words[i]
			if isExact {
				words[i] = word
			}
		case opRanged:
			word, clamped := f.quantizeRanged(words[i])
			isExact = !clamped
			if isExact {
				words[i] = word
			}
		case opQuaternion:
			isExact = quantizeQuaternion(words[i:i+4], l.fields[i+1].Max[Quantized])
		default:
			continue
		}
		if !isExact {
			l.dequantize(words, words, i)
			return false
		}
	}
	return true
}

// quantizeQuaternion turns four Exact words into Quantized ones, and reports true, if any stand for the same bits.
func quantizeQuaternion(words []uint64, largestWord uint64) bool {
	// The largest part of a unit quaternion is at least a half.
	const leastLargest = 0.4
	q := exactQuaternion(words)
	for largest, part := range q {
		if !(part > leastLargest && part <= 1) {
			continue
		}
		var packed, back [4]uint64
		q.pack(packed[:], largest, q.length(), largestWord)
		putExactQuaternion(back[:], unpackQuaternion(packed[:], largestWord))
		if back == [4]uint64(words) {
			copy(words, packed[:])
			return true
		}
	}
	return false
}
