//go:build !js

package window

import (
	"cmp"
	"errors"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
)

// endNoticeTime is how long the window stays to say why the client has ended.
const endNoticeTime = 4 * time.Second

// Play updates the client until the window closes, and then closes it. If the client is refused or dropped, the
// window says why for a few seconds, and Play returns that error. Call it once, from the main goroutine.
func Play(config Config) error {
	if config.Client == nil || config.World == nil {
		return errors.New("window: Config needs a Client, and the World that it plays in")
	}
	g := newGame(config)
	defer func() { g.Client.Close() }()
	if err := g.run(g, cmp.Or(config.Title, "archenet arena")); err != nil {
		return err
	}
	return g.Client.Err()
}

// game is the ebiten.Game of a live match.
type game struct {
	*session
	picture
	opened, ended time.Time

	controls controls
	panel    panel
}

func newGame(config Config) *game {
	g := &game{}
	g.session = newSession(config, g.chat.hear)
	g.panel = panel{shaper: config.Shaper, drawOptions: &g.drawOptions}
	g.drawLabels = func(p *painter) {
		drawKeys(p, playKeys, playHint)
		drawPanelLabels(p)
		drawScoreLabels(p, scoresTop)
	}
	return g
}

func (g *game) Update() error {
	now := time.Now()
	if !g.chat.typing && inpututil.IsKeyJustPressed(ebiten.KeyEscape) {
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

// advance brings the match up to now. It reports whether the window stays open.
func (g *game) advance(now time.Time) bool {
	if g.opened.IsZero() {
		g.opened = now
	}
	g.chat.expire(now)
	if !g.update(now) && g.ended.IsZero() {
		g.ended = now
	}
	if !g.ended.IsZero() && now.Sub(g.ended) >= endNoticeTime {
		return false
	}
	return !isClosed(g.Done) && (g.Duration <= 0 || now.Sub(g.opened) < g.Duration)
}

func (g *game) Draw(screen *ebiten.Image) {
	p := g.drawArena(screen, &g.scene, &g.effects, g.controls.aim)
	if g.drawOptions.ghosts {
		g.scene.drawGhosts(&p.mesh)
	}
	g.drawVitals(p)
	drawGraphs(p, &g.graphs)
	g.panel.draw(p)
	drawScores(p, scoresTop, g.scene.ranking())
	g.drawNotice(p)
	p.flush()
}
