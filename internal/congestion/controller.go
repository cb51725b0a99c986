// Package congestion sets how many bytes a second one client is sent, as snapshots and as messages. It sees only times and
// byte counts, and knows nothing of what is sent.
//
// Acks are measured in intervals of about a tenth of a second. A link is taken to be wide enough until it shows otherwise: by a delay that keeps rising (delay.go), or by loss that is
// not random (loss.go). The [Controller] then sends less than the link has been delivering (delivery.go), until the delay
// stops falling. If the delay fell, there was a queue, and the rate starts again just under what was delivered. If it did
// not, the path is longer and the rate is restored. Reliable messages take what snapshots leave (messages.go).
package congestion

import (
	"cmp"
	"math"
	"time"
)

const (
	// minCapacity is the least that a link is taken to carry, in bytes a second.
	minCapacity = 3000
	// restartShare is the share of the link's capacity at which the rate starts after a drain.
	restartShare = 0.9
	// The rate then grows by slowGrowth a second. Beyond widerShare of the capacity the link must have widened, and the growth
	// rises by acceleration for each further capacity, up to fastGrowth.
	slowGrowth, acceleration, fastGrowth = 0.1, 4.0, 1.0
	widerShare                           = 1.11
	// reserveMargin is the room that snapshots have to vary, when their rate is reserved.
	reserveMargin = 1.3
	// growthRoundTrip is the round trip beyond which growth slows, since news of a queue takes longer to come.
	growthRoundTrip = 200 * time.Millisecond
	// A drain sends between these shares of the capacity. The least is for a queue of about deepQueue or more.
	leastDrainShare, mostDrainShare = 0.2, 0.7
	deepQueue                       = 600 * time.Millisecond
)

type phase uint8

const (
	// unlimited is for a link that has carried all that it was sent.
	unlimited phase = iota
	draining
	limited
)

// Mark is what had been sent when a packet left. The sender keeps it until the packet's fate is known.
type Mark struct {
	At time.Time
	// bytes counts everything up to and including the packet, and datagramBytes only what [Controller.SentDatagram] was told of.
	bytes, datagramBytes int64
}

// Controller measures a client's link, and sets how much it may be sent. Start with [Controller.SetLimit].
//
//   - For each snapshot, call [Controller.Grant], [Controller.SentDatagram] for each datagram, and [Controller.Spend].
//   - For each ack, call [Controller.Delivered] and [Controller.Measure], and [Controller.Settle] once a fate is certain.
//   - For messages, call [Controller.GrantMessages] and [Controller.SpendMessages].
type Controller struct {
	// OnStream is true if snapshots take the stream, where loss shows as delay.
	OnStream bool
	// TransportRate is the most bytes a second that the transport's own congestion control lets through, or zero for no limit.
	TransportRate float64

	delay    delayTracker
	loss     lossTracker
	delivery deliveryTracker
	messages messagePacer

	phase phase
	// rate is what snapshots and messages may take together, and capacity what the link last delivered while it was full.
	// Both are in bytes a second, and mean nothing while the phase is unlimited.
	rate, capacity float64
	drain          drain
	// lastHeldBack is when the rate last kept something out of a snapshot.
	lastHeldBack time.Time
	// reserved is a rate that snapshots may take whatever the phase, because it was messages that filled the link.
	reserved float64

	sent Mark
	// limit is the budget for snapshots. used is their recent rate, and credit the bytes that they may take now.
	limit, used, credit float64
	// bytesBeforeSnapshot is what sent.bytes was before this snapshot.
	bytesBeforeSnapshot int64
}

// drain is a time of sending less than the link delivers.
type drain struct {
	began time.Time
	// The phase, rate and capacity are restored if there proves to have been no queue.
	phase          phase
	rate, capacity float64
	// from is where the measurement of the capacity starts.
	from deliveryPoint
	// peak is the longest delay since the drain began.
	peak time.Duration
	// intervals counts those whose packets were all sent in the drain.
	intervals int
	forLoss   bool
}

// RoundTrip returns the smoothed round trip and its mean deviation. Both are zero until the first is measured.
func (c *Controller) RoundTrip() (mean, deviation time.Duration) {
	return c.delay.mean, c.delay.deviation
}

// HasRoundTrip reports whether a round trip has been measured.
func (c *Controller) HasRoundTrip() bool { return c.delay.hasSample }

// Rate returns the bytes a second that snapshots may take now, if no message waits.
func (c *Controller) Rate() float64 { return min(c.limit, max(c.reserved, c.linkRate())) }

// Limit returns the highest rate allowed to snapshots.
func (c *Controller) Limit() float64 { return c.limit }

// SetLimit sets the highest rate allowed to snapshots, in bytes a second.
func (c *Controller) SetLimit(limit float64) { c.limit = limit }

func (c *Controller) linkRate() float64 {
	rate := cmp.Or(c.TransportRate, math.Inf(1))
	if c.phase == unlimited {
		return rate
	}
	return min(rate, c.rate)
}

// Grant returns the bytes that a snapshot may take, given the seconds from one snapshot to the next.
func (c *Controller) Grant(now time.Time, snapshotSeconds float64) int {
	rate := c.linkRate()
	if c.messages.areWaiting() {
		rate *= 1 - messageShare
	}
	rate = max(rate, c.reserved)
	if rate < c.limit && c.credit < rate*snapshotSeconds/4 {
		c.lastHeldBack = now
	}
	rate = min(rate, c.limit)
	allowance := rate * snapshotSeconds
	// Unused credit carries over, up to half a snapshot's allowance. Debt carries over, up to one second's.
	c.credit = max(-rate, min(c.credit, allowance/2)) + allowance
	c.bytesBeforeSnapshot = c.sent.bytes
	return int(c.credit)
}

// SentDatagram records a packet of a snapshot that will be acknowledged by its sequence.
func (c *Controller) SentDatagram(now time.Time, bytes int) Mark {
	c.sent = Mark{now, c.sent.bytes + int64(bytes), c.sent.datagramBytes + int64(bytes)}
	return c.sent
}

// Spend records the bytes that the whole snapshot took. Call it once after each [Controller.Grant].
func (c *Controller) Spend(bytes int, snapshotSeconds float64) {
	c.sent.bytes = c.bytesBeforeSnapshot + int64(bytes)
	c.credit -= float64(bytes)
	c.used += (float64(bytes)/snapshotSeconds - c.used) / 8
}

// Delivered records a datagram that has been acknowledged for the first time.
func (c *Controller) Delivered(bytes int) { c.delivery.datagramBytes += int64(bytes) }

// Settle records whether a datagram arrived, and whether it was the first of its snapshot. Call it in the order of sending.
func (c *Controller) Settle(sent Mark, isFirst, arrived bool) {
	// What was sent before the last drain says nothing of the rate since.
	if sent.At.After(c.drain.began) {
		c.loss.add(sent.At, isFirst, arrived)
	}
}

// Measure takes the round trip of the newest datagram in an ack. Up to lateness of it may have been spent in the server.
func (c *Controller) Measure(now time.Time, sent Mark, roundTrip, lateness time.Duration) {
	if c.OnStream && c.phase != draining {
		c.delay.noteResend(roundTrip)
	}
	roundTrip = c.delay.addSample(sent.At, roundTrip, lateness)
	elapsed, isComplete := c.delivery.addSample(sent, sent.At.Add(roundTrip))
	if !isComplete {
		return
	}
	firstSent := c.delay.endInterval(c.phase == draining)
	// Messages take most of an overflow's losses, and those show only as a stream that does not move.
	isStreamOverflowing := c.messages.wasStuck && c.delay.isRaised()
	c.messages.wasStuck = false
	if c.phase == draining {
		c.continueDrain(firstSent)
		return
	}
	// A sender with more to send than its rate allows is looking for the link's limit, and must suspect any rise.
	isProbing := c.isRecent(now, c.lastHeldBack) || c.isRecent(now, c.messages.lastWaiting)
	isOverflowing := c.loss.showsOverflow(isProbing, c.delay.isAboveLowest()) || isStreamOverflowing
	isQueueing := c.delay.showsQueue(isProbing)
	if !isProbing {
		c.delay.adoptSteadySteps()
	}
	switch {
	case isQueueing || isOverflowing:
		c.beginDrain(now, isOverflowing)
	case c.phase == limited && !c.delay.isRaised():
		c.grow(elapsed, isProbing)
	}
}

func (c *Controller) grow(elapsed time.Duration, isProbing bool) {
	slowdown := max(1, float64(c.delay.base)/float64(growthRoundTrip))
	growth := min(fastGrowth, slowGrowth+acceleration*max(0, c.rate/c.capacity-widerShare)/slowdown)
	c.rate *= 1 + growth*min(elapsed, time.Second/2).Seconds()/slowdown
	if !isProbing && c.rate > 2*c.capacity {
		c.phase = unlimited
		c.RestartMessages()
	}
}

func (c *Controller) beginDrain(now time.Time, forLoss bool) {
	c.drain = drain{
		began: now, phase: c.phase, rate: c.rate, capacity: c.capacity, from: c.delivery.recentPoint(),
		forLoss: forLoss,
	}
	c.loss.restart(c.phase == unlimited)
	c.phase = draining
	c.measureCapacity()
	c.slowForQueue()
	c.reserved = 0
	if c.isRecent(now, c.messages.lastWaiting) && !c.isRecent(now, c.lastHeldBack) && c.used < restartShare*c.capacity {
		c.reserved = reserveMargin * c.used
	}
}

// isRecent reports whether what was sent at a time may still show in the acks.
func (c *Controller) isRecent(now, then time.Time) bool {
	return now.Sub(then) < time.Second+c.delay.mean
}

// measureCapacity sets the capacity from what has been delivered since the link filled.
func (c *Controller) measureCapacity() {
	random, chance := c.loss.random(), 0.0
	if !c.drain.forLoss {
		// Among the few packets of so short a time, chance alone loses far more than the usual share. This is about one and
		// a half standard errors, for ten packets.
		chance = math.Sqrt(random) / 2
	}
	c.capacity = c.delivery.rateSince(c.drain.from, random, chance)
	if c.drain.phase == limited {
		c.capacity = min(c.capacity, c.drain.rate)
	}
	c.capacity = max(minCapacity, c.capacity)
}

// slowForQueue lowers a drain's rate to suit the longest queue that it has seen.
func (c *Controller) slowForQueue() {
	c.drain.peak = max(c.drain.peak, c.delay.latest())
	share := 1 - float64(c.drain.peak-c.delay.base)/float64(deepQueue)
	c.rate = c.capacity * max(leastDrainShare, min(share, mostDrainShare))
}

// continueDrain ends the drain once the delay has stopped falling. firstSent is when the last interval's first packet left.
func (c *Controller) continueDrain(firstSent time.Time) {
	d := &c.drain
	if firstSent.After(d.began) {
		d.intervals++
	} else if c.delay.lastSent.Before(d.began) || c.delay.latest() > c.delay.base+deepQueue {
		c.measureCapacity()
	}
	c.slowForQueue()
	if d.intervals == 0 || !c.delay.isAtLowest() && (d.intervals < keptIntervals || c.delay.isFalling()) {
		return
	}
	c.endDrain()
}

// endDrain limits the rate if sending less lowered the delay, or if loss began the drain. Otherwise it restores the rate.
func (c *Controller) endDrain() {
	d, threshold := &c.drain, c.delay.threshold(true)
	lengthened := c.delay.rebase()
	if !d.forLoss && d.peak-c.delay.base <= max(threshold, lengthened)/2 {
		c.phase, c.rate, c.capacity = d.phase, d.rate, d.capacity
		return
	}
	if d.phase == limited && lengthened > threshold {
		// Nothing arrived while the path grew longer, so the link seemed narrower than it is.
		c.capacity = max(c.capacity, min(d.capacity, d.rate))
	}
	c.phase, c.rate = limited, restartShare*c.capacity
}
