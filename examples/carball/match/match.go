// Package match describes carball to the match loop that the examples share, and measures what is its own.
//
//   - To play a match, see [Describe]. For its keys, see [Report] and [VisitReport].
package match

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/bot"
	"github.com/archenet/archenet/examples/carball/host"
	"github.com/archenet/archenet/examples/carball/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

// Describe says how carball is played. If idle is set, its bots press nothing.
func Describe(settings host.Settings, idle bool) shared.Description[rules.Input] {
	return shared.Description[rules.Input]{
		NewGame: rules.NewGame,
		Open:    func(server *archenet.Server[rules.Input], world *ecs.World) { host.Open(server, world, settings) },
		NewBot: func(client *archenet.Client[rules.Input], world *ecs.World, seed uint64) shared.Bot[rules.Input] {
			if idle {
				return driver{bot.Idle{}, client, world}
			}
			return driver{bot.New(world, seed), client, world}
		},
		Rest:       host.Settle,
		SimMeter:   simMeter,
		VisitMeter: visitMeter,
	}
}

// driver is a bot with the client that it plays on.
type driver struct {
	shared.Bot[rules.Input]
	client *archenet.Client[rules.Input]
	world  *ecs.World
}
