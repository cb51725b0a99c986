package window

import (
	"errors"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// endNoticeTime is how long the window stays to say why the client has ended.
const endNoticeTime = 4 * time.Second

// game is the ebiten.Game of a live match.
type game struct {
	Config
	picture
	opened, ended time.Time
	admitted      bool

	controls controls
	panel    panel
	graphs   graphs
}

func newGame(config Config) *game {
	g := &game{Config: config, panel: newPanel(config.Shaper)}
	g.drawLabels = func(p *painter) {
		drawKeys(p, playKeys, playHint)
		drawPanelLabels(p)
		drawScoreLabels(p, scoresTop)
	}
	g.listen()
	return g
}

// listen sets up the scene and the event handlers for the current client.
func (g *game) listen() {
	g.admitted, g.scene, g.graphs = false, newScene(g.World, g.Client), graphs{}
	g.effects.scene, g.effects.drawOptions = &g.scene, &g.panel.drawOptions
	archenet.OnEvent(g.Client, g.effects.hearBeam)
	archenet.OnEvent(g.Client, g.effects.hearBurst)
	archenet.OnEvent(g.Client, g.effects.hearHit)
	archenet.OnMessage(g.Client, g.chat.hear)
}

func (g *game) Update() error {
	now := time.Now()
	if !inBrowser && !g.chat.typing && inpututil.IsKeyJustPressed(ebiten.KeyEscape) {
		return ebiten.Termination
	}
	cursor := g.paint.cursor()
	g.chat.readKeys(g.Client)
	g.panel.readMouse(cursor)
	if !g.chat.typing {
		g.panel.readKeys()
	}
	g.steer(g.controls.read(now, cursor, g.chat.typing))
	if !g.advance(now) {
		return ebiten.Termination
	}
	return nil
}

// steer passes input on. A beam leaves the player as they are drawn, so that it is judged as it was seen.
func (g *game) steer(input rules.Input) {
	if me := g.scene.me; me != nil {
		input.BeamFrom = me.at.Point
	}
	g.Client.SetInput(input)
}

// advance brings the client, and all that is drawn from it, up to now. It reports whether the window stays open.
func (g *game) advance(now time.Time) bool {
	if g.opened.IsZero() {
		g.opened = now
	}
	g.effects.expire(now)
	g.chat.expire(now)
	if err := g.Client.Update(now); err != nil && g.ended.IsZero() && !g.rejoin(err) {
		g.ended = now
	}
	g.admitted = g.admitted || g.Client.Player() != 0
	g.scene.update(now, g.panel.drawOptions)
	if g.graphs.due(now) {
		g.graphs.add(now, g.Client.Stats())
	}

	if !g.ended.IsZero() && (inBrowser || now.Sub(g.ended) >= endNoticeTime) { // a page says why itself
		return false
	}
	return !isClosed(g.Done) && (g.Duration <= 0 || now.Sub(g.opened) < g.Duration)
}

// rejoin replaces a client whose place is gone. One that was kicked or refused stays out.
func (g *game) rejoin(cause error) bool {
	if g.Rejoin == nil || !errors.Is(cause, archenet.ErrResumeExpired) && !errors.Is(cause, archenet.ErrServerRestarted) {
		return false
	}
	client, err := g.Rejoin()
	if err != nil {
		return false
	}
	g.Client = client
	g.listen()
	return true
}

func (g *game) Draw(screen *ebiten.Image) {
	p := g.drawArena(screen, g.controls.aim)
	if g.panel.drawOptions.ghosts {
		g.scene.drawGhosts(p)
	}
	g.drawVitals(p)
	g.graphs.draw(p)
	g.panel.draw(p)
	drawScores(p, scoresTop, g.scene.ranking())
	g.drawNotice(p)
	p.flush()
}
