package window

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"

	"github.com/archenet/archenet/examples/arena/rules"
)

// painter draws shapes as batches of triangles. Their edges fade over a pixel: Ebitengine's vector package
// smooths edges with extra passes, which are too slow with no GPU.
type painter struct {
	zoom          float32
	target, blank *ebiten.Image
	vertices      []ebiten.Vertex
	indices       []uint32
	regular, bold *text.GoTextFaceSource
}

func newPainter() (*painter, error) {
	p := &painter{zoom: 1}
	var err error
	p.regular, err = text.NewGoTextFaceSource(bytes.NewReader(goregular.TTF))
	if err == nil {
		p.bold, err = text.NewGoTextFaceSource(bytes.NewReader(gobold.TTF))
	}
	if err != nil {
		return nil, fmt.Errorf("window: reading the font: %w", err)
	}
	blank := ebiten.NewImage(3, 3)
	blank.Fill(color.White)
	p.blank = blank.SubImage(image.Rect(1, 1, 2, 2)).(*ebiten.Image)
	return p, nil
}

func (p *painter) cursor() point {
	x, y := ebiten.CursorPosition()
	return xy(float32(x), float32(y)).Times(1 / p.zoom)
}

func (p *painter) begin(target *ebiten.Image) { p.target = target }

func (p *painter) flush() {
	if len(p.indices) > 0 {
		p.target.DrawTriangles32(p.vertices, p.indices, p.blank, nil)
		p.vertices, p.indices = p.vertices[:0], p.indices[:0]
	}
}

// quad shades from near, along a–b, to far, along c–d. The corners go round in order.
func (p *painter) quad(a, b, c, d point, near, far tint) {
	first := uint32(len(p.vertices))
	p.indices = append(p.indices, first, first+1, first+2, first, first+2, first+3)
	for i, corner := range [...]point{a, b, c, d} {
		t := near
		if i >= 2 {
			t = far
		}
		p.vertices = append(p.vertices, ebiten.Vertex{
			DstX: corner.X * p.zoom, DstY: corner.Y * p.zoom, SrcX: 1.5, SrcY: 1.5,
			ColorR: t.r, ColorG: t.g, ColorB: t.b, ColorA: t.a,
		})
	}
}

// shade fills a box, from one colour at its top to another at its bottom.
func (p *painter) shade(b rules.Box, top, bottom tint) {
	p.quad(b.Min, xy(b.Max.X, b.Min.Y), b.Max, xy(b.Min.X, b.Max.Y), top, bottom)
}

func (p *painter) fill(b rules.Box, t tint) { p.shade(b, t, t) }

// bar is a gauge, filled from the left.
func (p *painter) bar(b rules.Box, share float32, t tint) {
	p.fill(b, groove)
	b.Max.X = b.Min.X + (b.Max.X-b.Min.X)*min(max(share, 0), 1)
	p.shade(b, t, t.toward(black, 0.2))
}

func (p *painter) line(a, b point, width float32, t tint) {
	way := a.Toward(b)
	across, pixel := xy(-way.Y, way.X), 1/p.zoom
	core, edge := across.Times(max(0, width-pixel)/2), across.Times((width+pixel)/2)
	p.quad(a.Plus(core), b.Plus(core), b.Minus(core), a.Minus(core), t, t)
	p.quad(a.Plus(core), b.Plus(core), b.Plus(edge), a.Plus(edge), t, t.faded(0))
	p.quad(a.Minus(core), b.Minus(core), b.Minus(edge), a.Minus(edge), t, t.faded(0))
}

// pill is a line with round ends. Its colour must be opaque.
func (p *painter) pill(a, b point, width float32, t tint) {
	p.line(a, b, width, t)
	p.disc(a, width/2, t)
	p.disc(b, width/2, t)
}

// heading is the direction that is a share of a turn from the right.
func heading(turns float32) point {
	sin, cos := math.Sincos(2 * math.Pi * float64(turns))
	return xy(float32(cos), float32(sin))
}

// band shades the space between two circles.
func (p *painter) band(centre point, inner, outer float32, inside, outside tint, sides int) {
	from := heading(0)
	for i := 1; i <= sides; i++ {
		to := heading(float32(i) / float32(sides))
		p.quad(centre.Plus(from.Times(inner)), centre.Plus(to.Times(inner)),
			centre.Plus(to.Times(outer)), centre.Plus(from.Times(outer)), inside, outside)
		from = to
	}
}

// sidesFor keeps a circle's outline within a third of a pixel of round.
func (p *painter) sidesFor(radius float32) int { return 4 + int(4*math.Sqrt(float64(radius*p.zoom))) }

func (p *painter) disc(centre point, radius float32, t tint) {
	half, sides := 0.5/p.zoom, p.sidesFor(radius)
	p.band(centre, 0, radius-half, t, t, sides)
	p.band(centre, radius-half, radius+half, t, t.faded(0), sides)
}

func (p *painter) ring(centre point, radius, width float32, t tint) {
	width, sides := max(width, 1/p.zoom), p.sidesFor(radius)
	p.band(centre, radius-width, radius, t.faded(0), t, sides)
	p.band(centre, radius, radius+width, t, t.faded(0), sides)
}

func (p *painter) glow(centre point, radius float32, t tint) {
	p.band(centre, 0, radius, t, t.faded(0), 16)
}

// style is how text looks. Its place is the middle of its height, at the end or the centre that align says.
type style struct {
	size  float32
	tint  tint
	bold  bool
	align text.Align
}

var (
	plain   = style{size: 13, tint: ink}
	caption = style{size: 12, tint: dimInk}
	title   = style{size: 11, tint: dimInk, bold: true}
)

func (s style) in(t tint) style { s.tint = t; return s }
func (s style) centred() style  { s.align = text.AlignCenter; return s }
func (s style) right() style    { s.align = text.AlignEnd; return s }

func (p *painter) face(s style) text.Face {
	source := p.regular
	if s.bold {
		source = p.bold
	}
	return &text.GoTextFace{Source: source, Size: float64(s.size * p.zoom)}
}

func (p *painter) width(words string, s style) float32 {
	width, _ := text.Measure(words, p.face(s), 0)
	return float32(width) / p.zoom
}

func (p *painter) write(words string, at point, s style) {
	p.flush()
	var options text.DrawOptions
	options.PrimaryAlign, options.SecondaryAlign = s.align, text.AlignCenter
	options.GeoM.Translate(math.Round(float64(at.X*p.zoom)), math.Round(float64(at.Y*p.zoom)))
	options.ColorScale.Scale(s.tint.r, s.tint.g, s.tint.b, 1)
	options.ColorScale.ScaleAlpha(s.tint.a)
	text.Draw(p.target, words, p.face(s), &options)
}

// fitted cuts words short if they are wider than room.
func (p *painter) fitted(words string, room float32, s style) string {
	width := p.width(words, s)
	for letters := []rune(words); width > room && len(letters) > 0; width = p.width(words, s) {
		letters = letters[:min(len(letters)-1, int(float32(len(letters))*room/width))]
		words = string(letters) + "…"
	}
	return words
}
