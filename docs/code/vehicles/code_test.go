package vehicles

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

func TestACarIsPredictedByItsDriverAndOutlivesThem(t *testing.T) {
	game := archenet.NewGame[Input]()
	mark(game)
	archenet.Reconcile[Place](game, archenet.Interpolate())
	game.Simulate(func() archenet.System {
		movers := generic.NewFilter2[Place, Input]().With(generic.T[archenet.Simulated]()).Without(generic.T[Seat]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := movers.Query(w); query.Next(); {
				if place, input := query.Get(); input.Forward {
					place.X++
				}
			}
		})
	})
	m, err := nettest.New(game, nettest.Config{Link: nettest.Good})
	require.NoError(t, err)
	cars, bodies := generic.NewMap3[Place, Car, archenet.Networked](m.World), map[archenet.PlayerID]ecs.Entity{}
	car := cars.New()
	m.Server.OnJoin(func(p archenet.Player) {
		bodies[p.ID] = m.World.NewEntity(ecs.ComponentID[Place](m.World))
		m.Server.Own(p, bodies[p.ID])
	})
	serve(m.Server, m.World, bodies)
	c, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, errors.Join(m.Start(), m.Run(2*time.Second)))

	seen := c.Entity(archenet.Get[archenet.Networked](m.World, car).ID)
	drive := func(car ecs.Entity) {
		_, err := archenet.Submit(c, Drive{car})
		require.NoError(t, errors.Join(err, m.Run(time.Second), m.Converge(time.Second)))
	}
	drive(seen)
	drive(ecs.Entity{})
	assert.Nil(t, archenet.Get[archenet.History](c.World, seen))
	drive(seen)
	before := c.Stats()
	c.SetInput(Input{Forward: true})
	require.NoError(t, m.Run(time.Second))
	assert.InDelta(t, 60, archenet.Get[Place](c.World, seen).X, 1)
	assert.Equal(t, before.Mispredictions, c.Stats().Mispredictions)

	c.Close()
	require.NoError(t, m.Run(time.Second))
	assert.True(t, m.World.Alive(car))
	assert.False(t, m.World.Alive(bodies[c.Player()]))
}
