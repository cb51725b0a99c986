package window

import (
	"math"

	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/rules"
)

// A tile is drawn from minZoom to maxZoom pixels wide. At firstZoom the whole town fits.
const minZoom, firstZoom, maxZoom = 4, 10, 40

// camera says which part of the map the window shows.
type camera struct {
	// x and y are the place at the middle of the window, in tiles.
	x, y float32
	zoom float32
}

func newCamera() camera {
	return camera{x: float32(host.Centre.X) + 0.5, y: float32(host.Centre.Y) + 0.5, zoom: firstZoom}
}

// toScreen returns the pixel of a place on the map. A tile's own place is its top left corner.
func (c camera) toScreen(x, y float32) (float32, float32) {
	return (x-c.x)*c.zoom + screenWidth/2, (y-c.y)*c.zoom + screenHeight/2
}

// spotAt returns the tile under a pixel, which may be off the map.
func (c camera) spotAt(x, y int) rules.Spot {
	tile := func(middle float32, offset int) int16 {
		return int16(math.Floor(float64(middle + float32(offset)/c.zoom)))
	}
	return rules.Spot{X: tile(c.x, x-screenWidth/2), Y: tile(c.y, y-screenHeight/2)}
}

// pan moves the camera by a number of pixels.
func (c *camera) pan(x, y float32) {
	c.x, c.y = max(0, min(c.x+x/c.zoom, rules.Size)), max(0, min(c.y+y/c.zoom, rules.Size))
}

func (c *camera) zoomBy(pixels float32) { c.zoom = max(minZoom, min(c.zoom+pixels, maxZoom)) }

// follow pans as little as it takes to keep a tile clear of the window's edges.
func (c *camera) follow(s rules.Spot) {
	const margin = barHeight + maxZoom
	x, y := c.toScreen(float32(s.X), float32(s.Y))
	c.pan(x-max(margin, min(x, screenWidth-margin)), y-max(margin, min(y, screenHeight-margin)))
}
