package layout

import (
	"fmt"
	"math"
)

// maxIndex keeps every multiple of a step far inside the integers that a float64 holds exactly.
const maxIndex = 1 << 48

// A grid quantises a float to a multiple of step, from lowest*step to highest*step.
type grid struct {
	first, last     float64 // the values of lowest and highest
	step, inverse   float64
	lowest, highest int64
	lo, hi          float64 // values between these do not count as clamped
	turn, centre    float64 // an angle outside lo..hi wraps to within half a turn of centre
	closed          bool    // the step after highest is lowest again
}

func newGrid(kind Kind, lo, hi, step, turn float64) (*grid, error) {
	if lo >= hi {
		return nil, fmt.Errorf("has the empty range %v..%v: make min less than max", lo, hi)
	}
	// A range such as -3.14..3.14 means the whole circle.
	circle := turn > 0 && math.Abs(hi-lo-turn) <= turn/100
	if circle {
		hi = lo + turn
	}
	g := &grid{step: step, inverse: 1 / step, lo: lo, hi: hi, turn: turn, centre: (lo + hi) / 2}
	reach := max(-lo, hi)
	if kind == Float32 && reach > math.MaxFloat32 {
		return nil, fmt.Errorf("has the range %v..%v, which does not fit a float32: narrow it, or use a float64", lo, hi)
	}
	if reach*g.inverse > maxIndex {
		return nil, fmt.Errorf("has step=%v, which puts its range over 2^48 steps from zero: use a larger step or a narrower range", step)
	}
	// The ends round inwards, so that no word stands for a value outside the range.
	g.lowest, g.highest = int64(math.Ceil(snap(lo/step))), int64(math.Floor(snap(hi/step)))
	if circle {
		g.lowest, g.highest = g.index(lo), g.index(hi)
		if steps := snap(turn / step); steps == math.Trunc(steps) {
			g.highest, g.closed = g.lowest+int64(steps)-1, true
		}
	}
	if g.highest <= g.lowest {
		return nil, fmt.Errorf("has step=%v, which leaves fewer than two values in %v..%v: use a smaller step", step, lo, hi)
	}
	g.first, g.last = g.value(0), g.value(uint64(g.highest-g.lowest))
	g.lo, g.hi = min(g.lo, g.first), max(g.hi, g.last)
	if kind == Float32 {
		g.lo, g.hi = min(g.lo, float64(float32(g.lo))), max(g.hi, float64(float32(g.hi)))
	}
	return g, nil
}

// snap removes the rounding error from a quotient such as 0.3/0.1.
func snap(x float64) float64 {
	if whole := math.Round(x); math.Abs(x-whole) <= math.Abs(x)*1e-15 {
		return whole
	}
	return x
}

// index returns the nearest multiple of step, with ties to even. Adding the bias leaves that integer in the
// mantissa. The conversion forbids a fused multiply-add, which would round differently on some builds.
func (g *grid) index(v float64) int64 { return nearest(v, g.inverse) }

func nearest(v, inverse float64) int64 {
	const bias, biasBits = 3 << 51, 0x4338 << 48
	return int64(math.Float64bits(float64(v*inverse)+bias)) - biasBits
}

func (g *grid) value(word uint64) float64 { return float64(int64(word)+g.lowest) * g.step }

// outside quantises a value that is not within first..last.
func (g *grid) outside(v float64) (word uint64, clamped bool) {
	switch {
	case math.IsNaN(v) || g.turn > 0 && !finite(v):
		// Zero is the value that does least: a broken stick is centred, not held hard over.
		return uint64(min(max(0, g.lowest), g.highest) - g.lowest), true
	case g.turn > 0 && (v < g.lo || v > g.hi):
		v = g.centre + math.Remainder(v-g.centre, g.turn)
	}
	index := g.index(min(max(v, g.lo), g.hi))
	if g.closed && index > g.highest {
		index = g.lowest
	}
	// Wrapping may land a rounding error outside the circle.
	slack := float64(g.turn * 1e-12)
	return uint64(min(max(index, g.lowest), g.highest) - g.lowest), v < g.lo-slack || v > g.hi+slack
}
