package main

import (
	"context"
	"image/color"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

type window struct {
	client *archenet.Client[Input]
	world  *ecs.World
	dots   *generic.Filter1[archenet.View[Position]]
}

func play(address string) error {
	world := ecs.NewWorld()
	badLink := transport.NewShaper(transport.Link{Latency: 100 * time.Millisecond, Loss: 0.05}, 1)
	client, err := archenet.Dial(context.Background(), address, newGame(), &world, archenet.ClientConfig{Shaper: badLink})
	if err != nil {
		return err
	}
	defer client.Close()
	return ebiten.RunGame(&window{client, &world, generic.NewFilter1[archenet.View[Position]]()})
}

func (w *window) Update() error {
	w.client.SetInput(Input{
		X:    held(ebiten.KeyRight) - held(ebiten.KeyLeft),
		Y:    held(ebiten.KeyDown) - held(ebiten.KeyUp),
		Dash: ebiten.IsKeyPressed(ebiten.KeySpace),
	})
	return w.client.Update(time.Now())
}

func held(key ebiten.Key) float32 {
	if ebiten.IsKeyPressed(key) {
		return 1
	}
	return 0
}

func (w *window) Draw(screen *ebiten.Image) {
	w.client.RefreshViews(time.Now())
	for query := w.dots.Query(w.world); query.Next(); {
		if heard, ok := archenet.Latest[Position](w.client, query.Entity()); ok {
			vector.StrokeCircle(screen, heard.X, heard.Y, 14, 1, color.Gray{Y: 160}, true)
		}
		at := query.Get().Value
		vector.FillCircle(screen, at.X, at.Y, 10, color.White, true)
	}
}

func (w *window) Layout(int, int) (int, int) { return size, size }
