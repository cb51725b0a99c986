package socket

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// wakeUps returns how often a goroutine moves packets in a second, if one comes in each interval.
func wakeUps(interval time.Duration) (count, pauses int) {
	var c coalescer
	start, moved := time.Now(), 0
	for ; time.Since(start) < time.Second; count++ {
		time.Sleep(time.Until(start.Add(time.Duration(moved+1) * interval)))
		come := int(time.Since(start) / interval)
		if c.pauseIfBusy(come - moved) {
			pauses++
		}
		moved = come
	}
	return count, pauses
}

func TestOnlyABusySocketGathersItsPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		count, pauses := wakeUps(time.Second / 5000)
		assert.Equal(t, [2]int{5000, 0}, [2]int{count, pauses})
		count, _ = wakeUps(time.Second / 50000)
		assert.InDelta(t, 1000, count, 10)
	})
}
