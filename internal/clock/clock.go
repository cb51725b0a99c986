package clock

import "math"

const (
	// lateShare is the share of inputs that loss may make late.
	lateShare = 0.005
	// minMargin covers the jitter that the samples have not shown yet.
	minMargin = 0.25
	// maxRepeats bounds the ticks by which loss makes an input leave sooner.
	maxRepeats = 6

	// minStepSeconds is the smallest change of delay that counts as a step, where ticks and frames are shorter.
	minStepSeconds = 0.025
	// recoverySeconds is how long a clock takes to follow a step that it does not jump over.
	recoverySeconds = 0.25
	// largeStepSeconds is a rise of delay that makes so many inputs late that the present jumps forward at once.
	largeStepSeconds = 0.05
)

// Clock says which tick a client should be simulating, and at which it should be drawing watched entities.
// All its times are in ticks. Those called now or sent are by the client's own clock. A step is a sudden, lasting change of a delay.
type Clock struct {
	// UpLoss and DownLoss are the shares of packets lost each way.
	UpLoss, DownLoss float64

	// second is the ticks in a second, and interval those from one snapshot to the next.
	second, interval float64
	delay            inputDelay
	// maxGap is the error beyond which the present or the view jumps.
	maxGap float64

	// up follows the server's time at a packet's arrival, less ours at its sending.
	// down follows our time at a snapshot's arrival, less its tick. So their sum is the round trip.
	up, down trend
	// lastEcho is up's sample of the newest packet to be echoed.
	lastEcho sample
	// presumedUp stands in for up after a large rise of down, until a packet sent after presumedUp.at is echoed.
	presumedUp sample
	presumesUp bool
	// recoveryEnd is until when the clock hurries, after a step.
	recoveryEnd float64

	// newestTick is the newest that the server has sent any state of.
	newestTick int64
	// lastSnapshot is the tick of down's newest sample. cameLate is whether the view time had passed it by then.
	lastSnapshot int64
	cameLate     bool

	// rescaledAt is when ticks last changed their length.
	rescaledAt float64

	now float64
	// frame is the longest of the recent times between updates.
	frame         float64
	present, view offset
	measured      bool
	ready         bool
}

// New returns the clock of a client that is sent a snapshot every interval ticks, and delays its input by so many.
func New(tickRate, interval, delayTicks int) *Clock {
	second, delay := float64(tickRate), float64(delayTicks)
	c := &Clock{second: second, interval: float64(interval), maxGap: max(4, second/4)}
	c.delay = inputDelay{least: delay, most: delay, ticks: delay}
	c.up, c.down = c.newTrend(), c.newTrend()
	return c
}

func (c *Clock) newTrend() trend {
	return trend{second: c.second, minStep: c.minStep(), maxJitter: c.maxGap}
}

// minStep is more than a tick and more than a frame, since arrivals are only timed that finely.
func (c *Clock) minStep() float64 { return max(minStepSeconds*c.second, max(1, c.frame)+minMargin) }

// ProvisionalEcho is a [Clock.Echo] whose arrival may be overstated. It lets play begin, and is forgotten at the first real one.
func (c *Clock) ProvisionalEcho(sent, arrived float64) {
	if !c.up.hasSamples() {
		c.up.add(sent, arrived-sent)
	}
}

// Echo records when a packet was sent, by the client's clock, and when it arrived, by the server's.
func (c *Clock) Echo(sent, arrived float64) {
	switch {
	case sent < c.rescaledAt:
		return
	case !c.measured:
		// The present slews from where the provisional echo put it. A jump would draw predicted entities stepping back.
		c.measured, c.up = true, c.newTrend()
	case sent < c.lastEcho.at-c.up.minStep:
		// Later packets overtook this one, so it tells of the link as it used to be.
		return
	}
	c.lastEcho = sample{max(sent, c.lastEcho.at), arrived - sent}
	if c.up.add(sent, arrived-sent) != 0 {
		c.beginRecovery()
	}
	if sent >= c.presumedUp.at && len(c.up.outliers) == 0 {
		c.presumesUp = false
	}
}

// Measured reports whether there has been an echo.
func (c *Clock) Measured() bool { return c.measured }

// Heard notes that the server has sent some state of a tick.
func (c *Clock) Heard(tick int64) { c.newestTick = max(c.newestTick, tick) }

// Snapshot takes the arrival of a snapshot's first packet.
func (c *Clock) Snapshot(now float64, tick int64) {
	c.Heard(tick)
	if tick < c.lastSnapshot {
		return
	}
	c.lastSnapshot, c.cameLate = tick, c.view.isSet && now+c.view.value > float64(tick)
	step := c.down.add(now, now-float64(tick))
	if step == 0 {
		return
	}
	c.beginRecovery()
	if c.measured {
		c.anticipateUp(now, step)
	}
}

// anticipateUp adjusts the uplink's trend after the downlink's has stepped. Its own samples would take another round trip to show that.
func (c *Clock) anticipateUp(now, downStep float64) {
	hasStepped := c.up.lastStep.value != 0 && c.lastEcho.at-c.up.lastStep.at < c.second
	upChange := c.up.residual(c.lastEcho)
	switch rise := downStep + min(0, upChange); {
	case len(c.up.outliers) > 0 && math.Abs(downStep+upChange) < c.up.tolerance()+c.down.tolerance() && downStep > c.maxGap:
		// The round trip is as it was, so the server has stood still.
		c.up.shift(c.lastEcho.at, -downStep)
		c.lastEcho.value = c.up.usual(c.lastEcho.at)
	case rise > largeStepSeconds*c.second && !hasStepped:
		// A link that slows down mostly does so both ways.
		c.presumedUp, c.presumesUp = sample{now, c.up.highest(now) + rise}, true
	}
}

// Rescale says that ticks now come ratio times as fast, as the snapshot of a tick has just told. The link is as it was, so
// each of its delays is that many times as many ticks.
func (c *Clock) Rescale(now float64, tick int64, ratio float64) {
	roundTrip, down := ratio*(c.up.usual(now)+c.down.usual(now)), now-float64(tick)
	c.second, c.frame, c.rescaledAt = c.second*ratio, c.frame*ratio, now
	c.maxGap = max(4, c.second/4)
	c.down.rescale(now, down, ratio, c.maxGap)
	c.up.rescale(now, roundTrip-down, ratio, c.maxGap)
	c.lastEcho, c.presumesUp, c.present = sample{now, roundTrip - down}, false, offset{}
	c.now = now
	c.beginRecovery()
	c.Update(now)
}

func (c *Clock) beginRecovery() { c.recoveryEnd = c.now + c.second/2 }

// Ready reports whether the clock can tell the time.
func (c *Clock) Ready() bool { return c.ready }

// Update moves the clock on to now.
func (c *Clock) Update(now float64) {
	elapsed := max(0, now-c.now)
	c.now = now
	c.measureFrame(elapsed)
	if !c.down.hasSamples() {
		return
	}
	deadline, viewMaxGap := math.Inf(1), 2*c.maxGap
	if now < c.recoveryEnd {
		deadline, viewMaxGap = recoverySeconds*c.second, c.second/4
	}
	arriving := -c.down.usual(now)
	c.view.follow(arriving-c.wantedDelay(), elapsed, deadline, viewMaxGap)
	if !c.up.hasSamples() {
		return
	}

	// A tick's input leaves on the first frame after it is due, and may need repeating.
	inTime := c.upDelay(now) + max(c.frame+repeats(c.UpLoss), min(c.frame, 1)+minMargin)
	// However long the input delay, the present must stay ahead of the snapshots.
	aheadOfSnapshots := arriving + c.down.spread + c.frame + minMargin
	// The delay changes by a tick a second, at the cost of the present alone.
	c.present.value -= c.delay.follow(inTime-aheadOfSnapshots, elapsed/c.second)
	target, maxGap := max(inTime-c.delay.ticks, aheadOfSnapshots), c.maxGap
	if c.present.value+c.delay.ticks < c.upDelay(now)+min(c.frame, 1) {
		// The margin is used up, so inputs are late until this gap is closed.
		deadline, maxGap = recoverySeconds*c.second, largeStepSeconds*c.second
	}
	c.present.follow(target, elapsed, deadline, maxGap)
	c.ready = true
}

// measureFrame lets frame rise at once and fall slowly. A stall says nothing of the frame rate.
func (c *Clock) measureFrame(elapsed float64) {
	const maxFrameTicks, decay = 4, 0.02
	c.frame -= (c.frame - min(elapsed, c.frame)) * decay
	if elapsed < c.maxGap {
		c.frame = max(c.frame, min(elapsed, maxFrameTicks))
	}
	c.up.minStep, c.down.minStep = c.minStep(), c.minStep()
}

// upDelay is the server's time by which a packet sent now nearly always comes, less now.
func (c *Clock) upDelay(now float64) float64 {
	if c.presumesUp {
		return max(c.up.highest(now), c.presumedUp.value)
	}
	return c.up.highest(now)
}

// repeats is how many more ticks an input needs, so that losing every copy is rare.
func repeats(loss float64) float64 {
	if loss <= lateShare {
		return 0
	}
	return min(maxRepeats, math.Log(lateShare)/math.Log(min(loss, 0.9))-1)
}

// wantedDelay covers the wait for the next snapshot, one lost, more on a lossy link, and the jitter.
func (c *Clock) wantedDelay() float64 {
	return c.interval*(2+min(2, 5*c.DownLoss)) + c.down.spread
}

// Present returns the tick that should have been simulated by now, with its fraction.
func (c *Clock) Present(now float64) float64 { return now + c.present.value }

// Lead returns how far the present is ahead of the newest snapshot just before the next one comes, if none is lost.
func (c *Clock) Lead() float64 {
	return c.present.value + c.down.usual(c.now) + c.down.spread + c.interval
}

// Arrival returns the server's time by which a packet sent now nearly always comes.
func (c *Clock) Arrival(now float64) float64 { return now + c.upDelay(now) }

// View returns the tick at which watched entities should be drawn now. After a step of the delay the result may go back, and
// the caller must then stay at the later tick. To keep that pause short, the result is never more than maxExtrapolation past the
// newest snapshot, however long the server is silent.
func (c *Clock) View(now, maxExtrapolation float64) float64 {
	if c.cameLate {
		// Snapshots are coming, but later than they did. To run ahead of them would only lengthen the wait.
		maxExtrapolation = 0
	}
	return min(now+c.view.value, float64(c.newestTick)+maxExtrapolation)
}

// Delay returns how far the view is behind a snapshot that is arriving.
func (c *Clock) Delay() float64 {
	if !c.view.isSet {
		return 0
	}
	return -c.down.usual(c.now) - c.view.value
}
