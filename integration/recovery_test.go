package integration_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// twoClocks is a match of one wandering player, in which each side is given a time of its own.
type twoClocks struct {
	*runner.Match
	t                      require.TestingT
	client                 *nettest.Client[runner.Input]
	script                 func(time.Duration) runner.Input
	frame, tick, elapsed   time.Duration
	serverTime, clientTime time.Time
	newestSnapshot         int64
}

// startTwoClocks plays until the clock has settled. The match reports to t, and the frames to checks.
func startTwoClocks(t *testing.T, checks require.TestingT, g *archenet.Game[runner.Input], config nettest.Config) *twoClocks {
	m := &twoClocks{Match: runner.Start(t, g, config, 1), t: checks, script: runner.Wander(config.Seed), frame: config.Frame, tick: g.TickLength()}
	m.client, m.serverTime, m.clientTime = m.Clients[0], m.Now(), m.Clients[0].Now()
	m.client.OnReconcile(func(tick int64) { m.newestSnapshot = tick })
	m.play(2*time.Second, 1)
	return m
}

// step runs one frame, in which the server's clock runs at serverSpeed. At zero the server is not updated, and its
// clock runs normally. It returns how far the view time moved, as a share of the frame.
func (m *twoClocks) step(serverSpeed float64) (viewSpeed float64) {
	m.elapsed += m.frame
	if serverSpeed == 0 {
		m.serverTime = m.serverTime.Add(m.frame)
	} else {
		m.serverTime = m.serverTime.Add(time.Duration(serverSpeed * float64(m.frame)))
		require.NoError(m.t, m.Server.Update(m.serverTime))
	}
	before := m.client.ViewTick()
	m.clientTime = m.clientTime.Add(m.frame)
	m.client.SetInput(m.script(m.elapsed))
	require.NoError(m.t, m.client.Update(m.clientTime))
	require.GreaterOrEqual(m.t, m.client.ViewTick(), before, "the view time went back")
	return (m.client.ViewTick() - before) * float64(m.tick) / float64(m.frame)
}

func (m *twoClocks) play(d time.Duration, serverSpeed float64) {
	for end := m.elapsed + d; m.elapsed < end; {
		m.step(serverSpeed)
	}
}

// requireEvenView plays on, and requires the view time to move evenly, behind the newest snapshot.
func (m *twoClocks) requireEvenView(d time.Duration) {
	for start := m.elapsed; m.elapsed < start+d; {
		require.InDelta(m.t, 1, m.step(1), 0.101, "the view's speed after %v", m.elapsed-start)
		require.LessOrEqual(m.t, m.client.ViewTick(), float64(m.newestSnapshot), "the view time after %v", m.elapsed-start)
	}
}

// requireInStep is requireEvenView, and also requires timely input and a true prediction.
func (m *twoClocks) requireInStep(d time.Duration) {
	before, inputsBefore := m.client.Stats(), m.Server.Stats()
	m.requireEvenView(d)
	counts, inputs := predictionSince(m.client, before), m.Server.Stats()
	require.Equal(m.t, inputsBefore.LateInputs, inputs.LateInputs, "late inputs")
	require.Equal(m.t, counts.Snapshots, counts.Confirmed, "confirmed snapshots")
	require.Positive(m.t, counts.Confirmed)
	require.Greater(m.t, inputs.UsedInputs, inputsBefore.UsedInputs)
}

func TestClockRecoversWithinASecondAndARoundTrip(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		millis := func(label string, least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(rt, label)) * time.Millisecond
		}
		ticks := rapid.SampledFrom([]int{10, 20, 30, 60, 64, 128}).Draw(rt, "ticks")
		interval := rapid.IntRange((ticks+59)/60, ticks/10).Draw(rt, "ticks between snapshots")
		options := []archenet.GameOption{archenet.TickRate(ticks), archenet.SnapshotRate(int(math.Round(float64(ticks) / float64(interval))))}
		if rapid.Bool().Draw(rt, "on change") {
			options = append(options, archenet.SendOnChange())
		}
		frames := rapid.SampledFrom([]int{30, 60, 144, 240}).Draw(rt, "frames")
		link := transport.Link{Latency: millis("latency", 0, 300)}
		m := startTwoClocks(t, rt, runner.NewGame(options...), nettest.Config{Link: link, Frame: time.Second / time.Duration(frames), Seed: 1})
		roundTrip := 2 * link.Latency

		switch rapid.SampledFrom([]string{"hitch", "latency", "slow server", "server set back", "client set back"}).Draw(rt, "trouble") {
		case "hitch":
			m.play(millis("hitch", 30, 8000), 0)
		case "latency":
			link.Latency = millis("new latency", 0, 300)
			m.client.Shaper.SetLink(link)
			roundTrip = max(roundTrip, 2*link.Latency)
		case "slow server":
			m.play(millis("spell", 200, 5000), float64(rapid.IntRange(10, 99).Draw(rt, "percent"))/100)
		case "server set back":
			m.serverTime = m.serverTime.Add(-millis("by", 10, 3_600_000))
		case "client set back":
			m.clientTime = m.clientTime.Add(-millis("by", 10, 3_600_000))
		}
		m.play(time.Second+roundTrip, 1)

		m.requireInStep(3 * time.Second)
	})
}

func TestViewTimeMovesEvenlyAtAnyFrameRate(t *testing.T) {
	for _, frames := range []int{30, 59, 144, 240} {
		t.Run(fmt.Sprint(frames), func(t *testing.T) {
			link := transport.Link{Latency: 50 * time.Millisecond, Jitter: 20 * time.Millisecond}
			m := startTwoClocks(t, t, runner.NewGame(), nettest.Config{Link: link, Frame: time.Second / time.Duration(frames), Seed: 1})

			m.requireEvenView(10 * time.Second)
		})
	}
}

func TestHitchThatMovesTheClientToANewConnectionLosesNoInput(t *testing.T) {
	link := transport.Link{Latency: 290 * time.Millisecond}
	for _, hitch := range []time.Duration{3070 * time.Millisecond, 5 * time.Second} {
		m := startTwoClocks(t, t, runner.NewGame(archenet.TickRate(10)), nettest.Config{Link: link, Frame: time.Second / 60, Seed: 1})

		m.play(hitch, 0)
		m.play(time.Second+2*link.Latency, 1)

		m.requireInStep(2 * time.Second)
	}
}

func TestViewEndsUpNoFurtherBehindAfterAHitch(t *testing.T) {
	for _, hitch := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, 600 * time.Millisecond, 20 * time.Second} {
		m := startTwoClocks(t, t, runner.NewGame(), nettest.Config{Link: nettest.Good, Frame: time.Second / 60, Seed: 1})
		behind, ahead := float64(m.Server.Tick())-m.client.ViewTick(), m.client.Tick()-m.Server.Tick()

		m.play(hitch, 0)
		m.play(1100*time.Millisecond, 1)

		assert.InDelta(t, behind, float64(m.Server.Tick())-m.client.ViewTick(), 1, hitch)
		assert.InDelta(t, ahead, m.client.Tick()-m.Server.Tick(), 1, hitch)
		m.requireInStep(time.Second)
	}
}
