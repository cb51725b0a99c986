package transport

import (
	"sync"
	"time"

	"github.com/archenet/archenet/transport/internal/lossy"
	"github.com/archenet/archenet/transport/internal/peer"
)

// The first byte of a packet on the memory network.
const (
	memoryHello byte = iota
	memoryPing
	memoryDatagram
	memoryStream
	memoryGoodbye
)

// memoryPair is the two ends of one connection and the link between them.
type memoryPair struct {
	mu             sync.Mutex
	memory         *Memory
	client, server memoryConn
	now            time.Time // the link's own clock
	lastCallerTime time.Time // the time that was last passed to either end's Update
	scratch        []byte
}

type memoryConn struct {
	lockedState
	pair   *memoryPair
	other  *memoryConn
	remote string
	out    *lossy.Path

	callerTime, linkTime time.Time // the last Update's time, and the link's clock after it
	updated              bool
	nextHello            time.Time
	goodbyeSender        peer.GoodbyeSender
}

func dialMemory(memory *Memory, shaper *Shaper, address string) Conn {
	p := &memoryPair{memory: memory, now: time.Unix(0, 0)}
	p.client = memoryConn{pair: p, other: &p.server, remote: memory.Address(), out: lossy.NewPath(shaper.Conditioner())}
	p.server = memoryConn{pair: p, other: &p.client, remote: address, out: lossy.NewPath(shaper.Conditioner())}
	p.client.lockedState = lockedState{&p.mu, peer.New(memory.limits, peer.Client, new(peer.Counters), memory.Address())}
	p.server.lockedState = lockedState{&p.mu, peer.New(memory.limits, peer.Server, &memory.counters, address)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.client.sendHello()
	p.deliverAll()
	return &p.client
}

// deliverAll delivers every packet that is due, and the answers to them, until no more are due.
func (p *memoryPair) deliverAll() {
	for moved := true; moved; {
		up, down := p.client.deliver(), p.server.deliver()
		moved = up || down
	}
}

func (c *memoryConn) Update(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advanceClock(now)
	c.sendHello()
	c.pair.deliverAll()
	if c.state.Update(now) {
		c.sendPacket(memoryPing, nil)
	}
	c.sendStream()
}

// advanceClock moves the link's clock by as much as this end's has moved, less what the other end
// has moved it meanwhile. So the link runs while either end does, whatever their offset and drift.
func (c *memoryConn) advanceClock(now time.Time) {
	// On its first Update this end has no earlier time. If it is this close to the other end's, they share a clock.
	const sameClock = 250 * time.Millisecond
	p := c.pair
	if c.updated {
		if reached := c.linkTime.Add(now.Sub(c.callerTime)); reached.After(p.now) {
			p.now = reached
		}
	} else if step := now.Sub(p.lastCallerTime); c.other.updated && step > 0 && step <= sameClock {
		p.now = p.now.Add(step)
	}
	c.callerTime, c.linkTime, c.updated, p.lastCallerTime = now, p.now, true, now
}

// sendHello sends a hello if the connection is not yet open and one is due.
func (c *memoryConn) sendHello() {
	if c.state.Connecting() && !c.pair.now.Before(c.nextHello) {
		c.nextHello = c.pair.now.Add(peer.HelloInterval)
		c.sendPacket(memoryHello, nil)
	}
}

func (c *memoryConn) Send(lane Lane, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	sendNow, err := c.state.Send(lane, data)
	if sendNow {
		c.sendPacket(memoryDatagram, data)
	} else {
		c.sendStream()
	}
	return err
}

func (c *memoryConn) buildPacket(kind byte, payload []byte) []byte {
	c.pair.scratch = append(append(c.pair.scratch[:0], kind), payload...)
	c.state.CountSent(len(c.pair.scratch))
	return c.pair.scratch
}

func (c *memoryConn) sendPacket(kind byte, payload []byte) {
	c.out.Send(c.pair.now, c.buildPacket(kind, payload))
}

// sendStream puts as much of the stream on the link as fits its window, and then any goodbye.
func (c *memoryConn) sendStream() {
	for c.state.Streaming() && c.state.Outbox.Len() > 0 && !c.out.Full() {
		segment := c.state.Outbox.Take(MaxDatagram)
		c.state.InFlight += len(segment)
		c.out.SendReliably(c.pair.now, c.buildPacket(memoryStream, segment))
	}
	if c.state.Err() == nil {
		return
	}
	if !c.goodbyeSender.Started() {
		c.pair.memory.forget(c)
	}
	if goodbye := c.goodbyeSender.Next(c.pair.now, c.state); goodbye != nil {
		c.sendPacket(memoryGoodbye, goodbye)
	}
}

// deliver moves this end's packets to the other end, and reports whether any arrived.
func (c *memoryConn) deliver() (moved bool) {
	if c.state.Streaming() {
		c.out.Resend(c.pair.now, c.state.CountSent)
	}
	c.sendStream()
	for {
		packet, at, ok := c.out.Receive(c.pair.now)
		if !ok {
			return c.other.readStream(false) || moved
		}
		moved = true
		c.other.handlePacket(at, packet)
	}
}

func (c *memoryConn) handlePacket(at time.Time, packet []byte) {
	kind, payload := packet[0], packet[1:]
	if c.state.Connecting() {
		if c == &c.pair.server && (kind != memoryHello || !c.pair.memory.admit(c)) {
			return
		}
		c.state.Open()
	}
	c.state.CountReceived(len(packet))
	switch kind {
	case memoryHello:
		if c.state.Streaming() {
			c.sendPacket(memoryPing, nil)
		}
	case memoryPing:
		c.state.AllowControl(at, true)
	case memoryDatagram:
		c.state.HandleDatagram(at, payload)
	case memoryGoodbye:
		c.readStream(true)
		c.state.HandleGoodbye(payload)
		c.other.goodbyeSender.Acknowledged()
	}
}

// readStream takes the segments that have arrived in order: all of them, or as many as the limits allow.
func (c *memoryConn) readStream(all bool) (moved bool) {
	for path := c.other.out; ; moved = true {
		packet, ok := path.PeekReliable()
		if !ok || !all && (c.state.StreamFull() || !c.state.AllowStream(c.pair.now, len(packet))) {
			return moved
		}
		if c.state.Connecting() { // only a client can be here, since it sends no stream before the server has answered
			c.state.Open()
		}
		c.state.CountReceived(len(packet))
		c.state.HandleStream(packet[1:])
		c.other.state.InFlight -= len(packet) - 1
		path.PopReliable()
	}
}

func (c *memoryConn) Close(goodbye Goodbye) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Close(goodbye)
	c.sendStream()
}

func (c *memoryConn) shutDown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.ShutDown()
	c.sendStream()
}

func (c *memoryConn) RemoteAddress() string { return c.remote }
