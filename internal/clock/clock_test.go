package clock

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bench drives a clock at one frame a tick, against a server whose time is 1000 ahead.
type bench struct {
	*Clock
	time, delay float64
}

func newBench(inputDelay int) *bench {
	b := &bench{Clock: New(60, 2, inputDelay), delay: 3}
	b.run(300)
	return b
}

func (b *bench) run(ticks int) {
	for range ticks {
		b.time++
		b.Echo(b.time, b.time+1000+b.delay)
		b.Snapshot(b.time, int64(b.time+1000-b.delay))
		b.Update(b.time)
	}
}

// ahead is how far the present is ahead of the server's.
func (b *bench) ahead() float64 { return b.Present(b.time) - b.time - 1000 }

func TestPresentLeadsByTheDelayAFrameAndAMargin(t *testing.T) {
	b := newBench(0)

	assert.InDelta(t, 3+1+leastMargin, b.ahead(), 1e-6)
	assert.InDelta(t, 1000+b.time+3, b.Arrival(b.time), 1e-6)
	assert.InDelta(t, 1000+b.time-3-4, b.View(b.time), 1e-6)
	assert.InDelta(t, 4, b.Delay(), 1e-6)
}

func TestLossLengthensTheMarginAndTheViewsDelay(t *testing.T) {
	for loss, want := range map[float64]struct{ repeats, delay float64 }{0.05: {0.77, 4.5}, 0.2: {2.29, 6}, 1: {maxRepeats, 8}} {
		b := newBench(0)
		b.UpLoss, b.DownLoss = loss, loss
		b.run(100)

		assert.InDelta(t, 3+1+want.repeats, b.ahead(), 0.01, loss)
		assert.InDelta(t, want.delay, b.Delay(), 0.01, loss)
	}
}

func TestInputDelayShortensTheLeadButNotBehindTheSnapshots(t *testing.T) {
	assert.InDelta(t, 3+1+leastMargin-2, newBench(2).ahead(), 1e-6)
	assert.InDelta(t, -3+1+leastMargin, newBench(30).ahead(), 1e-6)
}

func TestClockSlewsByATenthAtMostAndJumpsOnlyWhenFarOff(t *testing.T) {
	b := newBench(0)
	b.delay = 8
	for range 400 {
		before := b.ahead()
		b.run(1)
		require.InDelta(t, before, b.ahead(), maxSlew+1e-9)
	}
	assert.InDelta(t, 8+1+leastMargin, b.ahead(), 1e-6)

	b.delay = 40
	b.run(strays)
	assert.InDelta(t, 40+1+leastMargin, b.ahead(), 1e-6)
}

func TestGuessStartsTheClockAndTheFirstEchoReplacesIt(t *testing.T) {
	b := &bench{Clock: New(60, 2, 0), delay: 3}
	b.Snapshot(0, 997)
	b.Update(0)
	require.False(t, b.Ready())

	b.Guess(0, 1010)
	b.Update(0)
	assert.True(t, b.Ready() && !b.Measured())
	assert.InDelta(t, 10+leastMargin, b.ahead(), 1e-6)

	b.run(1)
	b.Guess(1, 1030)
	b.run(1)
	assert.True(t, b.Measured())
	assert.InDelta(t, 3+1+leastMargin, b.ahead(), 1e-6)
}

func TestLineFollowsDriftAndMeasuresJitter(t *testing.T) {
	for _, drift := range []float64{-0.02, 0, 0.02} {
		line, random := Line{Jump: 15}, rand.New(rand.NewPCG(1, 1))
		for now := 0.0; now < 1000; now += 2 {
			line.Add(now, 5+drift*now+2*random.Float64())
		}

		assert.InDelta(t, 6+drift*1000, line.At(1000), 0.3, drift)
		assert.InDelta(t, 1, line.Spread(), 0.2, drift)
	}
}

func TestLineIgnoresAHiccupAndAStall(t *testing.T) {
	line := Line{Jump: 15}
	for now := range 90 {
		line.Add(float64(now), 5+map[int]float64{45: 8, 60: 600, 61: 300, 62: 100}[now])
	}

	assert.InDelta(t, 5, line.At(90), 0.15)
	assert.Zero(t, line.Spread())
}

func TestLossIsRecentAndForgetsAnOutage(t *testing.T) {
	var loss Loss
	assert.Zero(t, loss.Share())
	for range 500 {
		loss.Add(5, 4)
	}
	assert.InDelta(t, 0.2, loss.Share(), 0.01)

	for range 2000 {
		// A packet that is overtaken is not lost.
		loss.Add(2, 1)
		loss.Add(0, 1)
	}
	assert.InDelta(t, 0, loss.Share(), 0.005)

	loss.Add(600, 1)
	assert.Less(t, loss.Share(), 0.04)
}
