// Package match describes the builder to the match loop that the examples share, and measures what is its own.
//
//   - To play a match, see [Describe]. For its keys, see [Report].
package match

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/bot"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

// Describe says how the builder is played. Its full report is a [Report].
func Describe() shared.Description[rules.Input] {
	return shared.Description[rules.Input]{
		NewGame:         rules.NewGame,
		MaxLocalPlayers: host.MaxLocalPlayers,
		Open:            host.Open,
		NewBot: func(client *archenet.Client[rules.Input], world *ecs.World, seed uint64) shared.Bot[rules.Input] {
			return bot.New(client, world, seed)
		},
		Rest:       host.Park,
		SimMeter:   simMeter,
		VisitMeter: visitMeter,
	}
}
