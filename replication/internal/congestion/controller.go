// Package congestion sets how many bytes a second one client may be sent. It sees only round trips and byte counts, and
// knows nothing of what is sent.
package congestion

import (
	"slices"
	"time"
)

const (
	// congestedDelay is how much queueing makes the rate back off. Loss never does: it may be random.
	congestedDelay = 60 * time.Millisecond
	backOff        = 0.7
	// recovery is the fraction of the rate regained each second.
	recovery = 0.5
	// minRate is the floor for backing off, in bytes a second.
	minRate = 4000
	// baseWindow is how long the least round trip is remembered, so that a longer route is accepted in the end.
	baseWindow = 8 * time.Second
)

// Controller measures a client's round trip, and sets how much it may be sent. Start with [Controller.SetLimit]. Call
// [Controller.Measure] for each ack, and [Controller.Grant] and then [Controller.Spend] for each snapshot.
type Controller struct {
	roundTrip, deviation time.Duration
	// recent holds the last few round trips. Jitter raises only some of them; a queue raises all.
	recent  [6]time.Duration
	samples int
	// least is the least round trip of this window and of the one before.
	least       [2]time.Duration
	windowStart time.Time
	congested   bool
	backedOff   time.Time

	limit, rate float64
	// used is the recent rate of sending, and credit the bytes that may go now.
	used, credit float64
}

// RoundTrip returns the smoothed round trip and its mean deviation.
func (c *Controller) RoundTrip() (mean, deviation time.Duration) { return c.roundTrip, c.deviation }

// Rate returns the bytes a second that may be sent now.
func (c *Controller) Rate() float64 { return c.rate }

// Limit returns the highest rate allowed.
func (c *Controller) Limit() float64 { return c.limit }

// SetLimit sets the highest rate allowed, in bytes a second, and starts again from that rate.
func (c *Controller) SetLimit(limit float64) { c.limit, c.rate = limit, limit }

// Measure takes one sample of the round trip, and cuts the rate if the recent samples show a queue.
func (c *Controller) Measure(now time.Time, sample time.Duration) {
	sample = max(0, sample)
	if c.samples == 0 {
		c.roundTrip, c.deviation, c.least, c.windowStart = sample, sample/4, [2]time.Duration{sample, sample}, now
	}
	c.deviation += ((sample - c.roundTrip).Abs() - c.deviation) / 8
	c.roundTrip += (sample - c.roundTrip) / 8
	c.recent[c.samples%len(c.recent)] = sample
	c.samples++
	if now.Sub(c.windowStart) > baseWindow {
		c.least, c.windowStart = [2]time.Duration{sample, c.least[0]}, now
	}
	c.least[0] = min(c.least[0], sample)

	current := slices.Min(c.recent[:])
	c.congested = current-min(c.least[0], c.least[1]) > congestedDelay
	// After a cut, wait until its effect can have reached the samples before cutting again.
	if c.congested && now.Sub(c.backedOff) > current+200*time.Millisecond {
		c.rate, c.backedOff = min(c.limit, max(minRate, backOff*min(c.rate, c.used))), now
	}
}

// Grant returns the bytes that a snapshot may take, when one goes every interval seconds.
func (c *Controller) Grant(interval float64) int {
	if !c.congested {
		c.rate = min(c.limit, c.rate*(1+recovery*interval))
	}
	allowance := c.rate * interval
	// Unused credit carries over, up to half a snapshot's allowance. Debt carries over, up to one second's.
	c.credit = max(-c.rate, min(c.credit, allowance/2)) + allowance
	return int(c.credit)
}

// Spend records the bytes that the snapshot took. Call it once after each [Controller.Grant].
func (c *Controller) Spend(bytes int, interval float64) {
	c.credit -= float64(bytes)
	c.used += (float64(bytes)/interval - c.used) / 8
}
