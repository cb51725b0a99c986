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

// run starts the writer, and reads packets until the socket breaks or hangUp ends ctx.
func (c *conn) run(ctx context.Context, s socket) {
	var others sync.WaitGroup
	defer others.Wait()
	defer c.hangUp()
	others.Go(func() {
		<-ctx.Done()
		s.close()
	})
	others.Go(func() { c.writeLoop(ctx, s) })
	for {
		packet, err := s.read()
		if err != nil {
			return
		}
		c.change(func() { c.handlePacket(time.Now(), packet) })
	}
}

func (c *conn) handlePacket(now time.Time, packet []byte) {
	c.state.CountReceived(len(packet))
	k, payload, ok := parsePacket(packet)
	if c.state.Err() != nil && !c.state.Streaming() {
		if ok && k == goodbye {
			c.hangUp() // both sides are leaving, and each would wait for the other
		}
		return
	}
	if !ok || (k == hello) != c.state.Connecting() {
		c.state.Reject(fmt.Sprintf("a WebSocket message is malformed, out of turn or over %d bytes", maxPacket))
		return
	}
	switch k {
	case hello:
		if version := binary.LittleEndian.Uint16(payload); version != peer.Version {
			c.state.End(peer.VersionError(int(version)))
		}
		c.state.Open()
	case datagram:
		c.state.HandleDatagram(now, payload)
	case ping:
		c.state.AllowControl(now, true)
	case stream:
		if c.heldStream.Len()+len(payload) > streamWindow {
			c.state.Reject("the stream overran its window")
			return
		}
		c.heldStream.Write(payload)
		c.acceptStream(false)
	case goodbye:
		c.acceptStream(true)
		c.state.HandleGoodbye(payload)
		c.hangUp()
	case mark:
		c.state.AllowControl(now, false) // a mark is charged to the rate, but never dropped, since it is not sent again
		c.lastMark, c.echoDue = binary.LittleEndian.Uint32(payload), true
	case echo:
		c.state.AllowControl(now, false)
		inFlight := c.streamSent - binary.LittleEndian.Uint32(payload[4:])
		if inFlight > uint32(c.state.InFlight) || !c.probe.echoed(now, binary.LittleEndian.Uint32(payload)) {
			c.state.Reject("an echo answers what was never sent")
			return
		}
		c.state.InFlight = int(inFlight)
	}
}

// acceptStream passes the held bytes of the stream on to the inbox: all of them, or as many as the limits allow.
func (c *conn) acceptStream(all bool) {
	for c.heldStream.Len() > 0 {
		size := min(c.heldStream.Len(), maxChunk)
		if !all && (c.state.StreamFull() || !c.state.AllowStream(time.Now(), size)) {
			c.streamWasHeld = true
			return
		}
		c.state.HandleStream(c.heldStream.Next(size))
		c.streamAccepted += uint32(size)
		c.echoDue = c.echoDue || c.streamWasHeld // its mark was echoed while these bytes were held, so the peer needs a new count
	}
	c.streamWasHeld = false
}
