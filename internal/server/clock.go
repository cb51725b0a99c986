package server

import (
	"math"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/clock"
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
	monotonic clock.Monotonic
	// position is Now in ticks: tick n runs once it has reached n. It was originPosition at the time origin.
	position, originPosition float64
	origin, lastAdvance      time.Time
	started                  bool
}

// NewClock returns a clock that moves tick on.
func NewClock(tick *ecs.Tick) *Clock { return &Clock{tick: tick} }

// Advance moves the clock to now, which makes ticks due.
func (c *Clock) Advance(now time.Time) {
	c.Wait(now)
	if !c.started {
		// Ticks fall due half way between the calls of a loop at the tick rate, so its jitter never skips or doubles one.
		c.started, c.origin, c.originPosition = true, c.Now, float64(c.tick.Number)+1.5
	}
	c.lastAdvance = c.Now
	c.position = c.originPosition + float64(c.Now.Sub(c.origin))/float64(c.tick.Length)
	if behind := math.Floor(c.position) - float64(c.tick.Number+1); behind > max(2, float64(MaxCatchUp/c.tick.Length)) {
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
	if float64(c.tick.Number+1) > c.position {
		return false
	}
	c.tick.Number++
	c.Ticks++
	return true
}

// Arrival is the time, in ticks, to note for a packet that is read now. It is never after the next tick.
func (c *Clock) Arrival() float64 { return min(c.position, float64(c.tick.Number+1)) }
