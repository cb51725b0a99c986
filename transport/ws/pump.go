package ws

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

var helloPayload = binary.LittleEndian.AppendUint16(nil, peer.Version)

// errBroken counts as a timeout: nobody chose to leave, and the client may come back.
var errBroken = fmt.Errorf("%w: the WebSocket closed without a goodbye", transport.ErrTimeout)

// pump moves frames until the socket breaks or the connection hangs up, which ends ctx.
func (c *conn) pump(ctx context.Context, s socket) {
	var others sync.WaitGroup
	defer others.Wait()
	defer c.hangUp()
	others.Go(func() {
		<-ctx.Done()
		s.close()
	})
	others.Go(func() { c.write(ctx, s) })
	for {
		frame, err := s.read()
		if err != nil {
			return
		}
		c.change(func() { c.hear(time.Now(), frame) })
	}
}

func (c *conn) hear(now time.Time, frame []byte) {
	c.state.CountReceived(len(frame))
	k, payload, ok := parseFrame(frame)
	if c.state.Err() != nil && !c.state.Streaming() {
		if ok && k == goodbye {
			c.hangUp() // both sides are leaving, and each would wait for the other
		}
		return
	}
	if !ok || (k == hello) != c.state.Connecting() {
		c.state.Reject(fmt.Sprintf("a WebSocket message is malformed, out of turn or over %d bytes", maxFrame))
		return
	}
	switch k {
	case hello:
		if version := binary.LittleEndian.Uint16(payload); version != peer.Version {
			c.state.End(peer.VersionError(int(version)))
		}
		c.state.Open()
	case datagram:
		c.state.HearDatagram(now, payload)
	case ping:
		c.state.HearControl(now, true)
	case stream:
		if c.held.Len()+len(payload) > streamWindow {
			c.state.Reject("the stream overran its window")
			return
		}
		c.held.Write(payload)
		c.takeStream(false)
	case goodbye:
		c.takeStream(true)
		c.state.HearGoodbye(payload)
		c.hangUp()
	case mark:
		c.state.HearControl(now, false) // charged, but never dropped: nothing would send it again
		c.lastMark, c.echoDue = binary.LittleEndian.Uint32(payload), true
	case echo:
		c.state.HearControl(now, false)
		inFlight := c.sent - binary.LittleEndian.Uint32(payload[4:])
		if inFlight > uint32(c.state.InFlight) || !c.lag.echoed(now, binary.LittleEndian.Uint32(payload)) {
			c.state.Reject("an echo answers what was never sent")
			return
		}
		c.state.InFlight = int(inFlight)
	}
}

// takeStream lets in the held bytes: all of them, or as many as the limits allow.
func (c *conn) takeStream(all bool) {
	for c.held.Len() > 0 {
		size := min(c.held.Len(), maxChunk)
		if !all && (c.state.StreamFull() || !c.state.AllowStream(time.Now(), size)) {
			c.wasHeld = true
			return
		}
		c.state.HearStream(c.held.Next(size))
		c.taken += uint32(size)
		c.echoDue = c.echoDue || c.wasHeld // the echo of its mark has already gone
	}
	c.wasHeld = false
}

func (c *conn) write(ctx context.Context, s socket) {
	var batch frames
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		c.mu.Lock()
		batch.reset()
		if c.gather(time.Now(), &batch) {
			timer.Reset(markInterval)
		}
		c.mu.Unlock()
		for frame := range batch.all {
			if s.write(frame) != nil {
				return // the reader finds out too, after whatever the peer said last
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

// gather collects the frames that are due, and reports whether more will be without a wake.
func (c *conn) gather(now time.Time, batch *frames) (again bool) {
	if c.said {
		return false
	}
	if c.helloDue {
		c.helloDue = false
		batch.add(hello, helloPayload)
	}
	if c.state.Streaming() {
		c.gatherTraffic(now, batch)
	}
	if c.state.Err() != nil {
		if payload := c.farewell.Next(now, c.state); payload != nil {
			batch.add(goodbye, payload)
			c.said = true
			c.lastResort.Reset(goodbyeWait)
		}
	}
	for frame := range batch.all {
		c.state.CountSent(len(frame))
	}
	return c.unmarked > 0 || c.state.Err() != nil
}

func (c *conn) gatherTraffic(now time.Time, batch *frames) {
	if c.echoDue {
		batch.addNumbers(echo, c.lastMark, c.taken)
	}
	if c.pingDue {
		batch.add(ping, nil)
	}
	c.echoDue, c.pingDue = false, false
	if c.skipStale(now); c.lag.behind(now) {
		return
	}
	// This mark goes first, so that it times the socket and not the frames after it.
	if c.lag.markDue(now) && (c.datagrams.len() > 0 || c.unmarked > 0) {
		c.addMark(now, batch)
	}
	for frame := range c.datagrams.all {
		batch.add(datagram, frame[1:])
	}
	c.datagrams.reset()
	for c.state.Outbox.Len() > 0 && c.state.InFlight < streamWindow {
		chunk := c.state.Outbox.Take(min(maxChunk, streamWindow-c.state.InFlight))
		batch.add(stream, chunk)
		c.sent += uint32(len(chunk))
		c.state.InFlight += len(chunk)
		if c.unmarked += len(chunk); c.unmarked >= streamWindow/4 {
			c.addMark(now, batch)
		}
	}
}

func (c *conn) addMark(now time.Time, batch *frames) {
	batch.addNumbers(mark, c.lag.mark(now))
	c.unmarked = 0
}
