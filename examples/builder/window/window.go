// Package window plays the builder with Ebitengine.
//
//   - To open it, see [Play].
//   - To see actions submitted and their answers heard, read cursor.go.
//   - To see a second player join and leave, and the speed set, read couch.go.
package window

import (
	"bytes"
	"fmt"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/image/font/gofont/goregular"

	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/examples/internal/cli"
)

const screenWidth, screenHeight = 1280, 840

// game is the ebiten.Game of a match.
type game struct {
	cli.Window[rules.Input]
	opened   time.Time
	couch    *couch
	camera   camera
	controls controls
	painter  painter
}

// Play updates the client until the window closes or the client ends. Call it once, from the main goroutine.
func Play(w cli.Window[rules.Input]) error {
	font, err := text.NewGoTextFaceSource(bytes.NewReader(goregular.TTF))
	if err != nil {
		return fmt.Errorf("window: reading the font: %w", err)
	}
	ebiten.SetWindowTitle("archenet builder")
	ebiten.SetWindowSize(screenWidth, screenHeight)
	ebiten.SetWindowResizingMode(ebiten.WindowResizingModeEnabled)
	ebiten.SetTPS(ebiten.SyncWithFPS) // archenet keeps the ticks
	return ebiten.RunGame(&game{
		Window: w, opened: time.Now(), couch: newCouch(w.Client, w.World), camera: newCamera(),
		painter: painter{face: &text.GoTextFace{Source: font, Size: 14}},
	})
}

func (g *game) Update() error {
	now := time.Now()
	if g.shouldClose(now) {
		return ebiten.Termination
	}
	g.controls.read(now, g.couch, &g.camera)
	g.couch.beginFrame(now)
	return g.Client.Update(now)
}

func (g *game) shouldClose(now time.Time) bool {
	select {
	case <-g.Done:
		return true
	default:
		return inpututil.IsKeyJustPressed(ebiten.KeyEscape) || g.Duration > 0 && now.Sub(g.opened) >= g.Duration
	}
}

func (g *game) Draw(screen *ebiten.Image) {
	p := &g.painter
	p.screen, p.camera = screen, g.camera
	p.drawTown(g.World)
	p.drawCursors(g.couch)
	p.drawBars(g.couch)
}

func (g *game) Layout(int, int) (int, int) { return screenWidth, screenHeight }
