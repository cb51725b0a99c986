package physics

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/physics/box2d"
)

func TestTwoBallsRollTogetherAndThud(t *testing.T) {
	game, err := NewGame()
	require.NoError(t, err)
	archenet.Event[Thud](game)
	game.Simulate(NewThuds)
	thuds := 0
	nettest.Check(t, nettest.Scenario[Input]{
		Game: game, Link: nettest.Good, Load: LoadLevel, Duration: 3 * time.Second, MaxMispredictions: -1,
		Serve: func(server *archenet.Server[Input], w *ecs.World) {
			server.OnJoin(func(p archenet.Player) { AddBall(server, w, p) })
			archenet.OnEmitted(server, func(_ Thud, ball ecs.Entity) {
				if archenet.Get[box2d.Pose](w, ball).X != 2*float32(archenet.Get[archenet.Owner](w, ball).Player) {
					thuds++
				}
			})
		},
		Script: func(player int, elapsed time.Duration) Input {
			if elapsed < time.Second/2 {
				return Input{X: float32(2*player - 1)}
			}
			return Input{X: float32(1 - 2*player)}
		},
	})
	assert.GreaterOrEqual(t, thuds, 2, "each ball thuds away from where it landed")
}
