package socket

import "time"

// A shared socket is busy once it has moved busyPackets within a coalescingPause.
const (
	busyPackets     = 8
	coalescingPause = time.Millisecond
)

// coalescer keeps a busy socket's reader or writer from being woken for each packet, which costs more than the packet
// does. It makes the goroutine pause, so that the next packets gather into one batch. A quiet socket never pauses.
type coalescer struct {
	// packets have been moved since the time since.
	packets int
	since   time.Time
}

// pauseIfBusy takes the number of packets that were just moved, and reports whether it paused.
func (c *coalescer) pauseIfBusy(packets int) bool {
	if now := time.Now(); now.Sub(c.since) > coalescingPause {
		c.packets, c.since = 0, now
	}
	c.packets += packets
	if c.packets < busyPackets {
		return false
	}
	time.Sleep(coalescingPause)
	c.packets, c.since = 0, time.Now()
	return true
}
