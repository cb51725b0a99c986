package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// lagReports has what each side's OnLag was called with.
type lagReports struct{ server, client []bool }

func watchLag(m *runner.Match, c *nettest.Client[runner.Input]) *lagReports {
	reports := &lagReports{}
	m.Server.OnLag(func(_ archenet.Player, overLimit bool) { reports.server = append(reports.server, overLimit) })
	c.OnLag(func(overLimit bool) { reports.client = append(reports.client, overLimit) })
	return reports
}

func assertRoundTrips(t *testing.T, m *runner.Match, want, within time.Duration) {
	t.Helper()
	assert.InDelta(t, want.Seconds(), m.Clients[0].Stats().RoundTrip.Seconds(), within.Seconds(), "the client's round trip")
	assert.InDelta(t, want.Seconds(), m.Server.Stats().Players[0].RoundTrip.Seconds(), within.Seconds(), "the server's round trip")
}

func TestPlayGoesOnAtAnyLagUpToTheLimit(t *testing.T) {
	games := map[string][]archenet.GameOption{
		"every tick": nil, "on change": {archenet.SendOnChange()},
		"10 ticks": {archenet.TickRate(10)}, "240 ticks": {archenet.TickRate(240), archenet.SnapshotRate(60)},
	}
	for _, roundTrip := range []time.Duration{2 * time.Second, archenet.MaxLag - 300*time.Millisecond} {
		for name, options := range games {
			for _, joinsLagging := range []bool{false, true} {
				t.Run(fmt.Sprintf("%v, %s, joins lagging %v", roundTrip, name, joinsLagging), func(t *testing.T) {
					slow, config := transport.Link{Latency: roundTrip / 2}, nettest.Config{}
					if joinsLagging {
						config.Link = slow
					}
					m := runner.Start(t, runner.NewGame(options...), config, 1)
					c := m.Clients[0]
					reports := watchLag(m, c)
					c.Shaper.SetLink(slow)
					m.Play(2*roundTrip + time.Second)
					before, inputsBefore := c.Stats(), m.Server.Stats()

					c.Script = runner.Wander(1)
					m.Play(8 * time.Second)
					c.Script = nil
					c.SetInput(runner.Input{})
					m.Play(roundTrip + time.Second)

					counts := predictionSince(c, before)
					assert.Positive(t, counts.Confirmed)
					assert.Equal(t, counts.Snapshots, counts.Confirmed)
					assert.Equal(t, inputsBefore.LateInputs, m.Server.Stats().LateInputs)
					assert.Greater(t, c.Stats().Presses, int64(2))
					assert.EqualValues(t, c.Stats().Presses, archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps)
					assert.NotZero(t, *archenet.Get[runner.Position](m.World, m.Body(c)))
					assert.Equal(t, &lagReports{}, reports)
					assertRoundTrips(t, m, roundTrip, 200*time.Millisecond)
				})
			}
		}
	}
}

func TestBeyondTheLimitInputIsNeutralAndBothSidesAreTold(t *testing.T) {
	for _, roundTrip := range []time.Duration{archenet.MaxLag + time.Second, 2 * archenet.MaxLag} {
		t.Run(roundTrip.String(), func(t *testing.T) {
			m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good}, 1)
			c := m.Clients[0]
			reports := watchLag(m, c)
			serverX := func() float32 { return archenet.Get[runner.Position](m.World, m.Body(c)).X }
			c.SetInput(runner.Input{X: 1})

			c.Shaper.SetLink(transport.Link{Latency: roundTrip / 2})
			m.Play(2 * roundTrip)
			stoppedAt := serverX()
			c.SetInput(runner.Input{X: 1, Jump: true})
			m.Play(roundTrip)

			assert.Equal(t, stoppedAt, serverX())
			assert.Zero(t, c.Input())
			assert.Equal(t, &lagReports{server: []bool{true}, client: []bool{true}}, reports)
			assertRoundTrips(t, m, roundTrip, 100*time.Millisecond)

			c.Shaper.SetLink(nettest.Good)
			m.Play(roundTrip)
			from, before := serverX(), c.Stats()
			m.Play(time.Second)

			assert.InDelta(t, runner.Speed, serverX()-from, 0.01)
			assert.EqualValues(t, 30, predictionSince(c, before).Confirmed)
			assert.Zero(t, archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps)
			assert.Equal(t, &lagReports{server: []bool{true, false}, client: []bool{true, false}}, reports)
		})
	}
}

func TestSilenceCountsAsLag(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good}, 1)
	c := m.Clients[0]
	reports := watchLag(m, c)

	c.Shaper.SetOutage(true)
	m.Play(2 * time.Second)
	assertRoundTrips(t, m, 2*time.Second, 100*time.Millisecond)
	assert.Equal(t, &lagReports{}, reports)
	m.Play(archenet.MaxLag)
	assert.Equal(t, &lagReports{server: []bool{true}, client: []bool{true}}, reports)
	c.Shaper.SetOutage(false)
	m.Play(2 * time.Second)

	assert.Equal(t, &lagReports{server: []bool{true, false}, client: []bool{true, false}}, reports)
	assertRoundTrips(t, m, 70*time.Millisecond, 20*time.Millisecond)
}

func TestLoadingALevelIsNotLag(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good}, 1)
	c := m.Clients[0]
	reports, loadedAt := watchLag(m, c), m.Elapsed()+2*archenet.MaxLag
	c.OnLevel(func(string) bool { return m.Elapsed() >= loadedAt })

	require.NoError(t, m.Server.ChangeLevel("large"))
	m.Play(2*archenet.MaxLag + time.Second)

	assert.Equal(t, archenet.Playing, c.State())
	assert.Equal(t, &lagReports{}, reports)
}

func TestOnlyTheServerSeesLagInAClientThatStoodStill(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good}, 1)
	c := m.Clients[0]
	reports := watchLag(m, c)

	c.Stalled = true
	m.Play(2 * archenet.MaxLag)
	c.Stalled = false
	m.Play(time.Second)

	assert.Equal(t, &lagReports{server: []bool{true, false}}, reports)
	assertRoundTrips(t, m, 70*time.Millisecond, 20*time.Millisecond)
}

func TestRoundTripFollowsALinkThatLosesHalfOfItsPackets(t *testing.T) {
	for sending, options := range inputModes {
		for seed := range uint64(3) {
			t.Run(fmt.Sprintf("%s, seed %d", sending, seed), func(t *testing.T) {
				m := runner.Start(t, runner.NewGame(options...), nettest.Config{Link: nettest.Good, Seed: seed}, 1)
				c := m.Clients[0]
				c.Script = runner.Wander(seed)

				c.Shaper.SetLink(transport.Link{Latency: 300 * time.Millisecond, Jitter: 100 * time.Millisecond, Loss: 0.5})
				m.Play(2 * time.Second)
				for range 10 {
					m.Play(time.Second)
					require.Equal(t, archenet.Playing, c.State())
					assertRoundTrips(t, m, 750*time.Millisecond, 150*time.Millisecond)
				}

				c.Shaper.SetLink(nettest.Good)
				m.Play(1500 * time.Millisecond)
				assertRoundTrips(t, m, 70*time.Millisecond, 20*time.Millisecond)
			})
		}
	}
}
