package clock

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig drives a clock at one frame a tick, against a server whose time is 1000 ahead.
type rig struct {
	*Clock
	// time is the client's, and delay the link's each way.
	time, delay float64
}

func newRig(inputDelay int) *rig {
	r := &rig{Clock: New(60, 2, inputDelay), delay: 3}
	r.run(300)
	return r
}

func (r *rig) run(ticks int) {
	for range ticks {
		r.time++
		r.Echo(r.time, r.time+1000+r.delay)
		r.Snapshot(r.time, int64(r.time+1000-r.delay))
		r.Update(r.time)
	}
}

// ahead is how far the present is ahead of the server's.
func (r *rig) ahead() float64 { return r.Present(r.time) - r.time - 1000 }

func TestPresentLeadsByTheDelayAFrameAndAMargin(t *testing.T) {
	r := newRig(0)

	assert.InDelta(t, 3+1+minMargin, r.ahead(), 1e-6)
	assert.InDelta(t, 1000+r.time+3, r.Arrival(r.time), 1e-6)
	assert.InDelta(t, 1000+r.time-3-4, r.View(r.time, 0), 1e-6)
	assert.InDelta(t, 4, r.Delay(), 1e-6)
}

func TestLossLengthensTheMarginAndTheViewsDelay(t *testing.T) {
	for loss, want := range map[float64]struct{ repeats, delay float64 }{0.05: {0.77, 4.5}, 0.2: {2.29, 6}, 1: {maxRepeats, 8}} {
		r := newRig(0)
		r.UpLoss, r.DownLoss = loss, loss
		r.run(100)

		assert.InDelta(t, 3+1+want.repeats, r.ahead(), 0.01, loss)
		assert.InDelta(t, want.delay, r.Delay(), 0.01, loss)
	}
}

func TestInputDelayShortensTheLeadButNotBehindTheSnapshots(t *testing.T) {
	assert.InDelta(t, 3+1+minMargin-2, newRig(2).ahead(), 1e-6)
	assert.InDelta(t, -3+1+minMargin, newRig(30).ahead(), 1e-6)
}

func TestPresentFollowsASmallChangeGently(t *testing.T) {
	r := newRig(0)
	r.delay = 4
	for range 400 {
		before := r.ahead()
		r.run(1)
		require.InDelta(t, before, r.ahead(), gentleSlew+1e-9)
	}

	assert.InDelta(t, 4+1+minMargin, r.ahead(), 1e-6)
}

func TestClockFollowsAStepEitherWayInAThirdOfASecond(t *testing.T) {
	r := newRig(0)
	for _, delay := range []float64{8, 40, 30, 3} {
		r.delay = delay
		r.run(120)
		r.delay = delay + 3
		r.run(outliersPerStep + 17)

		assert.InDelta(t, r.delay+1+minMargin, r.ahead(), 1e-6, delay)
		assert.InDelta(t, 1000+r.time-r.delay-4, r.View(r.time, 0), 1e-6, delay)
	}
}

func TestViewRunsOnlySoFarPastASilentServer(t *testing.T) {
	r := newRig(0)
	newest := 1000 + r.time - r.delay

	r.Update(r.time + 600)

	assert.Equal(t, newest+6, r.View(r.time+600, 6))
}

func TestGuessStartsTheClockAndTheFirstEchoReplacesIt(t *testing.T) {
	r := &rig{Clock: New(60, 2, 0), delay: 3}
	r.Snapshot(0, 997)
	r.Update(0)
	require.False(t, r.Ready())

	r.ProvisionalEcho(0, 1010)
	r.Update(0)
	assert.True(t, r.Ready() && !r.Measured())
	assert.InDelta(t, 10+minMargin, r.ahead(), 1e-6)

	r.run(1)
	r.ProvisionalEcho(1, 1030)
	r.run(1)
	assert.True(t, r.Measured())
	assert.InDelta(t, 10+minMargin-2*gentleSlew, r.ahead(), 1e-6, "the present does not step back")
	r.run(60)
	assert.InDelta(t, 3+1+minMargin, r.ahead(), 1e-6)
}

func newTestTrend() trend { return New(60, 2, 0).newTrend() }

func TestTrendFollowsDriftAndMeasuresJitter(t *testing.T) {
	for _, drift := range []float64{-0.02, 0, 0.02} {
		delays, random := newTestTrend(), rand.New(rand.NewPCG(1, 1))
		for now := 0.0; now < 1000; now += 2 {
			delays.add(now, 5+drift*now+2*random.Float64())
		}

		assert.InDelta(t, 6+drift*1000, delays.usual(1000), 0.3, drift)
		assert.InDelta(t, 1, delays.spread, 0.2, drift)
	}
}

func TestTrendKeepsItsJitterAcrossAStep(t *testing.T) {
	delays, random := newTestTrend(), rand.New(rand.NewPCG(1, 1))
	for now := range 200 {
		delays.add(float64(now), 5+2*random.Float64())
	}

	for now := range outliersPerStep {
		delays.add(float64(200+now), 15+2*random.Float64())
	}

	assert.InDelta(t, 16, delays.usual(203), 0.7)
	assert.InDelta(t, 1, delays.spread, 0.2)
}

func TestTrendIgnoresOneLateSampleAndAQueueThatDrains(t *testing.T) {
	delays := newTestTrend()
	for now := range 90 {
		delays.add(float64(now), 5+map[int]float64{45: 8, 60: 600, 61: 300, 62: 100}[now])
	}

	assert.InDelta(t, 5, delays.usual(90), 0.15)
	assert.Zero(t, delays.spread)
}

func TestSpikesThatRecurCountAsJitter(t *testing.T) {
	delays, steps := newTestTrend(), 0
	for now := 0; now < 1200; now += 2 {
		delay := 5.0
		if now%60 >= 48 {
			delay += 6
		}
		if delays.add(float64(now), delay) != 0 {
			steps++
		}
	}

	assert.Equal(t, 2, steps, "only the first spike is a step up and a step down")
	assert.InDelta(t, 11, delays.highest(1200), 1)
}

func TestMonotonicRunsOnWhenTheCallersClockIsSetBack(t *testing.T) {
	const ms = time.Millisecond
	var monotonic Monotonic
	start := time.Unix(1e9, 0)
	for _, step := range []struct{ caller, want time.Duration }{
		{0, 0}, {20 * ms, 20 * ms},
		{10 * ms, 20 * ms}, {30 * ms, 30 * ms}, // a wobble is waited for
		{-time.Hour, 30 * ms}, {-time.Hour + 10*ms, 40 * ms}, // set back
		{50 * ms, 50 * ms},                                                             // put right
		{time.Minute, time.Minute},                                                     // a stall
		{time.Minute - 60*ms, time.Minute}, {time.Minute + 10*ms, time.Minute + 70*ms}, // a slow frame undoes no set-back
	} {
		assert.Equal(t, step.want, monotonic.Advance(start.Add(step.caller)).Sub(start), step.caller)
	}
}

func TestRoundTripFollowsAStepAndASilenceButNotOneLateAnswer(t *testing.T) {
	const ms = time.Millisecond
	var roundTrip RoundTrip
	now := time.Unix(1e9, 0)
	answer := func(samples ...time.Duration) time.Duration {
		for _, sample := range samples {
			now = now.Add(33 * ms)
			roundTrip.Answered(now, sample)
		}
		return roundTrip.Current(now, 33*ms)
	}

	assert.Equal(t, 50*ms, answer(50*ms, 50*ms, 5000*ms, 50*ms))
	assert.Equal(t, 800*ms, answer(800*ms, 800*ms, 800*ms))
	assert.Equal(t, 50*ms, answer(50*ms, 50*ms, 50*ms))
	roundTrip.Sent(now)
	assert.Equal(t, 50*ms, roundTrip.Current(now.Add(300*ms), 33*ms))
	assert.Equal(t, 2000*ms, roundTrip.Current(now.Add(2000*ms), 33*ms))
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
