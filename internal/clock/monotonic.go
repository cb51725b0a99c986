package clock

import "time"

const (
	// maxWobble is the furthest that a caller's time may go back and simply be waited for.
	maxWobble = 50 * time.Millisecond
	// longestFrame tells a slow frame from a clock that was set forward.
	longestFrame = 500 * time.Millisecond
)

// Monotonic turns a caller's time into one that never goes back, and runs on if the caller's clock is set back.
// Until that happens the two are the same. The zero value is ready.
type Monotonic struct {
	now     time.Time
	started bool
	// shift is added to the caller's time. lastSetBack is the newest part of it.
	shift, lastSetBack time.Duration
}

// Advance takes the caller's time, and returns the monotonic one.
func (m *Monotonic) Advance(caller time.Time) time.Time {
	if !m.started {
		m.now, m.started = caller, true
	}
	switch elapsed := m.Convert(caller).Sub(m.now); {
	case elapsed < -maxWobble:
		m.shift, m.lastSetBack = m.shift-elapsed, -elapsed
	case m.lastSetBack > longestFrame && elapsed >= m.lastSetBack && elapsed < m.lastSetBack+longestFrame:
		// A jump forward by the size of the last set-back undoes it. Counted as time, it would make every peer seem silent.
		m.shift, m.lastSetBack = m.shift-m.lastSetBack, 0
	}
	if next := m.Convert(caller); next.After(m.now) {
		m.now = next
	}
	return m.now
}

// Convert returns a caller's time as a monotonic one, and changes nothing. The result may be in the past.
func (m *Monotonic) Convert(caller time.Time) time.Time { return caller.Add(m.shift) }
