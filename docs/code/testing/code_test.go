// Package testing_test holds the code in docs/testing.md.
package testing_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	game "github.com/archenet/archenet/docs/code/readme"
	"github.com/archenet/archenet/nettest"
)

func serve(server *archenet.Server[game.Input], world *ecs.World) {
	players := generic.NewMap1[game.Position](world)
	server.OnJoin(func(p archenet.Player) { server.Own(p, players.New()) })
}

func TestRunningIsPredicted(t *testing.T) {
	nettest.Check(t, nettest.Scenario[game.Input]{
		Game:  game.NewGame(),
		Serve: serve,
		Link:  nettest.Poor,
		Script: func(player int, elapsed time.Duration) game.Input {
			return game.Input{X: float32(elapsed/time.Second%3 - 1)}
		},
	})
}

func TestAnOutageHeals(t *testing.T) {
	match, err := nettest.New(game.NewGame(), nettest.Config{Link: nettest.Good, Seed: 7})
	require.NoError(t, err)
	serve(match.Server, match.World)
	player, err := match.Join()
	require.NoError(t, err)
	require.NoError(t, match.Start())

	player.SetInput(game.Input{X: 1})
	player.Shaper.SetOutage(true)
	require.NoError(t, match.Run(2*time.Second))
	player.Shaper.SetOutage(false)
	player.SetInput(game.Input{})

	require.NoError(t, match.Converge(5*time.Second))
	require.NotZero(t, match.Report().Mispredictions)
}
