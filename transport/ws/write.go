package ws

import (
	"context"
	"time"
)

// writeLoop sends what is due each time that it is woken, until ctx ends or the socket breaks.
func (c *conn) writeLoop(ctx context.Context, s socket) {
	var batch packetBatch
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		c.mu.Lock()
		batch.reset()
		if c.collectPackets(time.Now(), &batch) {
			timer.Reset(markInterval)
		}
		c.mu.Unlock()
		for packet := range batch.all {
			if s.write(packet) != nil {
				return // the reader gets an error too, once it has read the peer's last packets
			}
		}
		select {
		case <-c.wake:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
	}
}

// collectPackets adds the packets that are due to batch. It reports whether the writer should look again
// after a while, even if nothing wakes it.
func (c *conn) collectPackets(now time.Time, batch *packetBatch) (again bool) {
	if c.goodbyeSent {
		return false
	}
	if c.helloDue {
		c.helloDue = false
		batch.add(hello, helloPayload)
	}
	if c.state.Streaming() {
		c.collectTraffic(now, batch)
	}
	if c.state.Err() != nil {
		if payload := c.goodbyeSender.Next(now, c.state); payload != nil {
			batch.add(goodbye, payload)
			c.goodbyeSent = true
			c.hangUpTimer.Reset(goodbyeWait)
		}
	}
	for packet := range batch.all {
		c.state.CountSent(len(packet))
	}
	return c.unmarked > 0 || c.state.Err() != nil
}

func (c *conn) collectTraffic(now time.Time, batch *packetBatch) {
	if c.echoDue {
		batch.addNumbers(echo, c.lastMark, c.streamAccepted)
	}
	if c.pingDue {
		batch.add(ping, nil)
	}
	c.echoDue, c.pingDue = false, false
	c.skipStale(now)
	if c.probe.behind(now) {
		return
	}
	// This mark goes first, so that it times the socket and not the packets after it.
	if c.probe.markDue(now) && (c.datagrams.len() > 0 || c.unmarked > 0) {
		c.addMark(now, batch)
	}
	for packet := range c.datagrams.all {
		batch.add(datagram, packet[1:])
	}
	c.datagrams.reset()
	for c.state.Outbox.Len() > 0 && c.state.InFlight < streamWindow {
		chunk := c.state.Outbox.Take(min(maxChunk, streamWindow-c.state.InFlight))
		batch.add(stream, chunk)
		c.streamSent += uint32(len(chunk))
		c.state.InFlight += len(chunk)
		c.unmarked += len(chunk)
		if c.unmarked >= streamWindow/4 {
			c.addMark(now, batch)
		}
	}
}

func (c *conn) addMark(now time.Time, batch *packetBatch) {
	batch.addNumbers(mark, c.probe.mark(now))
	c.unmarked = 0
}
