package window

import (
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// Page plays a match for a web page. The page reads the player's controls and shows all text, which a browser does
// well in every language. Page gives it the text, and the quads to draw beneath.
type Page struct {
	session    *session
	bolt, beam trigger
	aim        rules.Point
	camera     camera
	mesh       mesh
	heard      []rules.Chat
}

// PageControls is what the player does on a page.
type PageControls struct {
	// Stage is the size of the picture in CSS pixels, and zero while nobody sees it. Density is the canvas's pixels in each.
	Stage   rules.Point
	Density float32

	// Push is the way to move. The buttons are true for as long as they are held.
	Push                     rules.Point
	Sprint, Jump, Bolt, Beam bool
	// Pointer is the place on the stage to aim at. Without one, the aim is at the nearest player.
	Pointer *rules.Point

	// Latency and Jitter, in milliseconds, and Loss, in percent, make the link worse.
	Latency, Jitter, Loss float64
	// These choose what is drawn.
	Prediction, Smoothing, Interpolation, Ghosts bool
}

// NewPage starts to play. The caller closes [Page.Client].
func NewPage(config Config) *Page {
	p := &Page{}
	p.session = newSession(config, func(line rules.Chat) {
		line.From, line.Text = archenet.PlainText(line.From), archenet.PlainText(line.Text)
		p.heard = append(p.heard, line)
	})
	return p
}

// Client is the current one, which [Config.Rejoin] may replace.
func (p *Page) Client() *archenet.Client[rules.Input] { return p.session.Client }

// Say sends a line of chat.
func (p *Page) Say(text string) {
	if err := archenet.Send(p.Client(), rules.Say{Text: text}); err != nil {
		p.session.hear(rules.Chat{Text: "Your line was not sent: " + err.Error()})
	}
}

// Update brings the match up to now. Call it for each frame, and several times a second while there are no frames.
// The vertices are four for each quad, in the canvas's pixels. They are valid until the next call.
func (p *Page) Update(now time.Time, controls PageControls) (Frame, []Vertex) {
	s := p.session
	p.applySettings(controls)
	s.steer(p.input(now, controls))
	isPanelDue := s.graphs.due(now)
	alive := s.update(now)

	frame := Frame{Admitted: s.admitted, Connected: s.Client.State() == archenet.Playing, Chat: p.heard}
	p.heard, p.mesh.vertices = nil, p.mesh.vertices[:0]
	if !alive {
		frame.End = explainEnd(s.Client.Err(), s.admitted || s.isRejoining)
		return frame, nil
	}
	if controls.Stage.X > 0 && controls.Stage.Y > 0 {
		p.camera = aimCamera(controls.Stage, s.scene.me)
		p.draw(controls.Density)
		frame.Names, frame.Gauges = p.names(), p.gauges()
		if isPanelDue {
			frame.Panel = p.panel()
		}
	}
	return frame, p.mesh.vertices
}

func (p *Page) applySettings(c PageControls) {
	p.session.drawOptions = drawOptions{c.Prediction, c.Smoothing, c.Interpolation, c.Ghosts}
	if shaper := p.session.Shaper; shaper != nil {
		link := shaper.Link()
		link.Latency, link.Jitter = time.Duration(c.Latency)*time.Millisecond, time.Duration(c.Jitter)*time.Millisecond
		link.Loss = c.Loss / 100
		shaper.SetLink(link)
	}
}

func (p *Page) input(now time.Time, c PageControls) rules.Input {
	if c.Pointer != nil && p.camera.zoom > 0 {
		p.aim = onFloor(p.camera.fromStage(*c.Pointer))
	} else if me := p.session.scene.me; me != nil {
		p.aim = p.session.scene.nearestTarget(me)
	}
	return rules.Input{
		X: c.Push.X, Y: c.Push.Y, Sprint: c.Sprint, Jump: c.Jump,
		Bolt: p.bolt.pull(c.Bolt, now, rules.BoltReload), BoltAt: p.aim,
		Beam: p.beam.pull(c.Beam, now, rules.BeamReload), BeamAt: p.aim,
	}
}

// nearestTarget is where the nearest other player who is up is drawn. With nobody, it is straight ahead.
func (s *scene) nearestTarget(me *body) rules.Point {
	target, nearest := me.at.Plus(me.facing), float32(rules.Width+rules.Height)
	for _, b := range s.players {
		distance := b.at.Minus(me.at.Point).Length()
		if b != me && distance < nearest && read[rules.Fighter](s, b).Health > 0 {
			target, nearest = b.at.Point, distance
		}
	}
	return target
}

func (p *Page) draw(density float32) {
	s, m := p.session, &p.mesh
	m.origin, m.zoom = p.camera.origin.Times(density), p.camera.zoom*density
	drawLevel(m)
	s.scene.draw(m, p.aim)
	s.effects.draw(m)
	if s.drawOptions.ghosts {
		s.scene.drawGhosts(m)
	}
}
