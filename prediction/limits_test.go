package prediction_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

func TestInputDelayTradesLagForShorterRollbacks(t *testing.T) {
	measure := func(delay int) (lag, rollback int64) {
		m := newMatch(t, newGame(), roundTrip150ms)
		c := m.join(archenet.ClientConfig{InputDelay: delay})
		wrong, pressed := countMispredictions(c), c.Tick()
		c.SetInput(Input{X: 1})
		m.until(func() bool { return xOf(c.World, m.ownCopy(c)) > 0 })
		lag = c.Tick() - pressed
		m.play(time.Second)
		require.Zero(t, wrong())

		before := c.Stats().ResimulatedTicks
		m.shove(m.body(c), 1)
		m.rest()
		require.EqualValues(t, 1, wrong())
		return lag, c.Stats().ResimulatedTicks - before
	}
	lag, rollback := measure(0)
	delayedLag, delayedRollback := measure(4)
	assert.Equal(t, []int64{1, 5}, []int64{lag, delayedLag})
	assert.Equal(t, rollback-4, delayedRollback)
}

func TestAnInputDelayLongerThanTheLinkStillPredicts(t *testing.T) {
	m := newMatch(t, boltGame(5), nettest.Config{})
	m.build = addGun
	c := m.join(archenet.ClientConfig{InputDelay: 30})
	h := countHooks(t, c)
	wrong := countMispredictions(c)
	c.SetInput(Input{X: 1})
	press(c, 0)
	m.frames(60)
	m.rest()
	assert.Equal(t, float32(60*stepPerTick), xOf(c.World, m.ownCopy(c)))
	assert.Len(t, h.appeared, 1)
	assert.Zero(t, wrong())
}

func TestTheTickCapBoundsNewTicksButNotAResimulation(t *testing.T) {
	m := newMatch(t, newGame(), roundTrip150ms)
	c := m.join(archenet.ClientConfig{MaxTicksPerFrame: 3})
	lead := c.Tick() - m.Server.Tick()
	c.Stalled = true
	m.frames(4)
	c.Stalled = false
	var ticks []int64
	last := c.Tick()
	m.frames(3, func() { ticks, last = append(ticks, c.Tick()-last), c.Tick() })
	assert.Equal(t, []int64{3, 3, 1}, ticks)

	m.play(time.Second)
	before := c.Stats()
	m.shove(m.body(c), 1)
	m.until(func() bool { return c.Stats().Mispredictions > before.Mispredictions })
	assert.Equal(t, c.Stats().Lead-1, c.Stats().ResimulatedTicks-before.ResimulatedTicks)
	assert.Greater(t, c.Stats().Lead, lead)
	assert.Greater(t, lead, int64(3))
}

func TestAMachineTooSlowForTheCapNeverSpirals(t *testing.T) {
	m := newMatch(t, newGame(), roundTrip100ms)
	c := m.join(archenet.ClientConfig{MaxTicksPerFrame: 4})
	c.SetInput(Input{X: 1})
	for range 100 {
		before := c.Stats()
		c.Stalled = true
		m.frames(9)
		c.Stalled = false
		m.frames(1)
		after := c.Stats()
		require.LessOrEqual(t, after.PredictedTicks-before.PredictedTicks, int64(4))
		require.LessOrEqual(t, after.ResimulatedTicks-before.ResimulatedTicks, int64(10))
		require.InDelta(t, m.Server.Tick(), c.Tick(), 10)
	}
	assert.Greater(t, xOf(m.World, m.body(c)), float32(900*stepPerTick), "the player's input still arrives")
	m.rest()
}

func TestHistoryHoldsItsDepthAndNoMore(t *testing.T) {
	m := newMatch(t, newGame(), roundTrip100ms)
	c := m.join(archenet.ClientConfig{HistoryDepth: 40})
	c.SetInput(Input{X: 1})
	m.frames(100)
	own := m.ownCopy(c)
	for age, want := range map[int64]bool{-1: false, 0: true, 40: true, 41: false, 1000: false} {
		position, held := archenet.PredictedAt[Position](c.Client, own, c.Tick()-age)
		require.Equal(t, want, held, "age %d", age)
		require.Equal(t, want, archenet.Get[archenet.History](c.World, own).Has(c.Tick()-age))
		if held {
			require.Equal(t, xOf(c.World, own)-stepPerTick*float32(age), position.X)
		}
	}
}
