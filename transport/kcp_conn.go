package transport

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/archenet/archenet/transport/internal/arq"
	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/peer"
	"github.com/archenet/archenet/transport/internal/seal"
	"github.com/archenet/archenet/transport/internal/socket"
)

// This fails to compile unless the largest datagram exactly fills a sealed packet.
const _ = uint(packet.MaxPayload-MaxDatagram) + uint(MaxDatagram-packet.MaxPayload)

const (
	// maxConfirmations is how many pings a server sends, at most, to tell a client that its handshake is done.
	maxConfirmations  = 20
	challengeInterval = 100 * time.Millisecond
)

// kcpConn is either end of a sealed connection. The caller's goroutine, the socket's and a timer's
// share it under its lock.
type kcpConn struct {
	lockedState
	// These are what lockedState points to. A server has too many connections for its cache, so all that a packet
	// needs is kept in one piece of memory.
	ownLock  sync.Mutex
	ownState peer.State

	role   peer.Role
	socket socket.Socket
	path   socket.Path
	name   string // what RemoteAddress returns

	hasKeys bool // the handshake has made sealer, opener and stream
	sealer  seal.Sealer
	opener  seal.Opener
	stream  *arq.Stream
	// streamIdle is whether KCP has nothing to deliver, acknowledge or repeat. Most of the time it has not, and then
	// datagrams and updates leave its memory out of the cache.
	streamIdle bool

	timer    *time.Timer // runs only while there is something to resend
	timerSet bool

	confirmationsLeft int
	nextConfirmation  time.Time
	candidate         pathCandidate
	goodbyeSender     peer.GoodbyeSender
	finished          bool
	release           func() // called once, under the lock, when the last packet has been sent
	done              chan struct{}

	buffer [packet.MaxSize]byte
}

// pathCandidate is a new address that a client's packets have come from, but which has not yet answered a challenge.
type pathCandidate struct {
	address    netip.AddrPort
	token      [packet.TokenSize]byte
	challenged time.Time
}

func (c *kcpConn) setState(state *peer.State) {
	c.ownState = *state
	c.lockedState = lockedState{&c.ownLock, &c.ownState}
}

func (c *kcpConn) setKeys(id uint64, sending, receiving seal.Secret) {
	c.hasKeys, c.sealer, c.opener = true, *seal.NewSealer(sending, id), *seal.NewOpener(receiving)
	c.stream = arq.New(func(segments []byte) { c.sealAndSend(packet.Stream, segments) })
}

// sealAndSend encrypts a payload and sends it to the peer. Every packet after the handshake leaves through
// sealAndSendTo, and [seal.Sealer.Seal] does the encryption.
func (c *kcpConn) sealAndSend(kind packet.Type, payload []byte) {
	c.sealAndSendTo(c.path, kind, payload)
}

func (c *kcpConn) sealAndSendTo(to socket.Path, kind packet.Type, payload []byte) {
	if sealed, ok := c.sealer.Seal(c.buffer[:], kind, payload); ok {
		c.writeToSocket(sealed, to)
	}
}

func (c *kcpConn) writeToSocket(data []byte, to socket.Path) {
	if c.socket.Send(data, to) {
		c.state.CountSent(len(data))
	} else {
		c.state.Drop(peer.SendQueue)
	}
}

// handlePacket decrypts a sealed packet that has this connection's ID, and acts on it. The caller holds the lock.
func (c *kcpConn) handlePacket(data []byte, p *packet.Packet, from socket.Path) {
	if !c.hasKeys || c.finished {
		c.state.Drop(peer.UnknownConnection)
		return
	}
	payload, newest, err := c.opener.Open(data, p)
	if errors.Is(err, seal.ErrReplayed) {
		c.state.Drop(peer.Replayed)
		return
	} else if err != nil {
		c.state.Drop(peer.Forged)
		return
	}
	now := time.Now()
	c.state.CountReceived(len(data))
	c.confirmationsLeft = 0
	if c.state.Connecting() {
		c.state.Open()
		c.sealAndSend(packet.Ping, nil)
	}
	if c.role == peer.Server && newest {
		if from.Remote == c.path.Remote {
			c.path.Local = from.Local
		} else {
			c.challenge(now, from)
		}
	}
	c.handlePayload(now, p.Type, payload, from)
	c.service()
}

func (c *kcpConn) handlePayload(now time.Time, kind packet.Type, payload []byte, from socket.Path) {
	switch kind {
	case packet.Datagram:
		c.state.HandleDatagram(now, payload)
	case packet.Stream:
		c.streamIdle = false
		if c.state.Streaming() && c.state.AllowStream(now, len(payload)) && !c.stream.Input(payload) {
			c.state.Reject("a stream packet is not valid KCP")
		}
	case packet.Ping:
		c.state.AllowControl(now, true)
	case packet.Goodbye:
		for segment := c.stream.Read(); segment != nil; segment = c.stream.Read() {
			c.state.HandleStream(segment) // these were acknowledged, so they count as delivered
		}
		c.state.HandleGoodbye(payload)
		c.sealAndSend(packet.GoodbyeAck, nil)
	case packet.GoodbyeAck:
		c.goodbyeSender.Acknowledged()
	case packet.Challenge:
		if c.state.AllowControl(now, false) {
			c.sealAndSend(packet.Response, payload)
		}
	case packet.Response:
		if c.state.AllowControl(now, false) && from.Remote == c.candidate.address && [packet.TokenSize]byte(payload) == c.candidate.token {
			c.path, c.name, c.candidate = from, from.Remote.String(), pathCandidate{}
		}
	}
}

// challenge asks a new address to prove that the client is there. Until it does, it gets nothing else.
func (c *kcpConn) challenge(now time.Time, from socket.Path) {
	if now.Sub(c.candidate.challenged) < challengeInterval {
		return
	}
	if c.candidate.address != from.Remote {
		c.candidate.address = from.Remote
		rand.Read(c.candidate.token[:])
	}
	c.candidate.challenged = now
	c.sealAndSendTo(from, packet.Challenge, c.candidate.token[:])
}

// service sends the stream's segments, confirmations and goodbyes that are due. It sets the timer if more will be due later.
func (c *kcpConn) service() {
	if c.finished {
		return
	}
	busy := c.state.Streaming() && c.serviceStream()
	if c.confirmationsLeft > 0 {
		busy = true
		if now := time.Now(); !now.Before(c.nextConfirmation) {
			c.confirmationsLeft, c.nextConfirmation = c.confirmationsLeft-1, now.Add(peer.HelloInterval)
			c.sealAndSend(packet.Ping, nil)
		}
	}
	if c.state.Err() != nil {
		busy = c.serviceGoodbye()
	}
	if !busy || c.timerSet {
		return
	}
	c.timerSet = true
	if c.timer == nil {
		c.timer = time.AfterFunc(arq.Interval, c.onTimer)
	} else {
		c.timer.Reset(arq.Interval)
	}
}

func (c *kcpConn) onTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timerSet = false
	c.service()
}

// serviceStream moves bytes between KCP and the connection's queues. It reports whether KCP needs another flush.
func (c *kcpConn) serviceStream() (busy bool) {
	if c.streamIdle && c.state.Outbox.Len() == 0 {
		return false
	}
	for !c.state.StreamFull() {
		segment := c.stream.Read()
		if segment == nil {
			break
		}
		c.state.HandleStream(segment)
	}
	for c.state.Outbox.Len() > 0 && c.stream.Writable() {
		c.stream.Write(c.state.Outbox.Take(arq.MaxSegment))
	}
	c.state.InFlight = c.stream.InFlight()
	busy = c.stream.Busy()
	if busy {
		c.stream.Flush()
	}
	c.streamIdle = !busy && !c.state.StreamFull()
	return busy
}

// serviceGoodbye sends an ended connection's goodbye when it is due, and reports whether there is more to send.
// If not, it releases the connection.
func (c *kcpConn) serviceGoodbye() (busy bool) {
	if c.hasKeys {
		if goodbye := c.goodbyeSender.Next(time.Now(), c.state); goodbye != nil {
			c.sealAndSend(packet.Goodbye, goodbye)
		}
		if !c.goodbyeSender.Done(c.state) {
			return true
		}
	}
	c.finished, c.stream = true, nil
	if c.timer != nil {
		c.timer.Stop()
	}
	c.release()
	return false
}

func (c *kcpConn) Update(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Update(now) {
		c.sealAndSend(packet.Ping, nil)
	}
	c.service()
}

func (c *kcpConn) Send(lane Lane, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	sendNow, err := c.state.Send(lane, data)
	if sendNow {
		c.sealAndSend(packet.Datagram, data)
	} else {
		c.service()
	}
	return err
}

func (c *kcpConn) Close(goodbye Goodbye) { c.change(func() { c.state.Close(goodbye) }) }

// change runs apply under the lock, and then sends what that made due, such as a goodbye.
func (c *kcpConn) change(apply func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	apply()
	c.service()
}

// Done is what [Linger] waits for.
func (c *kcpConn) Done() <-chan struct{} { return c.done }

func (c *kcpConn) RemoteAddress() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.name
}
