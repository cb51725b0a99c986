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
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

type (
	// Pendulum has a field of each kind that is quantised, and one that is not.
	Pendulum struct {
		X     float32    `net:"min=-50,max=50,step=0.001,rate=Speed"`
		Speed float64    `net:"min=-50,max=50,step=0.003"`
		Phase float32    `net:"angle,step=0.01"`
		Turn  [4]float32 `net:"quat"`
		Beats int32      `net:"min=0,max=9"`
		Heat  float32
	}
	Tide struct {
		Level float32 `net:"min=-2,max=2,step=0.01"`
	}
)

func swingingGame(options ...archenet.Option) *runnerGame {
	g := runner.NewGame(archenet.Audit())
	archenet.Reconcile[Pendulum](g, options...)
	archenet.ReconcileResource[Tide](g, options...)
	forEachSimulated(g, func(w *ecs.World, _ ecs.Entity, p *Pendulum) {
		tick := ecs.GetResource[archenet.Tick](w)
		p.Speed -= float64(p.X * tick.Delta)
		p.X += float32(p.Speed) * tick.Delta
		p.Phase += 0.137
		sin, cos := math.Sincos(float64(p.X))
		p.Turn, p.Beats = [4]float32{0, float32(sin), 0, float32(cos)}, int32(tick.Number/60%10)
		ecs.GetResource[Tide](w).Level = float32(math.Sin(float64(tick.Number) / 20))
	})
	return g
}

func addPendulums(m *runner.Match, n int) (all []ecs.Entity) {
	for i := range n {
		e := m.World.NewEntity()
		archenet.Set(m.World, e, Pendulum{X: 1 + float32(i%97)/7, Heat: 0.123456})
		archenet.Set(m.World, e, archenet.PredictedByAll{})
		all = append(all, e)
	}
	return all
}

// stretch is what the first client was sent, and what became of it, during some play.
type stretch struct {
	archenet.PredictionStats
	sent  int64
	bytes float64
}

func playStretch(m *runner.Match, d time.Duration) stretch {
	server, client := m.Server.Stats(), m.Clients[0].Stats()
	m.Play(d)
	after := m.Server.Stats()
	sent := after.SnapshotsSent - server.SnapshotsSent
	return stretch{predictionSince(m.Clients[0], client), sent, float64(after.SnapshotBytes-server.SnapshotBytes) / float64(sent)}
}

func TestRoundedStateIsSmallerAndStillExact(t *testing.T) {
	play := func(options ...archenet.Option) (bytesPerSnapshot float64) {
		g := swingingGame(append(options, archenet.Tolerance(0))...)
		m := runner.Start(t, g, nettest.Config{Link: nettest.Good, Seed: 1}, 1)
		var file bytes.Buffer
		recording, err := m.Server.Record(&file, archenet.RecordConfig{Inline: true})
		require.NoError(t, err)
		first := addPendulums(m, 20)[0]
		m.Play(time.Second)
		before := *archenet.Get[Pendulum](m.World, first)
		s := playStretch(m, 3*time.Second)
		after := *archenet.Get[Pendulum](m.World, first)
		assert.Greater(t, math.Abs(float64(after.X-before.X)), 0.5)
		assert.Equal(t, float32(0.123456), after.Heat)
		assert.Zero(t, s.Mispredictions)
		assert.Greater(t, s.Confirmed, int64(80))
		assert.Empty(t, m.Report().Findings)
		require.NoError(t, recording.Close())
		requireVerifies(t, &file, g, m.Server.StateHash())
		return s.bytes
	}
	exact, rounded := play(), play(archenet.Rounded())
	t.Logf("%.0f bytes a snapshot, and %.0f rounded", exact, rounded)
	assert.Less(t, rounded, exact/2)
}

func TestAWriteThatMissesItsRoundingStillArrivesExactly(t *testing.T) {
	g := runner.NewGame()
	archenet.Reconcile[Tide](g, archenet.Rounded())
	var e ecs.Entity
	g.RunOnServerAt(archenet.Before(archenet.StageSend), systemOf(func(w *ecs.World) {
		if w.Alive(e) {
			archenet.Set(w, e, Tide{0.123456})
		}
	}))
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	e = m.Body(ann)
	m.Play(time.Second)
	value, _, _ := archenet.ServerValue[Tide](ann.World, m.Copy(ann, e))
	assert.Equal(t, Tide{0.123456}, value)
}

func TestAnOwnerIsNotSentTheRoundedStateThatTheyClaim(t *testing.T) {
	m := runner.Start(t, swingingGame(archenet.Rounded()), nettest.Config{Link: nettest.Good, Seed: 1}, 1)
	for _, e := range addPendulums(m, 20) {
		m.Server.Own(m.Server.Players()[0], e)
	}
	m.Play(2 * time.Second)
	assert.Less(t, playStretch(m, 2*time.Second).bytes, 40.0)
}

func TestTheAuditFindsAStepOnWhichASlowFieldSticks(t *testing.T) {
	for name, c := range map[string]struct {
		next   func(level float32) float32
		sticks bool
	}{
		"slow":                  {func(level float32) float32 { return level + 0.003 }, true},
		"very slow":             {func(level float32) float32 { return level + 0.0001 }, true},
		"fast enough":           {func(level float32) float32 { return level + 0.006 }, false},
		"set between two steps": {func(float32) float32 { return 0.503 }, false},
		"held at a wall":        {func(level float32) float32 { return min(level+0.1, 0.503) }, false},
	} {
		g := runner.NewGame(archenet.Audit())
		archenet.Reconcile[Tide](g, archenet.Rounded())
		forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, tide *Tide) { tide.Level = c.next(tide.Level) })
		m := runner.Start(t, g, nettest.Config{}, 1)
		archenet.Set(m.World, m.Body(m.Clients[0]), Tide{})
		m.Play(2 * time.Second)
		if findings := m.Server.Findings(); !c.sticks {
			assert.Empty(t, findings, name)
		} else if assert.Len(t, findings, 1) {
			assert.Equal(t, "coarse Tide Level", fmt.Sprint(findings[0].Kind, " ", findings[0].Type, " ", findings[0].Field))
		}
	}
}

func TestRoundedIsRefusedWhereItCannotWork(t *testing.T) {
	for _, err := range markingErrors[runner.Tally](archenet.Rounded()) {
		assert.ErrorContains(t, err, "Tally has Rounded, but no float to round")
	}
	g := runner.NewGame()
	archenet.Replicate[Tide](g, archenet.Rounded())
	assert.ErrorContains(t, g.Err(), "Tide has Rounded, which is for state that is rolled back")
}

// restlessGame has pendulums that are not rounded, and whose every float changes on every tick.
func restlessGame() *runnerGame {
	g := runner.NewGame()
	archenet.Reconcile[Pendulum](g)
	forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, p *Pendulum) {
		p.Speed, p.X, p.Phase = p.Speed-float64(p.X)/60, p.X+float32(p.Speed)/60, p.X*p.X
		p.Heat, p.Turn = p.X/3, [4]float32{p.X, p.X / 7, p.X / 11, 1}
	})
	return g
}

func TestPredictedStateOfManyDatagramsSurvivesLoss(t *testing.T) {
	for _, entities := range []int{60, 200, 600} {
		m := runner.Start(t, restlessGame(), nettest.Config{Link: nettest.Awful, Seed: 1}, 1)
		addPendulums(m, entities)
		m.Play(8 * time.Second)
		s := playStretch(m, 8*time.Second)
		t.Logf("%d entities: %d of %d snapshots reconciled, %.0f bytes each", entities, s.Snapshots, s.sent, s.bytes)
		assert.Greater(t, s.bytes, 1.5*transport.MaxDatagram)
		assert.Greater(t, s.Snapshots, int64(8*30*3/4), entities)
		assert.Zero(t, s.Mispredictions)
	}
}

func TestPredictedStateThatStandsStillCostsABitForEach64Entities(t *testing.T) {
	g := runner.NewGame()
	archenet.Reconcile[Pendulum](g)
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good, Seed: 1}, 1)
	few := playStretch(m, time.Second)
	addPendulums(m, 1024)
	m.Play(2 * time.Second)
	many := playStretch(m, time.Second)
	assert.Positive(t, many.Confirmed)
	assert.InDelta(t, few.bytes+2, many.bytes, 1)
}

func TestAnOutageLeavesNoLastingParity(t *testing.T) {
	m := runner.Start(t, restlessGame(), nettest.Config{Link: transport.Link{Latency: 20 * time.Millisecond}}, 1)
	addPendulums(m, 100)
	m.Play(3 * time.Second)
	before := playStretch(m, 3*time.Second).bytes
	m.Clients[0].Shaper.SetOutage(true)
	m.Play(time.Second)
	m.Clients[0].Shaper.SetOutage(false)
	m.Play(5 * time.Second)
	assert.InEpsilon(t, before, playStretch(m, 3*time.Second).bytes, 0.1)
}

func TestRoundingARotationTwiceChangesNothing(t *testing.T) {
	g := runner.NewGame()
	archenet.Reconcile[Pendulum](g, archenet.Rounded())
	m := runner.Start(t, g, nettest.Config{}, 0)
	random := rand.New(rand.NewPCG(1, 1))
	for _, e := range addPendulums(m, 3000) {
		// Two parts nearly tie for the largest.
		tied := random.Float32()
		archenet.Get[Pendulum](m.World, e).Turn = [4]float32{1 + tied/100, -1, random.Float32(), tied}
	}
	m.Play(50 * time.Millisecond)
	rounded := m.Server.StateHash()
	require.NoError(t, m.Step())
	assert.Equal(t, rounded, m.Server.StateHash())
}

func TestRoundingIsNotTakenForAChangeByTheServer(t *testing.T) {
	g := runner.NewGame(archenet.Explain())
	archenet.Reconcile[Tide](g, archenet.Rounded())
	forEachSimulated(g, func(w *ecs.World, e ecs.Entity, tide *Tide) {
		tide.Level = archenet.Get[runner.Position](w, e).X / 1000
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good, Seed: 1}, 2)
	for _, e := range m.Bodies {
		archenet.Set(m.World, e, Tide{})
		archenet.Set(m.World, e, archenet.PredictedByAll{})
	}
	m.Play(time.Second)
	var causes []archenet.Cause
	m.Clients[0].OnMisprediction(func(wrong archenet.Misprediction) { causes = append(causes, wrong.Cause) })
	m.Clients[1].Script = runner.Wander(1)
	m.Play(3 * time.Second)
	assert.Equal(t, []archenet.Cause{archenet.CauseOtherInput}, slices.Compact(causes))
}

// FuzzPackedAndFragmentedSnapshots starts from snapshots of rounded state, in one datagram and in two.
func FuzzPackedAndFragmentedSnapshots(f *testing.F) {
	start := func(t testing.TB, pendulums uint8) (*tappedMatch, *tappedClient) {
		g := newMessagingGame()
		archenet.Reconcile[Pendulum](g, archenet.Rounded())
		forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, p *Pendulum) { p.X, p.Heat = p.X+0.01, p.Heat*1.01 })
		m := newTappedMatchOf(t, g, nettest.Config{})
		ann := m.connect(archenet.ClientConfig{Name: "ann"})
		m.Play(300 * time.Millisecond)
		addPendulums(m.Match, int(pendulums))
		return m, ann
	}
	for _, pendulums := range []uint8{3, 70} {
		m, ann := start(f, pendulums)
		tap := ann.down[0]
		tap.sent = [2][][]byte{}
		m.Play(200 * time.Millisecond)
		for i := range 4 {
			f.Add(pendulums, tap.sent[transport.Datagram][i], tap.sent[transport.Datagram][i+1])
		}
	}
	f.Fuzz(func(t *testing.T, pendulums uint8, first, second []byte) {
		m, ann := start(t, pendulums)
		injectPair(m, ann.down[0], 3*uint8(transport.Datagram), first, second)
		if err := ann.Err(); err != nil {
			require.ErrorIs(t, err, archenet.ErrProtocol)
		}
	})
}
