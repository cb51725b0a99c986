package wire

import "math"

// smallestLimit bounds every component of a unit quaternion but its largest.
const smallestLimit = float32(1 / math.Sqrt2)

// Quantize returns the nearest of the 2^n - 1 steps from lo to hi. It clamps, and NaN gives 0.
// It panics unless n is in 1..64.
func Quantize(v, lo, hi float32, n int) uint64 {
	checkWidth(n)
	top := topCode(n)
	// In float32, hi would wrap round to lo at 24 bits and more.
	share := (float64(v) - float64(lo)) / (float64(hi) - float64(lo))
	switch {
	case share >= 1:
		return top
	case share > 0:
		return uint64(math.Round(share * float64(top)))
	}
	return 0
}

// Dequantize returns the value of a code from [Quantize]. It panics unless n is in 1..64.
func Dequantize(code uint64, lo, hi float32, n int) float32 {
	checkWidth(n)
	if code >= topCode(n) {
		return hi
	}
	share := float64(code) / float64(topCode(n))
	// The inner conversion forbids a fused multiply-add, so that every build agrees.
	return float32(float64(lo) + float64(share*(float64(hi)-float64(lo))))
}

func topCode(n int) uint64 { return math.MaxUint64 >> (64 - n) }

// Quantized writes [Quantize] of v in n bits. NaN and values outside lo..hi count as clamped.
func (w *Writer) Quantized(v, lo, hi float32, n int) {
	code := Quantize(v, lo, hi, n)
	if !(v >= lo && v <= hi) {
		w.countClamp()
	}
	w.Bits(code, n)
}

// Quantized reads what [Writer.Quantized] wrote with the same range and width.
func (r *Reader) Quantized(lo, hi float32, n int) float32 {
	code := r.Bits(n)
	if r.err != nil {
		return 0
	}
	return Dequantize(code, lo, hi, n)
}

// Quaternion writes a unit quaternion in 2+3n bits: the index of its largest component, then the other three
// over ±1/√2. It negates q first if the largest is negative. It panics unless n is in 1..64.
func (w *Writer) Quaternion(q [4]float32, n int) {
	checkWidth(n)
	largest := 0
	for i, v := range q {
		if abs(v) > abs(q[largest]) {
			largest = i
		}
	}
	if math.IsNaN(float64(q[largest])) {
		w.countClamp() // the loop below skips the largest component
	}
	w.Bits(uint64(largest), 2)
	for i, v := range q {
		if i == largest {
			continue
		}
		if q[largest] < 0 {
			v = -v
		}
		// A rotation of 90 degrees has two components at the limit. Rounding may put one just over, which is not a clamp.
		if !(abs(v) <= smallestLimit+1e-6) {
			w.countClamp()
		}
		w.Bits(Quantize(v, -smallestLimit, smallestLimit, n), n)
	}
}

// Quaternion reads what [Writer.Quaternion] wrote with the same width.
func (r *Reader) Quaternion(n int) [4]float32 {
	var q [4]float32
	largest, square := int(r.Bits(2)), 1.0
	for i := range q {
		if i != largest {
			q[i] = r.Quantized(-smallestLimit, smallestLimit, n)
			square -= float64(float64(q[i]) * float64(q[i]))
		}
	}
	if r.err != nil {
		return [4]float32{}
	}
	q[largest] = float32(math.Sqrt(max(0, square)))
	return q
}

func abs(v float32) float32 { return max(v, -v) }
