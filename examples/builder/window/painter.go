package window

import (
	"image/color"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/archenet/archenet/examples/builder/rules"
)

// painter draws rectangles and text on one frame.
type painter struct {
	screen *ebiten.Image
	camera camera
	face   *text.GoTextFace
}

func (p *painter) fill(x, y, width, height float32, c color.Color) {
	vector.FillRect(p.screen, x, y, width, height, c, false)
}

// square fills the middle of the tile at a place. size is its side, in tiles.
func (p *painter) square(x, y, size float32, c color.Color) {
	left, top := p.camera.toScreen(x+(1-size)/2, y+(1-size)/2)
	p.fill(left, top, size*p.camera.zoom, size*p.camera.zoom, c)
}

func (p *painter) mark(at rules.Spot, size float32, c color.Color) {
	p.square(float32(at.X), float32(at.Y), size, c)
}

// frame draws a border around a tile.
func (p *painter) frame(at rules.Spot, thickness float32, c color.Color) {
	x, y := p.camera.toScreen(float32(at.X), float32(at.Y))
	x, y = x-thickness, y-thickness
	side := p.camera.zoom + 2*thickness
	p.fill(x, y, side, thickness, c)
	p.fill(x, y+side-thickness, side, thickness, c)
	p.fill(x, y, thickness, side, c)
	p.fill(x+side-thickness, y, thickness, side, c)
}

// write draws a line of text from its top left corner, and returns where it ends.
func (p *painter) write(x, y float32, line string, c color.Color) float32 {
	options := &text.DrawOptions{}
	options.GeoM.Translate(float64(int(x)), float64(int(y)))
	options.ColorScale.ScaleWithColor(c)
	text.Draw(p.screen, line, p.face, options)
	return x + p.widthOf(line)
}

func (p *painter) widthOf(line string) float32 {
	width, _ := text.Measure(line, p.face, 0)
	return float32(width)
}
