package layout

import (
	"fmt"
	"math"
)

// maxIndex keeps every multiple of a step far inside the integers that a float64 holds exactly.
const maxIndex = 1 << 48

// quantizer rounds a float to a multiple of step. The multiple is the value's index, and its word is index - lowest.
type quantizer struct {
	// first and last are the values of the lowest and the highest index.
	first, last float64
	// inverse is 1/step.
	step, inverse   float64
	lowest, highest int64
	// lo and hi are the range in the tag, widened to hold first and last. Only a value outside it counts as clamped.
	lo, hi float64
	// fullTurn is above zero for an angle. One outside lo..hi is wrapped to within half a turn of centre.
	fullTurn, centre float64
	// wrapsAround is true if the steps divide a circle evenly, so that the index after highest is lowest again.
	wrapsAround bool
}

// newQuantizer returns the quantizer of a range. Its error is meant to follow the field's name.
func newQuantizer(kind Kind, lo, hi, step, fullTurn float64) (*quantizer, error) {
	if lo >= hi {
		return nil, fmt.Errorf("has the empty range %v..%v: make min less than max", lo, hi)
	}
	// A range such as -3.14..3.14 means the whole circle.
	circle := fullTurn > 0 && math.Abs(hi-lo-fullTurn) <= fullTurn/100
	if circle {
		hi = lo + fullTurn
	}
	q := &quantizer{step: step, inverse: 1 / step, lo: lo, hi: hi, fullTurn: fullTurn, centre: (lo + hi) / 2}
	farthest := max(-lo, hi)
	if kind == Float32 && farthest > math.MaxFloat32 {
		return nil, fmt.Errorf("has the range %v..%v, which does not fit a float32: narrow it, or use a float64", lo, hi)
	}
	if farthest*q.inverse > maxIndex {
		return nil, fmt.Errorf("has step=%v, which puts its range over 2^48 steps from zero: use a larger step or a narrower range", step)
	}
	// The ends round inwards, so that no word stands for a value outside the range.
	q.lowest, q.highest = int64(math.Ceil(roundIfNearlyWhole(lo/step))), int64(math.Floor(roundIfNearlyWhole(hi/step)))
	if circle {
		q.lowest, q.highest = q.index(lo), q.index(hi)
		if steps := roundIfNearlyWhole(fullTurn / step); steps == math.Trunc(steps) {
			q.highest, q.wrapsAround = q.lowest+int64(steps)-1, true
		}
	}
	if q.highest <= q.lowest {
		return nil, fmt.Errorf("has step=%v, which leaves fewer than two values in %v..%v: use a smaller step", step, lo, hi)
	}
	q.first, q.last = q.value(0), q.value(uint64(q.highest-q.lowest))
	q.lo, q.hi = min(q.lo, q.first), max(q.hi, q.last)
	if kind == Float32 {
		q.lo, q.hi = min(q.lo, float64(float32(q.lo))), max(q.hi, float64(float32(q.hi)))
	}
	return q, nil
}

// roundIfNearlyWhole removes the rounding error from a quotient such as 0.3/0.1.
func roundIfNearlyWhole(x float64) float64 {
	if whole := math.Round(x); math.Abs(x-whole) <= math.Abs(x)*1e-15 {
		return whole
	}
	return x
}

// index returns the number of steps that is nearest to v.
func (q *quantizer) index(v float64) int64 { return nearestIndex(v, q.inverse) }

// nearestIndex rounds v*inverse to an integer, with ties to even. Adding the bias leaves that integer in the low bits of
// the float. The conversion to float64 forbids a fused multiply-add, which would round differently on some builds.
func nearestIndex(v, inverse float64) int64 {
	const bias, biasBits = 3 << 51, 0x4338 << 48
	return int64(math.Float64bits(float64(v*inverse)+bias)) - biasBits
}

// value returns the float that a word stands for.
func (q *quantizer) value(word uint64) float64 { return float64(int64(word)+q.lowest) * q.step }

// quantizeOutOfRange returns the word of a value that is not within first..last.
func (q *quantizer) quantizeOutOfRange(v float64) (word uint64, clamped bool) {
	switch {
	case math.IsNaN(v) || q.fullTurn > 0 && !isFinite(v):
		// The value nearest to zero does the least harm: a joystick that reads NaN counts as centred.
		return uint64(min(max(0, q.lowest), q.highest) - q.lowest), true
	case q.fullTurn > 0 && (v < q.lo || v > q.hi):
		v = q.centre + math.Remainder(v-q.centre, q.fullTurn)
	}
	index := q.index(min(max(v, q.lo), q.hi))
	if q.wrapsAround && index > q.highest {
		index = q.lowest
	}
	// Wrapping can leave an angle outside the range by a rounding error, which is not a clamp.
	slack := float64(q.fullTurn * 1e-12)
	return uint64(min(max(index, q.lowest), q.highest) - q.lowest), v < q.lo-slack || v > q.hi+slack
}
