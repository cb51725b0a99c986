package window

// On a stage that is too small for the whole floor, the camera follows the player. Its zoom then fits the floor's
// height, within these bounds. At the least, a player is 12 CSS pixels wide.
const leastFollowZoom, mostFollowZoom = 0.5, 0.75

// camera puts the floor on a page's stage: a point is shown at origin + point × zoom.
type camera struct {
	origin point
	zoom   float32
}

// aimCamera fills a stage of this size. With no player to follow, it shows the whole floor.
func aimCamera(stage point, me *body) camera {
	shown := grown(floorBox, unit/2)
	size := shown.Max.Minus(shown.Min)
	zoom, focus := min(stage.X/size.X, stage.Y/size.Y), floorCentre
	if me != nil {
		zoom = max(zoom, min(max(stage.Y/size.Y, leastFollowZoom), mostFollowZoom))
		focus = onScreen(me.at.Point)
	}
	// The camera goes no further from the centre than it takes to show a wall.
	reach := size.Minus(stage.Times(1 / zoom)).Times(0.5)
	within := func(offset, reach float32) float32 { return min(max(offset, -reach), reach) }
	offset := focus.Minus(floorCentre)
	focus = floorCentre.Plus(xy(within(offset.X, max(0, reach.X)), within(offset.Y, max(0, reach.Y))))
	return camera{origin: stage.Times(0.5).Minus(focus.Times(zoom)), zoom: zoom}
}

func (c camera) onStage(p point) point   { return c.origin.Plus(p.Times(c.zoom)) }
func (c camera) fromStage(p point) point { return p.Minus(c.origin).Times(1 / c.zoom) }
