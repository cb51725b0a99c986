// Package walker is the smallest game that a match can play, for the tests of the packages that the examples share.
package walker

import (
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/internal/match"
)

// Input says whether a player walks.
type Input struct{ Walk bool }

// Walker counts one player's steps.
type Walker struct{ Steps int32 }

// Report has one key of the game's own.
type Report struct {
	match.Report
	Walkers int `json:"walkers"`
}

// Describe returns the game's description.
func Describe() match.Description[Input] {
	return match.Description[Input]{
		NewGame: newGame,
		Open: func(server *archenet.Server[Input], world *ecs.World) {
			walkers := generic.NewMap1[Walker](world)
			server.OnJoin(func(p archenet.Player) { server.Own(p, walkers.New()) })
		},
		NewBot: func(*archenet.Client[Input], *ecs.World, uint64) match.Bot[Input] { return bot{} },
		SimMeter: func(m *match.Match[Input]) match.Meter {
			return match.Meter{Report: func(shared match.Report) any { return Report{shared, len(m.Server.Players())} }}
		},
	}
}

func newGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input](archenet.TickRate(60))
	archenet.Reconcile[Walker](game)
	game.Simulate(func() archenet.System {
		walkers := generic.NewFilter2[Walker, Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := walkers.Query(w); query.Next(); {
				if walker, input := query.Get(); input.Walk {
					walker.Steps++
				}
			}
		})
	})
	return game
}

// bot walks for as long as it is asked for input.
type bot struct{}

func (bot) Input(time.Duration) Input { return Input{Walk: true} }
