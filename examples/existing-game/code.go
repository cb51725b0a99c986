// Package existinggame holds the code of docs/existing-game.md that the examples do not.
package existinggame

import (
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// Input is what the driver holds.
type Input struct{ Throttle bool }

// Position is a kart's place on the track.
type Position struct{ X float32 }

// Serve runs a server from a plain loop.
func Serve(server *archenet.Server[Input]) error {
	defer server.Close()
	for now := range time.Tick(time.Second / 60) {
		if err := server.Update(now); err != nil {
			return err
		}
	}
	return nil
}

// Window is an Ebitengine game.
type Window struct {
	Client *archenet.Client[Input]
	World  *ecs.World
	Karts  *generic.Filter1[archenet.View[Position]]
}

func (w *Window) Update() error {
	w.Client.SetInput(Input{Throttle: ebiten.IsKeyPressed(ebiten.KeySpace)})
	return w.Client.Update(time.Now())
}

func (w *Window) Draw(screen *ebiten.Image) {
	w.Client.RefreshViews(time.Now())
	for query := w.Karts.Query(w.World); query.Next(); {
		ebitenutil.DebugPrintAt(screen, "o=o", int(8*query.Get().Value.X), 100)
	}
}

func (w *Window) Layout(int, int) (int, int) { return 320, 200 }
