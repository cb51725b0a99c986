package congestion

import "time"

const (
	// messageShare is the share of a limited rate that waiting messages get even if snapshots could use it.
	messageShare = 0.25
	// firstMessageRate is where messages start, in bytes a second, and minMessageRate what they keep beside a reserved rate.
	firstMessageRate, minMessageRate, maxMessageRate = 8000, 500, 1e9
	// firstBurst is the bytes that may go at once after a pause. Otherwise they may save up messageBurst of their rate.
	firstBurst   = 3000
	messageBurst = 100 * time.Millisecond
	// messageIdle is the pause after which the link may have changed, so that messages start slowly again.
	messageIdle = 2 * time.Second
	// minBacklog is what the stream may always hold. blindBacklog is the most while no snapshots measure the link.
	minBacklog, blindBacklog = firstBurst, 256 << 10
)

// messagePacer spreads reliable messages over time. Unlike snapshots they can fill any link, so they start slowly, and double
// their rate with each round trip that shows no queue.
type messagePacer struct {
	rate, credit float64
	lastGrant    time.Time
	// messagesWait and transfersWait are whether any were left unsent after their last grant. lastWaiting is when that last
	// happened.
	messagesWait, transfersWait bool
	lastWaiting                 time.Time
	// wasStuck is true if the stream's backlog has allowed no more, at some time in the open interval.
	wasStuck bool
	// written counts the bytes sent. writtenAtDoubling and doubled are that count and the time when the rate last doubled or got stuck.
	written, writtenAtDoubling int64
	doubled                    time.Time
}

func (m *messagePacer) areWaiting() bool { return m.messagesWait || m.transfersWait }

// RestartMessages has messages start slowly again, for a link that has not been measured at their rate.
func (c *Controller) RestartMessages() { c.messages.rate = min(c.messages.rate, firstMessageRate) }

// GrantMessages returns the bytes of reliable messages that may go now. backlog is how much of the stream the client has
// yet to get, and hasSnapshots whether any are being sent.
func (c *Controller) GrantMessages(now time.Time, backlog int, hasSnapshots bool) int {
	m := &c.messages
	elapsed := now.Sub(m.lastGrant)
	if elapsed > messageIdle {
		m.rate, m.credit, m.doubled, m.writtenAtDoubling = firstMessageRate, firstBurst, now, m.written
	}
	m.lastGrant = now

	// Without snapshots there are no acks to end a drain, and nothing to starve.
	left, maxBacklog := maxMessageRate, blindBacklog
	if hasSnapshots {
		left = c.rateLeftForMessages()
	}
	isDelivered := m.written-int64(backlog) > m.writtenAtDoubling
	if m.areWaiting() && m.rate < left && isDelivered && (!hasSnapshots || c.hasCarried(m.doubled)) {
		m.rate, m.doubled, m.writtenAtDoubling = 2*m.rate, now, m.written
	}
	rate := min(m.rate, left)
	m.credit = min(m.credit+rate*min(elapsed, messageBurst).Seconds(), max(m.credit, rate*messageBurst.Seconds()))
	if hasSnapshots {
		maxBacklog = c.maxBacklog(rate)
	}
	if backlog >= maxBacklog {
		// The rate is not being carried, so it must prove itself again, and nothing is saved up for a burst.
		m.wasStuck, m.credit, m.doubled, m.writtenAtDoubling = true, min(m.credit, 0), now, m.written
	}
	return min(int(m.credit), maxBacklog-backlog)
}

// maxBacklog bounds what is on the stream. The transport sends lost segments again at its own pace, so a backlog that is
// more than the path holds would keep the link full whatever the rate.
func (c *Controller) maxBacklog(rate float64) int {
	// A segment that is lost at random keeps all that follow it in the backlog for longer.
	roundTrips := 1 + min(3, 20*c.loss.random())
	return minBacklog + int(min(1<<30, rate*roundTrips*(c.delay.base+probingDelay).Seconds()))
}

func (c *Controller) rateLeftForMessages() float64 {
	switch {
	case c.phase == unlimited:
		return maxMessageRate
	case c.reserved > 0:
		return max(minMessageRate, c.rate-c.used)
	}
	return max(messageShare*c.rate, c.rate-c.used)
}

// hasCarried reports whether a snapshot that left a while after a time has met no queue.
func (c *Controller) hasCarried(since time.Time) bool {
	d := &c.delay
	return d.lastSent.Sub(since) > min(d.base, intervalLength) && d.last-d.base <= d.threshold(true)/2
}

// SpendMessages records the bytes that messages took, and whether any reliable one is still waiting.
func (c *Controller) SpendMessages(now time.Time, bytes int, areWaiting bool) {
	c.messages.messagesWait = areWaiting
	c.spendOnStream(now, bytes, areWaiting)
}

// GrantTransfers returns the bytes that may follow a snapshot as parts of transfers. They share the link as messages do, but
// the budget limits them too: to what the snapshot has left, or else to least.
func (c *Controller) GrantTransfers(now time.Time, backlog, least int) int {
	granted := c.GrantMessages(now, backlog, true)
	if c.messages.messagesWait {
		granted /= 2
	}
	return min(granted, max(least, int(c.credit)))
}

// SpendTransfers records the bytes that transfers took, and whether any is still waiting.
func (c *Controller) SpendTransfers(now time.Time, bytes int, areWaiting bool) {
	c.messages.transfersWait = areWaiting
	c.credit -= float64(bytes)
	c.spendOnStream(now, bytes, areWaiting)
}

func (c *Controller) spendOnStream(now time.Time, bytes int, areWaiting bool) {
	m := &c.messages
	c.sent.bytes += int64(bytes)
	m.written += int64(bytes)
	// Unreliable messages do not wait, so they can run up a debt. A second of it carries over.
	m.credit = max(-min(m.rate, c.linkRate()), m.credit-float64(bytes))
	if areWaiting {
		m.lastWaiting = now
	}
}
