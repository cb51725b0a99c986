package webtransport

import (
	"encoding/binary"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

// readStream hangs up when the stream breaks. No other goroutine does, since this one may have the peer's last words still to read.
func (c *conn) readStream(s session) {
	defer c.hangUp()
	for packet, err := readPacket(s, nil); err == nil; packet, err = readPacket(s, packet) {
		c.handlePacket(time.Now(), transport.Stream, packet)
	}
}

func (c *conn) readDatagrams(s session) {
	for packet, err := s.readDatagram(); err == nil; packet, err = s.readDatagram() {
		c.handlePacket(time.Now(), transport.Datagram, packet)
	}
}

func (c *conn) handlePacket(now time.Time, lane transport.Lane, packet []byte) {
	c.mu.Lock()
	defer c.reactAndUnlock()
	if c.state.Connecting() && lane == transport.Datagram {
		return // it has overtaken the hello
	}
	c.state.CountReceived(len(packet))
	k, payload, ok := parsePacket(lane, packet)
	switch {
	case ok && k == goodbye:
		c.releaseHeld(true)
		c.state.HandleGoodbye(payload)
		c.hangUp()
	case c.state.Err() != nil && !c.state.Streaming():
	case !ok || (k == hello) != c.state.Connecting():
		c.state.Reject("a packet on the " + lane.String() + " lane is malformed, too large or out of turn")
	case k == hello:
		c.handleHello(binary.LittleEndian.Uint16(payload))
	case k == datagram:
		c.state.HandleDatagram(now, payload)
	case k == ping:
		c.state.AllowControl(now, true)
	case k == stream:
		c.handleChunk(payload)
	case k == credit:
		c.state.AllowControl(now, false) // it is charged to the rate but never dropped, since it is not sent again
		c.handleCredit(binary.LittleEndian.Uint32(payload))
	}
}

func (c *conn) handleHello(version uint16) {
	if version != peer.Version {
		c.state.End(peer.VersionError(int(version)))
	}
	c.state.Open()
}

func (c *conn) handleChunk(chunk []byte) {
	if c.held.Len()+c.uncredited+len(chunk) > streamWindow {
		c.state.Reject("the stream overran its window")
		return
	}
	c.held.Write(chunk)
	c.releaseHeld(false)
}

func (c *conn) handleCredit(size uint32) {
	if size > uint32(c.state.InFlight) {
		c.state.Reject("a credit is for bytes that were never sent")
		return
	}
	c.state.InFlight -= int(size)
}

// releaseHeld lets the held bytes of the stream into the inbox: as many as the limits allow or, at the end, all.
func (c *conn) releaseHeld(isEnd bool) {
	for c.held.Len() > 0 {
		size := min(c.held.Len(), maxChunk)
		isAllowed := isEnd || !c.state.StreamFull() && c.state.AllowStream(time.Now(), size)
		if !isAllowed {
			return
		}
		c.state.HandleStream(c.held.Next(size))
		c.uncredited += size
	}
}
