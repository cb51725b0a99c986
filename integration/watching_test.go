package integration_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// spawnUnowned makes a networked entity that nobody owns.
func spawnUnowned(w *ecs.World, x float32) ecs.Entity {
	e := w.NewEntity(ecs.ComponentID[archenet.Networked](w))
	archenet.Set(w, e, runner.Position{X: x})
	return e
}

// entitiesWith lists the entities that have a T.
func entitiesWith[T any](w *ecs.World) []ecs.Entity {
	var ordered archenet.Ordered
	mask := ecs.All(ecs.ComponentID[T](w))
	return ordered.Entities(w, &mask)
}

func TestLastChangeArrivesThoughItsSnapshotIsLost(t *testing.T) {
	type Lit struct{}
	for name, change := range map[string]func(w *ecs.World, e ecs.Entity){
		"a value":             func(w *ecs.World, e ecs.Entity) { archenet.Get[runner.Position](w, e).X = 42 },
		"an added component":  func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Lit{}) },
		"a removed component": func(w *ecs.World, e ecs.Entity) { w.Remove(e, ecs.ComponentID[runner.Position](w)) },
		"a removal":           func(w *ecs.World, e ecs.Entity) { w.RemoveEntity(e) },
		"a spawn":             func(w *ecs.World, _ ecs.Entity) { spawnUnowned(w, 42) },
	} {
		for _, outage := range []time.Duration{40 * time.Millisecond, 2500 * time.Millisecond} {
			t.Run(name+" for "+outage.String(), func(t *testing.T) {
				g := runner.NewGame()
				archenet.Replicate[Lit](g)
				m := runner.Start(t, g, sixTicksAhead, 1)
				c, prop := m.Clients[0], spawnUnowned(m.World, 0)
				for range 30 {
					archenet.Get[runner.Position](m.World, prop).X++
					require.NoError(t, m.Step())
				}

				c.Shaper.SetOutage(true)
				change(m.World, prop)
				m.Play(outage)
				require.Error(t, m.Difference())
				c.Shaper.SetOutage(false)

				assert.NoError(t, m.Converge(time.Second))
			})
		}
	}
}

func TestTicksPassTheRangeOfTheWireUnnoticed(t *testing.T) {
	play := func(firstTick int64) (archenet.PredictionStats, archenet.InputStats, runner.Position, []float32) {
		m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{FirstTick: firstTick}}, 2)
		c, watcher := m.Clients[0], m.Clients[1]
		before := c.Stats()
		c.Script = runner.Wander(1)
		var drawn []float32
		for range 600 {
			require.NoError(t, m.Step())
			drawn = append(drawn, archenet.Get[archenet.View[runner.Position]](watcher.World, m.Copy(watcher, m.Body(c))).Value.X)
		}
		m.Rest()
		inputs := m.Server.Stats().InputStats
		inputs.InputWaitTicks = 0
		return predictionSince(c, before), inputs, *archenet.Get[runner.Position](m.World, m.Body(c)), drawn
	}
	counts, inputs, position, drawn := play(0)
	require.Zero(t, counts.Mispredictions)
	require.NotZero(t, position)
	require.Positive(t, inputs.AppliedPresses)

	for _, edge := range []int64{1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 40} {
		countsThere, inputsThere, positionThere, drawnThere := play(edge - 300)
		assert.Equal(t, counts, countsThere, edge)
		assert.Equal(t, inputs, inputsThere, edge)
		assert.Equal(t, position, positionThere, edge)
		assert.InDeltaSlice(t, drawn, drawnThere, 0.01, edge)
	}
}

func TestEntityStillForLongerThanTheWiresRangeMovesAgain(t *testing.T) {
	// At one snapshot a tick, the packets' numbers wrap too.
	m := runner.Start(t, runner.NewGame(archenet.SnapshotRate(60)), sixTicksAhead, 1)
	c, prop := m.Clients[0], spawnUnowned(m.World, 1)
	before := c.Stats()
	m.Play((1<<16 + 100) * time.Second / 60)

	c.SetInput(runner.Input{X: 1, Jump: true})
	view := archenet.Get[archenet.View[runner.Position]](c.World, m.Copy(c, prop))
	for range 60 {
		archenet.Get[runner.Position](m.World, prop).X++
		drawn := view.Value.X
		require.NoError(t, m.Step())
		require.InDelta(t, 0.5, view.Value.X-drawn, 0.51, "the view moves at the entity's speed, or not yet")
	}
	m.Rest()

	assert.EqualValues(t, 61, view.Value.X)
	assert.Equal(t, &runner.Tally{Jumps: 1}, archenet.Get[runner.Tally](m.World, m.Body(c)))
	assert.Zero(t, predictionSince(c, before).Mispredictions)
	assert.Zero(t, c.Stats().BadPackets+c.Stats().StaleChunks+m.Server.Stats().BadPackets)
}

func TestJoiningAWorldOfAMegabyteDisturbsNobody(t *testing.T) {
	type Terrain struct {
		Heights []byte `net:"maxlen=1048576"`
	}
	for name, shape := range map[string]struct{ entities, bytes int }{"many entities": {4096, 256}, "one entity": {1, 1 << 20}} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() {
				t.Skip("every tick captures a megabyte")
			}
			g := runner.NewGame(archenet.TickRate(30))
			archenet.Replicate[Terrain](g)
			random := rand.NewChaCha8([32]byte{})
			var last ecs.Entity
			m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
			for range shape.entities {
				heights := make([]byte, shape.bytes)
				_, _ = random.Read(heights)
				last = spawnUnowned(m.World, 0)
				archenet.Set(m.World, last, Terrain{heights})
			}
			m.Play(time.Second)
			require.NoError(t, m.Converge(10*time.Second))
			resident := m.Clients[0]
			resident.SetInput(runner.Input{X: 1})
			before := resident.Stats()

			newcomer, err := m.Join()
			require.NoError(t, err)
			m.Play(4 * time.Second)

			assert.Len(t, entitiesWith[Terrain](newcomer.World), shape.entities)
			assert.Greater(t, newcomer.Stats().BytesReceived, int64(1<<20))
			assert.Less(t, newcomer.Stats().BytesReceived, int64(3<<19), "the world is sent about once")
			counts := predictionSince(resident, before)
			assert.InDelta(t, 120, counts.Confirmed, 1)
			assert.Equal(t, counts.Snapshots, counts.Confirmed)
			assert.InDelta(t, 4*runner.Speed, archenet.Get[runner.Position](m.World, m.Body(resident)).X, 2)

			archenet.Get[Terrain](m.World, last).Heights[7]++
			resident.SetInput(runner.Input{})
			assert.NoError(t, m.Converge(5*time.Second))
		})
	}
}

func TestLevelThatBothSidesLoadIsNeitherSentNorDoubled(t *testing.T) {
	type StandsOn struct{ Floor ecs.Entity }
	const walls = 500
	play := func(walls int) (*runner.Match, int64) {
		g := runner.NewGame()
		archenet.Reconcile[StandsOn](g)
		forEachSimulated(g, func(w *ecs.World, e ecs.Entity, on *StandsOn) {
			for _, wall := range entitiesWith[archenet.Key](w) {
				if archenet.Get[runner.Position](w, wall).X <= archenet.Get[runner.Position](w, e).X {
					on.Floor = wall
				}
			}
		})
		worlds := 0
		m := runner.Start(t, g, nettest.Config{Link: sixTicksAhead.Link, Load: func(w *ecs.World) {
			// Each side has other handles for the same walls.
			for worlds++; len(entitiesWith[runner.Tally](w)) < worlds; {
				archenet.Set(w, w.NewEntity(), runner.Tally{})
			}
			for i := range walls {
				wall := w.NewEntity()
				archenet.Set(w, wall, archenet.Key{Value: uint32(i)})
				archenet.Set(w, wall, runner.Position{X: float32(i) + 0.001})
			}
		}}, 2)
		return m, m.Clients[0].Stats().BytesReceived
	}
	_, bytesWithout := play(0)
	m, bytesWith := play(walls)
	assert.Equal(t, bytesWithout, bytesWith)
	c := m.Clients[0]
	archenet.Set(m.World, m.Body(c), StandsOn{})
	m.Play(time.Second)
	before := c.Stats()

	c.SetInput(runner.Input{X: 1})
	m.Play(750 * time.Millisecond)
	c.SetInput(runner.Input{})
	m.Play(time.Second)

	assert.Zero(t, predictionSince(c, before).Mispredictions)
	assert.Equal(t, entitiesWith[archenet.Key](m.World)[7], archenet.Get[StandsOn](m.World, m.Body(c)).Floor)
	for _, client := range m.Clients {
		floor := archenet.Get[StandsOn](client.World, m.Copy(client, m.Body(c))).Floor
		assert.Equal(t, entitiesWith[archenet.Key](client.World)[7], floor)
		assert.Equal(t, &runner.Position{X: 7.001}, archenet.Get[runner.Position](client.World, floor))
		assert.Len(t, entitiesWith[runner.Position](client.World), walls+2)
	}
}

func TestNetworkedLevelEntityTakesTheClientsOwnCopy(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Load: func(w *ecs.World) {
		door := w.NewEntity()
		archenet.Set(w, door, archenet.Key{Value: 3})
		archenet.Set(w, door, runner.Position{})
	}}, 1)
	c := m.Clients[0]
	door, ownDoor := entitiesWith[archenet.Key](m.World)[0], entitiesWith[archenet.Key](c.World)[0]

	archenet.Set(m.World, door, archenet.Networked{})
	archenet.Set(m.World, door, runner.Position{X: 2})
	m.Rest()

	assert.Equal(t, []ecs.Entity{ownDoor}, entitiesWith[archenet.Key](c.World))
	assert.Equal(t, &runner.Position{X: 2}, archenet.Get[runner.Position](c.World, ownDoor))
}

func TestHooksFireOnceWithValuesAndReferencesSet(t *testing.T) {
	type Partner struct{ Other ecs.Entity }
	type Sprite struct{ X float32 }
	g := runner.NewGame()
	archenet.Replicate[Partner](g)
	m := runner.Start(t, g, nettest.Config{Link: nettest.Awful, Seed: 3}, 1)
	c := m.Clients[0]
	var appeared, disappeared, want []float32
	c.OnAppear(func(e ecs.Entity) {
		assert.False(t, c.World.IsLocked() || ecs.GetResource[archenet.Tick](c.World).Resimulating)
		position, partner := archenet.Get[runner.Position](c.World, e), archenet.Get[Partner](c.World, e).Other
		require.False(t, partner.IsZero())
		assert.Equal(t, -position.X, archenet.Get[runner.Position](c.World, partner).X)
		assert.Equal(t, *position, archenet.Get[archenet.View[runner.Position]](c.World, e).Value)
		appeared = append(appeared, position.X)
		archenet.Set(c.World, e, Sprite{position.X})
	})
	c.OnDisappear(func(e ecs.Entity) {
		assert.False(t, c.World.IsLocked() || ecs.GetResource[archenet.Tick](c.World).Resimulating)
		assert.Equal(t, archenet.Get[Sprite](c.World, e).X, archenet.Get[runner.Position](c.World, e).X)
		disappeared = append(disappeared, archenet.Get[Sprite](c.World, e).X)
	})

	for x := float32(1); x <= 20; x++ {
		a, b := spawnUnowned(m.World, x), spawnUnowned(m.World, -x)
		archenet.Set(m.World, a, Partner{b})
		archenet.Set(m.World, b, Partner{a})
		want = append(want, x, -x)
		shoveRunner(m, c)
		m.Play(500 * time.Millisecond)
		m.World.RemoveEntity(a)
		m.World.RemoveEntity(b)
	}
	m.Rest()

	assert.ElementsMatch(t, want, appeared)
	assert.ElementsMatch(t, want, disappeared)
	assert.GreaterOrEqual(t, c.Stats().Mispredictions, int64(20))
}

func TestLocalComponentsSurviveSnapshotsAndRollbacks(t *testing.T) {
	type Sprite struct{ Frames *[]int }
	type Crown struct {
		Height float32
		Cache  int `net:"-"`
	}
	g := runner.NewGame()
	archenet.Reconcile[Crown](g)
	m := runner.Start(t, g, sixTicksAhead, 2)
	c, frames := m.Clients[0], &[]int{1}
	for _, body := range m.Bodies {
		archenet.Set(m.World, body, Crown{Height: 1, Cache: 5})
	}
	m.Play(time.Second)
	for _, body := range m.Bodies {
		archenet.Set(c.World, m.Copy(c, body), Sprite{frames})
		archenet.Get[Crown](c.World, m.Copy(c, body)).Cache = 9
		archenet.Get[Crown](m.World, body).Height = 2
		m.World.Remove(body, ecs.ComponentID[runner.Tally](m.World))
	}
	before := c.Stats()

	m.Play(time.Second)

	assert.EqualValues(t, 1, predictionSince(c, before).Mispredictions)
	for _, body := range m.Bodies {
		assert.Same(t, frames, archenet.Get[Sprite](c.World, m.Copy(c, body)).Frames)
		assert.Equal(t, &Crown{Height: 2, Cache: 9}, archenet.Get[Crown](c.World, m.Copy(c, body)))
	}
}

func TestWriteToAWatchedEntityIsUndone(t *testing.T) {
	type Lit struct{}
	for name, write := range map[string]func(w *ecs.World, e ecs.Entity){
		"a value":             func(w *ecs.World, e ecs.Entity) { archenet.Get[runner.Position](w, e).X = 99 },
		"an added component":  func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Lit{}) },
		"a removed component": func(w *ecs.World, e ecs.Entity) { w.Remove(e, ecs.ComponentID[runner.Position](w)) },
		"a removal":           func(w *ecs.World, e ecs.Entity) { w.RemoveEntity(e) },
	} {
		t.Run(name, func(t *testing.T) {
			g := runner.NewGame()
			archenet.Replicate[Lit](g)
			var meddle func(w *ecs.World)
			g.Simulate(func() archenet.System { return archenet.SystemFunc(func(w *ecs.World) { meddle(w) }) })
			meddle = func(*ecs.World) {}
			m := runner.Start(t, g, sixTicksAhead, 1)
			c, prop := m.Clients[0], spawnUnowned(m.World, 3)
			m.Rest()

			writes := 0
			meddle = func(w *ecs.World) {
				if w == c.World {
					require.Equal(t, &runner.Position{X: 3}, archenet.Get[runner.Position](w, m.Copy(c, prop)))
					require.Nil(t, archenet.Get[Lit](w, m.Copy(c, prop)))
					write(w, m.Copy(c, prop))
					writes++
				}
			}
			shoveRunner(m, c)
			m.Play(time.Second)

			assert.Equal(t, 60+6, writes)
			meddle = func(*ecs.World) {}
			assert.NoError(t, m.Converge(time.Second))
		})
	}
}

func TestOwnerOnlyStateReachesOnlyTheOwner(t *testing.T) {
	type Hand struct{ Cards int32 }
	g := runner.NewGame()
	archenet.Replicate[Hand](g, archenet.OwnerOnly())
	m := runner.Start(t, g, sixTicksAhead, 2)
	first, second := m.Clients[0], m.Clients[1]
	body := m.Body(first)
	archenet.Set(m.World, body, Hand{5})
	m.Rest()
	assert.Equal(t, &Hand{5}, archenet.Get[Hand](first.World, m.Copy(first, body)))
	assert.Nil(t, archenet.Get[Hand](second.World, m.Copy(second, body)))

	heir, _ := m.Server.OwnerOf(m.Body(second))
	m.Server.Own(heir, body)
	m.Rest()

	assert.Nil(t, archenet.Get[Hand](first.World, m.Copy(first, body)))
	assert.Equal(t, &Hand{5}, archenet.Get[Hand](second.World, m.Copy(second, body)))
	assert.Empty(t, entitiesWith[archenet.Mine](first.World))
	assert.Empty(t, entitiesWith[runner.Input](first.World))
	assert.True(t, slices.Contains(entitiesWith[archenet.Mine](second.World), m.Copy(second, body)))
}
