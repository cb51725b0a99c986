package replication

import (
	"slices"
	"time"
)

const (
	// congestedDelay is how much queueing makes the rate back off. Loss never does: it may be random.
	congestedDelay = 60 * time.Millisecond
	backOff        = 0.7
	// recovery is the share of the rate regained each second.
	recovery = 0.5
	// minRate is the floor for backing off, in bytes a second.
	minRate = 4000
	// baseWindow is how long the least round trip is remembered, so that a longer route is accepted in the end.
	baseWindow = 8 * time.Second
)

// pace measures a client's round trip, and sets how much it may be sent.
type pace struct {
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

func (p *pace) setLimit(limit float64) { p.limit, p.rate = limit, limit }

func (p *pace) measure(now time.Time, sample time.Duration) {
	sample = max(0, sample)
	if p.samples == 0 {
		p.roundTrip, p.deviation, p.least, p.windowStart = sample, sample/4, [2]time.Duration{sample, sample}, now
	}
	p.deviation += ((sample - p.roundTrip).Abs() - p.deviation) / 8
	p.roundTrip += (sample - p.roundTrip) / 8
	p.recent[p.samples%len(p.recent)] = sample
	p.samples++
	if now.Sub(p.windowStart) > baseWindow {
		p.least, p.windowStart = [2]time.Duration{sample, p.least[0]}, now
	}
	p.least[0] = min(p.least[0], sample)

	current := slices.Min(p.recent[:])
	p.congested = current-min(p.least[0], p.least[1]) > congestedDelay
	// The last cut must have had time to show.
	if p.congested && now.Sub(p.backedOff) > current+200*time.Millisecond {
		p.rate, p.backedOff = min(p.limit, max(minRate, backOff*min(p.rate, p.used))), now
	}
}

// grant returns the bytes that a snapshot may take, when one goes every interval seconds.
func (p *pace) grant(interval float64) int {
	if !p.congested {
		p.rate = min(p.limit, p.rate*(1+recovery*interval))
	}
	share := p.rate * interval
	// What one snapshot leaves, the next may use. A debt is forgiven after a second's worth.
	p.credit = max(-p.rate, min(p.credit, share/2)) + share
	return int(p.credit)
}

func (p *pace) spend(bytes int, interval float64) {
	p.credit -= float64(bytes)
	p.used += (float64(bytes)/interval - p.used) / 8
}
