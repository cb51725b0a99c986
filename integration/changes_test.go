package integration_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

type (
	Paving   struct{ Kind uint8 }
	Signpost struct{ To ecs.Entity }
	Season   struct{ Number uint8 }
)

// spawnPaving makes a networked entity at a place.
func spawnPaving(w *ecs.World, x float32, kind uint8) ecs.Entity {
	builder := generic.NewMap3[archenet.Networked, runner.Position, Paving](w)
	return builder.NewWith(&archenet.Networked{}, &runner.Position{X: x}, &Paving{kind})
}

func seeWithin(t *testing.T, m *runner.Match, radius float32) {
	require.NoError(t, archenet.SeeWithin(m.Server, archenet.Sight[runner.Position]{
		Radius: radius, Locate: func(p *runner.Position) (x, y, z float32) { return p.X, p.Y, 0 },
	}))
}

// copyByChanges returns a map that only an OnChange hook writes to. It fails on any call that tells nothing new.
func copyByChanges[T comparable](t *testing.T, c *nettest.Client[runner.Input]) map[ecs.Entity]T {
	copies := map[ecs.Entity]T{}
	archenet.OnChange(c.Client, func(change archenet.Change[T]) {
		before, had := copies[change.Entity]
		require.Equal(t, !had, change.Added)
		if change.Value == nil {
			delete(copies, change.Entity)
			return
		}
		require.False(t, had && before == *change.Value, "%v is as it was", before)
		copies[change.Entity] = *change.Value
	})
	return copies
}

// componentsIn returns the T of each networked entity.
func componentsIn[T any](w *ecs.World) map[ecs.Entity]T {
	all := map[ecs.Entity]T{}
	for query := generic.NewFilter1[T]().With(generic.T[archenet.Networked]()).Query(w); query.Next(); {
		all[query.Entity()] = *query.Get()
	}
	return all
}

// requireCopied requires a copy of all that the server sends. Any other copy must be of an entity that is still drawn.
func requireCopied[T any](t *testing.T, w *ecs.World, sent, copies map[ecs.Entity]T) {
	drawn := componentsIn[T](w)
	for e, value := range sent {
		require.Contains(t, copies, e)
		require.Equal(t, value, copies[e])
	}
	for e := range copies {
		require.Contains(t, drawn, e)
	}
}

func TestChangesAloneKeepACopyOfTheWorld(t *testing.T) {
	for seed := range uint64(3) {
		g := runner.NewGame()
		archenet.Replicate[Paving](g)
		archenet.Replicate[Signpost](g)
		var sent struct {
			pavings   map[ecs.Entity]Paving
			signposts map[ecs.Entity]Signpost
		}
		g.RunOnClientAt(archenet.Before(archenet.StageUpdateViews), func() archenet.System {
			return archenet.SystemFunc(func(w *ecs.World) { sent.pavings, sent.signposts = componentsIn[Paving](w), componentsIn[Signpost](w) })
		})
		m := runner.Start(t, g, nettest.Config{Link: nettest.Poor, Seed: seed, Server: archenet.ServerConfig{Budget: 4000}}, 1)
		seeWithin(t, m, 30)
		m.Server.OnReady(func(p archenet.Player) {
			m.Bodies[p.ID] = runner.Spawn(m.World)
			m.Server.Own(p, m.Bodies[p.ID])
		})
		c, random := m.Clients[0], rand.New(rand.NewPCG(seed, 1))
		c.Script = runner.Wander(seed)
		pavings, signposts, tallies := copyByChanges[Paving](t, c), copyByChanges[Signpost](t, c), copyByChanges[runner.Tally](t, c)

		var tiles [40]ecs.Entity
		for frame := range 400 {
			switch e := &tiles[random.IntN(len(tiles))]; {
			case frame == 250:
				require.NotEmpty(t, signposts)
				require.NoError(t, m.Server.ChangeLevel("next"))
			case !m.World.Alive(*e):
				*e = spawnPaving(m.World, 60*random.Float32(), 0)
			case frame%7 == 0:
				archenet.Remove(m.World, *e)
			case frame%7 == 1 && archenet.Get[Paving](m.World, *e) != nil:
				m.World.Remove(*e, ecs.ComponentID[Paving](m.World))
			case frame%7 == 2:
				archenet.Set(m.World, *e, Signpost{tiles[random.IntN(len(tiles))]})
			case frame%7 == 3 && m.World.Alive(m.Body(c)):
				archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps += 10
			default:
				archenet.Set(m.World, *e, Paving{uint8(random.IntN(3))})
			}
			require.NoError(t, m.Step())
			requireCopied(t, c.World, sent.pavings, pavings)
			requireCopied(t, c.World, sent.signposts, signposts)
			require.Equal(t, componentsIn[runner.Tally](c.World), tallies, "seed %d, frame %d", seed, frame)
		}
		assert.NotEmpty(t, pavings)
		assert.Positive(t, c.Stats().Mispredictions)
	}
}

func TestAResourceChangesWithNoEntity(t *testing.T) {
	g := runner.NewGame()
	archenet.ReplicateResource[Season](g)
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	seasons := copyByChanges[Season](t, m.Clients[0])
	for number := range uint8(3) {
		ecs.GetResource[Season](m.World).Number = number
		m.Play(time.Second / 2)
		assert.Equal(t, map[ecs.Entity]Season{{}: {number}}, seasons)
		require.NoError(t, m.Server.ChangeLevel("next"))
	}
}

func TestAWriteThatIsUndoneIsNoChange(t *testing.T) {
	g := runner.NewGame()
	archenet.Replicate[Paving](g)
	g.RunOnClient(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := generic.NewFilter1[Paving]().Query(w); query.Next(); {
				query.Get().Kind++
			}
		})
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	var heard []Paving
	archenet.OnChange(m.Clients[0].Client, func(change archenet.Change[Paving]) { heard = append(heard, *change.Value) })
	spawnPaving(m.World, 0, 4)
	m.Play(time.Second)
	assert.Equal(t, []Paving{{4}}, heard)
}

func TestListeningToAnUnmarkedTypeNamesIt(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{}, 1)
	assert.PanicsWithValue(t,
		"archenet: integration_test.Paving is not marked: call archenet.Replicate[integration_test.Paving](game) before a client is made from the game",
		func() { archenet.OnChange(m.Clients[0].Client, func(archenet.Change[Paving]) {}) })
}
