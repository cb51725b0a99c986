package prediction_test

import (
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/ecs"
)

func TestASpawnThatAChunkHasBroughtIsNotSpawnedAgainByAnOlderSnapshot(t *testing.T) {
	r, _ := smoothFixture(t, smoothed, Position{}, func(s systemContext, e arche.Entity, _ *Position) {
		if s.tick.Number == 5 {
			s.Spawn(e, func(spawned arche.Entity) { ecs.Set(s.World, spawned, Shield{}) })
		}
	})
	r.run(10)
	spawned := entitiesWith[Shield](r.World)
	require.Len(t, spawned, 1)

	require.Equal(t, spawned[0], r.mirror.Match(ecs.Get[ecs.Origin](r.World, spawned[0]).Cause))
	receiveValue(r, 8, Position{X: 1})
	assert.EqualValues(t, 8, r.Stats.ResimulatedTicks)
	assert.Equal(t, spawned, entitiesWith[Shield](r.World))
}

func TestAReferenceToALevelEntitySurvivesItsUndoneRemoval(t *testing.T) {
	g := newGame()
	archenet.Reconcile[Coin](g)
	archenet.Reconcile[Gun](g)
	g.Simulate(forEach(func(s systemContext, e arche.Entity, input *Input) {
		if coin := ecs.Get[Gun](s.World, e).Last; input.Fire && !ecs.Get[Coin](s.World, coin).Nailed {
			s.Commands.Remove(coin)
		}
	}))
	config := roundTrip100ms
	config.Load = func(w *arche.World) { ecs.Set(w, w.NewEntity(), archenet.Key{Value: 1}) }
	m := newMatch(t, g, config)
	m.build = addGun
	c := m.join()
	coin, handle := entitiesWith[archenet.Key](m.World)[0], entitiesWith[archenet.Key](c.World)[0]
	ecs.Set(m.World, coin, Coin{})
	ecs.Set(m.World, m.body(c), Gun{Last: coin})
	require.NoError(t, m.Server.Predict(m.player(c), coin))
	m.play(time.Second)

	wrong := countMispredictions(c)
	ecs.Get[Coin](m.World, coin).Nailed = true
	press(c, 0)
	m.frames(1)
	require.Empty(t, entitiesWith[Coin](c.World))
	m.frames(30, func() { require.Equal(t, handle, ecs.Get[Gun](c.World, m.ownCopy(c)).Last) })
	assert.Equal(t, []arche.Entity{handle}, entitiesWith[Coin](c.World))
	assert.EqualValues(t, 1, wrong())
}

func TestAGuestPredictsWhatItsSourceSpawns(t *testing.T) {
	g := boltGame(20)
	g.Simulate(forEach(func(s systemContext, e arche.Entity, _ *Platform) {
		if s.tick.Number%30 == 0 {
			s.Spawn(e, func(bolt arche.Entity) {
				ecs.Set(s.World, bolt, Bolt{Life: 20})
				ecs.Set(s.World, bolt, Position{})
			})
		}
	}))
	archenet.Reconcile[Platform](g)
	m, c, h := startArmed(t, g)
	turret := m.spawnAt(Position{})
	ecs.Set(m.World, turret, Platform{})
	require.NoError(t, m.Server.Predict(m.player(c), turret))
	m.play(time.Second)

	wrong, before := countMispredictions(c), len(h.appeared)
	m.frames(120, func() { require.Equal(t, c.Tick()%30 < 20, len(entitiesWith[Bolt](c.World)) == 1) })
	assert.Len(t, h.appeared, before+4)
	assert.Zero(t, wrong())
}
