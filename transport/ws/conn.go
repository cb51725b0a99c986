package ws

import (
	"bytes"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// streamWindow is how many bytes of the stream may be sent before the peer has taken them.
	streamWindow = 256 << 10
	// maxDatagrams is how many may wait for the writer: several frames' worth of bursts.
	maxDatagrams = 512
	// goodbyeWait is how long a goodbye may take to be answered by the peer's hanging up.
	goodbyeWait = 2 * time.Second
)

// socket is a WebSocket. One goroutine reads, one writes, and any closes, which interrupts both.
type socket interface {
	// read returns a message, valid until the next read. One that is text or too large comes back empty.
	read() ([]byte, error)
	write(frame []byte) error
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

	datagrams      frames
	datagramsSince time.Time
	lastStandIn    time.Time // when a ping last stood in for a skipped datagram
	helloDue       bool
	pingDue        bool
	echoDue        bool
	lag            lag
	unmarked       int // bytes of the stream sent since the last mark

	held       bytes.Buffer // the stream's bytes that the limits do not let in yet
	wasHeld    bool
	sent       uint32 // bytes of the stream, wrapping
	taken      uint32
	lastMark   uint32
	farewell   peer.Farewell
	said       bool
	lastResort *time.Timer // hangs up on a peer that takes too long over the end
}

func newConn(state *peer.State, remote string, hangUp func()) *conn {
	return &conn{state: state, remote: remote, hangUp: hangUp, wake: make(chan struct{}, 1), done: make(chan struct{})}
}

// change runs a change to the state under the lock, and has the writer act on it.
func (c *conn) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if c.state.Err() != nil && c.lastResort == nil {
		c.lastResort = time.AfterFunc(peer.Linger+goodbyeWait, c.hangUp)
		if c.farewell.Over(c.state) || !c.state.Opened() {
			c.hangUp()
		}
	}
	signal(c.wake)
}

// finish ends the connection with err, unless it has ended, once its goroutines have stopped.
func (c *conn) finish(err error) {
	c.change(func() {
		c.takeStream(true)
		c.state.End(err)
	})
	c.lastResort.Stop()
	close(c.done)
}

func (c *conn) Update(now time.Time) {
	c.change(func() {
		c.takeStream(false)
		c.pingDue = c.state.Update(now) || c.pingDue
	})
}

func (c *conn) Send(lane transport.Lane, data []byte) (err error) {
	c.change(func() {
		var sendNow bool
		if sendNow, err = c.state.Send(lane, data); sendNow {
			c.queueDatagram(time.Now(), data)
		}
	})
	return err
}

func (c *conn) queueDatagram(now time.Time, data []byte) {
	if c.lag.behind(now) {
		c.state.Drop(peer.SendQueue)
		// Without datagrams, the peer still needs to hear that this side's game is running.
		if now.Sub(c.lastStandIn) >= stale {
			c.pingDue, c.lastStandIn = true, now
		}
		return
	}
	if c.skipStale(now); c.datagrams.len() == 0 {
		c.datagramsSince = now
	}
	c.datagrams.add(datagram, data)
}

// skipStale drops the datagrams that a blocked writer has left waiting.
func (c *conn) skipStale(now time.Time) {
	if now.Sub(c.datagramsSince) > stale || c.datagrams.len() > maxDatagrams {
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
