package match

import (
	"maps"
	"slices"
	"time"
)

// snapshotAges measures how far the newest snapshot that a bot has is behind the server, frame by frame.
type snapshotAges struct {
	// counts has the number of samples with each age, in ticks.
	counts  map[int64]int
	samples int
}

// add notes one sample.
func (a *snapshotAges) add(ticks int64) {
	if a.counts == nil {
		a.counts = map[int64]int{}
	}
	a.counts[ticks]++
	a.samples++
}

// millis returns the age that this share of the samples do not exceed, or zero if there are none.
func (a *snapshotAges) millis(share float64, tickLength time.Duration) float64 {
	seen := 0
	for _, ticks := range slices.Sorted(maps.Keys(a.counts)) {
		seen += a.counts[ticks]
		if float64(seen) >= share*float64(a.samples) {
			return 1000 * float64(ticks) * tickLength.Seconds()
		}
	}
	return 0
}
