package window

import (
	"math"
	"time"

	"github.com/archenet/archenet/examples/arena/rules"
)

// drawBackdrop draws all that never changes. It runs once for each size of the window.
func drawBackdrop(p *painter) {
	p.fill(box(-1, -1, screenWidth+2, screenHeight+2), page)
	p.fill(box(panelLeft-16, -1, screenWidth, screenHeight+2), card)
	p.write("archenet", xy(14, 30), style{size: 22, tint: ink, bold: true})
	p.write("arena", xy(114, 30), style{size: 22, tint: blue})
	drawFloor(p)
	for _, obstacle := range rules.Obstacles {
		if obstacle.Top > rules.LowTop {
			drawPillar(p, boxOnScreen(obstacle.Box))
		} else {
			drawHurdle(p, boxOnScreen(obstacle.Box))
		}
	}
}

func grown(b rules.Box, by float32) rules.Box {
	return rules.Box{Min: b.Min.Minus(xy(by, by)), Max: b.Max.Plus(xy(by, by))}
}

func drawFloor(p *painter) {
	p.fill(grown(floorBox, 6), rgb(0x44536f))
	p.fill(grown(floorBox, 2), rgb(0x0a0d14))
	const tile = 2 * unit
	for row := range rules.Height * unit / tile {
		for column := range rules.Width * unit / tile {
			at := floorBox.Min.Plus(xy(float32(column), float32(row)).Times(tile))
			p.fill(box(at.X, at.Y, tile, tile), rgb(0x232c40))
			p.fill(box(at.X+1, at.Y+1, tile-1, tile-1), rgb(0x1a2132).toward(white, 0.012*float32((row+column)%2)))
		}
	}
	p.ring(floorCentre, 4*unit, 2, white.faded(0.08))

	strip := boxOnScreen(rules.Current)
	p.fill(strip, rgb(0x1e7f9c).faded(0.3))
	p.line(strip.Min, xy(strip.Max.X, strip.Min.Y), 1.5, blue.faded(0.45))
	p.line(xy(strip.Min.X, strip.Max.Y), strip.Max, 1.5, blue.faded(0.45))
}

func drawShadow(p *painter, b rules.Box, length float32) {
	fall, dark := xy(length*0.7, length), black.faded(0.45)
	for _, corner := range []point{xy(b.Min.X, b.Max.Y), xy(b.Max.X, b.Min.Y)} {
		p.quad(corner, b.Max, b.Max.Plus(fall), corner.Plus(fall), dark, dark.faded(0))
	}
}

func drawPillar(p *painter, b rules.Box) {
	drawShadow(p, b, 22)
	p.shade(b, rgb(0x8494b5), rgb(0x35415a))
	p.shade(grown(b, -5), rgb(0x5f6f90), rgb(0x4c5a78))
}

func drawHurdle(p *painter, b rules.Box) {
	drawShadow(p, b, 6)
	p.fill(b, rgb(0x9a7430))
	top := grown(b, -2)
	p.fill(top, rgb(0x3a3122))
	along, across := xy(1, 0), xy(0, top.Max.Y-top.Min.Y)
	length := top.Max.X - top.Min.X
	if length < across.Y {
		along, across, length = xy(0, 1), xy(length, 0), across.Y
	}
	const stripe = 8
	for at := float32(2); at+2*stripe <= length; at += 2 * stripe {
		near, far := top.Min.Plus(along.Times(at)), top.Min.Plus(along.Times(at+stripe))
		p.quad(near, far, far.Plus(across).Plus(along.Times(stripe)), far.Plus(across), rgb(0xb88a36), rgb(0x9a7430))
	}
}

// drawCurrent draws arrows that drift with the current.
func drawCurrent(p *painter, now time.Time) {
	const spacing, size = 2 * unit, 12
	strip := boxOnScreen(rules.Current)
	middle := (strip.Min.Y + strip.Max.Y) / 2
	drift := float32(math.Mod(float64(now.UnixMilli())/1000*3*unit, spacing))
	for x := strip.Min.X + drift; x < strip.Max.X; x += spacing {
		t := blue.faded(0.4 * min(max(min(x-size-strip.Min.X, strip.Max.X-x)/spacing, 0), 1))
		p.line(xy(x-size, middle-size), xy(x, middle), 2.5, t)
		p.line(xy(x-size, middle+size), xy(x, middle), 2.5, t)
	}
}

// binding is a key, and what it does.
type binding struct{ key, action string }

func drawKeys(p *painter, keys []binding, hint string) {
	const y = 674
	x, keycap := floorBox.Min.X-6, style{size: 11, tint: ink, bold: true}
	for _, b := range keys {
		width := p.width(b.key, keycap) + 16
		p.fill(box(x, y-10, width, 23), rgb(0x1b2231))
		p.fill(box(x, y-11, width, 21), groove)
		p.write(b.key, xy(x+8, y), keycap)
		p.write(b.action, xy(x+width+7, y), plain.in(dimInk))
		x += width + p.width(b.action, plain) + 32
	}
	p.write(hint, xy(floorBox.Min.X-6, 703), caption)
}
