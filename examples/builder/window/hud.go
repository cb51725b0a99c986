package window

import (
	"fmt"
	"image/color"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/rules"
)

// barHeight is that of the status above the map, and of the help below it. padding is around their text.
const barHeight, padding = 28, 6

var (
	cursorColours = [len(keySets)]color.RGBA{{96, 255, 224, 255}, {255, 128, 240, 255}}
	toolNames     = map[rules.Tile]string{
		rules.Road:   fmt.Sprintf("road (%d)", rules.RoadCost),
		rules.Quarry: fmt.Sprintf("quarry (%d)", rules.BuildingCost),
		rules.Depot:  fmt.Sprintf("depot (%d)", rules.BuildingCost),
		rules.Grass:  "bulldozer",
	}
)

// drawCursors draws the other players' cursors, and then the couch's own with their drags and refusals.
func (p *painter) drawCursors(c *couch) {
	others := generic.NewFilter1[rules.Cursor]().Without(generic.T[archenet.Mine]())
	for query := others.Query(c.world); query.Next(); {
		p.frame(query.Get().At, 1, light)
	}
	for i, cursor := range c.cursors {
		for _, at := range cursor.waiting {
			p.mark(at, 0.3, cursorColours[i])
		}
		for _, at := range cursor.notice.spots {
			p.mark(at, 0.5, danger)
		}
		if cursor.isDragging {
			for _, at := range cursor.Spots() {
				p.mark(at, 0.6, cursorColours[i])
			}
		}
		p.frame(cursor.To, 2, cursorColours[i])
		if cursor.notice.text != "" {
			p.drawLabel(cursor.To, cursor.notice.text)
		}
	}
}

// drawLabel writes a refusal above a tile, or as near to that as fits in the window.
func (p *painter) drawLabel(at rules.Spot, line string) {
	x, y := p.camera.toScreen(float32(at.X), float32(at.Y))
	width := p.widthOf(line) + 2*padding
	x, y = max(0, min(x, screenWidth-width)), max(barHeight, min(y-barHeight-padding, screenHeight-2*barHeight))
	p.fill(x, y, width, barHeight, dark)
	p.write(x+padding, y+padding, line, danger)
}

func (p *painter) drawBars(c *couch) {
	const gap = 32
	p.fill(0, 0, screenWidth, barHeight, dark)
	p.write(padding, padding, fmt.Sprint("Stone: ", ecs.GetResource[rules.Stock](c.world).Left()), cargo)
	x := float32(130)
	for i, cursor := range c.cursors {
		x = gap + p.write(x, padding, fmt.Sprintf("Player %d: %s", i+1, toolNames[cursor.Tool]), cursorColours[i])
	}
	p.drawLegend(470)
	line := status(c.client)
	p.write(screenWidth-padding-p.widthOf(line), padding, line, light)

	p.fill(0, screenHeight-barHeight, screenWidth, barHeight, dark)
	p.write(padding, screenHeight-barHeight+padding, help, light)
}

func (p *painter) drawLegend(x float32) {
	const side = barHeight - 3*padding
	for _, entry := range []struct {
		name   string
		colour color.RGBA
	}{{"quarry", tileColours[rules.Quarry]}, {"depot", tileColours[rules.Depot]}, {"hauler", light}, {"with stone", cargo}} {
		p.fill(x, (barHeight-side)/2, side, side, entry.colour)
		x = 3*padding + p.write(x+side+padding, padding, entry.name, light)
	}
}

func status(client *archenet.Client[rules.Input]) string {
	switch {
	case client.State() != archenet.Playing:
		return fmt.Sprint(client.State(), "...")
	case client.Speed() == 0:
		return "PAUSED: what you build waits until the match goes on"
	}
	return fmt.Sprintf("Speed %gx", client.Speed())
}
