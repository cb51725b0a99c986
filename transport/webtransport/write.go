package webtransport

import (
	"encoding/binary"
	"time"

	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// creditInterval is the least time between credits for less than a quarter of the window.
	creditInterval = 20 * time.Millisecond
	// maxWrite is about the most that is written at once, so that a credit or a goodbye waits behind little.
	maxWrite = 32 << 10
)

// writeStream writes the stream's packets as they fall due. The last is the goodbye.
func (c *conn) writeStream(s session) {
	later := time.NewTimer(time.Hour)
	defer later.Stop()
	var batch []byte
	for {
		var isLast bool
		c.mu.Lock()
		batch, isLast = c.appendDue(time.Now(), batch[:0])
		if c.uncredited > 0 || c.state.Err() != nil {
			later.Reset(creditInterval)
		}
		c.mu.Unlock()
		if len(batch) > 0 {
			if !c.write(s, batch) || isLast {
				return
			}
			continue
		}
		select {
		case <-c.streamWork:
		case <-later.C:
		case <-c.alive.Done():
			return
		}
	}
}

// appendDue appends the stream's packets that are due, and reports whether they end with the goodbye.
func (c *conn) appendDue(now time.Time, batch []byte) (_ []byte, isLast bool) {
	add := func(k kind, payload []byte) {
		batch = appendPacket(batch, k, payload)
		c.state.CountSent(1 + len(payload))
	}
	if c.helloDue {
		c.helloDue = false
		add(hello, helloPayload)
	}
	if c.uncredited >= streamWindow/4 || c.uncredited > 0 && now.Sub(c.lastCredit) >= creditInterval {
		add(credit, binary.LittleEndian.AppendUint32(make([]byte, 0, 4), uint32(c.uncredited)))
		c.uncredited, c.lastCredit = 0, now
	}
	for c.state.Streaming() && c.state.Outbox.Len() > 0 && c.state.InFlight < streamWindow && len(batch) < maxWrite {
		chunk := c.state.Outbox.Take(min(maxChunk, streamWindow-c.state.InFlight))
		c.state.InFlight += len(chunk)
		add(stream, chunk)
	}
	if c.state.Err() == nil {
		return batch, false
	}
	payload := c.goodbyeSender.Next(now, c.state)
	if payload != nil {
		add(goodbye, payload)
	}
	return batch, payload != nil
}

func (c *conn) write(s session, packets []byte) bool {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := s.Write(packets)
	return err == nil
}

// writeDatagrams hands the queue's datagrams to QUIC no faster than it sends them, so that those which must wait
// do so where they can still be dropped.
func (c *conn) writeDatagrams(s session) {
	var packet []byte
	for {
		select {
		case <-c.datagramWork:
		case <-c.alive.Done():
			return
		}
		c.mu.Lock()
		c.datagrams.isBlocked = true
		c.mu.Unlock()
		s.awaitRoom()

		c.mu.Lock()
		c.datagrams.isBlocked = false
		packet = c.datagrams.pop(packet)
		if len(packet) > 0 {
			c.state.CountSent(len(packet))
		}
		c.reactAndUnlock()
		if len(packet) > 0 && !c.writeDatagram(s, packet) {
			c.change(func(s *peer.State) { s.Drop(peer.SendQueue) })
		}
	}
}

// writeDatagram uses the stream for a packet that is too large for this browser's datagrams.
func (c *conn) writeDatagram(s session, packet []byte) bool {
	if len(packet) > s.maxDatagram() {
		return c.write(s, appendPacket(nil, datagram, packet[1:]))
	}
	return s.writeDatagram(packet)
}
