package client

import (
	"time"

	"github.com/archenet/archenet/internal/clock"
)

// Timing is a client's sense of time. A local time is the client's own clock, in network ticks since its first frame.
type Timing struct {
	// Clock turns a local time into the server's.
	Clock *clock.Clock
	// Monotonic turns the caller's time into one that never goes back.
	Monotonic clock.Monotonic
	// SnapshotTick is that of the newest snapshot to be reconciled against.
	SnapshotTick int64

	// unmeasured is the clock as it was before the first frame.
	unmeasured clock.Clock
	// tickLength is the real time that a network tick takes, at rate times the tick rate.
	tickLength time.Duration
	rate       float64
	// usualLength is that at the tick rate itself, and interval the network ticks from one snapshot to the next.
	usualLength time.Duration
	interval    int64
	arrived     arrivedSnapshots
	// now is the time of this frame, which never goes back, and local is the same as a local time.
	now   time.Time
	local float64
	// origin is the time at which the local time was originLocal.
	origin      time.Time
	originLocal float64
}

// NewTiming returns the timing of a client that has yet to run a frame.
func NewTiming(tickRate, snapshotInterval, inputDelay, maxInputDelay int) *Timing {
	tickLength, c := time.Second/time.Duration(tickRate), clock.New(tickRate, snapshotInterval, inputDelay)
	c.LetInputDelayGrow(maxInputDelay)
	return &Timing{
		Clock: c, unmeasured: *c,
		tickLength: tickLength, rate: 1, usualLength: tickLength, interval: int64(snapshotInterval),
	}
}

func (t *Timing) beginFrame(now time.Time) {
	t.now = t.Monotonic.Advance(now)
	if t.origin.IsZero() {
		t.origin = t.now
	}
	t.local = t.localAt(t.now)
}

func (t *Timing) localAt(now time.Time) float64 { return t.originLocal + t.InTicks(now.Sub(t.origin)) }

// setRate has network ticks come at another share of the tick rate, as the snapshot of a tick has just said.
func (t *Timing) setRate(rate float64, tick int64) {
	t.Clock.Rescale(t.local, tick, rate/t.rate)
	t.origin, t.originLocal = t.now, t.local
	t.rate, t.tickLength = rate, time.Duration(float64(t.usualLength)/rate)
}

// restart forgets all that has been measured.
func (t *Timing) restart() {
	*t.Clock = t.unmeasured
	t.origin, t.originLocal = t.now, t.local
	t.rate, t.tickLength = 1, t.usualLength
}

// InTicks converts a duration to ticks.
func (t *Timing) InTicks(d time.Duration) float64 { return float64(d) / float64(t.tickLength) }

// InTime converts ticks to a duration.
func (t *Timing) InTime(ticks float64) time.Duration {
	return time.Duration(ticks * float64(t.tickLength))
}
