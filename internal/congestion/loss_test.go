package congestion

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// afterSnapshots returns a tracker that has seen snapshots of one datagram arrive, and then some that lose their second.
func afterSnapshots(whole, cutShort int) *lossTracker {
	l, now := new(lossTracker), time.Unix(0, 0)
	for i := range whole + cutShort + 1 {
		now = now.Add(time.Second / 30)
		l.add(now, true, true)
		if i >= whole && i < whole+cutShort {
			l.add(now, false, false)
		}
	}
	return l
}

func TestOneLostDatagramIsNoOverflow(t *testing.T) {
	for _, whole := range []int{5, 13, 30, 300} {
		assert.False(t, afterSnapshots(whole, 1).showsOverflow(false, false), "after %d snapshots", whole)
	}
}

func TestLosingTheEndOfEachSnapshotIsAnOverflow(t *testing.T) {
	assert.True(t, afterSnapshots(30, 3).showsOverflow(false, false))
}
