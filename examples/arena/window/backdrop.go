package window

import (
	"math"
	"time"

	"github.com/archenet/archenet/examples/arena/rules"
)

// drawLevel draws the floor and what stands on it.
func drawLevel(m *mesh) {
	drawFloor(m)
	for _, obstacle := range rules.Obstacles {
		if obstacle.Top > rules.LowTop {
			drawPillar(m, boxOnScreen(obstacle.Box))
		} else {
			drawHurdle(m, boxOnScreen(obstacle.Box))
		}
	}
}

func grown(b rules.Box, by float32) rules.Box {
	return rules.Box{Min: b.Min.Minus(xy(by, by)), Max: b.Max.Plus(xy(by, by))}
}

func drawFloor(m *mesh) {
	m.fill(grown(floorBox, 6), rgb(0x44536f))
	m.fill(grown(floorBox, 2), rgb(0x0a0d14))
	const tile = 2 * unit
	for row := range rules.Height * unit / tile {
		for column := range rules.Width * unit / tile {
			at := floorBox.Min.Plus(xy(float32(column), float32(row)).Times(tile))
			m.fill(box(at.X, at.Y, tile, tile), rgb(0x232c40))
			m.fill(box(at.X+1, at.Y+1, tile-1, tile-1), rgb(0x1a2132).toward(white, 0.012*float32((row+column)%2)))
		}
	}
	m.ring(floorCentre, 4*unit, 2, white.faded(0.08))

	strip := boxOnScreen(rules.Current)
	m.fill(strip, rgb(0x1e7f9c).faded(0.3))
	m.line(strip.Min, xy(strip.Max.X, strip.Min.Y), 1.5, blue.faded(0.45))
	m.line(xy(strip.Min.X, strip.Max.Y), strip.Max, 1.5, blue.faded(0.45))
}

func drawShadow(m *mesh, b rules.Box, length float32) {
	fall, dark := xy(length*0.7, length), black.faded(0.45)
	for _, corner := range []point{xy(b.Min.X, b.Max.Y), xy(b.Max.X, b.Min.Y)} {
		m.quad(corner, b.Max, b.Max.Plus(fall), corner.Plus(fall), dark, dark.faded(0))
	}
}

func drawPillar(m *mesh, b rules.Box) {
	drawShadow(m, b, 22)
	m.shade(b, rgb(0x8494b5), rgb(0x35415a))
	m.shade(grown(b, -5), rgb(0x5f6f90), rgb(0x4c5a78))
}

func drawHurdle(m *mesh, b rules.Box) {
	drawShadow(m, b, 6)
	m.fill(b, rgb(0x9a7430))
	top := grown(b, -2)
	m.fill(top, rgb(0x3a3122))
	along, across := xy(1, 0), xy(0, top.Max.Y-top.Min.Y)
	length := top.Max.X - top.Min.X
	if length < across.Y {
		along, across, length = xy(0, 1), xy(length, 0), across.Y
	}
	const stripe = 8
	for at := float32(2); at+2*stripe <= length; at += 2 * stripe {
		near, far := top.Min.Plus(along.Times(at)), top.Min.Plus(along.Times(at+stripe))
		m.quad(near, far, far.Plus(across).Plus(along.Times(stripe)), far.Plus(across), rgb(0xb88a36), rgb(0x9a7430))
	}
}

// drawCurrent draws arrows that drift with the current.
func drawCurrent(m *mesh, now time.Time) {
	const spacing, size = 2 * unit, 12
	strip := boxOnScreen(rules.Current)
	middle := (strip.Min.Y + strip.Max.Y) / 2
	drift := float32(math.Mod(float64(now.UnixMilli())/1000*3*unit, spacing))
	for x := strip.Min.X + drift; x < strip.Max.X; x += spacing {
		t := blue.faded(0.4 * min(max(min(x-size-strip.Min.X, strip.Max.X-x)/spacing, 0), 1))
		m.line(xy(x-size, middle-size), xy(x, middle), 2.5, t)
		m.line(xy(x-size, middle+size), xy(x, middle), 2.5, t)
	}
}
