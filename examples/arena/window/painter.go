//go:build !js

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
)

// painter draws a mesh and text with Ebitengine.
type painter struct {
	mesh
	target, blank *ebiten.Image
	corners       []ebiten.Vertex
	indices       []uint32
	regular, bold *text.GoTextFaceSource
}

func newPainter() (*painter, error) {
	p := &painter{mesh: mesh{zoom: 1}}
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

// flush draws the quads that have gathered, in one batch.
func (p *painter) flush() {
	if len(p.vertices) == 0 {
		return
	}
	for _, v := range p.vertices {
		p.corners = append(p.corners, ebiten.Vertex{DstX: v.X, DstY: v.Y, SrcX: 1.5, SrcY: 1.5, ColorR: v.R, ColorG: v.G, ColorB: v.B, ColorA: v.A})
	}
	for first := uint32(0); int(first) < len(p.corners); first += 4 {
		p.indices = append(p.indices, first, first+1, first+2, first, first+2, first+3)
	}
	p.target.DrawTriangles32(p.corners, p.indices, p.blank, nil)
	p.vertices, p.corners, p.indices = p.vertices[:0], p.corners[:0], p.indices[:0]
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
