package integration_test

import (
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

func joinWithDelay(t *testing.T, m *runner.Match, config archenet.ClientConfig) *nettest.Client[runner.Input] {
	c, err := m.Join(config)
	require.NoError(t, err)
	require.NoError(t, m.Start())
	m.Play(10 * time.Second)
	return c
}

func TestInputDelayCoversTheRoundTripUpToItsLimitAndRollbackTheRest(t *testing.T) {
	for _, c := range []struct {
		latency     time.Duration
		least, most int
		lead        int64
	}{{time.Millisecond, 1, 2, 4}, {40 * time.Millisecond, 4, 7, 4}, {200 * time.Millisecond, 8, 8, 22}} {
		m := runner.Start(t, runner.NewGame(), nettest.Config{Link: transport.Link{Latency: c.latency}}, 0)
		stats := joinWithDelay(t, m, archenet.ClientConfig{InputDelay: 1, MaxInputDelay: 8}).Stats()
		assert.True(t, stats.InputDelay >= c.least && stats.InputDelay <= c.most, "%v: a delay of %d", c.latency, stats.InputDelay)
		assert.LessOrEqual(t, stats.Lead, c.lead, c.latency)
	}
}

func TestInputDelayHoldsStillOnALinkThatJitters(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Poor, Seed: 1}, 0)
	ann := joinWithDelay(t, m, archenet.ClientConfig{MaxInputDelay: 30})
	low, high := 30, 0
	for range 30 * 60 {
		require.NoError(t, m.Step())
		low, high = min(low, ann.Stats().InputDelay), max(high, ann.Stats().InputDelay)
	}
	assert.Greater(t, low, 6)
	assert.LessOrEqual(t, high-low, 2)
}

// countUneven counts the ticks whose input is not that of the frame after the last one's, when each frame has the next X.
func countUneven(applied []runner.Input) (n int) {
	for i := 60; i < 40*60; i++ {
		if step := applied[i].X - applied[i-1].X; step != 0.125 && step != -2 {
			n++
		}
	}
	return n
}

// The link slows down and recovers, so gently that the clock never jumps. A client with no delay then loses and doubles some
// frames' input too, since its clock follows the link. One whose delay follows the link must lose and double no more.
func TestAChangeOfInputDelayIsSlowAndLosesOrDoublesNoInput(t *testing.T) {
	play := func(config archenet.ClientConfig, frame time.Duration) (applied []runner.Input, delays []int) {
		g := runner.NewGame()
		var body ecs.Entity
		g.RunOnServer(systemOf(func(w *ecs.World) {
			if w.Alive(body) {
				applied = append(applied, *archenet.Get[runner.Input](w, body))
			}
		}))
		m := runner.Start(t, g, nettest.Config{Link: transport.Link{Latency: 30 * time.Millisecond}, Frame: frame}, 0)
		ann := joinWithDelay(t, m, config)
		body = m.Body(ann)
		for i, start := 0, m.Elapsed(); m.Elapsed()-start < 40*time.Second; i++ {
			elapsed := m.Elapsed() - start
			ann.Shaper.SetLink(transport.Link{Latency: 30*time.Millisecond + max(0, min(elapsed, 30*time.Second-elapsed))/200})
			ann.SetInput(runner.Input{X: float32(i%17-8) / 8, Jump: i%8 == 0})
			require.NoError(t, m.Step())
			delays = append(delays, ann.Stats().InputDelay)
		}
		m.Rest()
		assert.EqualValues(t, ann.Stats().Presses, archenet.Get[runner.Tally](m.World, body).Jumps)
		assert.Greater(t, ann.Stats().Presses, int64(100))
		return applied, delays
	}
	for _, frame := range []time.Duration{time.Second / 60, time.Second / 144, time.Second / 35} {
		want, _ := play(archenet.ClientConfig{}, frame)
		got, delays := play(archenet.ClientConfig{MaxInputDelay: 20}, frame)
		if frame == time.Second/60 {
			t.Log(countUneven(got), "uneven ticks, and with no delay", countUneven(want))
			assert.LessOrEqual(t, countUneven(got), countUneven(want))
		}
		assert.GreaterOrEqual(t, slices.Max(delays), delays[0]+7)
		assert.InDelta(t, delays[0], delays[len(delays)-1], 1)
		for i, second := 0, int(time.Second/frame); i+second < len(delays); i++ {
			require.InDelta(t, delays[i], delays[i+second], 2, "a tick a second, and one for flipping between neighbours")
		}
	}
}

func TestALimitOfInputDelayMustBeFromTheDelayToHalfASecond(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{}, 0)
	for _, config := range []archenet.ClientConfig{{MaxInputDelay: -1}, {MaxInputDelay: 31}, {InputDelay: 4, MaxInputDelay: 3}} {
		_, err := m.Join(config)
		assert.ErrorContains(t, err, "MaxInputDelay")
	}
}
