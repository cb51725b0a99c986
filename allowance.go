package archenet

import (
	"fmt"
	"time"
)

const (
	// allowanceSeconds is how much of a rate may be spent at once.
	allowanceSeconds = 10
	// badDatagramRate is far above what an honest peer's stragglers reach: the transport has already dropped
	// whatever somebody else forged or damaged.
	badDatagramRate = 10
)

// allowance limits how often something may happen. The zero value has spent nothing.
type allowance struct {
	spent float64
	at    time.Time
}

// spend reports whether one more is within the rate.
func (a *allowance) spend(now time.Time, perSecond int) bool {
	rate := float64(perSecond)
	a.spent, a.at = max(0, a.spent-rate*now.Sub(a.at).Seconds())+1, now
	return a.spent <= allowanceSeconds*rate
}

// tolerate returns nil if a peer's bad datagram can be skipped, and an error once there have been too many.
func (a *allowance) tolerate(now time.Time, bad error) error {
	if a.spend(now, badDatagramRate) {
		return nil
	}
	return fmt.Errorf("too many bad datagrams; the last: %v", bad)
}
