package integration_test

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// Buoy bobs up and down.
type Buoy struct{}

func startAmongBuoys(t *testing.T, config nettest.Config, players int) (*runner.Match, *runnerGame) {
	g := runner.NewGame()
	archenet.Reconcile[Buoy](g)
	archenet.Reconcile[Crown](g, archenet.Parent())
	archenet.Reconcile[Instinct](g, archenet.OwnerOnly())
	forEachSimulated(g, func(w *ecs.World, e ecs.Entity, _ *Buoy) {
		archenet.Get[runner.Position](w, e).Y = float32(math.Sin(float64(ecs.GetResource[archenet.Tick](w).Number) / 30))
	})
	m := runner.Start(t, g, config, players)
	require.NoError(t, archenet.PredictWithin(m.Server, archenet.Sight[runner.Position]{
		Radius: 10, Hysteresis: 2, Locate: func(p *runner.Position) (x, y, z float32) { return p.X, 0, 0 },
	}))
	return m, g
}

func addBuoy(m *runner.Match, x float32) ecs.Entity {
	e := m.World.NewEntity()
	archenet.Set(m.World, e, runner.Position{X: x})
	archenet.Set(m.World, e, Buoy{})
	archenet.Set(m.World, e, archenet.Networked{})
	return e
}

// isPredicted waits for the client to hear, and reports whether it then predicts one of the server's entities.
func isPredicted(m *runner.Match, c *nettest.Client[runner.Input], e ecs.Entity) bool {
	m.Play(200 * time.Millisecond)
	return archenet.Get[archenet.Simulated](c.World, m.Copy(c, e)) != nil
}

func TestARunnerPredictsTheBuoysThatTheyPassWithNoMispredictionOrGlitch(t *testing.T) {
	m, g := startAmongBuoys(t, nettest.Config{Link: nettest.Good, Seed: 1, Judge: true}, 1)
	ann := m.Clients[0]
	var file bytes.Buffer
	recording, err := m.Server.Record(&file, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	var buoys []ecs.Entity
	for i := range 40 {
		buoys = append(buoys, addBuoy(m, 3*float32(i)))
	}
	m.Play(time.Second)
	before, drawn := ann.Stats(), map[ecs.Entity]float32{}
	ann.SetInput(runner.Input{X: 1})
	for archenet.Get[runner.Position](m.World, m.Body(ann)).X < 100 {
		require.NoError(t, m.Step())
		predicted := 0
		for _, e := range buoys {
			y := archenet.Get[archenet.View[runner.Position]](ann.World, m.Copy(ann, e)).Value.Y
			if last, known := drawn[e]; known {
				require.InDelta(t, last, y, 0.1, "a buoy moves by at most 0.034 in a tick, and the prediction is ten ticks ahead of the view")
			}
			drawn[e] = y
			if archenet.Get[archenet.Simulated](ann.World, m.Copy(ann, e)) != nil {
				predicted++
			}
		}
		require.True(t, predicted >= 4 && predicted <= 8, predicted)
	}
	since := predictionSince(ann, before)
	assert.Zero(t, since.Mispredictions)
	assert.Greater(t, since.Handovers, int64(40))
	assert.Zero(t, m.Report().Verdict.Glitched, m.Report().Verdict)
	require.NoError(t, recording.Close())
	requireVerifies(t, &file, g, m.Server.StateHash())
}

func TestAGrantStartsWithinTheRadiusAndEndsBeyondTheHysteresis(t *testing.T) {
	m, _ := startAmongBuoys(t, nettest.Config{}, 1)
	buoy := addBuoy(m, 0)
	for _, step := range []struct {
		x         float32
		predicted bool
	}{{13, false}, {11, false}, {9.9, true}, {11.9, true}, {12.1, false}, {-11, false}, {-9, true}, {float32(math.NaN()), false}} {
		archenet.Get[runner.Position](m.World, buoy).X = step.x
		assert.Equal(t, step.predicted, isPredicted(m, m.Clients[0], buoy), step.x)
	}
}

func TestPredictionByDistanceLeavesAloneWhatTheGameHasDecided(t *testing.T) {
	m, _ := startAmongBuoys(t, nettest.Config{}, 2)
	ann, bob, annsPlayer := m.Clients[0], m.Clients[1], m.Server.Players()[0]
	named, refused, hidden, secret, owned, child := addBuoy(m, 1), addBuoy(m, 2), addBuoy(m, 3), addBuoy(m, 4), addBuoy(m, 5), addBuoy(m, 500)
	archenet.Relate[Crown](m.World, child, refused)
	require.True(t, isPredicted(m, ann, named) && isPredicted(m, ann, child) && isPredicted(m, ann, m.Body(bob)))

	require.NoError(t, m.Server.Predict(annsPlayer, named))
	m.Server.Own(annsPlayer, owned)
	m.Server.Unpredict(annsPlayer, refused)
	m.Server.SeeIf(func(player archenet.PlayerID, e ecs.Entity) bool { return e != hidden || player != ann.Player() })
	archenet.Set(m.World, secret, Instinct{})
	archenet.Get[runner.Position](m.World, named).X = -100
	archenet.Get[runner.Position](m.World, owned).X = 100
	for e, predicted := range map[ecs.Entity][2]bool{
		named: {true, false}, owned: {true, false}, refused: {false, true}, child: {false, true}, hidden: {false, true}, secret: {false, false},
	} {
		assert.Equal(t, predicted, [2]bool{isPredicted(m, ann, e), isPredicted(m, bob, e)}, archenet.Get[runner.Position](m.World, e).X)
	}
	assert.Zero(t, m.Copy(ann, hidden))

	m.Server.Focus(m.Server.Players()[1], named)
	assert.True(t, isPredicted(m, bob, named))
	assert.True(t, isPredicted(m, bob, refused), "it is still near what he owns")

	archenet.Unset[Buoy](m.World, refused)
	archenet.Unset[runner.Position](m.World, refused)
	assert.False(t, isPredicted(m, bob, refused), "it has no place")
}

func TestAPlayerPredictsWhatIsNearTheirProjectile(t *testing.T) {
	m, _ := startAmongBuoys(t, nettest.Config{}, 1)
	target := addBuoy(m, 100)
	require.False(t, isPredicted(m, m.Clients[0], target))
	ecs.GetResource[archenet.Commands](m.World).Spawn(m.Body(m.Clients[0]), func(e ecs.Entity) { archenet.Set(m.World, e, runner.Position{X: 95}) })
	assert.True(t, isPredicted(m, m.Clients[0], target))
}
