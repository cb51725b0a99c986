package inputmodels

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// cart goes one unit a tick.
type cart struct{ X float32 }

func pushCarts() archenet.System {
	filter := generic.NewFilter2[cart, Input]().With(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := filter.Query(w); query.Next(); {
			c, input := query.Get()
			c.X += input.X
		}
	})
}

// ticksBehind returns the least and the most by which a client's cart trails the server's at the same tick.
func ticksBehind(t *testing.T, game *archenet.Game[Input]) []float32 {
	m, err := nettest.New(game, nettest.Config{Link: transport.Link{Latency: 40 * time.Millisecond}})
	require.NoError(t, err)
	body := m.World.NewEntity(ecs.ComponentID[cart](m.World))
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, body) })
	c, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, m.Start())
	c.SetInput(Input{X: 1})
	require.NoError(t, m.Run(3*time.Second))

	own := c.Entity(archenet.Get[archenet.Networked](m.World, body).ID)
	least, most := float32(1000), float32(-1000)
	for range 60 {
		require.NoError(t, m.Step())
		behind := archenet.Get[cart](m.World, body).X + float32(c.Tick()-m.Server.Tick()) - archenet.Get[cart](c.World, own).X
		least, most = min(least, behind), max(most, behind)
	}
	require.Greater(t, archenet.Get[cart](m.World, body).X, float32(200))
	return []float32{least, most}
}

func TestBlendTrailsWhenMotionIsOutsideAdvance(t *testing.T) {
	rollback := NewGame()
	archenet.Reconcile[cart](rollback)
	rollback.Simulate(pushCarts)
	assert.InDeltaSlice(t, []float32{0, 0}, ticksBehind(t, rollback), 0.01)

	blend := NewGame()
	archenet.Blend(blend, archenet.Blending[cart, Input]{Advance: func(c *cart, input Input, _ float32, _ archenet.BlendContext) { c.X += input.X }})
	assert.InDeltaSlice(t, []float32{0, 0}, ticksBehind(t, blend), 0.01)

	wrong := NewGame()
	archenet.Blend(wrong, archenet.Blending[cart, Input]{Advance: func(*cart, Input, float32, archenet.BlendContext) {}})
	wrong.Simulate(pushCarts)
	assert.InDeltaSlice(t, []float32{6, 6}, ticksBehind(t, wrong), 0.01)
}
