package clock

import "math"

const (
	// maxSlew is how much faster or slower than real time a clock may run to catch up.
	maxSlew = 0.1
	// lateShare is the share of inputs that loss may make late.
	lateShare = 0.005
	// leastMargin covers what the samples have not shown yet.
	leastMargin = 0.25
	maxRepeats  = 6
)

// offset follows a target gently, and jumps only when it is far off.
type offset struct {
	value float64
	set   bool
}

func (o *offset) follow(target, elapsed, jump float64) {
	gap := target - o.value
	if !o.set || math.Abs(gap) > jump {
		o.value, o.set = target, true
		return
	}
	o.value += max(-maxSlew*elapsed, min(maxSlew*elapsed, gap))
}

// Clock says which tick a client should be simulating, and which it should be drawing watched entities at.
type Clock struct {
	// UpLoss and DownLoss are the shares of packets lost each way.
	UpLoss, DownLoss float64

	interval, inputDelay, jump float64
	// up is the server's time at a packet's arrival, less ours at its sending. down is our time at a snapshot's arrival, less its tick.
	up, down Line
	// frame is a recent long time between updates.
	frame, now      float64
	lead, view      offset
	measured, ready bool
}

// New returns the clock of a client that is sent a snapshot every interval ticks, and delays its input by inputDelay.
func New(tickRate, interval, inputDelay int) *Clock {
	jump := max(4, float64(tickRate)/4)
	return &Clock{
		interval: float64(interval), inputDelay: float64(inputDelay), jump: jump,
		up: Line{Jump: jump}, down: Line{Jump: jump},
	}
}

// Guess is an [Clock.Echo] that may be too late. It lets play begin, and is forgotten at the first real one.
func (c *Clock) Guess(sent, arrived float64) {
	if !c.up.Ready() {
		c.up.Add(sent, arrived-sent)
	}
}

// Echo takes the server's report that a packet sent at our time sent came at its time arrived.
func (c *Clock) Echo(sent, arrived float64) {
	if !c.measured {
		c.measured, c.up, c.lead.set = true, Line{Jump: c.jump}, false
	}
	c.up.Add(sent, arrived-sent)
}

// Measured reports whether there has been an echo.
func (c *Clock) Measured() bool { return c.measured }

// Snapshot takes the arrival of a snapshot.
func (c *Clock) Snapshot(now float64, tick int64) { c.down.Add(now, now-float64(tick)) }

// Ready reports whether the clock can tell the time.
func (c *Clock) Ready() bool { return c.ready }

// Update moves the clock on to now.
func (c *Clock) Update(now float64) {
	// A stall is not a frame rate.
	const longestFrame, frameDecay = 4, 0.02
	elapsed := max(0, now-c.now)
	c.now = now
	c.frame -= (c.frame - min(elapsed, c.frame)) * frameDecay
	if elapsed < c.jump {
		c.frame = max(c.frame, min(elapsed, longestFrame))
	}
	if !c.down.Ready() {
		return
	}
	newest := -c.down.At(now)
	c.view.follow(newest-c.wantedDelay(), elapsed, 2*c.jump)
	if c.up.Ready() {
		// A tick's input leaves on the first frame after it is due, and may need repeating.
		inTime := c.up.At(now) + c.up.Spread() + max(c.frame+repeats(c.UpLoss), min(c.frame, 1)+leastMargin)
		// However long the input delay, the present must stay ahead of the snapshots.
		ahead := newest + c.down.Spread() + c.frame + leastMargin
		c.lead.follow(max(inTime-c.inputDelay, ahead), elapsed, c.jump)
		c.ready = true
	}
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
	return c.interval*(2+min(2, 5*c.DownLoss)) + c.down.Spread()
}

// Present returns the tick that should have been simulated by now, with its fraction.
func (c *Clock) Present(now float64) float64 { return now + c.lead.value }

// Arrival returns the server's time by which a packet sent now nearly always comes.
func (c *Clock) Arrival(now float64) float64 { return now + c.up.At(now) + c.up.Spread() }

// View returns the tick at which watched entities should be drawn now.
func (c *Clock) View(now float64) float64 { return now + c.view.value }

// Delay returns how far the view is behind a snapshot that is arriving.
func (c *Clock) Delay() float64 {
	if !c.view.set {
		return 0
	}
	return -c.down.At(c.now) - c.view.value
}
