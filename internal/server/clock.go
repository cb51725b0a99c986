package server

import (
	"math"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/timeline"
)

// MaxCatchUp is how much lost time a server makes up. Beyond it, the match simply stood still.
const MaxCatchUp = 250 * time.Millisecond

// Clock turns the caller's time into ticks.
type Clock struct {
	// Now is the time of this frame. It never goes back, and runs on if the caller's clock is set back.
	Now time.Time
	// Ticks have been run. Skipped were lost to stalls longer than MaxCatchUp.
	Ticks, Skipped int64

	tick      *ecs.Tick
	timeline  *timeline.Timeline
	monotonic clock.Monotonic
	// rate is how fast network ticks come, as a share of the tick rate.
	rate float64
	// position is Now in network ticks: tick n runs once it has reached n. It was originPosition at the time origin.
	position, originPosition float64
	origin, lastAdvance      time.Time
	started                  bool
}

// NewClock returns a clock that moves tick on.
func NewClock(tick *ecs.Tick, speeds *timeline.Timeline) *Clock {
	return &Clock{tick: tick, timeline: speeds, rate: 1}
}

// SetSpeed changes the speed from the end of the running network tick.
func (c *Clock) SetSpeed(speed float64) {
	netTick := ecs.NetTick(c.tick)
	c.timeline.Add(timeline.Segment{NetTick: netTick, Tick: c.timeline.TickAt(netTick), Speed: speed})
	// Slower ticks would also put off the snapshot that has the news, so they wait for it.
	if c.timeline.Current().Rate() > c.rate {
		c.FollowSpeed()
	}
}

// FollowSpeed has the network's ticks come at the rate of the match's speed.
func (c *Clock) FollowSpeed() {
	rate, netTick := c.timeline.Current().Rate(), float64(ecs.NetTick(c.tick))
	if rate < c.rate {
		// The time since the running tick fell due stays the same in seconds, since clients set their clocks by its snapshot.
		c.position = netTick + (c.position-netTick)*rate/c.rate
	}
	if rate != c.rate {
		c.rate, c.origin, c.originPosition = rate, c.lastAdvance, c.position
	}
}

// NetTickLength is the real time that a network tick takes.
func (c *Clock) NetTickLength() time.Duration {
	return time.Duration(float64(c.tick.Length) / c.rate)
}

// Advance moves the clock to now, which makes ticks due.
func (c *Clock) Advance(now time.Time) {
	c.Wait(now)
	if !c.started {
		// Ticks fall due half way between the calls of a loop at the tick rate, so its jitter never skips or doubles one.
		c.started, c.origin, c.originPosition = true, c.Now, float64(ecs.NetTick(c.tick))+1.5
	}
	c.lastAdvance = c.Now
	c.position = c.originPosition + float64(c.Now.Sub(c.origin))/float64(c.NetTickLength())
	if behind := math.Floor(c.position) - float64(ecs.NetTick(c.tick)+1); behind > max(2, float64(MaxCatchUp/c.NetTickLength())) {
		c.originPosition -= behind
		c.position -= behind
		c.Skipped += int64(behind)
	}
}

// Wait moves the time on to now, and makes no tick due.
func (c *Clock) Wait(now time.Time) { c.Now = c.monotonic.Advance(now) }

// IsPaused reports whether the clock has not been advanced for longer than it would make up.
func (c *Clock) IsPaused() bool { return c.Now.Sub(c.lastAdvance) > MaxCatchUp }

// BeginTick moves on to the next tick, if it is due.
func (c *Clock) BeginTick() bool {
	if c.timeline.EndsNetTick(c.tick) && float64(ecs.NetTick(c.tick)+1) > c.position {
		return false
	}
	c.timeline.Advance(c.tick)
	if !c.timeline.Idle {
		c.Ticks++
	}
	return true
}

// Arrival is the time, in ticks, to note for a packet that is read now. It is never after the next tick.
func (c *Clock) Arrival() float64 { return min(c.position, float64(ecs.NetTick(c.tick)+1)) }
