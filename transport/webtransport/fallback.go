package webtransport

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/peer"
	"github.com/archenet/archenet/transport/ws"
)

const (
	// headStart is how long WebTransport has to itself, before a WebSocket races it.
	headStart = time.Second
	// longestFrame is the most that one frame counts towards the head start. A page that is busy cannot connect meanwhile.
	longestFrame = 250 * time.Millisecond
)

// FallbackDialer is the one dialer that a page needs. Each connection tries WebTransport, and starts a WebSocket as soon
// as that fails, or beside it after a second. The first to open is kept. So a resume may change transport.
type FallbackDialer struct {
	webTransport, webSocket transport.Dialer
	limits                  peer.Limits

	mu     sync.Mutex
	inUse  string
	reason error
}

// NewFallbackDialer returns a dialer for the URL of a [Listener.Handler], with any of the schemes http, https, ws and wss.
// In a page, a path such as "/play" is on the page's own site. It works natively too,
// and with a server that has only a ws.Listener at that URL.
func NewFallbackDialer(url string, config Config) *FallbackDialer {
	return &FallbackDialer{
		webTransport: Dialer(url, config), limits: peer.Limits(config.Limits),
		webSocket: ws.Dialer(absolute(url), ws.Config{Limits: config.Limits, Shaper: config.Shaper, HTTPClient: httpClient(config.TLS)}),
	}
}

// Transport returns "WebTransport" or "WebSocket": that of the last connection to open. It is empty before the first.
// Any goroutine may call it.
func (d *FallbackDialer) Transport() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inUse
}

// FallbackReason returns why the last connection to open is a WebSocket, or nil if it is not one. It matches
// errors.ErrUnsupported if the browser offers this page no WebTransport. Any goroutine may call it.
func (d *FallbackDialer) FallbackReason() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.reason
}

func (d *FallbackDialer) report(inUse string, reason error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inUse, d.reason = inUse, reason
}

// Dial implements transport.Dialer.
func (d *FallbackDialer) Dial() transport.Conn {
	first := d.webTransport.Dial()
	return &fallbackConn{Conn: first, race: &race{dialer: d, state: peer.New(d.limits, peer.Client, new(peer.Counters), "")}}
}

// fallbackConn is the WebTransport connection during the race, and the winner after it.
type fallbackConn struct {
	transport.Conn
	race *race // nil once there is a winner
}

// race is a connection that has yet to choose its transport. Its messages wait here, so that the server gets them once.
type race struct {
	dialer    *FallbackDialer
	webSocket transport.Conn // nil until it starts
	// state holds the messages to their limits, and has the error if there is no winner.
	state    *peer.State
	messages [][]byte

	lastUpdate time.Time
	elapsed    time.Duration
}

var errOutrun = fmt.Errorf("%w by WebTransport before the WebSocket opened: UDP may be blocked", transport.ErrNoAnswer)

func (c *fallbackConn) Update(now time.Time) {
	c.Conn.Update(now)
	r := c.race
	if r == nil || r.state.Err() != nil {
		return
	}
	if !r.lastUpdate.IsZero() {
		r.elapsed += min(max(now.Sub(r.lastUpdate), 0), longestFrame)
	}
	r.lastUpdate = now
	if isOpen(c.Conn) {
		c.choose(c.Conn, r.webSocket)
		r.dialer.report("WebTransport", nil)
		return
	}
	failure := c.Conn.Err()
	if r.webSocket == nil && failure == nil && r.elapsed < headStart {
		return
	}
	if r.webSocket == nil {
		r.webSocket = r.dialer.webSocket.Dial()
	}
	r.webSocket.Update(now)
	switch socketFailure := r.webSocket.Err(); {
	case isOpen(r.webSocket):
		c.choose(r.webSocket, c.Conn)
		r.dialer.report("WebSocket", cmp.Or(failure, errOutrun))
	case failure != nil && socketFailure != nil:
		r.state.End(bothFailed(failure, socketFailure))
	}
}

// isOpen reports whether a connection has had the server's hello, which is the first packet that either transport counts.
func isOpen(conn transport.Conn) bool { return conn.Stats().PacketsReceived > 0 && conn.Err() == nil }

// bothFailed matches the WebSocket's error, unless only the other says that the server refused. A browser hides that of a WebSocket.
func bothFailed(webTransport, webSocket error) error {
	if errors.Is(webTransport, transport.ErrUntrusted) && errors.Is(webSocket, transport.ErrNoAnswer) {
		return fmt.Errorf("%w; and by WebSocket: %v", webTransport, webSocket)
	}
	return fmt.Errorf("%w; and by WebTransport: %v", webSocket, webTransport)
}

// choose ends the race. The loser may be nil.
func (c *fallbackConn) choose(winner, loser transport.Conn) {
	if loser != nil {
		loser.Close(transport.Goodbye{Reason: "another transport opened first"})
	}
	for _, message := range c.race.messages {
		_ = winner.Send(transport.Stream, message) // they are within its limits, and its Err has any other failure
	}
	c.Conn, c.race = winner, nil
}

func (c *fallbackConn) Send(lane transport.Lane, data []byte) error {
	if c.race == nil {
		return c.Conn.Send(lane, data)
	}
	_, err := c.race.state.Send(lane, data)
	if err == nil && lane == transport.Stream {
		c.race.messages = append(c.race.messages, bytes.Clone(data))
	}
	if c.race.state.Err() != nil {
		c.Close(transport.Goodbye{})
	}
	return err
}

func (c *fallbackConn) Close(goodbye transport.Goodbye) {
	c.Conn.Close(goodbye)
	if r := c.race; r != nil {
		r.state.Close(goodbye)
		if r.webSocket != nil {
			r.webSocket.Close(goodbye)
		}
	}
}

func (c *fallbackConn) Err() error {
	if c.race != nil {
		return c.race.state.Err()
	}
	return c.Conn.Err()
}

// Done is what transport.Linger waits for.
func (c *fallbackConn) Done() <-chan struct{} {
	return c.Conn.(interface{ Done() <-chan struct{} }).Done()
}
