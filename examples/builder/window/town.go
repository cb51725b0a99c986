package window

import (
	"image/color"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/rules"
)

var (
	tileColours = map[rules.Tile]color.RGBA{
		rules.Grass:  {44, 74, 52, 255},
		rules.Road:   {112, 114, 120, 255},
		rules.Quarry: {204, 116, 64, 255},
		rules.Depot:  {84, 150, 232, 255},
	}
	dark   = color.RGBA{20, 22, 28, 255}
	light  = color.RGBA{236, 238, 242, 255}
	cargo  = color.RGBA{255, 214, 64, 255}
	danger = color.RGBA{255, 92, 92, 255}
)

// drawTown draws the tiles in sight from the map, and the buildings and haulers from their views.
func (p *painter) drawTown(world *ecs.World) {
	p.screen.Fill(dark)
	left, top := p.camera.toScreen(0, 0)
	p.fill(left, top, rules.Size*p.camera.zoom, rules.Size*p.camera.zoom, tileColours[rules.Grass])

	town, first, last := ecs.GetResource[rules.Map](world), p.camera.spotAt(0, 0), p.camera.spotAt(screenWidth, screenHeight)
	for at := first; at.Y <= last.Y; at.Y++ {
		for at.X = first.X; at.X <= last.X; at.X++ {
			switch town.At(at) {
			case rules.Road:
				p.mark(at, 1, tileColours[rules.Road])
			case rules.Quarry, rules.Depot:
				p.mark(at, 1, dark)
			}
		}
	}
	for query := generic.NewFilter1[archenet.View[rules.Building]]().Query(world); query.Next(); {
		building := query.Get().Value
		p.mark(building.At, 0.8, tileColours[building.Kind])
	}
	for query := generic.NewFilter1[archenet.View[rules.Hauler]]().Query(world); query.Next(); {
		hauler, colour := query.Get().Value, light
		if hauler.Loaded {
			colour = cargo
		}
		p.square(hauler.X, hauler.Y, 0.9, dark)
		p.square(hauler.X, hauler.Y, 0.6, colour)
	}
}
