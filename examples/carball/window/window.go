// Package window plays carball with Ebitengine.
//
//   - To open it, see [Play].
//   - To see bodies drawn from their views, read bodies.go. To see predicted events heard, read sparks.go.
package window

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/image/font/gofont/goregular"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/examples/internal/cli"
)

const screenWidth, screenHeight = 1280, 540

// game is the ebiten.Game of a match.
type game struct {
	cli.Window[rules.Input]
	opened, now time.Time
	sparks      sparks
	painter     painter
}

// Play updates the client until the window closes or the client ends. Call it once, from the main goroutine.
func Play(w cli.Window[rules.Input]) error {
	font, err := text.NewGoTextFaceSource(bytes.NewReader(goregular.TTF))
	if err != nil {
		return fmt.Errorf("window: reading the font: %w", err)
	}
	g := &game{Window: w, opened: time.Now(), painter: painter{font: font}}
	archenet.OnEvent(w.Client, func(hit rules.Hit, heard archenet.Heard) { g.sparks.hear(hit, heard, g.now) })
	ebiten.SetWindowTitle("archenet carball")
	ebiten.SetWindowSize(screenWidth, screenHeight)
	ebiten.SetWindowResizingMode(ebiten.WindowResizingModeEnabled)
	ebiten.SetTPS(ebiten.SyncWithFPS) // archenet keeps the ticks
	return ebiten.RunGame(g)
}

func (g *game) Update() error {
	g.now = time.Now()
	select {
	case <-g.Done:
		return ebiten.Termination
	default:
	}
	if inpututil.IsKeyJustPressed(ebiten.KeyEscape) || g.Duration > 0 && g.now.Sub(g.opened) >= g.Duration {
		return ebiten.Termination
	}
	g.sparks.expire(g.now)
	g.Client.SetInput(readKeys())
	return g.Client.Update(g.now)
}

func readKeys() (input rules.Input) {
	isDown := func(keys ...ebiten.Key) bool { return slices.ContainsFunc(keys, ebiten.IsKeyPressed) }
	if isDown(ebiten.KeyD, ebiten.KeyArrowRight) {
		input.Throttle++
	}
	if isDown(ebiten.KeyA, ebiten.KeyArrowLeft) {
		input.Throttle--
	}
	input.Jump = isDown(ebiten.KeySpace, ebiten.KeyW, ebiten.KeyArrowUp)
	return input
}

func (g *game) Draw(screen *ebiten.Image) {
	p := &g.painter
	p.screen, p.centre = screen, focus(g.World)
	p.drawBackdrop()
	p.drawBodies(g.World)
	p.drawSparks(g.sparks, g.now)
	p.drawHUD(g.Client, g.World)
}

func (g *game) Layout(int, int) (int, int) { return screenWidth, screenHeight }
