package stages

import (
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

func TestTheTrailRunsFromTheConfirmedPositionToThePresent(t *testing.T) {
	game := archenet.NewGame[Input]()
	archenet.Reconcile[Position](game)
	game.Simulate(func() archenet.System {
		movers := generic.NewFilter1[Position]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := movers.Query(w); query.Next(); {
				query.Get().X++
			}
		})
	})
	dots := map[string][]float32{}
	addTrail(game, func(at Position, colour string) { dots[colour] = append(dots[colour], at.X) })
	m, err := nettest.New(game, nettest.Config{Link: nettest.Good})
	require.NoError(t, err)
	bodies := generic.NewMap1[Position](m.World)
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, bodies.New()) })
	c, err := m.Join()
	require.NoError(t, errors.Join(err, m.Start(), m.Run(2*time.Second)))

	clear(dots)
	require.NoError(t, m.Step())
	require.Len(t, dots["green"], 1)
	require.Len(t, dots["yellow"], int(c.Stats().Lead)+1)
	assert.Positive(t, dots["green"][0])
	for i, x := range dots["yellow"] {
		assert.Equal(t, dots["green"][0]+float32(i), x)
	}
}
