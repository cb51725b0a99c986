package prediction_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/prediction"
)

type Boat struct {
	X       float32
	Heading float32 `net:"angle=360"`
	Jumps   int32
}

// Current is a resource that carries boats along.
type Current struct{ Speed float32 }

// sail takes the input's X as units a second, times speed.
func sail(speed float32) func(*Boat, Input, float32, archenet.BlendContext) {
	return func(boat *Boat, input Input, dt float32, context archenet.BlendContext) {
		boat.X += input.X * speed * dt
		if current, found := context.World.Resources().Get(arche.ResourceID[Current](context.World)).(*Current); found {
			boat.X += current.Speed * dt
		}
		if input.Fire {
			boat.X += input.Aim
			boat.Jumps++
		}
	}
}

// blendFixture has one boat at zero.
func blendFixture(t *testing.T, blend prediction.Blend[Boat, Input]) (r *fixture, boat func() Boat, e arche.Entity) {
	if blend.Advance == nil {
		blend.Advance = sail(1)
	}
	r = newFixture(t, func(registry *ecs.Registry) {
		ecs.Mark[Boat](registry, mark.Options{Reconciled: true, Blended: true, Interpolate: true})
	}, func(w *state.World) []ecs.System { return []ecs.System{blend.Bind(w)} })
	e = r.add()
	ecs.Set(r.World, e, Input{})
	receiveValue(r, 0, Boat{})
	return r, func() Boat { return *ecs.Get[Boat](r.World, e) }, e
}

func blendGame(options ...archenet.GameOption) *game {
	g := archenet.NewGame[Input](options...)
	archenet.Blend(g, archenet.Blending[Boat, Input]{Advance: sail(10)}, archenet.Interpolate())
	return g
}

func startBoats(t *testing.T, g *game, config nettest.Config) (*match, *client) {
	m := newMatch(t, g, config)
	m.build = func(w *arche.World, e arche.Entity) { ecs.Set(w, e, Boat{}) }
	return m, m.join()
}

func TestBlendLeavesSteadyMotionAlone(t *testing.T) {
	r, boat, e := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 0.25})
	server, onServer, twin := blendFixture(t, prediction.Blend[Boat, Input]{})
	r.held.X, server.held.X = 10, 10
	r.run(120)
	server.run(115)
	require.True(t, ecs.Has[prediction.Blending](server.World, twin))

	receiveValue(r, 5, onServer())
	assert.InDelta(t, 12, boat().X, 0.001)
	assert.Less(t, prediction.Moved[Boat](r.Predictor, e), 0.001)
	assert.EqualValues(t, 1, r.Stats.Blends)
}

func TestBlendOverALinkCorrectsNothingAndResimulatesNothing(t *testing.T) {
	m, c := startBoats(t, blendGame(archenet.SendOnChange()), roundTrip100ms)
	c.SetInput(Input{X: 1})
	m.play(2 * time.Second)
	from, snapshots, worst := ecs.Get[Boat](c.World, m.ownCopy(c)).X, 0, 0.0
	c.OnReconcile(func(int64) { snapshots, worst = snapshots+1, max(worst, archenet.Moved[Boat](c.Client, m.ownCopy(c))) })
	first := c.Tick()
	m.frames(120)

	assert.Equal(t, 60, snapshots)
	assert.Less(t, worst, 0.001)
	assert.InDelta(t, float64(c.Tick()-first)/6, ecs.Get[Boat](c.World, m.ownCopy(c)).X-from, 0.001)
	assert.Zero(t, c.Stats().ResimulatedTicks)
	assert.False(t, has[archenet.History](c.World, m.ownCopy(c)))
	m.rest()
}

func TestBlendProjectsTheSnapshotByItsAge(t *testing.T) {
	r, boat, _ := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 1})
	r.held.X = 100
	r.run(10)
	require.InDelta(t, 10, boat().X, 1e-5)
	receiveValue(r, 5, Boat{X: 5})
	assert.InDelta(t, 10, boat().X, 1e-5)
}

func TestBlendFollowsADriftInSmallSteps(t *testing.T) {
	r, boat, e := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 0.25})
	for i := 1; i <= 60; i++ {
		r.run(2)
		server := float32(6 * i)
		receiveValue(r, 0, Boat{X: server})
		seen, settled, corrected := prediction.Correction[Boat](r.Predictor, e)
		require.True(t, corrected)
		require.Equal(t, boat(), settled)
		require.InDelta(t, (server-seen.X)/4, settled.X-seen.X, 1e-4)
		require.Less(t, settled.X-seen.X, float32(12))
		require.Less(t, server-settled.X, float32(24))
	}
	assert.InDelta(t, 360-18, boat().X, 1e-3)
}

func TestFrozenBlendTakesTheServersStateAndThawsFromIt(t *testing.T) {
	r, boat, _ := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 0.25})
	receiveValue(r, 0, Boat{}, frozen)
	r.held.X = 100
	r.run(100)
	assert.Zero(t, boat().X)

	receiveValue(r, 5, Boat{X: 42}, frozen)
	assert.Equal(t, float32(42), boat().X)

	receiveValue(r, 0, Boat{X: 42})
	r.run(10)
	assert.InDelta(t, 52, boat().X, 1e-4)
}

func TestBlendSnapsOnlyBeyondTheAuthorsDistance(t *testing.T) {
	r, boat, e := blendFixture(t, prediction.Blend[Boat, Input]{
		Fraction: 0.25, Snap: func(seen, projected Boat) bool { return math.Abs(float64(seen.X-projected.X)) > 200 },
	})
	r.run(2)
	receiveValue(r, 0, Boat{X: 40})
	assert.Equal(t, float32(10), boat().X)

	r.run(2)
	receiveValue(r, 0, Boat{X: 5010})
	r.Draw(0.5, 0)
	assert.Equal(t, float32(5010), boat().X)
	assert.Equal(t, float32(5010), drawn[Boat](r.World, e).X)
}

func TestBlendContextCarriesACurrent(t *testing.T) {
	r, boat, _ := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 1})
	arche.AddResource(r.World, &Current{Speed: 3})
	r.held.X = 10
	r.run(100)
	assert.InDelta(t, 13, boat().X, 1e-4)

	receiveValue(r, 50, Boat{X: 6.5})
	assert.InDelta(t, 13, boat().X, 1e-4, "the projection is in the current too")
}

func TestBlendFractionIsClamped(t *testing.T) {
	for _, c := range []struct{ fraction, want float64 }{{-1, 0}, {0, 0}, {math.NaN(), 0}, {0.5, 4}, {1, 8}, {7, 8}, {math.Inf(1), 8}} {
		r, boat, _ := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: c.fraction})
		r.run(1)
		receiveValue(r, 0, Boat{X: 8})
		assert.InDelta(t, c.want, boat().X, 1e-9, "fraction %v", c.fraction)
	}
}

func TestBlendTurnsAnglesTheShortWayAndTakesWholeNumbers(t *testing.T) {
	r, boat, _ := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 0.25})
	r.run(1)
	receiveValue(r, 0, Boat{Heading: 320, Jumps: 8})
	assert.InDelta(t, -10, math.Remainder(float64(boat().Heading), 360), 1e-4)
	assert.EqualValues(t, 8, boat().Jumps)
}

func TestBlendSnapsAtADeclaredTeleport(t *testing.T) {
	r, boat, e := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 0.25})
	r.run(2)
	receiveValue(r, 0, Boat{X: 2}, teleported)
	r.Draw(0.5, 0)
	assert.Equal(t, float32(2), boat().X)
	assert.Equal(t, float32(2), drawn[Boat](r.World, e).X)
}

func TestAWholeBlendStillDrawsBetweenTicks(t *testing.T) {
	r, _, e := blendFixture(t, prediction.Blend[Boat, Input]{Fraction: 1})
	r.held.X = 100
	r.run(10)
	receiveValue(r, 5, Boat{X: 5})
	r.Draw(0.5, 0)
	assert.InDelta(t, 9.5, drawn[Boat](r.World, e).X, 1e-4)
}

func TestProjectStepsAtMostATickAndLeavesTheWorldAlone(t *testing.T) {
	var steps []float32
	r, boat, e := blendFixture(t, prediction.Blend[Boat, Input]{Advance: func(b *Boat, input Input, dt float32, context prediction.Context) {
		require.True(t, context.Projecting)
		steps = append(steps, dt)
		b.X += input.X * dt
	}})
	r.held.X = 100

	projected, isBlended := prediction.Project(r.Predictor, e, Boat{X: 5}, 25*time.Millisecond)
	assert.True(t, isBlended)
	assert.Equal(t, float32(7.5), projected.X)
	assert.Equal(t, []float32{0.01, 0.01, 0.005}, steps)
	assert.Equal(t, Boat{}, boat())

	projected, _ = prediction.Project(r.Predictor, e, Boat{X: 5}, -time.Second)
	assert.Equal(t, float32(5), projected.X, "a negative age counts as zero")

	_, isBlended = prediction.Project(r.Predictor, r.NewEntity(), Boat{}, time.Second)
	assert.False(t, isBlended)
}

func TestBlendNeverTakesBackAJump(t *testing.T) {
	for name, onJump := range map[string]func(systemContext, arche.Entity){
		"plain":    func(systemContext, arche.Entity) {},
		"teleport": func(s systemContext, e arche.Entity) { s.Teleport(e) },
		"freeze":   func(s systemContext, e arche.Entity) { s.Freeze(e) },
	} {
		t.Run(name, func(t *testing.T) {
			g := blendGame()
			g.Simulate(forEach(func(s systemContext, e arche.Entity, input *Input) {
				if input.Fire {
					onJump(s, e)
				}
			}))
			m, c := startBoats(t, g, roundTrip100ms)
			press(c, 50)
			m.frames(60, func() { require.Equal(t, Boat{X: 50, Jumps: 1}, *ecs.Get[Boat](c.World, m.ownCopy(c))) })
			m.rest()
		})
	}
}

func TestBlendWaitsForTheServerToReachAPredictedTeleport(t *testing.T) {
	g := blendGame()
	g.Simulate(forEach(func(s systemContext, e arche.Entity, boat *Boat) {
		if boat.X > 10 && boat.X < 20 {
			boat.X = 1000
			s.Teleport(e)
		}
	}))
	m, c := startBoats(t, g, roundTrip100ms)
	c.SetInput(Input{X: 1})
	m.until(func() bool { return ecs.Get[Boat](c.World, m.ownCopy(c)).X >= 1000 })
	last := float32(1000)
	m.frames(60, func() {
		x := ecs.Get[Boat](c.World, m.ownCopy(c)).X
		require.InDelta(t, last+1.0/6, x, 0.2)
		last = x
	})
	m.rest()
}

func TestBlendConvergesOnEveryLink(t *testing.T) {
	for _, link := range everyLink {
		m, c := startBoats(t, blendGame(archenet.SendOnChange()), nettest.Config{Link: link, Seed: 3})
		for i := range 10 {
			c.SetInput(Input{X: float32(i%3 - 1)})
			press(c, 4)
			ecs.Get[Boat](m.World, m.body(c)).X += 100
			m.play(400 * time.Millisecond)
		}
		m.rest()
		assert.EqualValues(t, 10, ecs.Get[Boat](c.World, m.ownCopy(c)).Jumps)
		assert.Greater(t, ecs.Get[Boat](c.World, m.ownCopy(c)).X, float32(1000))
		assert.Zero(t, c.Stats().ResimulatedTicks)
	}
}

func TestBlendedAndRolledBackEntitiesShareAPlayer(t *testing.T) {
	g := newGame()
	archenet.Blend(g, archenet.Blending[Boat, Input]{Advance: sail(15)}, archenet.Interpolate())
	m, c := start(t, g, roundTrip100ms)
	boat := m.World.NewEntity()
	ecs.Set(m.World, boat, Boat{})
	m.Server.Own(m.player(c), boat)
	c.SetInput(Input{X: 1})
	m.play(2 * time.Second)

	wrong, last, tick := countMispredictions(c), drawn[Boat](c.World, m.copy(c, boat)).X, c.Tick()
	from := ecs.Get[Boat](c.World, m.copy(c, boat)).X
	m.shove(m.body(c), 5)
	m.frames(30, func() {
		x := drawn[Boat](c.World, m.copy(c, boat)).X
		require.InDelta(t, last+stepPerTick, x, 0.03)
		last = x
	})
	assert.EqualValues(t, 1, wrong())
	assert.InDelta(t, stepPerTick*float64(c.Tick()-tick), ecs.Get[Boat](c.World, m.copy(c, boat)).X-from, 1e-3, "the boat sits the resimulation out")
}

func TestBlendSettingsThatCannotWorkFailByName(t *testing.T) {
	type Fuel struct{ Litres float32 }
	described := func(describe func(*game)) error {
		g := archenet.NewGame[Input]()
		describe(g)
		_, err := nettest.New(g, nettest.Config{})
		return err
	}
	assert.ErrorContains(t, described(func(g *game) { archenet.Blend(g, archenet.Blending[Boat, Input]{}) }), "Boat has no Advance")
	assert.ErrorContains(t, described(func(g *game) { archenet.Reconcile[Fuel](g, archenet.Blended()) }), "Fuel is Blended, but nothing advances it")
	assert.ErrorContains(t, described(func(g *game) {
		archenet.Blend(g, archenet.Blending[Boat, Input]{Advance: sail(1)}, archenet.Smooth())
	}), "Boat has Smooth and Blended")
}

func TestAnEntityThatNeitherModelCanCorrectIsWatchedAndNamed(t *testing.T) {
	type Fuel struct{ Litres float32 }
	for problem, mistake := range map[string]struct {
		withBoat bool
		describe func(*game)
	}{
		"Boat, which is blended, and Fuel, which is rolled back": {true, func(g *game) { archenet.Reconcile[Fuel](g) }},
		"Fuel, which is Blended, but no component":               {false, func(g *game) { archenet.Reconcile[Fuel](g, archenet.Blended()) }},
		"Boat and Fuel, which each have a Blend": {true, func(g *game) {
			archenet.Blend(g, archenet.Blending[Fuel, Input]{Advance: func(*Fuel, Input, float32, archenet.BlendContext) {}})
		}},
	} {
		g := blendGame()
		mistake.describe(g)
		var log bytes.Buffer
		m := newMatch(t, g.With(archenet.Audit()), loggedTo(&log))
		m.build = func(w *arche.World, e arche.Entity) {
			ecs.Set(w, e, Fuel{})
			if mistake.withBoat {
				ecs.Set(w, e, Boat{})
			}
		}
		c := m.join()
		assert.False(t, m.predicts(c, m.body(c)))
		assert.Equal(t, 1, strings.Count(log.String(), problem), log.String())
		assert.Contains(t, fmt.Sprint(m.Server.Findings()), problem)

		ecs.Unset[Fuel](m.World, m.body(c))
		m.play(time.Second)
		assert.True(t, m.predicts(c, m.body(c)), "the grant comes back with the obstacle gone")
	}
}
