package inputlog_test

import (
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

var steady = nettest.Config{Link: transport.Link{Latency: 40 * time.Millisecond}}

// inBothWays runs a test on a match of one player, for each way of sending input.
func inBothWays(t *testing.T, config nettest.Config, test func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input])) {
	for name, options := range map[string][]archenet.GameOption{"every tick": nil, "on change": {archenet.SendOnChange()}} {
		t.Run(name, func(t *testing.T) {
			m := runner.Start(t, runner.NewGame(options...), config, 1)
			test(t, m, m.Clients[0])
		})
	}
}

// jumps returns the jumps that the server and the client have counted.
func jumps(m *runner.Match, c *nettest.Client[runner.Input]) [2]int32 {
	return [2]int32{archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps, archenet.Get[runner.Tally](c.World, m.Copy(c, m.Body(c))).Jumps}
}

func serverX(m *runner.Match, c *nettest.Client[runner.Input]) float32 {
	return archenet.Get[runner.Position](m.World, m.Body(c)).X
}

func TestTapBetweenTwoTicksIsOneJump(t *testing.T) {
	inBothWays(t, nettest.Config{Link: steady.Link, Frame: time.Second / 240}, func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input]) {
		tick := c.Tick()
		require.NoError(t, m.RunUntil(time.Second, func() bool { return c.Tick() > tick }))

		for _, down := range []bool{true, false} {
			c.SetInput(runner.Input{Jump: down})
			require.NoError(t, m.Step())
		}
		require.Equal(t, tick+1, c.Tick())
		m.Play(time.Second)

		assert.Equal(t, [2]int32{1, 1}, jumps(m, c))
		assert.Zero(t, c.Stats().Mispredictions)
	})
}

func TestPressDuringAFrameOfFiveTicksIsOneJump(t *testing.T) {
	inBothWays(t, steady, func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input]) {
		tick := c.Tick()
		c.SetInput(runner.Input{Jump: true})
		c.Stalled = true
		m.Play(4 * time.Second / 60)
		c.Stalled = false

		require.NoError(t, m.Step())
		require.Equal(t, tick+5, c.Tick())
		assert.Equal(t, [2]int32{0, 1}, jumps(m, c))
		m.Play(time.Second)

		assert.Equal(t, [2]int32{1, 1}, jumps(m, c))
	})
}

func TestPressWhosePacketsAreLostIsLateOrDropped(t *testing.T) {
	for outage, want := range map[time.Duration]archenet.InputStats{
		200 * time.Millisecond: {AppliedPresses: 1, LatePresses: 1}, 700 * time.Millisecond: {DroppedPresses: 1}, 2 * time.Second: {DroppedPresses: 1},
	} {
		inBothWays(t, steady, func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input]) {
			c.Shaper.SetOutage(true)
			c.SetInput(runner.Input{Jump: true})
			m.Play(outage)
			require.Equal(t, [2]int32{0, 1}, jumps(m, c))
			c.Shaper.SetOutage(false)

			for range 120 {
				require.NoError(t, m.Step())
				if want.AppliedPresses == 1 {
					require.EqualValues(t, 1, jumps(m, c)[1], "the player never sees the jump undone")
				}
			}

			got := m.Server.Stats()
			assert.Equal(t, want, archenet.InputStats{AppliedPresses: got.AppliedPresses, LatePresses: got.LatePresses, DroppedPresses: got.DroppedPresses})
			assert.Equal(t, [2]int32{int32(want.AppliedPresses), int32(want.AppliedPresses)}, jumps(m, c))
		})
	}
}

func TestHeldDirectionSendsOnlyKeepalives(t *testing.T) {
	m := runner.Start(t, runner.NewGame(archenet.SendOnChange()), steady, 1)
	c := m.Clients[0]
	c.SetInput(runner.Input{X: 1})
	m.Play(time.Second)
	before, from := c.Stats(), serverX(m, c)

	m.Play(5 * time.Second)

	assert.EqualValues(t, 50, c.Stats().PacketsSent-before.PacketsSent)
	assert.EqualValues(t, 150, c.Stats().Confirmed-before.Confirmed)
	assert.Zero(t, c.Stats().Mispredictions)
	assert.InDelta(t, 5*runner.Speed, serverX(m, c)-from, 0.01)
}

func TestReleaseArrivesThoughItsPacketsAreLost(t *testing.T) {
	inBothWays(t, steady, func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input]) {
		c.SetInput(runner.Input{X: 1})
		m.Play(time.Second)

		c.SetInput(runner.Input{})
		c.Shaper.SetOutage(true)
		m.Play(200 * time.Millisecond)
		c.Shaper.SetOutage(false)
		m.Rest()

		// The runner overshoots by the outage, less the input's margin.
		assert.InDelta(t, 1.2*runner.Speed, serverX(m, c), 0.2)
	})
}

func TestSilentClientStopsAfterASecond(t *testing.T) {
	inBothWays(t, steady, func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input]) {
		c.SetInput(runner.Input{X: 1})
		m.Play(time.Second)
		from := serverX(m, c)

		c.Stalled = true
		m.Play(3 * time.Second)

		assert.InDelta(t, runner.Speed, serverX(m, c)-from, 1)
	})
}

func TestClientWhoseClockRunsTwiceAsFastMovesNoFaster(t *testing.T) {
	inBothWays(t, steady, func(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input]) {
		c.Drift = 1
		c.SetInput(runner.Input{X: 1})
		m.Play(time.Second)
		from := serverX(m, c)

		m.Play(5 * time.Second)

		assert.InDelta(t, 5*runner.Speed, serverX(m, c)-from, 0.01)
	})
}

func TestInputSteersOnlyWhatThePlayerOwns(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), steady, 2)
	c, other := m.Clients[0], m.Clients[1]
	spectator, err := m.Join(archenet.ClientConfig{Spectator: true})
	require.NoError(t, err)
	require.NoError(t, m.Start())
	// A packet names no entity, so a client's claim to one never leaves its own world.
	archenet.Set(c.World, m.Copy(c, m.Body(other)), archenet.Owner{Player: c.Player()})

	c.SetInput(runner.Input{X: 1})
	spectator.SetInput(runner.Input{X: 1, Jump: true})
	m.Play(time.Second)
	m.Rest()

	assert.InDelta(t, runner.Speed, serverX(m, c), 0.01)
	assert.Zero(t, serverX(m, other))
	assert.Equal(t, [2]int32{}, jumps(m, other))
}

func TestInputDelayTradesLagForShorterRollbacks(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), steady, 1)
	prompt := m.Clients[0]
	delayed, err := m.Join(archenet.ClientConfig{InputDelay: 3})
	require.NoError(t, err)
	m.Play(2 * time.Second)

	delayed.SetInput(runner.Input{X: 1, Jump: true})
	m.Play(3 * time.Second / 60)
	assert.Equal(t, [2]int32{}, jumps(m, delayed))
	require.NoError(t, m.Step())
	assert.Equal(t, [2]int32{0, 1}, jumps(m, delayed))
	m.Play(time.Second)

	assert.EqualValues(t, 3, prompt.Tick()-delayed.Tick())
	assert.Equal(t, [2]int32{1, 1}, jumps(m, delayed))
	assert.Zero(t, delayed.Stats().Mispredictions)
}

func TestSlowMachineSimulatesNoMoreThanItsCapAndStillPlays(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), steady, 0)
	c, err := m.Join(archenet.ClientConfig{MaxTicksPerFrame: 3})
	require.NoError(t, err)
	m.Play(2 * time.Second)
	c.SetInput(runner.Input{X: 1, Jump: true})

	for range 30 {
		c.Stalled = true
		m.Play(9 * time.Second / 60)
		c.Stalled = false
		before := c.Stats().PredictedTicks
		require.NoError(t, m.Step())
		require.LessOrEqual(t, c.Stats().PredictedTicks-before, int64(3))
	}

	assert.InDelta(t, 5*runner.Speed, serverX(m, c), 3)
	m.Rest()
	assert.Equal(t, [2]int32{1, 1}, jumps(m, c))
}

func TestInputMayBeEmptyOrReferToAnEntity(t *testing.T) {
	type Aim struct{ Target ecs.Entity }
	m, err := nettest.New(archenet.NewGame[Aim](), steady)
	require.NoError(t, err)
	body, target := m.World.NewEntity(), m.World.NewEntity(ecs.ComponentID[archenet.Networked](m.World))
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, body) })
	c, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, m.Start())
	c.SetInput(Aim{c.Entity(archenet.Get[archenet.Networked](m.World, target).ID)})
	require.NoError(t, m.Run(time.Second))
	assert.Equal(t, &Aim{target}, archenet.Get[Aim](m.World, body))

	empty, err := nettest.New(archenet.NewGame[struct{}](), steady)
	require.NoError(t, err)
	empty.Server.OnJoin(func(p archenet.Player) { empty.Server.Own(p, empty.World.NewEntity()) })
	_, err = empty.Join()
	require.NoError(t, err)
	assert.NoError(t, empty.Converge(time.Second))
}
