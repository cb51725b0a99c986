//go:build !js

package window

import (
	"fmt"
	"slices"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// drawVitals draws the strip above the floor.
func (g *game) drawVitals(p *painter) {
	if len(g.graphs.samples) > 0 && g.Client.State() == archenet.Playing {
		ahead, behind := g.graphs.timing()
		p.write(ahead, xy(floorBox.Max.X+6, 22), caption.right())
		p.write(behind, xy(floorBox.Max.X+6, 39), caption.right())
	}
	if g.scene.me == nil {
		if g.Client.State() == archenet.Playing {
			p.write("Spectating", xy(floorCentre.X, 30), style{size: 16, tint: amber, bold: true}.centred())
		}
		return
	}
	x, widths := float32(210), [...]float32{160, 160, 56, 56}
	for i, gauge := range g.gauges() {
		p.write(gauge.name, xy(x, 20), title)
		p.bar(box(x, 31, widths[i], 11), gauge.share, gauge.tint)
		x += widths[i] + 18
	}
}

func drawNames(p *painter, s *scene) {
	for _, b := range s.players {
		name, look := legibleName(s.nameOf(b)), style{size: 12, tint: b.tint.toward(white, 0.5)}
		if b.mine {
			name, look = name+" (you)", style{size: 13, tint: white, bold: true}
		}
		p.write(name, b.nameplate().Plus(xy(1, 1)), look.centred().in(black))
		p.write(name, b.nameplate(), look.centred())
	}
}

func drawScoreLabels(p *painter, top float32) {
	p.write("SCORES", xy(panelLeft, top-20), title)
	p.write("KO", xy(panelLeft+panelWidth-48, top-20), title.right())
	p.write("FALLS", xy(panelLeft+panelWidth, top-20), title.right())
}

// drawScores lists the leaders. This player takes the last line if they are not among them.
func drawScores(p *painter, top float32, ranking []scoreLine) {
	const pitch = 20
	lines := int(screenHeight-top) / pitch
	mine := slices.IndexFunc(ranking, func(s scoreLine) bool { return s.mine })
	for line := range min(lines, len(ranking)) {
		rank := line
		if line == lines-1 {
			rank = max(line, mine)
		}
		s, y := ranking[rank], top+float32(line)*pitch
		if s.mine {
			p.fill(box(panelLeft-6, y-pitch/2, panelWidth+12, pitch), groove)
		}
		p.disc(xy(panelLeft+26, y), 4.5, s.tint)
		p.write(fmt.Sprint(rank+1), xy(panelLeft, y), caption)
		p.write(p.fitted(legibleName(s.name), 130, plain), xy(panelLeft+38, y), plain)
		p.write(fmt.Sprint(s.Score), xy(panelLeft+panelWidth-48, y), plain.right())
		p.write(fmt.Sprint(s.Falls), xy(panelLeft+panelWidth, y), plain.in(dimInk).right())
	}
}

func (g *game) drawNotice(p *painter) {
	headline, detail := g.notice()
	if headline == "" {
		return
	}
	detail = p.fitted(detail, rules.Width*unit-100, plain)
	width, top := max(280, p.width(detail, plain)+60), floorBox.Min.Y+40
	p.fill(box(floorCentre.X-width/2, top, width, 78), page.faded(0.88))
	p.fill(box(floorCentre.X-width/2, top, width, 2), amber)
	p.write(headline, xy(floorCentre.X, top+28), style{size: 22, tint: amber, bold: true}.centred())
	p.write(detail, xy(floorCentre.X, top+56), plain.centred())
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
