package transport

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"time"

	"github.com/archenet/archenet/transport/internal/arq"
	"github.com/archenet/archenet/transport/internal/packet"
	"github.com/archenet/archenet/transport/internal/peer"
	"github.com/archenet/archenet/transport/internal/seal"
	"github.com/archenet/archenet/transport/internal/socket"
)

// A datagram fills a sealed packet exactly.
const _ = uint(packet.MaxPayload-MaxDatagram) + uint(MaxDatagram-packet.MaxPayload)

const (
	// welcomes is how many pings a server sends to tell a client that its handshake is done.
	welcomes          = 20
	challengeInterval = 100 * time.Millisecond
)

// kcpConn is either end of a sealed connection. The caller's goroutine, the socket's and a timer's
// share it under its lock.
type kcpConn struct {
	locked
	role   peer.Role
	socket socket.Socket
	path   socket.Path
	name   string // what RemoteAddress says

	sealer *seal.Sealer // nil until the handshake has made keys
	opener *seal.Opener
	stream *arq.Stream
	buffer [packet.MaxSize]byte

	timer *time.Timer // runs only while there is something to resend
	armed bool

	welcomesLeft int
	nextWelcome  time.Time
	candidate    candidate
	farewell     peer.Farewell
	finished     bool
	release      func() // called once, under the lock, when the last packet has been sent
	done         chan struct{}
}

// candidate is a new address that a client's packets have come from, but which has not yet answered.
type candidate struct {
	address netip.AddrPort
	token   [packet.TokenSize]byte
	asked   time.Time
}

func (c *kcpConn) setKeys(id uint64, own, peers seal.Secret) {
	c.sealer, c.opener = seal.NewSealer(own, id), seal.NewOpener(peers)
	c.stream = arq.New(func(segments []byte) { c.send(packet.Stream, segments) })
}

func (c *kcpConn) send(kind packet.Type, payload []byte) { c.sendTo(c.path, kind, payload) }

func (c *kcpConn) sendTo(to socket.Path, kind packet.Type, payload []byte) {
	if sealed, ok := c.sealer.Seal(c.buffer[:], kind, payload); ok {
		c.transmit(sealed, to)
	}
}

func (c *kcpConn) transmit(data []byte, to socket.Path) {
	if c.socket.Send(data, to) {
		c.state.CountSent(len(data))
	} else {
		c.state.Drop(peer.SendQueue)
	}
}

// hear takes a sealed packet that bears this connection's ID. The caller holds the lock.
func (c *kcpConn) hear(data []byte, p *packet.Packet, from socket.Path) {
	if c.opener == nil || c.finished {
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
	c.welcomesLeft = 0
	if c.state.Connecting() {
		c.state.Open()
		c.send(packet.Ping, nil)
	}
	if c.role == peer.Server && newest {
		if from.Remote == c.path.Remote {
			c.path.Local = from.Local
		} else {
			c.challenge(now, from)
		}
	}
	c.handle(now, p.Type, payload, from)
	c.work()
}

func (c *kcpConn) handle(now time.Time, kind packet.Type, payload []byte, from socket.Path) {
	switch kind {
	case packet.Datagram:
		c.state.HearDatagram(now, payload)
	case packet.Stream:
		if c.state.Streaming() && c.state.AllowStream(now, len(payload)) && !c.stream.Input(payload) {
			c.state.Reject("a stream packet is not valid KCP")
		}
	case packet.Ping:
		c.state.HearControl(now, true)
	case packet.Goodbye:
		for segment := c.stream.Read(); segment != nil; segment = c.stream.Read() {
			c.state.HearStream(segment) // these were acknowledged, so they count as delivered
		}
		c.state.HearGoodbye(payload)
		c.send(packet.GoodbyeAck, nil)
	case packet.GoodbyeAck:
		c.farewell.Answered()
	case packet.Challenge:
		if c.state.HearControl(now, false) {
			c.send(packet.Response, payload)
		}
	case packet.Response:
		if c.state.HearControl(now, false) && from.Remote == c.candidate.address && [packet.TokenSize]byte(payload) == c.candidate.token {
			c.path, c.name, c.candidate = from, from.Remote.String(), candidate{}
		}
	}
}

// challenge asks a new address to prove that the client is there. Until it does, it gets nothing else.
func (c *kcpConn) challenge(now time.Time, from socket.Path) {
	if now.Sub(c.candidate.asked) < challengeInterval {
		return
	}
	if c.candidate.address != from.Remote {
		c.candidate.address = from.Remote
		rand.Read(c.candidate.token[:])
	}
	c.candidate.asked = now
	c.sendTo(from, packet.Challenge, c.candidate.token[:])
}

// work does whatever is due besides datagrams, and sets the timer if more will be.
func (c *kcpConn) work() {
	if c.finished {
		return
	}
	busy := c.state.Streaming() && c.moveStream()
	if c.welcomesLeft > 0 {
		busy = true
		if now := time.Now(); !now.Before(c.nextWelcome) {
			c.welcomesLeft, c.nextWelcome = c.welcomesLeft-1, now.Add(peer.HelloInterval)
			c.send(packet.Ping, nil)
		}
	}
	if c.state.Err() != nil {
		busy = c.sayGoodbye()
	}
	if !busy || c.armed {
		return
	}
	c.armed = true
	if c.timer == nil {
		c.timer = time.AfterFunc(arq.Interval, c.onTimer)
	} else {
		c.timer.Reset(arq.Interval)
	}
}

func (c *kcpConn) onTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.armed = false
	c.work()
}

func (c *kcpConn) moveStream() (busy bool) {
	for !c.state.StreamFull() {
		segment := c.stream.Read()
		if segment == nil {
			break
		}
		c.state.HearStream(segment)
	}
	for c.state.Outbox.Len() > 0 && c.stream.Writable() {
		c.stream.Write(c.state.Outbox.Take(arq.MaxSegment))
	}
	c.state.InFlight = c.stream.InFlight()
	if busy = c.stream.Busy(); busy {
		c.stream.Flush()
	}
	return busy
}

func (c *kcpConn) sayGoodbye() (busy bool) {
	if c.sealer != nil {
		if goodbye := c.farewell.Next(time.Now(), c.state); goodbye != nil {
			c.send(packet.Goodbye, goodbye)
		}
		if !c.farewell.Over(c.state) {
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
		c.send(packet.Ping, nil)
	}
	c.work()
}

func (c *kcpConn) Send(lane Lane, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	sendNow, err := c.state.Send(lane, data)
	if sendNow {
		c.send(packet.Datagram, data)
	} else {
		c.work()
	}
	return err
}

func (c *kcpConn) Close(goodbye Goodbye) { c.end(func() { c.state.Close(goodbye) }) }

// end changes the state under the lock, and starts the farewell.
func (c *kcpConn) end(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.work()
}

// Done is what [Linger] waits for.
func (c *kcpConn) Done() <-chan struct{} { return c.done }

func (c *kcpConn) RemoteAddress() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.name
}
