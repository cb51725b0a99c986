package integration_test

import (
	"fmt"
	"math"
	"math/rand/v2"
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

// frameTiming is a loop's frame rate, and the share of a frame's length by which each may be early or late.
type frameTiming struct {
	rate   int
	jitter float64
}

// pacedLoop is a server's or a client's loop, with frames of its own.
type pacedLoop struct {
	frameTiming
	frames int
	// phase is when frame zero was due, and next when the next one runs.
	phase, next time.Duration
	update      func(elapsed time.Duration)
}

// runLoops runs the frames that fall before end, in order.
func runLoops(loops []*pacedLoop, random *rand.Rand, end time.Duration) {
	for {
		first := loops[0]
		for _, l := range loops {
			if l.next < first.next {
				first = l
			}
		}
		if first.next >= end {
			return
		}
		first.update(first.next)
		first.frames++
		first.next = first.phase + time.Duration((float64(first.frames)+first.jitter*random.Float64())*float64(time.Second)/float64(first.rate))
	}
}

type pacedResult struct {
	snapshots, mispredictions, lostHistory, late, presses, jumps int64
	wait, distance                                               float64
}

// playPaced has wandering players play for a while, each loop at its own pace, and counts what follows a warm-up.
func playPaced(t *testing.T, g *archenet.Game[runner.Input], link transport.Link, server, client frameTiming, drift float64, seed uint64) (r pacedResult) {
	const players, warmUp, length = 3, 3 * time.Second, 30 * time.Second
	m := runner.Start(t, g, nettest.Config{Link: link, Seed: seed}, 0)
	random, origin := rand.New(rand.NewPCG(seed, 3)), m.Now()
	loops := []*pacedLoop{{frameTiming: server, update: func(elapsed time.Duration) {
		require.NoError(t, m.Server.Update(origin.Add(elapsed)))
	}}}
	playing := false
	for range players {
		c, err := m.Join()
		require.NoError(t, err)
		script, phase := runner.Wander(random.Uint64()), time.Duration(random.Int64N(int64(time.Second)/10))
		loops = append(loops, &pacedLoop{frameTiming: client, phase: phase, next: phase, update: func(elapsed time.Duration) {
			input := script(elapsed)
			input.Jump = input.Jump && playing
			c.SetInput(input)
			require.NoError(t, c.Update(origin.Add(time.Duration(float64(elapsed)*(1+drift)))))
		}})
	}
	count := func(sign int64) archenet.InputStats {
		for _, c := range m.Clients {
			stats := c.Stats()
			r.snapshots += sign * stats.Snapshots
			r.mispredictions += sign * stats.Mispredictions
			r.lostHistory += sign * stats.LostHistory
		}
		return m.Server.Stats().InputStats
	}
	runLoops(loops, random, warmUp)
	before := count(-1)
	playing = true
	runLoops(loops, random, warmUp+length)
	after := count(1)
	playing = false
	runLoops(loops, random, warmUp+length+2*time.Second)
	for _, c := range m.Clients {
		r.distance += math.Abs(float64(archenet.Get[runner.Position](m.World, m.Body(c)).X))
		r.presses += c.Stats().Presses
		r.jumps += int64(archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps)
	}
	r.late = after.LateInputs - before.LateInputs
	r.wait = (after.InputWaitTicks - before.InputWaitTicks) / float64(after.UsedInputs-before.UsedInputs)
	return r
}

// linkTarget is what calm play must achieve on a link: a share of snapshots mispredicted, and a mean wait in ticks.
type linkTarget struct {
	link               transport.Link
	mispredicted, wait float64
}

var linkTargets = map[string]linkTarget{
	"lan": {nettest.LAN, 0, 2}, "good": {nettest.Good, 0, 2}, "poor": {nettest.Poor, 0.0025, 3}, "awful": {nettest.Awful, 0.005, 5},
}

var inputModes = map[string][]archenet.GameOption{"every tick": nil, "on change": {archenet.SendOnChange()}}

func (target linkTarget) check(t *testing.T, r pacedResult) {
	assert.LessOrEqual(t, float64(r.mispredictions)/float64(r.snapshots), target.mispredicted)
	assert.LessOrEqual(t, r.wait, target.wait)
	assert.Zero(t, r.lostHistory)
	assert.Equal(t, r.presses, r.jumps)
	assert.Greater(t, r.jumps, int64(30))
	assert.Greater(t, r.distance, 10.0)
}

func TestClockKeepsInputInTimeAtAnyFrameRate(t *testing.T) {
	server := frameTiming{60, 0.1}
	for _, frames := range []frameTiming{{30, 0}, {144, 0}, {59, 0.5}} {
		for linkName, target := range linkTargets {
			for sending, options := range inputModes {
				t.Run(fmt.Sprintf("%d frames, %s, %s", frames.rate, linkName, sending), func(t *testing.T) {
					if testing.Short() && linkName != "poor" {
						t.Skip("one link is enough")
					}
					target.check(t, playPaced(t, runner.NewGame(options...), target.link, server, frames, 0, 1))
				})
			}
		}
	}
}

func TestClockFollowsAServerThatRunsAtAnotherSpeed(t *testing.T) {
	for _, drift := range []float64{-0.02, 0.02} {
		for sending, options := range inputModes {
			t.Run(fmt.Sprintf("%v, %s", drift, sending), func(t *testing.T) {
				linkTargets["poor"].check(t, playPaced(t, runner.NewGame(options...), nettest.Good, frameTiming{60, 0}, frameTiming{60, 0}, drift, 1))
			})
		}
	}
}

func TestNoInputIsLateWithoutLatencyAtAnyTickRate(t *testing.T) {
	for _, rate := range []int{1, 15, 128} {
		for _, frames := range []int{rate, 60} {
			t.Run(fmt.Sprintf("%d ticks, %d frames", rate, frames), func(t *testing.T) {
				m := runner.Start(t, runner.NewGame(archenet.TickRate(rate)), nettest.Config{Frame: time.Second / time.Duration(frames)}, 1)
				c := m.Clients[0]
				m.Play(3 * time.Second)
				before, inputsBefore := c.Stats(), m.Server.Stats()
				c.Script = runner.Wander(1)

				m.Play(20 * time.Second)

				inputs := m.Server.Stats()
				assert.Equal(t, inputsBefore.LateInputs, inputs.LateInputs)
				assert.Equal(t, inputsBefore.MissingInputs, inputs.MissingInputs)
				assert.InDelta(t, 20*rate, inputs.UsedInputs-inputsBefore.UsedInputs, 1)
				assert.Zero(t, predictionSince(c, before).Mispredictions)
				assert.NotZero(t, *archenet.Get[runner.Position](m.World, m.Body(c)))
			})
		}
	}
}

func TestPlayerMovesFromTheFrameAfterTheyAppear(t *testing.T) {
	for _, latency := range []time.Duration{0, 25 * time.Millisecond, 75 * time.Millisecond} {
		for sending, options := range inputModes {
			t.Run(fmt.Sprintf("%v, %s", latency, sending), func(t *testing.T) {
				m := runner.Start(t, runner.NewGame(options...), nettest.Config{Link: transport.Link{Latency: latency}}, 0)
				c, err := m.Join()
				require.NoError(t, err)
				require.NoError(t, m.RunUntil(5*time.Second, func() bool { return len(entitiesWith[archenet.Mine](c.World)) > 0 }))

				c.SetInput(runner.Input{X: 1})
				require.NoError(t, m.Step())
				assert.InDelta(t, runner.Speed/60.0, archenet.Get[runner.Position](c.World, m.Copy(c, m.Body(c))).X, 1e-6)
				m.Play(time.Second)

				assert.Equal(t, c.Stats().Snapshots, c.Stats().Confirmed)
				assert.InDelta(t, runner.Speed, archenet.Get[runner.Position](c.World, m.Copy(c, m.Body(c))).X, 0.7)
			})
		}
	}
}

func TestClientPlaysAtAnySlowFrameRate(t *testing.T) {
	for _, every := range []int{3, 4, 8, 12, 20, 45, 60} {
		for sending, options := range inputModes {
			t.Run(fmt.Sprintf("a frame every %d ticks, %s", every, sending), func(t *testing.T) {
				m := runner.Start(t, runner.NewGame(options...), nettest.Config{Link: nettest.Good}, 0)
				c, err := m.Join()
				require.NoError(t, err)
				play := func(seconds int) {
					for tick := range 60 * seconds {
						c.Stalled = tick%every != 0
						require.NoError(t, m.Step())
					}
				}
				play(6)
				require.Equal(t, archenet.Playing, c.State())
				before := c.Stats()

				c.SetInput(runner.Input{X: 1, Jump: true})
				play(6)

				assert.InDelta(t, 0.07, c.Stats().RoundTrip.Seconds(), 0.03)
				assert.InDelta(t, 6*runner.Speed, archenet.Get[runner.Position](m.World, m.Body(c)).X, 1)
				assert.Equal(t, &runner.Tally{Jumps: 1}, archenet.Get[runner.Tally](m.World, m.Body(c)))
				assert.Zero(t, predictionSince(c, before).Mispredictions)
			})
		}
	}
}

func TestStalledClientSkipsToThePresent(t *testing.T) {
	for _, stall := range []time.Duration{700 * time.Millisecond, 2 * time.Second, 10 * time.Second} {
		for sending, options := range inputModes {
			t.Run(fmt.Sprintf("%v, %s", stall, sending), func(t *testing.T) {
				m := runner.Start(t, runner.NewGame(options...), nettest.Config{Link: nettest.Good}, 1)
				c := m.Clients[0]
				c.Script = runner.Wander(1)
				m.Play(time.Second)
				lead := c.Tick() - m.Server.Tick()
				c.Stalled = true
				m.Play(stall)
				c.Stalled = false
				before := c.Stats()

				m.Play(time.Second)

				counts := predictionSince(c, before)
				assert.Equal(t, archenet.Playing, c.State())
				assert.InDelta(t, lead, c.Tick()-m.Server.Tick(), 1)
				assert.Less(t, counts.PredictedTicks+counts.ResimulatedTicks, int64(90))
				before, from := c.Stats(), *archenet.Get[runner.Position](m.World, m.Body(c))
				m.Play(2 * time.Second)
				counts = predictionSince(c, before)
				assert.Equal(t, counts.Snapshots, counts.Confirmed)
				assert.InDelta(t, 60, counts.Confirmed, 1)
				assert.NotEqual(t, from, *archenet.Get[runner.Position](m.World, m.Body(c)))
			})
		}
	}
}

func TestClientsFallBackInStepWithAServerThatStoodStill(t *testing.T) {
	for _, stall := range []time.Duration{400 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second} {
		for sending, options := range inputModes {
			t.Run(fmt.Sprintf("%v, %s", stall, sending), func(t *testing.T) {
				m := runner.Start(t, runner.NewGame(options...), nettest.Config{Link: nettest.Good}, 1)
				c, now, lead := m.Clients[0], m.Now(), m.Clients[0].Tick()-m.Server.Tick()
				script := runner.Wander(1)
				play := func(d time.Duration, serving bool) {
					for end := now.Add(d); now.Before(end); {
						now = now.Add(time.Second / 60)
						if serving {
							require.NoError(t, m.Server.Update(now))
						}
						c.SetInput(script(now.Sub(m.Now())))
						require.NoError(t, c.Update(now))
					}
				}

				play(stall, false)
				play(3*time.Second, true)

				assert.InDelta(t, lead, c.Tick()-m.Server.Tick(), 1)
				before, inputsBefore := c.Stats(), m.Server.Stats()
				play(5*time.Second, true)
				counts := predictionSince(c, before)
				assert.Equal(t, counts.Snapshots, counts.Confirmed)
				assert.InDelta(t, 150, counts.Confirmed, 1)
				assert.Greater(t, m.Server.Stats().AppliedPresses, inputsBefore.AppliedPresses)
			})
		}
	}
}

func TestSlowFrameCausesNoMisprediction(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), sixTicksAhead, 1)
	c := m.Clients[0]
	before := c.Stats()

	c.Stalled = true
	m.Play(4 * time.Second / 60)
	c.Stalled = false
	c.SetInput(runner.Input{X: 1, Jump: true})
	require.NoError(t, m.Step())
	assert.EqualValues(t, 5, predictionSince(c, before).PredictedTicks)
	assert.EqualValues(t, 1, archenet.Get[runner.Tally](c.World, m.Copy(c, m.Body(c))).Jumps)
	m.Play(time.Second)

	assert.Equal(t, &runner.Tally{Jumps: 1}, archenet.Get[runner.Tally](m.World, m.Body(c)))
	assert.InDelta(t, runner.Speed, archenet.Get[runner.Position](m.World, m.Body(c)).X, 1)
	assert.Zero(t, predictionSince(c, before).Mispredictions)
}

func TestInterpolationDelayFollowsTheJitter(t *testing.T) {
	const frames = 240
	g := runner.NewGame()
	forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, p *runner.Position) { p.Y++ })
	calm := transport.Link{Latency: 25 * time.Millisecond}
	m := runner.Start(t, g, nettest.Config{Link: calm, Frame: time.Second / frames}, 0)
	c, err := m.Join(archenet.ClientConfig{Spectator: true, MaxExtrapolation: -1})
	require.NoError(t, err)
	prop := spawnUnowned(m.World, 0)
	m.Play(2 * time.Second)
	// watch returns the frames on which the view stood still because its next snapshot had not arrived.
	watch := func(jitter, d time.Duration) (holes int) {
		c.Shaper.SetLink(transport.Link{Latency: calm.Latency, Jitter: jitter})
		view := archenet.Get[archenet.View[runner.Position]](c.World, m.Copy(c, prop))
		for end := m.Elapsed() + d; m.Elapsed() < end; {
			before := view.Value.Y
			require.NoError(t, m.Step())
			require.GreaterOrEqual(t, view.Value.Y, before)
			require.LessOrEqual(t, view.Value.Y-before, float32(2))
			if view.Value.Y == before {
				holes++
			}
		}
		return holes
	}

	assert.Zero(t, watch(0, 2*time.Second))
	atRest := c.Stats().InterpolationDelay
	assert.InDelta(t, 2.0/30, atRest.Seconds(), 0.005)

	watch(60*time.Millisecond, 4*time.Second)
	assert.Zero(t, watch(60*time.Millisecond, 10*time.Second))
	// The delay counts from a snapshot's usual arrival, which is half way through the jitter.
	assert.InDelta(t, 0.03, (c.Stats().InterpolationDelay - atRest).Seconds(), 0.01)

	assert.Zero(t, watch(0, 6*time.Second))
	assert.InDelta(t, atRest.Seconds(), c.Stats().InterpolationDelay.Seconds(), 0.005)
}
