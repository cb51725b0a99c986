package webtransport

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// streamWindow is how many bytes of the stream may be sent before the peer has given credit for them. QUIC's own
	// window would not do, since a goodbye must reach a peer that has stopped taking messages.
	streamWindow = 256 << 10
	// goodbyeWait is how long a peer has to hang up, after the time allowed for delivering the stream.
	goodbyeWait = 2 * time.Second
)

// errBroken counts as a timeout: nobody chose to leave, and the client may come back.
var errBroken = fmt.Errorf("%w: the WebTransport session closed without a goodbye", transport.ErrTimeout)

// conn is either end of a connection. The caller's goroutine shares it, under its lock, with a reader and a writer for each lane.
type conn struct {
	remote string
	// alive ends when hangUp is called, which never blocks. The session then closes, and its goroutines stop.
	alive  context.Context
	hangUp context.CancelFunc
	done   chan struct{}
	// streamWork and datagramWork tell the writers to look for work.
	streamWork, datagramWork signal
	// writing keeps the stream's packets whole.
	writing sync.Mutex

	mu        sync.Mutex
	state     *peer.State
	datagrams sendQueue
	helloDue  bool

	held       bytes.Buffer // the peer's stream that the limits do not let in yet
	uncredited int          // bytes of the peer's stream that have been let in, and that it has not been told of
	lastCredit time.Time

	goodbyeSender peer.GoodbyeSender
	hangUpTimer   *time.Timer
}

// newConn returns a connection that starts by saying hello.
func newConn(state *peer.State, remote string) *conn {
	c := &conn{
		state: state, remote: remote, helloDue: true,
		done: make(chan struct{}), streamWork: newSignal(), datagramWork: newSignal(),
	}
	c.alive, c.hangUp = context.WithCancel(context.Background())
	return c
}

// run carries the connection on s, until either side hangs up.
func (c *conn) run(s session) {
	var running sync.WaitGroup
	running.Go(func() { c.readStream(s) })
	running.Go(func() { c.readDatagrams(s) })
	running.Go(func() { c.writeStream(s) })
	running.Go(func() { c.writeDatagrams(s) })
	<-c.alive.Done()
	s.close()
	running.Wait()
}

// finish is called last. It ends the connection with err, unless it has already ended.
func (c *conn) finish(err error) {
	c.mu.Lock()
	c.releaseHeld(true)
	c.state.End(err)
	c.reactAndUnlock()
	c.hangUpTimer.Stop()
	close(c.done)
}

// reactAndUnlock ends every change that is made under the lock.
func (c *conn) reactAndUnlock() {
	defer c.mu.Unlock()
	if c.state.Err() != nil && c.hangUpTimer == nil {
		c.scheduleHangUp()
	}
	c.wakeWriters()
}

// scheduleHangUp gives an ended connection time for its goodbye, or hangs up at once if it has none to send.
func (c *conn) scheduleHangUp() {
	c.hangUpTimer = time.AfterFunc(peer.DrainTimeout+goodbyeWait, c.hangUp)
	if !c.state.Opened() || c.goodbyeSender.Done(c.state) {
		c.hangUp()
	}
}

func (c *conn) wakeWriters() {
	if c.state.Err() != nil || c.state.Outbox.Len() > 0 || c.uncredited > 0 {
		c.streamWork.raise()
	}
	if c.datagrams.waiting.Len() > 0 {
		c.datagramWork.raise()
	}
}

func (c *conn) Update(now time.Time) {
	c.mu.Lock()
	defer c.reactAndUnlock()
	c.releaseHeld(false)
	isPingDue := c.state.Update(now)
	if isPingDue && c.datagrams.waiting.Len() == 0 {
		c.datagrams.push(time.Now(), ping, nil)
	}
	c.datagrams.isNewFrame = true
}

func (c *conn) Send(lane transport.Lane, data []byte) error {
	c.mu.Lock()
	defer c.reactAndUnlock()
	isDatagram, err := c.state.Send(lane, data)
	if isDatagram {
		for range c.datagrams.push(time.Now(), datagram, data) {
			c.state.Drop(peer.SendQueue)
		}
	}
	return err
}

// change applies one of the state's methods under the lock.
func (c *conn) change(apply func(*peer.State)) {
	c.mu.Lock()
	defer c.reactAndUnlock()
	apply(c.state)
}

// inspect returns what one of the state's methods reports under the lock.
func inspect[T any](c *conn, report func(*peer.State) T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return report(c.state)
}

func (c *conn) Receive() (transport.Lane, []byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.Receive()
}

func (c *conn) Close(goodbye transport.Goodbye) { c.change(func(s *peer.State) { s.Close(goodbye) }) }
func (c *conn) Err() error                      { return inspect(c, (*peer.State).Err) }
func (c *conn) Stats() transport.Stats          { return inspect(c, (*peer.State).Stats) }
func (c *conn) RemoteAddress() string           { return c.remote }

// Done is what transport.Linger waits for.
func (c *conn) Done() <-chan struct{} { return c.done }

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
