package window

import (
	"image/color"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/archenet/archenet/physics/box2d"
)

// zoom is the pixels in a metre, and floorLine the row of the floor.
const zoom, floorLine = 28, 480

var (
	sky, turf, stripe = color.RGBA{22, 28, 44, 255}, color.RGBA{40, 92, 58, 255}, color.RGBA{48, 108, 68, 255}
	light, grey, dark = color.RGBA{236, 238, 242, 255}, color.RGBA{120, 130, 150, 255}, color.RGBA{52, 56, 66, 255}
	wood, flash       = color.RGBA{176, 140, 92, 255}, color.RGBA{255, 232, 110, 255}
	teamColours       = [2]color.RGBA{{70, 150, 255, 255}, {255, 140, 50, 255}}
	netColours        = [2]color.RGBA{{34, 62, 108, 255}, {100, 62, 40, 255}}
)

// painter draws on one frame. centre is the X of the field that is in the middle of the screen.
type painter struct {
	screen *ebiten.Image
	centre float32
	font   *text.GoTextFaceSource
}

// pixel returns where a point of a body is on the screen.
func (p *painter) pixel(body box2d.Pose, point box2d.Vec) (x, y float32) {
	sin, cos := math.Sincos(float64(body.Angle))
	x = body.X + float32(cos)*point.X - float32(sin)*point.Y
	y = body.Y + float32(sin)*point.X + float32(cos)*point.Y
	return screenWidth/2 + zoom*(x-p.centre), floorLine - zoom*y
}

func (p *painter) line(body box2d.Pose, from, to box2d.Vec, c color.Color) {
	x0, y0 := p.pixel(body, from)
	x1, y1 := p.pixel(body, to)
	vector.StrokeLine(p.screen, x0, y0, x1, y1, 2, c, false)
}

func (p *painter) outline(body box2d.Pose, points []box2d.Vec, c color.Color) {
	for i, point := range points {
		p.line(body, point, points[(i+1)%len(points)], c)
	}
}

func (p *painter) polygon(body box2d.Pose, points []box2d.Vec, c color.Color) {
	var path vector.Path
	for _, point := range points {
		path.LineTo(p.pixel(body, point))
	}
	path.Close()
	options := &vector.DrawPathOptions{}
	options.ColorScale.ScaleWithColor(c)
	vector.FillPath(p.screen, &path, nil, options)
}

// write centres a line of text on x, below y.
func (p *painter) write(x, y, size float64, line string, c color.Color) {
	options := &text.DrawOptions{}
	options.PrimaryAlign = text.AlignCenter
	options.GeoM.Translate(x, y)
	options.ColorScale.ScaleWithColor(c)
	text.Draw(p.screen, line, &text.GoTextFace{Source: p.font, Size: size}, options)
}

// drawBackdrop stripes the turf, so that speed shows.
func (p *painter) drawBackdrop() {
	const width = 4 * zoom
	p.screen.Fill(sky)
	vector.FillRect(p.screen, 0, floorLine, screenWidth, screenHeight-floorLine, turf, false)
	origin, _ := p.pixel(box2d.Pose{}, box2d.Vec{})
	for x := float32(math.Mod(float64(origin), 2*width)) - 2*width; x < screenWidth; x += 2 * width {
		vector.FillRect(p.screen, x, floorLine, width, screenHeight-floorLine, stripe, false)
	}
}
