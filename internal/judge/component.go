package judge

import (
	"math"
	"unsafe"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
)

// point is the value of a component, with a number for each field. Distances are measured over its floats.
type point []float64

// component is one of the server's viewed components.
type component struct {
	*state.Component
	// sent is its index in each side's [state.World.Sent].
	sent int
	// floats and discrete index the fields that are interpolated, and the integers and bools.
	floats, discrete []int
	// isPlain is true if no field is an angle or a quaternion.
	isPlain bool
	// rounding is the distance that quantising, or the tolerance of a prediction, may put between two equal values.
	rounding float64
	words    []uint64
}

func newComponent(bound *state.Component, sent int) *component {
	const defaultTolerance = 1e-4
	c := &component{Component: bound, sent: sent, isPlain: true, words: make([]uint64, len(bound.Fields))}
	for i := range c.Fields {
		f := &c.Fields[i]
		switch {
		case f.IsFloat():
			step := max(f.Step, f.Tolerance, c.Tolerance, defaultTolerance)
			if f.Quaternion > 0 {
				step = max(step, 2/float64(c.Fields[i+4-f.Quaternion].Max[layout.Quantized]))
			}
			c.floats, c.rounding = append(c.floats, i), math.Hypot(c.rounding, step)
			c.isPlain = c.isPlain && f.Angle == 0 && f.Quaternion == 0
		case f.Kind != layout.Ref:
			c.discrete = append(c.discrete, i)
		}
	}
	return c
}

// appendPoint adds the value at p to dst.
func (c *component) appendPoint(dst []float64, p unsafe.Pointer) []float64 {
	c.Layout.Load(c.words, p, layout.Exact, nil)
	for i, word := range c.words {
		dst = append(dst, c.Fields[i].Float(word, layout.Exact))
	}
	return dst
}

// gap is b − a in one float, the short way round. It is infinite if only one of them is a number.
func (c *component) gap(a, b point, i int) float64 {
	gap := b[i] - a[i]
	if c.isPlain && gap == gap {
		return gap
	}
	switch f := &c.Fields[i]; {
	case a[i] == b[i] && f.Quaternion == 0 || math.IsNaN(a[i]) && math.IsNaN(b[i]):
		return 0
	case math.IsNaN(gap):
		return math.Inf(1)
	case f.Angle > 0:
		return math.Remainder(gap, f.Angle)
	case f.Quaternion > 0:
		// q and −q are one rotation.
		at := i + 1 - f.Quaternion
		if a[at]*b[at]+a[at+1]*b[at+1]+a[at+2]*b[at+2]+a[at+3]*b[at+3] < 0 {
			return -b[i] - a[i]
		}
	}
	return gap
}

func (c *component) distance(a, b point) float64 {
	sum := 0.0
	for _, i := range c.floats {
		gap := c.gap(a, b, i)
		sum += gap * gap
	}
	return math.Sqrt(sum)
}

// along is the dot product of the move from a to b and the move from p to q.
func (c *component) along(a, b, p, q point) (sum float64) {
	for _, i := range c.floats {
		sum += c.gap(a, b, i) * c.gap(p, q, i)
	}
	return sum
}

// noise is the distance below which a value near p counts as p: the rounding, and the precision of a float32.
func (c *component) noise(p point) float64 {
	const precision = 1e-6
	size := 0.0
	for _, i := range c.floats {
		if v := math.Abs(p[i]); v > size && v <= math.MaxFloat64 {
			size = v
		}
	}
	return c.rounding + precision*size
}

// agree reports whether a prediction was right.
func (c *component) agree(a, b point) bool {
	for _, i := range c.discrete {
		if a[i] != b[i] {
			return false
		}
	}
	return c.distance(a, b) <= c.noise(a)
}

// isSentWith reports whether a player with this access to an entity is sent the component.
func (c *component) isSentWith(a access) bool {
	switch c.Audience {
	case mark.Everyone:
		return a != 0
	case mark.OwnerOnly:
		return a&owns != 0
	}
	return a&(owns|predicts) != 0
}
