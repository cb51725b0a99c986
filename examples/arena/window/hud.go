package window

import (
	"fmt"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// drawVitals draws the strip above the floor.
func (g *game) drawVitals(p *painter) {
	s := &g.scene
	if len(g.graphs.samples) > 0 && g.Client.State() == archenet.Playing {
		stats := g.graphs.newest().stats
		p.write(fmt.Sprintf("you are %d ticks ahead of the last snapshot", stats.Lead), xy(floorBox.Max.X+6, 22), caption.right())
		p.write(fmt.Sprintf("others are drawn %d ms behind it", stats.InterpolationDelay.Milliseconds()), xy(floorBox.Max.X+6, 39), caption.right())
	}
	if s.me == nil {
		if g.Client.State() == archenet.Playing {
			p.write("Spectating", xy(floorCentre.X, 30), style{size: 16, tint: amber, bold: true}.centred())
		}
		return
	}
	x := float32(210)
	gauge := func(name string, width, share float32, t tint) {
		p.write(name, xy(x, 20), title)
		p.bar(box(x, 31, width, 11), share, t)
		x += width + 18
	}
	health, weapons := read[rules.Fighter](s, s.me).Health, read[rules.Weapons](s, s.me)
	since := func(tick int64) float32 {
		return float32(g.Client.Tick()-tick) * ecs.GetResource[archenet.Tick](g.World).Delta
	}
	gauge("HEALTH", 160, float32(health)/rules.MaxHealth, healthTint(health))
	gauge("STAMINA", 160, read[rules.Stamina](s, s.me).Value/rules.MaxStamina, amber)
	gauge("BOLT", 56, since(weapons.LastBolt)/rules.BoltReload, s.me.tint)
	gauge("BEAM", 56, since(weapons.LastBeam)/rules.BeamReload, s.me.tint)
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
		p.write(p.fitted(s.name, 130, plain), xy(panelLeft+38, y), plain)
		p.write(fmt.Sprint(s.Score), xy(panelLeft+panelWidth-48, y), plain.right())
		p.write(fmt.Sprint(s.Falls), xy(panelLeft+panelWidth, y), plain.in(dimInk).right())
	}
}

// notice says why the player cannot play just now. Its headline is empty if they can.
func (g *game) notice() (headline, detail string) {
	switch g.Client.State() {
	case archenet.Connecting, archenet.Loading:
		return "Joining", "Waiting for the server."
	case archenet.Reconnecting:
		return "Reconnecting", "The server is silent. It keeps your place for a while."
	case archenet.Closed:
		if !g.admitted {
			return "Could not join", archenet.PlainText(g.Client.Err().Error())
		}
		return "Disconnected", archenet.PlainText(g.Client.Err().Error())
	}
	if me := g.scene.me; me != nil && read[rules.Fighter](&g.scene, me).Health == 0 {
		return "Knocked out", "Back in a moment."
	}
	return "", ""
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
