// Package rules is the builder's game, with no networking and no drawing.
//
//   - For what is marked and which systems run, see [NewGame].
//   - For what players may do, and why it is refused, read build.go.
//   - For how the haulers earn the stock, read haul.go.
package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// Input is where a player points. The zero value leaves their cursor where it is.
type Input struct {
	At       Spot
	Pointing bool
}

// Cursor shows the others where its owner points.
type Cursor struct{ At Spot }

// SetSpeed asks the server to run the match at a multiple of its usual speed. Zero is a pause.
type SetSpeed struct{ Speed float64 }

// NewGame describes the builder.
func NewGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input](archenet.TickRate(60))
	archenet.ReplicateResource[Map](game)
	archenet.ReplicateResource[Stock](game)
	archenet.Replicate[Building](game, archenet.Interpolate())
	archenet.Replicate[Hauler](game, archenet.Interpolate())
	archenet.Recorded[Route](game)
	archenet.Reconcile[Cursor](game)
	archenet.Action[Pave, Reason](game)
	archenet.Action[Place, Reason](game)
	archenet.Action[Bulldoze, Reason](game)
	archenet.ServerAction[SetSpeed, Reason](game)
	game.Simulate(newPointing)
	game.Simulate(newConstruction)
	game.RunOnServer(newHauling)
	return game
}

func newPointing() archenet.System {
	cursors := generic.NewFilter2[Cursor, Input]().With(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := cursors.Query(w); query.Next(); {
			if cursor, input := query.Get(); input.Pointing && input.At.Index() >= 0 {
				cursor.At = input.At
			}
		}
	})
}
