package agones

import "time"

// allocationLag is how long the sidecar may take to hear of an allocation.
const allocationLag = 2 * time.Second

// roomCounter works out how to change the cluster's count of a server's rooms.
//
// An allocation raises the count before its room exists, and nobody tells the server which room that is. So the count
// should be the rooms that are open, and those allocated so lately that a player may yet come. Each change is worked out
// from the count as it is, so one that is lost, or made twice, is put right later.
type roomCounter struct {
	// arrivalTimeout is how long an allocation waits for its first player.
	arrivalTimeout time.Duration

	// ended is how many rooms had ended at the last look.
	ended int64
	// unclaimed has, for each step by which the count is over the open rooms, how long it has been so. The oldest is first.
	unclaimed []time.Time
	// shortSince is when the count fell under the open rooms, or zero.
	shortSince time.Time
}

// change returns what to add to count, given how many rooms are open and how many have ever ended.
func (c *roomCounter) change(now time.Time, count, open int, ended int64) int {
	justEnded := int(ended - c.ended)
	c.ended = ended
	if count < open {
		c.unclaimed = nil
		return c.makeUp(now, open-count)
	}
	c.shortSince = time.Time{}

	released := min(justEnded, count-open)
	surplus := count - open - released
	// A room that opens claims the newest allocation. If it took the oldest, one that nobody comes to would never grow old on a busy server.
	c.unclaimed = c.unclaimed[:min(surplus, len(c.unclaimed))]
	for len(c.unclaimed) < surplus {
		c.unclaimed = append(c.unclaimed, now)
	}
	for len(c.unclaimed) > 0 && now.Sub(c.unclaimed[0]) >= c.arrivalTimeout {
		c.unclaimed = c.unclaimed[1:]
		released++
	}
	return -released
}

// makeUp counts rooms that had no allocation, such as one that a late ticket has opened again.
func (c *roomCounter) makeUp(now time.Time, shortfall int) int {
	if c.shortSince.IsZero() {
		c.shortSince = now
	}
	if now.Sub(c.shortSince) < allocationLag {
		return 0
	}
	c.shortSince = time.Time{}
	return shortfall
}
