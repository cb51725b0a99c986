package archenet

import (
	"fmt"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
)

// badDatagramRate is far above what an honest peer's stragglers reach: the transport has already dropped
// whatever somebody else forged or damaged.
var badDatagramRate = ratelimit.Rate{PerSecond: 10, Burst: 100}

// tolerate returns nil if a peer's bad datagram can be skipped, and an error once there have been too many.
func tolerate(badDatagrams *ratelimit.Bucket, now time.Time, bad error) error {
	if badDatagrams.Allow(now, badDatagramRate) {
		return nil
	}
	return fmt.Errorf("too many bad datagrams; the last: %v", bad)
}
