package window

import (
	"errors"
	"math"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// farewell is how long the window stays to say why the client has ended.
const farewell = 4 * time.Second

// game is the ebiten.Game.
type game struct {
	Config
	opened, ended time.Time
	admitted      bool

	controls controls
	panel    panel
	scene    scene
	effects  effects
	chat     chat
	graphs   graphs

	paint    *painter
	backdrop *ebiten.Image
}

func newGame(config Config) *game {
	g := &game{Config: config, panel: newPanel(config.Shaper)}
	g.listen()
	return g
}

// listen starts afresh on the current client.
func (g *game) listen() {
	g.admitted, g.scene, g.graphs = false, newScene(g.Client, g.World), graphs{}
	g.effects.listen(g.Client, &g.scene, &g.panel.lens)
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
	g.scene.update(now, g.panel.lens)
	if g.graphs.due(now) {
		g.graphs.add(now, g.Client.Stats())
	}

	select {
	case <-g.Done:
		return false
	default:
	}
	if !g.ended.IsZero() && (inBrowser || now.Sub(g.ended) >= farewell) { // a page says why itself
		return false
	}
	return g.Duration <= 0 || now.Sub(g.opened) < g.Duration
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
	p := g.paint
	if g.backdrop == nil || g.backdrop.Bounds() != screen.Bounds() {
		g.backdrop = ebiten.NewImage(screen.Bounds().Dx(), screen.Bounds().Dy())
		p.begin(g.backdrop)
		drawBackdrop(p)
		p.flush()
	}
	screen.DrawImage(g.backdrop, &ebiten.DrawImageOptions{Blend: ebiten.BlendCopy})

	p.begin(screen)
	drawCurrent(p, g.scene.now.Sub(g.opened))
	g.scene.draw(p, g.controls.aim, g.panel.lens.ghosts)
	g.effects.draw(p)
	g.drawVitals(p)
	g.graphs.draw(p)
	g.panel.draw(p)
	drawScores(p, g.scene.ranking())
	g.chat.draw(p)
	g.drawNotice(p)
	p.flush()
}

// Layout fits the picture to the display's own pixels, up to twice its nominal size, so that it stays sharp.
func (g *game) Layout(width, height int) (int, int) {
	zoom := min(float64(width)/screenWidth, float64(height)/screenHeight) * ebiten.Monitor().DeviceScaleFactor()
	zoom = min(max(zoom, 0.25), 2)
	g.paint.zoom = float32(zoom)
	return int(math.Round(screenWidth * zoom)), int(math.Round(screenHeight * zoom))
}

// DrawFinalScreen is cheaper than Ebitengine's own, which counts with no GPU.
func (g *game) DrawFinalScreen(screen ebiten.FinalScreen, picture *ebiten.Image, fit ebiten.GeoM) {
	options := &ebiten.DrawImageOptions{GeoM: fit, Blend: ebiten.BlendCopy}
	if math.Abs(fit.Element(0, 0)-1) > 0.002 {
		options.Filter = ebiten.FilterLinear
	}
	screen.DrawImage(picture, options)
}
