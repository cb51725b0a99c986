package integration_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	netecs "github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

// gallery is a match in which the first player's jumps are shots at the second, who dodges from side to side.
type gallery struct {
	*runner.Match
	t *testing.T
	// gun and target are the server's entities. teleportEvery is in ticks, or zero.
	gun, target   ecs.Entity
	teleportEvery int64
	// forge, if set, changes each press before it is judged.
	forge func(press *netecs.Press, tick int64)
	// rewound has where Rewind put the target for each shot.
	rewound []float64
}

func openGallery(t *testing.T, link transport.Link, options ...archenet.GameOption) *gallery {
	g, game := &gallery{t: t}, runner.NewGame(options...)
	game.RunOnServer(func() archenet.System { return archenet.SystemFunc(g.judge) })
	g.Match = runner.Start(t, game, nettest.Config{Link: link, Seed: 3}, 2)
	g.gun, g.target = g.Body(g.Clients[0]), g.Body(g.Clients[1])
	g.Clients[1].Script = func(elapsed time.Duration) runner.Input {
		return runner.Input{X: float32(elapsed/(430*time.Millisecond)%2*2 - 1)}
	}
	return g
}

func (g *gallery) judge(w *ecs.World) {
	if g.gun.IsZero() {
		return
	}
	if archenet.Get[runner.Input](w, g.gun).Jump {
		if g.forge != nil {
			g.forge(archenet.Get[netecs.Press](w, g.gun), ecs.GetResource[archenet.Tick](w).Number)
		}
		seen, err := archenet.Rewind[runner.Position](w, g.gun, g.target)
		require.NoError(g.t, err)
		g.rewound = append(g.rewound, float64(seen.X))
	}
	if g.teleportEvery > 0 && ecs.GetResource[archenet.Tick](w).Number%g.teleportEvery == 0 {
		archenet.Get[runner.Position](w, g.target).X += 50
		ecs.GetResource[archenet.Commands](w).Teleport(g.target)
	}
}

// shoot fires on every third frame, and returns how far each shot's rewound target was from the drawn one, in ascending order.
func (g *gallery) shoot() (errors []float64) {
	g.Play(2 * time.Second)
	shooter := g.Clients[0]
	var aims []float64
	for frame := range 600 {
		shooter.SetInput(runner.Input{Jump: frame%3 == 0})
		if frame%3 == 0 {
			aims = append(aims, float64(archenet.Get[archenet.View[runner.Position]](shooter.World, g.Copy(shooter, g.target)).Value.X))
		}
		require.NoError(g.t, g.Step())
	}
	g.Play(time.Second)
	require.Len(g.t, g.rewound, len(aims), "every shot reaches the server")
	require.Greater(g.t, slices.Max(aims)-slices.Min(aims), 2.0, "the target moved")
	for i, aim := range aims {
		errors = append(errors, math.Abs(aim-g.rewound[i]))
	}
	slices.Sort(errors)
	return errors
}

func TestRewindGivesAWatchedTargetAsDrawnAcrossTurnsAndTeleports(t *testing.T) {
	for _, rates := range [][2]int{{60, 60}, {60, 30}, {60, 20}, {60, 10}, {128, 32}, {30, 15}} {
		t.Run(fmt.Sprintf("%d ticks, %d snapshots", rates[0], rates[1]), func(t *testing.T) {
			g := openGallery(t, nettest.Good, archenet.TickRate(rates[0]), archenet.SnapshotRate(rates[1]))
			g.teleportEvery = 47
			assert.Less(t, slices.Max(g.shoot()), 0.02)
		})
	}
}

func TestRewindAllowsForLostSnapshots(t *testing.T) {
	link := nettest.Good
	link.Loss = 0.15
	errors := openGallery(t, link, archenet.SnapshotRate(20)).shoot()
	assert.Less(t, errors[len(errors)*95/100], 0.02)
}

func TestRewindGivesAPredictedTargetAsDrawnThoughItWasMispredicted(t *testing.T) {
	for _, c := range []struct {
		name string
		link transport.Link
		// within bounds the error of 95% of the shots. The target moves 0.17 units in a tick.
		within float64
	}{{"good", nettest.Good, 0.05}, {"poor", nettest.Poor, 0.35}} {
		for _, teleportEvery := range []int64{0, 147} {
			t.Run(fmt.Sprintf("%s, teleports every %d ticks", c.name, teleportEvery), func(t *testing.T) {
				g := openGallery(t, c.link)
				g.teleportEvery = teleportEvery
				archenet.Set(g.World, g.target, archenet.PredictedByAll{})
				errors := g.shoot()
				assert.Greater(t, g.Clients[0].Stats().Mispredictions, int64(20))
				assert.Less(t, errors[len(errors)*95/100], c.within)
			})
		}
	}
}

func TestRewindGivesTheShootersOwnEntityAsDrawn(t *testing.T) {
	g := openGallery(t, nettest.Poor)
	g.target = g.gun
	shooter := g.Clients[0]
	shooter.SetInput(runner.Input{X: 1})
	g.Play(time.Second)
	aim := archenet.Get[archenet.View[runner.Position]](shooter.World, g.Copy(shooter, g.gun)).Value.X
	shooter.SetInput(runner.Input{X: 1, Jump: true})
	g.Play(time.Second)
	require.Greater(t, aim, float32(9))
	assert.InDeltaSlice(t, []float64{float64(aim)}, g.rewound, 0.02)
}

func TestForgedTimesCannotMoveATargetOffItsRecentPath(t *testing.T) {
	for _, isPredicted := range []bool{false, true} {
		g, random := openGallery(t, nettest.Good), rand.New(rand.NewPCG(1, 2))
		g.Clients[1].Script = func(time.Duration) runner.Input { return runner.Input{X: 1} }
		if isPredicted {
			archenet.Set(g.World, g.target, archenet.PredictedByAll{})
		}
		var present []float64
		g.forge = func(press *netecs.Press, tick int64) {
			near := func() int64 {
				return [...]int64{tick - random.Int64N(12), tick + 60 - random.Int64N(200), int64(random.Uint64())}[random.IntN(3)]
			}
			press.Seen = float64(near())
			press.Drawn = drawn.Times{From: near(), To: near(), Base: near(), Present: float64(near()), PresentAtBase: float64(near())}
			present = append(present, float64(archenet.Get[runner.Position](g.World, g.target).X))
		}
		g.shoot()
		for i, x := range g.rewound {
			// MaxRewind is half a second.
			assert.InDelta(t, present[i]-runner.Speed/4.0, x, runner.Speed/4.0+0.02)
		}
		assert.Positive(t, g.Server.Stats().CappedRewinds)
	}
}

// Sightings is the sum of where a player's shots found the runners.
type Sightings struct{ Sum float64 }

func newSightingSystem() archenet.System {
	guns, targets := generic.NewFilter2[Sightings, runner.Input](), generic.NewFilter1[runner.Position]()
	return archenet.SystemFunc(func(w *ecs.World) {
		for gun := guns.Query(w); gun.Next(); {
			sightings, input := gun.Get()
			if !input.Jump {
				continue
			}
			for target := targets.Query(w); target.Next(); {
				seen, _ := archenet.Rewind[runner.Position](w, gun.Entity(), target.Entity())
				sightings.Sum += float64(seen.X)
			}
		}
	})
}

func TestARecordingOfShotsVerifiesWhoeverPredictedTheTarget(t *testing.T) {
	game := runner.NewGame()
	archenet.Recorded[Sightings](game)
	game.RunOnServer(newSightingSystem)
	m := runner.Start(t, game, nettest.Config{Link: nettest.Poor}, 2)
	var recorded bytes.Buffer
	recording, err := m.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	m.Play(time.Second)

	shooter, gun, target := archenet.Player{ID: m.Clients[0].Player()}, m.Body(m.Clients[0]), m.Body(m.Clients[1])
	archenet.Set(m.World, gun, Sightings{})
	for _, c := range m.Clients {
		c.Script = func(elapsed time.Duration) runner.Input {
			return runner.Input{X: float32(elapsed/(430*time.Millisecond)%2*2 - 1), Jump: elapsed/(100*time.Millisecond)%2 == 0}
		}
	}
	for _, change := range []func(){
		func() {},
		func() { m.Server.Predict(shooter, target) },
		func() { m.Server.Unpredict(shooter, target) },
		func() { m.Server.Unpredict(shooter, gun) },
		func() { archenet.Set(m.World, target, archenet.PredictedByAll{}) },
	} {
		change()
		before := *archenet.Get[Sightings](m.World, gun)
		m.Play(time.Second)
		require.NotEqual(t, before, *archenet.Get[Sightings](m.World, gun), "shots were fired")
	}
	hash := m.Server.StateHash()
	require.NoError(t, recording.Close())

	file, err := replay.Open(bytes.NewReader(recorded.Bytes()))
	require.NoError(t, err)
	world := ecs.NewWorld()
	verified, err := archenet.Verify(file, game, &world)
	require.NoError(t, err)
	assert.Equal(t, hash, verified.StateHash)
}

func TestTheAuditFindsRewindInASharedSystem(t *testing.T) {
	game := runner.NewGame(archenet.Audit())
	archenet.Reconcile[Sightings](game)
	game.Simulate(newSightingSystem)
	m := runner.Start(t, game, nettest.Config{Link: nettest.Good}, 1)
	archenet.Set(m.World, m.Body(m.Clients[0]), Sightings{})
	m.Play(time.Second)
	m.Clients[0].SetInput(runner.Input{X: 1, Jump: true})
	m.Play(time.Second)
	findings := fmt.Sprint(m.Server.Findings())
	assert.Contains(t, findings, "calls Rewind, which fails on a client: add that system with RunOnServer")
	assert.NotContains(t, findings, "Rewinder")
}
