package ws

import (
	"bytes"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// streamWindow is how many bytes of the stream may be sent before the peer has accepted them.
	streamWindow = 256 << 10
	// maxDatagrams is how many may wait for the writer: the bursts of several updates.
	maxDatagrams = 512
	// goodbyeWait is how long to wait, after a goodbye, for the peer to hang up.
	goodbyeWait = 2 * time.Second
)

// socket is a WebSocket. One goroutine reads, one writes, and any closes, which interrupts both.
type socket interface {
	// read returns a message, valid until the next read. One that is text or too large comes back empty.
	read() ([]byte, error)
	write(packet []byte) error
	close()
}

// conn is either end of a connection. The caller's goroutine, a reader and a writer share it under its lock.
type conn struct {
	mu     sync.Mutex
	state  *peer.State
	remote string
	wake   chan struct{} // tells the writer to look for work
	hangUp func()        // stops the reader and the writer; never blocks
	done   chan struct{}

	datagrams      packetBatch
	datagramsSince time.Time
	lastSkipPing   time.Time // when a ping was last sent in place of a skipped datagram
	helloDue       bool
	pingDue        bool
	echoDue        bool
	probe          delayProbe
	unmarked       int // bytes of the stream sent since the last mark

	heldStream     bytes.Buffer // the stream's bytes that the limits do not let in yet
	streamWasHeld  bool
	streamSent     uint32 // bytes of the stream that have been sent; it wraps
	streamAccepted uint32 // bytes of the peer's stream that the limits have let in; it wraps
	lastMark       uint32 // the number of the peer's last mark, to be echoed

	goodbyeSender peer.GoodbyeSender
	goodbyeSent   bool
	hangUpTimer   *time.Timer // hangs up on a peer that takes too long to close
}

func newConn(state *peer.State, remote string, hangUp func()) *conn {
	return &conn{state: state, remote: remote, hangUp: hangUp, wake: make(chan struct{}, 1), done: make(chan struct{})}
}

// change runs apply under the lock, and wakes the writer to send what that made due.
func (c *conn) change(apply func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	apply()
	if c.state.Err() != nil && c.hangUpTimer == nil {
		c.hangUpTimer = time.AfterFunc(peer.DrainTimeout+goodbyeWait, c.hangUp)
		if c.goodbyeSender.Done(c.state) || !c.state.Opened() {
			c.hangUp()
		}
	}
	signal(c.wake)
}

// finish is called once the reader and the writer have stopped. It ends the connection with err, unless it has already ended.
func (c *conn) finish(err error) {
	c.change(func() {
		c.acceptStream(true)
		c.state.End(err)
	})
	c.hangUpTimer.Stop()
	close(c.done)
}

func (c *conn) Update(now time.Time) {
	c.change(func() {
		c.acceptStream(false)
		c.pingDue = c.state.Update(now) || c.pingDue
	})
}

func (c *conn) Send(lane transport.Lane, data []byte) (err error) {
	c.change(func() {
		var sendNow bool
		sendNow, err = c.state.Send(lane, data)
		if sendNow {
			c.queueDatagram(time.Now(), data)
		}
	})
	return err
}

func (c *conn) queueDatagram(now time.Time, data []byte) {
	if c.probe.behind(now) {
		c.state.Drop(peer.SendQueue)
		// Without datagrams, the peer still needs to hear that this side's game is running.
		if now.Sub(c.lastSkipPing) >= maxDatagramDelay {
			c.pingDue, c.lastSkipPing = true, now
		}
		return
	}
	c.skipStale(now)
	if c.datagrams.len() == 0 {
		c.datagramsSince = now
	}
	c.datagrams.add(datagram, data)
}

// skipStale drops the datagrams that a blocked writer has left waiting.
func (c *conn) skipStale(now time.Time) {
	if now.Sub(c.datagramsSince) > maxDatagramDelay || c.datagrams.len() > maxDatagrams {
		for range c.datagrams.len() {
			c.state.Drop(peer.SendQueue)
		}
		c.datagrams.reset()
	}
}

func (c *conn) Close(goodbye transport.Goodbye) { c.change(func() { c.state.Close(goodbye) }) }
func (c *conn) RemoteAddress() string           { return c.remote }

// Done is what transport.Linger waits for.
func (c *conn) Done() <-chan struct{} { return c.done }

func (c *conn) Receive() (transport.Lane, []byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.Receive()
}

func (c *conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.Err()
}

func (c *conn) Stats() transport.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.Stats()
}
