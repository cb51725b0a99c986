package integration_test

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

func TestASpeedOutOfRangeIsAnError(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{}, 0)
	for _, speed := range []float64{math.NaN(), math.Inf(1), -0.5, 8.01} {
		assert.ErrorContains(t, m.Server.SetSpeed(speed), "give 0 to pause, or up to 8")
	}
	assert.Equal(t, 1.0, m.Server.Speed())
}

func TestAMatchRunsAtItsSpeedAndAChangeCostsOneRollback(t *testing.T) {
	for _, link := range []transport.Link{nettest.LAN, nettest.Good, {Latency: 150 * time.Millisecond}} {
		g := runner.NewGame()
		rollbacks, wasResimulating := 0, false
		g.RunOnClientAt(archenet.After(archenet.StageSimulate), func() archenet.System {
			return archenet.SystemFunc(func(w *ecs.World) {
				isResimulating := ecs.GetResource[archenet.Tick](w).Resimulating
				if isResimulating && !wasResimulating {
					rollbacks++
				}
				wasResimulating = isResimulating
			})
		})
		m := runner.Start(t, g, nettest.Config{Link: link}, 1)
		c := m.Clients[0]
		c.SetInput(runner.Input{X: 0.125})
		m.Play(2 * time.Second)
		for _, speed := range []float64{2, 8, 0, 0.5, 1.5, 0.1, 8, 0.02, 3, 0.25, 1} {
			tick, x, before := m.Server.Tick(), archenet.Get[runner.Position](m.World, m.Body(c)).X, c.Stats()
			rollbacks = 0
			require.NoError(t, m.Server.SetSpeed(speed))
			m.Play(link.Latency + 400*time.Millisecond)
			assert.Equal(t, speed, c.Speed())
			m.Play(5*time.Second - link.Latency - 400*time.Millisecond)

			ticks, after := m.Server.Tick()-tick, c.Stats()
			assert.InDelta(t, 300*speed, ticks, 3+speed, "ticks at %v", speed)
			assert.InDelta(t, float64(ticks)*runner.Speed/8/60, archenet.Get[runner.Position](m.World, m.Body(c)).X-x, 0.05, "a tick keeps its length")
			assert.LessOrEqual(t, rollbacks, 1, "at %v on %v", speed, link)
			assert.Equal(t, before.Mispredictions+before.LostHistory+before.Restarts, after.Mispredictions+after.LostHistory+after.Restarts, "at %v on %v", speed, link)
			assert.LessOrEqual(t, after.PacketsReceived-before.PacketsReceived, int64(155), "speed costs no packets")
			assert.GreaterOrEqual(t, c.Tick(), m.Server.Tick())
			assert.LessOrEqual(t, c.ViewTick(), float64(m.Server.Tick()))
		}
		m.Rest()
	}
}

func TestChangingInputIsPredictedAndDrawnRightAtEverySpeed(t *testing.T) {
	for _, speed := range []float64{0.1, 0.5, 1.5, 4, 8} {
		m := runner.Start(t, runner.NewGame(archenet.Audit(), archenet.Explain()), nettest.Config{Link: nettest.Good, Seed: 3}, 2)
		require.NoError(t, m.Server.SetSpeed(speed))
		m.Play(3 * time.Second)
		for i, c := range m.Clients {
			c.Script = runner.Wander(uint64(i))
			m.Server.Judge(c.Client)
		}
		m.Play(8 * time.Second)
		report := m.Report()
		assert.Zero(t, report.Mispredictions, "at %v: %v", speed, report.Summary)
		assert.Empty(t, report.Findings)
		assert.Greater(t, report.Verdict.Frames, int64(700))
		assert.Zero(t, report.Verdict.Glitched, "at %v: %v", speed, report.Verdict)
		require.NoError(t, m.Server.SetSpeed(1))
		m.Rest()
		for _, c := range m.Clients {
			assert.Positive(t, c.Stats().Presses)
			assert.EqualValues(t, c.Stats().Presses, archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps, "a press is one tick's at %v", speed)
		}
	}
}

func TestJoinsResumesAndMessagesGoOnInAPause(t *testing.T) {
	g := runner.NewGame()
	archenet.Message[noteMessage](g)
	runs := 0
	g.RunOnServer(countingSystem(&runs))
	g.RunOnServerAt(archenet.Before(archenet.StageCapture), countingSystem(&runs))
	m := runner.Start(t, g, nettest.Config{Link: nettest.Poor, Seed: 2}, 1)
	ann := m.Clients[0]
	var notes []int32
	archenet.OnMessage(ann.Client, func(n noteMessage) { notes = append(notes, n.Number) })
	ann.SetInput(runner.Input{X: 1})
	m.Play(time.Second)
	require.NoError(t, m.Server.SetSpeed(0))
	tick, place := m.Server.Tick(), *archenet.Get[runner.Position](m.World, m.Body(ann))
	runs = 0

	bob, err := m.Join()
	require.NoError(t, err)
	ann.Shaper.SetOutage(true)
	require.NoError(t, archenet.Broadcast(m.Server, noteMessage{Number: 7}))
	m.Play(20 * time.Second)
	require.True(t, m.Server.Stats().Players[0].Away)
	ann.Shaper.SetOutage(false)
	require.NoError(t, errors.Join(m.Start(), m.Run(5*time.Second), m.Converge(time.Second)))

	assert.Equal(t, []int32{7}, notes)
	assert.Equal(t, []int64{tick, tick, tick}, []int64{m.Server.Tick(), ann.Tick(), bob.Tick()})
	assert.Equal(t, place, *archenet.Get[runner.Position](ann.World, m.Copy(ann, m.Body(ann))))
	assert.NotZero(t, m.Copy(ann, m.Body(bob)), "what a hook makes in a pause is sent")
	assert.Zero(t, runs)
	assert.Zero(t, bob.Speed())

	require.NoError(t, m.Server.SetSpeed(1))
	m.Play(time.Second)
	assert.InDelta(t, place.X+runner.Speed, archenet.Get[runner.Position](m.World, m.Body(ann)).X, 0.2)
}

func TestWhatAGameReadsOfThePastIsInItsOwnTicks(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good}, 1)
	c := m.Clients[0]
	c.SetInput(runner.Input{X: 1})
	for _, speed := range []float64{0, 4} {
		require.NoError(t, m.Server.SetSpeed(speed))
		m.Play(time.Second)
	}
	c.SetInput(runner.Input{X: 1, Jump: true})
	places := map[int64]runner.Position{}
	for range 12 {
		require.NoError(t, m.Step())
		places[m.Server.Tick()] = *archenet.Get[runner.Position](m.World, m.Body(c))
	}
	jumps, log := 0, archenet.Get[archenet.Log[runner.Input]](m.World, m.Body(c))
	for tick := m.Server.Tick() - 47; tick <= m.Server.Tick(); tick++ {
		input, logged := log.At(tick)
		require.True(t, logged)
		if input.Jump {
			jumps++
		}
	}
	assert.Equal(t, 1, jumps)
	for tick, place := range places {
		rewound, err := archenet.RewindTo[runner.Position](m.World, m.Body(c), float64(tick))
		require.NoError(t, err)
		assert.InDelta(t, place.X, rewound.X, 0.01)
		predicted, _ := archenet.PredictedValue[runner.Position](c.World, m.Copy(c, m.Body(c)), tick)
		assert.Equal(t, place, predicted)
	}
	confirmed, tick, _ := archenet.ServerValue[runner.Position](c.World, m.Copy(c, m.Body(c)))
	assert.Equal(t, places[tick], confirmed)
}

// Sighting is where a player last saw the first runner when they jumped.
type Sighting struct{ X float32 }

func TestARecordingOfRewindsVerifiesAcrossChangesOfSpeed(t *testing.T) {
	g := runner.NewGame()
	archenet.Recorded[Sighting](g)
	sightings := 0
	g.RunOnServer(func() archenet.System {
		var runners archenet.Ordered
		return archenet.SystemFunc(func(w *ecs.World) {
			all := runners.Entities(w, ecs.All(ecs.ComponentID[runner.Input](w)))
			for _, e := range all {
				if seen, err := archenet.Rewind[runner.Position](w, e, all[0]); err == nil {
					archenet.Set(w, e, Sighting{seen.X})
					sightings++
				}
			}
		})
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 2)
	require.NoError(t, m.Server.SetSpeed(3))
	m.Play(time.Second)
	var file bytes.Buffer
	recording, err := m.Server.Record(&file, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	m.Play(time.Second)
	for i, c := range m.Clients {
		c.Script = runner.Wander(uint64(i))
	}
	for _, speed := range []float64{1, 0, 8, 0.5, 0, 0.05, 2.5, 1} {
		require.NoError(t, m.Server.SetSpeed(speed))
		m.Play(3 * time.Second)
	}
	require.NoError(t, recording.Close())
	require.Greater(t, sightings, 10)
	requireVerifies(t, &file, g, m.Server.StateHash())
}

// requireVerifies requires a recording to resimulate to a state.
func requireVerifies[I any](t require.TestingT, recorded *bytes.Buffer, g *archenet.Game[I], stateHash string) {
	file, err := replay.Open(bytes.NewReader(recorded.Bytes()))
	require.NoError(t, err)
	world := ecs.NewWorld()
	verified, err := archenet.Verify(file, g, &world)
	require.NoError(t, err)
	require.Equal(t, stateHash, verified.StateHash)
}

func TestAClientMayJoinAtAnySpeedWithAnyInputModel(t *testing.T) {
	for _, speed := range []float64{0.01, 0.1, 0.7, 8} {
		for _, options := range [][]archenet.GameOption{nil, {archenet.SendOnChange()}, {archenet.TickRate(20)}} {
			m := runner.Start(t, runner.NewGame(options...), nettest.Config{Link: nettest.Poor, Seed: 1}, 0)
			require.NoError(t, m.Server.SetSpeed(speed))
			m.Play(time.Second)
			c, err := m.Join(archenet.ClientConfig{InputDelay: 2})
			require.NoError(t, err)
			require.NoError(t, errors.Join(m.Start(), m.Run(10*time.Second)))
			c.SetInput(runner.Input{X: 1, Jump: true})
			m.Play(20 * time.Second)
			assert.Equal(t, speed, c.Speed())
			assert.InDelta(t, 20*speed*runner.Speed, archenet.Get[runner.Position](m.World, m.Body(c)).X, 3*speed*runner.Speed+0.5, "at %v", speed)
			assert.EqualValues(t, 1, archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps, "at %v", speed)
			assert.LessOrEqual(t, c.Stats().Mispredictions+c.Stats().LostHistory, int64(2), "at %v", speed)
			assert.Equal(t, archenet.Playing, c.State())
		}
	}
}

func TestABlendedEntityFollowsTheSpeed(t *testing.T) {
	g := archenet.NewGame[runner.Input]()
	archenet.Blend(g, archenet.Blending[runner.Position, runner.Input]{
		Advance: func(p *runner.Position, input runner.Input, dt float32, _ archenet.BlendContext) { p.X += input.X * dt },
	}, archenet.Interpolate())
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	c := m.Clients[0]
	c.SetInput(runner.Input{X: 1})
	for _, speed := range []float64{8, 0, 0.5} {
		require.NoError(t, m.Server.SetSpeed(speed))
		m.Play(4 * time.Second)
		ahead := archenet.Get[runner.Position](c.World, m.Copy(c, m.Body(c))).X - archenet.Get[runner.Position](m.World, m.Body(c)).X
		assert.InDelta(t, float64(c.Tick()-m.Server.Tick())/60, ahead, 0.002, "at %v", speed)
	}
	assert.Greater(t, archenet.Get[runner.Position](m.World, m.Body(c)).X, float32(30))
}
