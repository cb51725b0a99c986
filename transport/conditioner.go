package transport

import (
	"container/heap"
	"math/rand/v2"
	"time"
)

// Link describes each direction of a network path. The zero value is a perfect link.
// Negative values count as zero, and shares are clamped to 0..1.
type Link struct {
	// Latency is the one-way delay. Each packet also waits a uniform share of Jitter, which reorders.
	Latency, Jitter time.Duration

	// Loss and Duplicate are the shares of packets that are dropped, and that arrive twice.
	Loss, Duplicate float64

	// Bandwidth is in bytes per second. Zero is unlimited.
	Bandwidth int

	// Queue is how long a packet may wait for Bandwidth before it is dropped instead. Default: 200 ms.
	Queue time.Duration
}

const (
	defaultQueue = 200 * time.Millisecond
	// maxDelay keeps sums of delays from overflowing.
	maxDelay = 1000 * time.Hour
)

func (l Link) clamped() Link {
	share := func(v float64) float64 {
		if v > 0 { // false for NaN
			return min(v, 1)
		}
		return 0
	}
	delay := func(d time.Duration) time.Duration { return min(max(d, 0), maxDelay) }
	return Link{
		Latency: delay(l.Latency), Jitter: delay(l.Jitter),
		Loss: share(l.Loss), Duplicate: share(l.Duplicate),
		Bandwidth: max(l.Bandwidth, 0), Queue: delay(l.Queue),
	}
}

// Conditioner is one direction of a bad link, for opaque payloads. It is told the time, and the same
// seed and calls give the same result. Use it from one goroutine.
type Conditioner struct {
	shaper       *Shaper
	random       *rand.Rand
	held         heldPackets
	spare        []*heldPacket
	lastReturned *heldPacket // what Receive last returned
	sent         uint64
	busyUntil    time.Time // when the bandwidth's queue will be empty
}

// NewConditioner returns an empty conditioner.
func NewConditioner(link Link, seed uint64) *Conditioner {
	return NewShaper(link, seed).Conditioner()
}

// Shaper is the handle that changes this conditioner's link and starts outages.
func (c *Conditioner) Shaper() *Shaper { return c.shaper }

// Send copies payload and holds it until it is due. It reports false if the link dropped it.
func (c *Conditioner) Send(now time.Time, payload []byte) (kept bool) {
	link, outage := c.shaper.current()
	if outage || c.random.Float64() < link.Loss {
		return false
	}
	if link.Bandwidth > 0 {
		queue := link.Queue
		if queue == 0 {
			queue = defaultQueue
		}
		if c.busyUntil.Sub(now) > queue {
			return false
		}
		if c.busyUntil.After(now) {
			now = c.busyUntil
		}
		now = now.Add(time.Duration(len(payload)) * time.Second / time.Duration(link.Bandwidth))
		c.busyUntil = now
	}
	c.hold(now, link, payload)
	if c.random.Float64() < link.Duplicate {
		c.hold(now, link, payload)
	}
	return true
}

func (c *Conditioner) hold(now time.Time, link Link, payload []byte) {
	var packet *heldPacket
	if last := len(c.spare) - 1; last >= 0 {
		packet, c.spare[last], c.spare = c.spare[last], nil, c.spare[:last]
	} else {
		packet = new(heldPacket)
	}
	c.sent++
	packet.order = c.sent
	packet.release = now.Add(link.Latency + time.Duration(c.random.Float64()*float64(link.Jitter)))
	packet.payload = append(packet.payload[:0], payload...)
	heap.Push(&c.held, packet)
}

// Receive returns the payload with the oldest release time that is not after now, and that time.
// The payload is valid until the next Receive.
func (c *Conditioner) Receive(now time.Time) (payload []byte, released time.Time, ok bool) {
	const maxSpare = 256
	if c.lastReturned != nil && len(c.spare) < maxSpare {
		c.spare = append(c.spare, c.lastReturned)
	}
	c.lastReturned = nil
	if next, pending := c.NextRelease(); !pending || next.After(now) {
		return nil, time.Time{}, false
	}
	c.lastReturned = heap.Pop(&c.held).(*heldPacket)
	return c.lastReturned.payload, c.lastReturned.release, true
}

// Pending reports whether any payload is held.
func (c *Conditioner) Pending() bool { return len(c.held) > 0 }

// NextRelease returns when the next payload is due. It reports false if none is held.
func (c *Conditioner) NextRelease() (time.Time, bool) {
	if !c.Pending() {
		return time.Time{}, false
	}
	return c.held[0].release, true
}

// RoundTrip is the longest that a packet and its answer take on this link, queueing aside.
func (c *Conditioner) RoundTrip() time.Duration {
	link := c.shaper.Link()
	return 2 * (link.Latency + link.Jitter)
}

type heldPacket struct {
	release time.Time
	order   uint64 // breaks ties, so that a link without jitter keeps its order
	payload []byte
}

type heldPackets []*heldPacket

func (h heldPackets) Len() int      { return len(h) }
func (h heldPackets) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heldPackets) Push(x any)   { *h = append(*h, x.(*heldPacket)) }

func (h heldPackets) Less(i, j int) bool {
	if by := h[i].release.Compare(h[j].release); by != 0 {
		return by < 0
	}
	return h[i].order < h[j].order
}

func (h *heldPackets) Pop() any {
	last := len(*h) - 1
	packet := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return packet
}
