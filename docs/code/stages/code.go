// Package stages is the code that docs/stages.md quotes.
package stages

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

type Input struct{ X float32 }

type Position struct{ X, Y float32 }

// addTrail draws, behind each predicted entity, a dot for every tick that the server has yet to confirm.
func addTrail(game *archenet.Game[Input], dot func(at Position, colour string)) {
	game.RunOnClientAt(archenet.After(archenet.StageUpdateViews), func() archenet.System {
		predicted := generic.NewFilter1[archenet.History]()
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := predicted.Query(w); query.Next(); {
				confirmed, tick, known := archenet.ServerValue[Position](w, query.Entity())
				for ; known && tick <= ecs.GetResource[archenet.Tick](w).Number; tick++ {
					if position, held := archenet.PredictedValue[Position](w, query.Entity(), tick); held {
						dot(position, "yellow")
					}
				}
				if known {
					dot(confirmed, "green")
				}
			}
		})
	})
}
