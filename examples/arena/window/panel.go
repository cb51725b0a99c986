//go:build !js

package window

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
)

// slider is one figure of the link, in whole units from 0 to most.
type slider struct {
	name, unit string
	most, step float64
	get        func(transport.Link) float64
	set        func(*transport.Link, float64)
}

var sliders = [...]slider{
	{"Latency", " ms", 300, 5,
		func(l transport.Link) float64 { return l.Latency.Seconds() * 1000 },
		func(l *transport.Link, ms float64) { l.Latency = time.Duration(ms) * time.Millisecond }},
	{"Jitter", " ms", 100, 5,
		func(l transport.Link) float64 { return l.Jitter.Seconds() * 1000 },
		func(l *transport.Link, ms float64) { l.Jitter = time.Duration(ms) * time.Millisecond }},
	{"Loss", "%", 50, 1,
		func(l transport.Link) float64 { return l.Loss * 100 },
		func(l *transport.Link, percent float64) { l.Loss = percent / 100 }},
}

var switches = [...]struct {
	name string
	key  ebiten.Key
	// off says what the player is looking at with the switch off.
	off   string
	state func(*drawOptions) *bool
}{
	{"Prediction", ebiten.Key1, "you lag", func(l *drawOptions) *bool { return &l.prediction }},
	{"Smoothing", ebiten.Key2, "shoves snap", func(l *drawOptions) *bool { return &l.smoothing }},
	{"Interpolation", ebiten.Key3, "others stutter", func(l *drawOptions) *bool { return &l.interpolation }},
	{"Ghosts", ebiten.Key4, "", func(l *drawOptions) *bool { return &l.ghosts }},
}

const graphPitch, sliderPitch, switchPitch = 70, 36, 25

func graphBox(row int) rules.Box {
	return box(panelLeft, graphsTop+float32(row)*graphPitch+12, panelWidth, 42)
}

func sliderBox(i int) rules.Box {
	return box(panelLeft-8, slidersTop-10+float32(i)*sliderPitch, panelWidth+16, sliderPitch)
}

func switchBox(i int) rules.Box {
	return box(panelLeft, switchesTop+float32(i)*switchPitch-switchPitch/2, panelWidth, switchPitch)
}

// panel is the sliders and the switches.
type panel struct {
	shaper      *transport.Shaper
	drawOptions *drawOptions
	// dragged is the slider that the mouse holds.
	dragged *slider
}

func (pn *panel) readKeys() {
	for i, s := range switches {
		if inpututil.IsKeyJustPressed(s.key) {
			pn.flip(i)
		}
	}
}

func (pn *panel) readMouse(cursor point) {
	if inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft) {
		pn.press(cursor)
	}
	pn.drag(cursor)
	if !ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft) {
		pn.dragged = nil
	}
}

func (pn *panel) flip(i int) {
	on := switches[i].state(pn.drawOptions)
	*on = !*on
}

func (pn *panel) press(cursor point) {
	pn.dragged = nil
	for i := range sliders {
		if pn.shaper != nil && sliderBox(i).Contains(cursor) {
			pn.dragged = &sliders[i]
		}
	}
	for i := range switches {
		if switchBox(i).Contains(cursor) {
			pn.flip(i)
		}
	}
}

func (pn *panel) drag(cursor point) {
	if s := pn.dragged; s != nil {
		share := min(max(float64(cursor.X-panelLeft)/panelWidth, 0), 1)
		link := pn.shaper.Link()
		s.set(&link, math.Round(share*s.most/s.step)*s.step)
		pn.shaper.SetLink(link)
	}
}

func drawPanelLabels(p *painter) {
	p.write("THE LAST TEN SECONDS", xy(panelLeft, graphsTop-22), title)
	for row, name := range []string{"Round trip", "Payload, kB/s", "Mispredictions"} {
		p.write(name, xy(panelLeft, graphsTop+float32(row)*graphPitch), plain)
		p.fill(graphBox(row), page)
	}
	p.write("MAKE THE LINK WORSE, EACH WAY", xy(panelLeft, slidersTop-22), title)
	for i, s := range sliders {
		p.write(s.name, xy(panelLeft, slidersTop+float32(i)*sliderPitch), plain)
	}
	p.write("WHAT IS DRAWN", xy(panelLeft, switchesTop-22), title)
	for i, s := range switches {
		y := switchesTop + float32(i)*switchPitch
		p.write(fmt.Sprint(i+1), xy(panelLeft, y), caption)
		p.write(s.name, xy(panelLeft+52, y), plain)
	}
	legend := xy(panelLeft+118, switchesTop+3*switchPitch)
	p.ring(legend, 5, 1.3, serverGhost)
	p.write("server", legend.Plus(xy(10, 0)), caption)
	p.ring(legend.Plus(xy(60, 0)), 5, 1.3, predictedGhost)
	p.write("predicted", legend.Plus(xy(70, 0)), caption)
}

func (pn *panel) draw(p *painter) {
	link, knob := transport.Link{}, groove
	if pn.shaper != nil {
		link, knob = pn.shaper.Link(), blue
	}
	for i, s := range sliders {
		start := xy(panelLeft, slidersTop+float32(i)*sliderPitch+16)
		drawTrack(p, start, panelWidth, float32(min(1, s.get(link)/s.most)), knob)
		p.write(fmt.Sprintf("%.0f%s", s.get(link), s.unit), start.Plus(xy(panelWidth, -16)), plain.right())
	}
	for i, s := range switches {
		left := xy(panelLeft+22, switchesTop+float32(i)*switchPitch)
		right := left.Plus(xy(14, 0))
		if *s.state(pn.drawOptions) {
			p.pill(left, right, 16, blue.toward(black, 0.25))
			p.disc(right, 6, white)
		} else {
			p.pill(left, right, 16, groove)
			p.disc(left, 6, dimInk)
			p.write(s.off, xy(panelLeft+panelWidth, left.Y), caption.in(amber).right())
		}
	}
}

func drawGraphs(p *painter, g *graphs) {
	var insets [3]float32
	for _, c := range slices.Backward(g.curves()) {
		b := graphBox(c.row)
		var last point
		for i, at := range c.points {
			at = xy(b.Min.X+at.X*(b.Max.X-b.Min.X), b.Min.Y+1+at.Y*(b.Max.Y-b.Min.Y-2))
			if i > 0 {
				p.quad(last, at, xy(at.X, b.Max.Y), xy(last.X, b.Max.Y), c.tint.faded(0.25), c.tint.faded(0.04))
				p.line(last, at, 1.5, c.tint)
			}
			last = at
		}
		p.write(c.label, xy(b.Max.X-insets[c.row], b.Min.Y-12), plain.in(c.tint).right())
		insets[c.row] += 50
	}
}

// drawTrack draws a slider's groove, and its knob at a share of the way along.
func drawTrack(p *painter, start point, length, share float32, t tint) {
	knob := start.Plus(xy(length*share, 0))
	p.pill(start, start.Plus(xy(length, 0)), 4, groove)
	p.pill(start, knob, 4, t)
	p.disc(knob, 6, t.toward(white, 0.4))
}
