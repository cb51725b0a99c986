package window

import (
	"math"

	"github.com/archenet/archenet/examples/arena/rules"
)

// Vertex is a corner of a quad: a place in pixels, and a colour with straight alpha.
type Vertex struct{ X, Y, R, G, B, A float32 }

// mesh makes shapes of quads, for Ebitengine or for WebGL to draw. Their edges fade over a pixel: Ebitengine's vector
// package smooths edges with extra passes, which are too slow with no GPU.
type mesh struct {
	// A point is drawn at origin + point × zoom.
	origin point
	zoom   float32
	// vertices has four for each quad.
	vertices []Vertex
}

// quad shades from near, along a–b, to far, along c–d. The corners go round in order.
func (m *mesh) quad(a, b, c, d point, near, far tint) {
	m.vertices = append(m.vertices, m.vertex(a, near), m.vertex(b, near), m.vertex(c, far), m.vertex(d, far))
}

func (m *mesh) vertex(at point, t tint) Vertex {
	return Vertex{m.origin.X + at.X*m.zoom, m.origin.Y + at.Y*m.zoom, t.r, t.g, t.b, t.a}
}

// shade fills a box, from one colour at its top to another at its bottom.
func (m *mesh) shade(b rules.Box, top, bottom tint) {
	m.quad(b.Min, xy(b.Max.X, b.Min.Y), b.Max, xy(b.Min.X, b.Max.Y), top, bottom)
}

func (m *mesh) fill(b rules.Box, t tint) { m.shade(b, t, t) }

// bar is a gauge, filled from the left.
func (m *mesh) bar(b rules.Box, share float32, t tint) {
	m.fill(b, groove)
	b.Max.X = b.Min.X + (b.Max.X-b.Min.X)*min(max(share, 0), 1)
	m.shade(b, t, t.toward(black, 0.2))
}

func (m *mesh) line(a, b point, width float32, t tint) {
	way := a.Toward(b)
	across, pixel := xy(-way.Y, way.X), 1/m.zoom
	core, edge := across.Times(max(0, width-pixel)/2), across.Times((width+pixel)/2)
	m.quad(a.Plus(core), b.Plus(core), b.Minus(core), a.Minus(core), t, t)
	m.quad(a.Plus(core), b.Plus(core), b.Plus(edge), a.Plus(edge), t, t.faded(0))
	m.quad(a.Minus(core), b.Minus(core), b.Minus(edge), a.Minus(edge), t, t.faded(0))
}

// pill is a line with round ends. Its colour must be opaque.
func (m *mesh) pill(a, b point, width float32, t tint) {
	m.line(a, b, width, t)
	m.disc(a, width/2, t)
	m.disc(b, width/2, t)
}

// heading is the direction that is a share of a turn from the right.
func heading(turns float32) point {
	sin, cos := math.Sincos(2 * math.Pi * float64(turns))
	return xy(float32(cos), float32(sin))
}

// band shades the space between two circles.
func (m *mesh) band(centre point, inner, outer float32, inside, outside tint, sides int) {
	from := heading(0)
	for i := 1; i <= sides; i++ {
		to := heading(float32(i) / float32(sides))
		m.quad(centre.Plus(from.Times(inner)), centre.Plus(to.Times(inner)),
			centre.Plus(to.Times(outer)), centre.Plus(from.Times(outer)), inside, outside)
		from = to
	}
}

// sidesFor keeps a circle's outline within a third of a pixel of round.
func (m *mesh) sidesFor(radius float32) int { return 4 + int(4*math.Sqrt(float64(radius*m.zoom))) }

func (m *mesh) disc(centre point, radius float32, t tint) {
	half, sides := 0.5/m.zoom, m.sidesFor(radius)
	m.band(centre, 0, radius-half, t, t, sides)
	m.band(centre, radius-half, radius+half, t, t.faded(0), sides)
}

func (m *mesh) ring(centre point, radius, width float32, t tint) {
	width, sides := max(width, 1/m.zoom), m.sidesFor(radius)
	m.band(centre, radius-width, radius, t.faded(0), t, sides)
	m.band(centre, radius, radius+width, t, t.faded(0), sides)
}

func (m *mesh) glow(centre point, radius float32, t tint) {
	m.band(centre, 0, radius, t, t.faded(0), 16)
}
