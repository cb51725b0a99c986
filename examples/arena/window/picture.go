//go:build !js

package window

import (
	"fmt"
	"math"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/internal/display"
)

// picture is the window that a live match or a replay is shown in.
type picture struct {
	chat chat
	// drawLabels adds its owner's fixed text to the backdrop.
	drawLabels func(*painter)

	paint    *painter
	backdrop *ebiten.Image
}

// run opens the window, and returns when it has closed.
func (pic *picture) run(game ebiten.Game, title string) (err error) {
	if err := display.Available(); err != nil {
		return err
	}
	pic.paint, err = newPainter()
	if err != nil {
		return err
	}
	ebiten.SetWindowTitle(title)
	ebiten.SetWindowSize(screenWidth, screenHeight)
	ebiten.SetWindowResizingMode(ebiten.WindowResizingModeEnabled)
	ebiten.SetScreenClearedEveryFrame(false) // the backdrop covers it
	ebiten.SetTPS(ebiten.SyncWithFPS)        // archenet keeps the ticks
	if err := ebiten.RunGame(game); err != nil {
		return fmt.Errorf("the window failed: %w", err)
	}
	return nil
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// drawArena starts a frame, and returns the painter to finish it with.
func (pic *picture) drawArena(screen *ebiten.Image, s *scene, fx *effects, aim rules.Point) *painter {
	p := pic.paint
	if pic.backdrop == nil || pic.backdrop.Bounds() != screen.Bounds() {
		pic.backdrop = ebiten.NewImage(screen.Bounds().Dx(), screen.Bounds().Dy())
		p.begin(pic.backdrop)
		drawBackdrop(p)
		pic.drawLabels(p)
		p.flush()
	}
	screen.DrawImage(pic.backdrop, &ebiten.DrawImageOptions{Blend: ebiten.BlendCopy})

	p.begin(screen)
	s.draw(&p.mesh, aim)
	drawNames(p, s)
	fx.draw(&p.mesh)
	pic.chat.draw(p)
	return p
}

// drawBackdrop draws all that never changes. It runs once for each size of the window.
func drawBackdrop(p *painter) {
	p.fill(box(-1, -1, screenWidth+2, screenHeight+2), page)
	p.fill(box(panelLeft-16, -1, screenWidth, screenHeight+2), card)
	p.write("archenet", xy(14, 30), style{size: 22, tint: ink, bold: true})
	p.write("arena", xy(114, 30), style{size: 22, tint: blue})
	drawLevel(&p.mesh)
}

// Layout fits the picture to the display's own pixels, up to twice its nominal size, so that it stays sharp.
func (pic *picture) Layout(width, height int) (int, int) {
	zoom := min(float64(width)/screenWidth, float64(height)/screenHeight) * ebiten.Monitor().DeviceScaleFactor()
	zoom = min(max(zoom, 0.25), 2)
	pic.paint.zoom = float32(zoom)
	return int(math.Round(screenWidth * zoom)), int(math.Round(screenHeight * zoom))
}

// DrawFinalScreen is cheaper than Ebitengine's own, which matters on a machine with no GPU.
func (pic *picture) DrawFinalScreen(screen ebiten.FinalScreen, picture *ebiten.Image, fit ebiten.GeoM) {
	options := &ebiten.DrawImageOptions{GeoM: fit, Blend: ebiten.BlendCopy}
	if math.Abs(fit.Element(0, 0)-1) > 0.002 {
		options.Filter = ebiten.FilterLinear
	}
	screen.DrawImage(picture, options)
}
