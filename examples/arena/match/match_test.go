package match_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/arena/match"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// row is a named link, with the most mispredictions per snapshot and input wait that calm bots may have on it.
type row struct {
	name                 string
	link                 transport.Link
	mispredictions, wait float64
}

var (
	lan   = row{"lan", nettest.LAN, 0, 2}
	good  = row{"good", nettest.Good, 0, 2}
	poor  = row{"poor", nettest.Poor, 0.0025, 3}
	awful = row{"awful", nettest.Awful, 0.005, 5}
	rows  = []row{lan, good, poor, awful}

	rollbackModels = []rules.Model{rules.EveryTick, rules.Held}
	allModels      = []rules.Model{rules.EveryTick, rules.Held, rules.Blend}
)

// long asks for the matches behind the figures in docs/arena.md: a minute each, and ten seeds for the table. CI sets it.
var long = os.Getenv("ARENA_TEST_LONG") != ""

// setup is a variant of the arena, and a match of it.
type setup struct {
	Rules rules.Settings
	shared.Config
}

// simulate plays a match, and requires that it ran to its end, with its recording if it has one.
func simulate(t testing.TB, config setup) match.Report {
	t.Helper()
	result, err := shared.Simulate(t.Context(), match.Describe(config.Rules), config.Config)
	require.NoError(t, err)
	require.NoError(t, result.RecordingError)
	return result.Full.(match.Report)
}

// eightBots is a match of 20 seconds, or of a minute in a long run. In a short run it is a few seconds with four bots.
func eightBots(on row, settings rules.Settings) setup {
	config := setup{settings, shared.Config{Bots: 8, Duration: 20 * time.Second, Seed: 1, Link: on.link}}
	if long {
		config.Duration = time.Minute
	}
	if testing.Short() {
		config.Bots, config.Duration = 4, 8*time.Second
	}
	return config
}

// converge plays a match, and requires that the bots really played and that it converged.
func converge(t *testing.T, config setup) match.Report {
	t.Helper()
	r := simulate(t, config)
	require.NoError(t, r.Difference)
	require.True(t, r.Converged)
	botSeconds := float64(config.Bots) * config.Duration.Seconds()
	require.Greater(t, r.DistanceMoved, 3*botSeconds)
	require.Greater(t, float64(r.SprintTicks), float64(config.Bots)*float64(r.Ticks)/5)
	require.Greater(t, float64(r.PulsesSent), botSeconds/4)
	return r
}

// assertSound checks what holds on every link, calm or not.
func assertSound(t *testing.T, config setup, r match.Report) {
	t.Helper()
	assert.Zero(t, r.LostHistory)
	assert.Equal(t, r.PulsesSent, r.PulsesApplied)
	assert.EqualValues(t, 60*config.Duration.Seconds(), r.Ticks)
	assert.Greater(t, r.Snapshots, int64(config.Bots)*r.Ticks/2/2, "over half of the 30 a second")
	if config.Rules.Model != rules.Blend {
		assert.Equal(t, r.Snapshots, r.Confirmed+r.Mispredictions)
	}
}

func assertMeets(t *testing.T, on row, r match.Report) {
	t.Helper()
	assert.LessOrEqual(t, float64(r.Mispredictions), on.mispredictions*float64(r.Snapshots))
	assert.LessOrEqual(t, r.InputWaitTicks, on.wait)
	assert.Positive(t, r.InputWaitTicks)
}

func inParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("this needs a long match")
	}
}

func TestCalmBotsMeetTheTableOnEveryLink(t *testing.T) {
	skipIfShort(t)
	seeds := uint64(1)
	if long {
		seeds = 10
	}
	for _, model := range rollbackModels {
		for _, on := range rows {
			for seed := uint64(1); seed <= seeds; seed++ {
				inParallel(t, fmt.Sprintf("%s/%s/seed%d", model, on.name, seed), func(t *testing.T) {
					config := eightBots(on, rules.Settings{Model: model, Calm: true})
					config.Seed = seed
					r := converge(t, config)
					assertSound(t, config, r)
					assertMeets(t, on, r)
				})
			}
		}
	}
}

func TestFightsConvergeOnEveryLink(t *testing.T) {
	for _, model := range allModels {
		for _, on := range rows {
			inParallel(t, string(model)+"/"+on.name, func(t *testing.T) {
				if on != awful {
					skipIfShort(t)
				}
				config := eightBots(on, rules.Settings{Model: model})
				config.Duration = min(config.Duration, 30*time.Second)
				r := converge(t, config)
				assertSound(t, config, r)
				assert.Positive(t, r.BeamsHit)
				assert.LessOrEqual(t, r.BeamsHitOffTarget, int64(1))
				if model == rules.Blend {
					assert.Zero(t, r.ResimulatedTicks)
				} else {
					assert.Positive(t, r.Mispredictions)
					assert.Less(t, float64(r.Mispredictions), 0.025*float64(r.Snapshots))
					assert.Positive(t, r.ResimulatedTicks)
				}
			})
		}
	}
}

func TestAStallOrAnOutageStillConverges(t *testing.T) {
	skipIfShort(t)
	for _, model := range allModels {
		config := eightBots(poor, rules.Settings{Model: model})
		config.Bots, config.Duration = 4, 24*time.Second
		for _, trouble := range []struct{ stall, outage time.Duration }{{stall: 10 * time.Second}, {outage: 3 * time.Second}} {
			inParallel(t, fmt.Sprintf("%s/stall%v/outage%v", model, trouble.stall, trouble.outage), func(t *testing.T) {
				config := config
				config.Stall, config.Outage = trouble.stall, trouble.outage
				r := converge(t, config)
				assert.Less(t, float64(r.Snapshots), 0.96*30*(4*24-(config.Stall+config.Outage).Seconds()), "the first bot missed snapshots")
			})
		}
	}
}

func TestDriftingClocksMeetThePoorRowOnAGoodLink(t *testing.T) {
	skipIfShort(t)
	for _, model := range rollbackModels {
		for _, drift := range []float64{0.02, -0.02} {
			inParallel(t, fmt.Sprint(model, "/", drift), func(t *testing.T) {
				config := eightBots(good, rules.Settings{Model: model, Calm: true})
				config.Drift = drift
				r := converge(t, config)
				assertSound(t, config, r)
				assertMeets(t, poor, r)
			})
		}
	}
}

func TestForgettingStaminaCausesHalfAsManyMispredictionsAgain(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	correct := converge(t, eightBots(poor, rules.Settings{}))
	forgetful := converge(t, eightBots(poor, rules.Settings{ForgetStamina: true}))
	assert.Positive(t, correct.Mispredictions)
	assert.Greater(t, float64(forgetful.Mispredictions), 1.5*float64(correct.Mispredictions))
}

func TestHeldInputSendsAtMostHalfThePackets(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	everyTick := converge(t, eightBots(poor, rules.Settings{Calm: true}))
	held := converge(t, eightBots(poor, rules.Settings{Calm: true, Model: rules.Held}))
	assert.Positive(t, held.UpPackets)
	assert.LessOrEqual(t, held.UpPackets, everyTick.UpPackets/2)
}

func TestBlendKeepsAPlayerWithinATickAndAHalfOfTheServer(t *testing.T) {
	t.Parallel()
	r := converge(t, eightBots(good, rules.Settings{Calm: true, Model: rules.Blend}))
	assert.Positive(t, r.OwnErrorTicks)
	assert.LessOrEqual(t, r.OwnErrorTicks, 1.5)
}

func TestBeamsOnTargetHitOnlyWithRewinding(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	// Both results are shares of the beams on target.
	play := func(settings rules.Settings) (hit, hitOffTarget float64) {
		config := eightBots(poor, settings)
		config.Duration = config.Duration * 10 / 3
		r := converge(t, config)
		require.GreaterOrEqual(t, float64(r.BeamsOnTarget), config.Duration.Seconds())
		return float64(r.BeamsHit) / float64(r.BeamsOnTarget), float64(r.BeamsHitOffTarget) / float64(r.BeamsOnTarget)
	}
	hit, hitOffTarget := play(rules.Settings{})
	assert.InDelta(t, 1, hit, 0.02)
	assert.LessOrEqual(t, hitOffTarget, 0.01)

	hit, hitOffTarget = play(rules.Settings{NoRewind: true})
	assert.LessOrEqual(t, hit, 0.8)
	assert.Greater(t, hitOffTarget, 0.15)
}

func TestACalmSnapshotStaysAsSmallAsItIs(t *testing.T) {
	skipIfShort(t)
	most := map[rules.Model]float64{"tick": 40, "held": 70, "blend": 85}
	for _, model := range allModels {
		inParallel(t, string(model), func(t *testing.T) {
			r := converge(t, eightBots(good, rules.Settings{Calm: true, Model: model}))
			assert.Positive(t, r.SnapshotBytes)
			assert.LessOrEqual(t, r.SnapshotBytes, most[model])
		})
	}
}

func TestBandwidthAccountsForTheWholeSnapshot(t *testing.T) {
	r := converge(t, setup{Config: shared.Config{Bots: 3, Duration: 10 * time.Second, Bandwidth: true}})
	bits := 0.0
	for _, field := range r.Bandwidth {
		bits += field
	}
	assert.InEpsilon(t, r.SnapshotBytes, bits/8, 0.01)
	assert.Greater(t, r.Bandwidth["Position.X"], r.Bandwidth["Fighter.Score"])
}

func TestTheSameConfigGivesTheSameReport(t *testing.T) {
	t.Parallel()
	config := eightBots(awful, rules.Settings{})
	config.Duration = min(config.Duration, 15*time.Second)
	first := converge(t, config)
	assert.Equal(t, first, converge(t, config))

	config.Seed++
	assert.NotEqual(t, first.StateHash, converge(t, config).StateHash)
}

func TestMatchesConvergeAtTheEdgesOfTheFlags(t *testing.T) {
	skipIfShort(t)
	for _, edge := range []struct{ bots, tickRate int }{{1, 60}, {32, 30}, {3, 1}, {3, 10}, {3, 128}, {2, 1000}} {
		inParallel(t, fmt.Sprintf("%dbots/%dticks", edge.bots, edge.tickRate), func(t *testing.T) {
			config := setup{rules.Settings{TickRate: edge.tickRate}, shared.Config{Bots: edge.bots, Duration: 4 * time.Second, Link: nettest.Poor}}
			r := simulate(t, config)
			assert.NoError(t, r.Difference)
			assert.InDelta(t, 4*edge.tickRate, r.Ticks, 1)
			assert.Positive(t, r.DistanceMoved)
		})
	}
}

func BenchmarkMinuteOfEightFightingBots(b *testing.B) {
	for b.Loop() {
		simulate(b, setup{Config: shared.Config{Bots: 8, Duration: time.Minute, Link: nettest.Poor}})
	}
}

func TestFramesAreRightWithoutLossAndNearlyAllRightOnAPoorLink(t *testing.T) {
	// On the poor link the mean is 0.1%. Glitches come in runs, so one match may have half of that, or twice.
	for on, limit := range map[row]float64{lan: 0, good: 0, poor: 0.0025} {
		inParallel(t, on.name, func(t *testing.T) {
			config := eightBots(on, rules.Settings{})
			config.Explain = true
			if limit > 0 {
				// So small a share needs many frames.
				skipIfShort(t)
				config.Duration = time.Minute
			}
			r := converge(t, config)
			assert.InEpsilon(t, float64(config.Bots)*60*config.Duration.Seconds(), r.ViewFrames, 0.03)
			assert.LessOrEqual(t, float64(r.ViewGlitches), limit*float64(r.ViewFrames), r.Views)
		})
	}
}
