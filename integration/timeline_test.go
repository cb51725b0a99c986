package integration_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

type (
	// Drift is how far the server moves an entity in each tick.
	Drift struct{ X float32 }
	// Halo is a viewed component that comes and goes.
	Halo struct{ Size float32 }
	// Tint is a client's own component.
	Tint struct{ Name string }

	positionView = archenet.View[runner.Position]
)

type systemFunc func(w *ecs.World)

func (systemFunc) Initialize(*ecs.World) {}
func (f systemFunc) Update(w *ecs.World) { f(w) }
func (systemFunc) Finalize(*ecs.World)   {}

func driftingGame() *runnerGame {
	g := runner.NewGame()
	archenet.Replicate[Drift](g)
	archenet.Replicate[Halo](g, archenet.Interpolate())
	g.RunOnServer(func() archenet.System {
		return systemFunc(func(w *ecs.World) {
			for _, e := range entitiesWith[Drift](w) {
				archenet.Get[runner.Position](w, e).X += archenet.Get[Drift](w, e).X
			}
		})
	})
	return g
}

func spawnDrifting(w *ecs.World, speed float32) ecs.Entity {
	e := spawnUnowned(w, 0)
	archenet.Set(w, e, Drift{speed})
	return e
}

// drawDrifter plays some frames, and returns where the one drifting entity was in those that drew it.
func drawDrifter(t *testing.T, m *nettest.Match[runner.Input], w *ecs.World, frames int) (path []float32) {
	for range frames {
		require.NoError(t, m.Step())
		for _, e := range entitiesWith[Drift](w) {
			if view := archenet.Get[positionView](w, e); view != nil {
				path = append(path, view.Value.X)
			}
		}
	}
	return path
}

func requireSteps(t *testing.T, path []float32, least, most float32) {
	t.Helper()
	require.Greater(t, len(path), 1)
	for i := 1; i < len(path); i++ {
		step := path[i] - path[i-1]
		require.True(t, least <= step && step <= most, "frame %d moves %v", i, step)
	}
}

func TestAWatchedEntityIsDrawnFromItsFirstTickToItsLast(t *testing.T) {
	m := runner.Start(t, driftingGame(), nettest.Config{Link: nettest.Good, Seed: 1}, 1)
	c := m.Clients[0]
	w, appeared, disappeared := c.World, 0, 0
	c.OnAppear(func(e ecs.Entity) {
		appeared++
		assert.Equal(t, *archenet.Get[runner.Position](w, e), archenet.Get[positionView](w, e).Value)
		archenet.Set(w, e, Tint{"red"})
	})
	c.OnDisappear(func(e ecs.Entity) {
		disappeared++
		assert.Equal(t, Tint{"red"}, *archenet.Get[Tint](w, e))
		assert.NotNil(t, archenet.Get[positionView](w, e))
	})

	shell := spawnDrifting(m.World, 1)
	path := drawDrifter(t, m.Match, c.World, 40)
	m.World.RemoveEntity(shell)
	path = append(path, drawDrifter(t, m.Match, c.World, 40)...)

	requireSteps(t, path[:len(path)-2], 0.9, 1.1)
	// From the last snapshot that had it, it holds.
	requireSteps(t, path[len(path)-3:], 0, 1.1)
	assert.InDelta(t, 1, path[0], 3, "it starts within a snapshot and a frame of where it began")
	assert.InDelta(t, 40, path[len(path)-1], 3)
	assert.Equal(t, [2]int{1, 1}, [2]int{appeared, disappeared})
}

func TestAViewedComponentComesAndGoesAtItsTick(t *testing.T) {
	m := runner.Start(t, driftingGame(), nettest.Config{Link: nettest.Good, Seed: 1}, 1)
	c, e := m.Clients[0], spawnDrifting(m.World, 1)
	var path, withHalo []float32
	for tick := range 100 {
		switch tick {
		case 30:
			archenet.Set(m.World, e, Halo{2})
		case 60:
			m.World.Remove(e, ecs.ComponentID[Halo](m.World))
		}
		path = append(path, drawDrifter(t, m.Match, c.World, 1)...)
		for _, drawn := range entitiesWith[archenet.View[Halo]](c.World) {
			require.Equal(t, &Halo{2}, archenet.Get[Halo](c.World, drawn), "a view has its component")
			withHalo = append(withHalo, path[len(path)-1])
		}
	}

	requireSteps(t, path, 0.9, 1.1)
	require.NotEmpty(t, withHalo)
	assert.InDelta(t, 31, withHalo[0], 3)
	assert.InDelta(t, 60, withHalo[len(withHalo)-1], 3)
	assert.Empty(t, entitiesWith[Halo](c.World))
}

func TestASharedSystemNeverMeetsWhatIsOnlyStillDrawn(t *testing.T) {
	g := driftingGame()
	// Every halo pushes every runner, so one that is met too long is a misprediction.
	g.Simulate(func() archenet.System {
		return systemFunc(func(w *ecs.World) {
			for _, e := range entitiesWith[archenet.Simulated](w) {
				if at := archenet.Get[runner.Position](w, e); at != nil && archenet.Get[Drift](w, e) == nil {
					at.X += float32(len(entitiesWith[Halo](w)))
				}
			}
		})
	})
	for name, takeAway := range map[string]func(w *ecs.World, e ecs.Entity){
		"an entity":   func(w *ecs.World, e ecs.Entity) { w.RemoveEntity(e) },
		"a component": func(w *ecs.World, e ecs.Entity) { w.Remove(e, ecs.ComponentID[Halo](w)) },
	} {
		t.Run(name, func(t *testing.T) {
			m := runner.Start(t, g, sixTicksAhead, 1)
			c, e := m.Clients[0], spawnDrifting(m.World, 1)
			archenet.Set(m.World, e, Halo{1})
			m.Play(time.Second)
			require.Greater(t, archenet.Get[runner.Position](m.World, m.Body(c)).X, float32(50))

			before := c.Stats()
			takeAway(m.World, e)
			require.NoError(t, m.RunUntil(time.Second, func() bool { return predictionSince(c, before).Mispredictions > 0 }))
			assert.Len(t, entitiesWith[archenet.View[Halo]](c.World), 1, "it is still drawn")
			m.Play(time.Second)

			assert.EqualValues(t, 1, predictionSince(c, before).Mispredictions, "only the news itself is a surprise")
			assert.Empty(t, entitiesWith[Halo](c.World))
		})
	}
}

func TestAHandoverIsEasedBothWays(t *testing.T) {
	g := runner.NewGame()
	archenet.Reconcile[Drift](g)
	g.Simulate(func() archenet.System {
		return systemFunc(func(w *ecs.World) {
			for _, e := range entitiesWith[archenet.Simulated](w) {
				if drift := archenet.Get[Drift](w, e); drift != nil {
					archenet.Get[runner.Position](w, e).X += drift.X
				}
			}
		})
	})
	m := runner.Start(t, g, sixTicksAhead, 1)
	c, ball := m.Clients[0], spawnDrifting(m.World, 0.1)
	player := m.Server.Players()[0]
	isPredicted := func() bool { return archenet.Get[archenet.Simulated](c.World, m.Copy(c, ball)) != nil }
	path := drawDrifter(t, m.Match, c.World, 60)

	m.Server.Predict(player, ball)
	path = append(path, drawDrifter(t, m.Match, c.World, 90)...)
	require.True(t, isPredicted())
	m.Server.Unpredict(player, ball)
	path = append(path, drawDrifter(t, m.Match, c.World, 90)...)
	require.False(t, isPredicted())

	requireSteps(t, path, 0.04, 0.35)
}

func TestATightBudgetLeavesMotionEven(t *testing.T) {
	m := runner.Start(t, driftingGame(), nettest.Config{Link: nettest.Good, Seed: 1, Server: archenet.ServerConfig{Budget: 3000}}, 1)
	c := m.Clients[0]
	var watched ecs.Entity
	for i := range 300 {
		watched = spawnDrifting(m.World, 1+float32(300-i)/77)
	}
	m.Play(6 * time.Second)
	require.Positive(t, m.Server.Stats().HeldBack)

	var path []float32
	for range 180 {
		require.NoError(t, m.Step())
		path = append(path, archenet.Get[positionView](c.World, m.Copy(c, watched)).Value.X)
	}
	requireSteps(t, path, 0.4, 1.3)
}

func TestAnOvershootIsBoundedAndEasedAway(t *testing.T) {
	m := runner.Start(t, driftingGame(), nettest.Config{Link: nettest.Good, Seed: 1}, 1)
	c, e := m.Clients[0], spawnDrifting(m.World, 1)
	m.Play(time.Second)

	c.Shaper.SetOutage(true)
	archenet.Set(m.World, e, Drift{})
	stoppedAt := archenet.Get[runner.Position](m.World, e).X
	path := drawDrifter(t, m.Match, c.World, 120)
	overshoot := path[len(path)-1] - stoppedAt
	require.True(t, 2 < overshoot && overshoot <= 6.01, "100 ms is six ticks, and it ran on by %v", overshoot)

	c.Shaper.SetOutage(false)
	path = append(path, drawDrifter(t, m.Match, c.World, 120)...)
	requireSteps(t, path, -overshoot/3, 1.1)
	assert.InDelta(t, stoppedAt, path[len(path)-1], 0.001)
}
