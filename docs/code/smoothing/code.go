// Package smoothing holds the code of docs/smoothing.md.
package smoothing

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

type (
	Input    struct{}
	Position struct{ X, Y float32 }
	Health   struct{ Points int16 }
)

func Describe(game *archenet.Game[Input]) {
	archenet.Reconcile[Position](game, archenet.Interpolate(), archenet.Smooth())
	archenet.Replicate[Health](game, archenet.InterpolateWith(func(a, b Health, t float32) Health {
		return Health{a.Points + int16(float32(b.Points-a.Points)*min(t, 1))}
	}))
}

func Draw(world *ecs.World, draw func(Position)) {
	views := generic.NewFilter1[archenet.View[Position]]()
	for query := views.Query(world); query.Next(); {
		draw(query.Get().Value)
	}
}

func Respawn(w *ecs.World, commands *archenet.Commands, e ecs.Entity, at Position) {
	*archenet.Get[Position](w, e) = at
	commands.Teleport(e)
	commands.Thaw(e)
}
