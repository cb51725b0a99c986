package client

import (
	"time"

	"github.com/archenet/archenet/internal/clock"
)

// Timing is a client's sense of time. A local time is the client's own clock, in ticks since its first frame.
type Timing struct {
	// Clock turns a local time into the server's.
	Clock *clock.Clock
	// Monotonic turns the caller's time into one that never goes back.
	Monotonic clock.Monotonic
	// SnapshotTick is that of the newest snapshot to be reconciled against.
	SnapshotTick int64

	tickLength, snapshotInterval time.Duration
	arrived                      arrivedSnapshots
	// now is the time of this frame, which never goes back, and local is the same as a local time.
	now, origin time.Time
	local       float64
}

// NewTiming returns the timing of a client that has yet to run a frame.
func NewTiming(tickRate, snapshotInterval, inputDelay int) *Timing {
	tickLength := time.Second / time.Duration(tickRate)
	return &Timing{
		Clock:      clock.New(tickRate, snapshotInterval, inputDelay),
		tickLength: tickLength, snapshotInterval: time.Duration(snapshotInterval) * tickLength,
	}
}

func (t *Timing) beginFrame(now time.Time) {
	t.now = t.Monotonic.Advance(now)
	if t.origin.IsZero() {
		t.origin = t.now
	}
	t.local = t.localAt(t.now)
}

func (t *Timing) localAt(now time.Time) float64 { return t.InTicks(now.Sub(t.origin)) }

// InTicks converts a duration to ticks.
func (t *Timing) InTicks(d time.Duration) float64 { return float64(d) / float64(t.tickLength) }

// InTime converts ticks to a duration.
func (t *Timing) InTime(ticks float64) time.Duration {
	return time.Duration(ticks * float64(t.tickLength))
}
