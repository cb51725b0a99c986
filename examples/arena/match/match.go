// Package match describes the arena to the match loop that the examples share, and measures what is its own.
//
//   - To play a match, see [Describe]. For its keys, see [Report].
//   - To play a recording of a match, see [RecordedGame].
package match

import (
	"encoding/json"
	"fmt"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/replay"
)

// Describe says how a variant of the arena is played. Its full report is a [Report].
func Describe(settings rules.Settings) shared.Description[rules.Input] {
	return shared.Description[rules.Input]{
		NewGame:  func() *archenet.Game[rules.Input] { return rules.NewGame(settings) },
		Settings: settings,
		Open:     func(server *archenet.Server[rules.Input], world *ecs.World) { host.Open(server, world, settings) },
		NewBot: func(client *archenet.Client[rules.Input], world *ecs.World, seed uint64) shared.Bot[rules.Input] {
			return bot.New(client, world, seed, settings.Calm)
		},
		Rest:       rules.Halt,
		SimMeter:   simMeter,
		VisitMeter: func(m *shared.Match[rules.Input]) shared.Meter { return visitMeter(m, settings.Calm) },
	}
}

// RecordedGame describes the game that a recording was made of.
func RecordedGame(file *replay.File) (*archenet.Game[rules.Input], error) {
	var settings rules.Settings
	if err := json.Unmarshal(file.Settings(), &settings); err != nil {
		return nil, fmt.Errorf("%w: its settings are not the arena's", replay.ErrOtherGame)
	}
	return rules.NewGame(settings), nil
}
