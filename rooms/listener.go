package rooms

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// maxUnaccepted bounds the connections that a room's server has yet to take. The router keeps the rest.
const maxUnaccepted = 64

// listener is a room's share of the host's listeners: the connections that named it.
type listener struct {
	host *Host
	// goodbye is set when the room begins to end.
	goodbye atomic.Pointer[archenet.EndError]

	mu sync.Mutex
	// conns has all that may be open, and unaccepted those of them that the server has yet to take.
	conns, unaccepted []*conn
}

// offer gives the room a connection whose hello has been read. It reports false if the room cannot take it now.
func (l *listener) offer(c transport.Conn, hello []byte, passed *pass) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.goodbye.Load() != nil || len(l.unaccepted) >= maxUnaccepted {
		return false
	}
	l.forgetEnded()
	routed := &conn{Conn: c, listener: l, hello: hello, pass: passed}
	l.conns, l.unaccepted = append(l.conns, routed), append(l.unaccepted, routed)
	return true
}

func (l *listener) forgetEnded() {
	l.conns = slices.DeleteFunc(l.conns, func(c *conn) bool { return c.Err() != nil })
}

func (l *listener) hasConns() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetEnded()
	return len(l.conns) > 0
}

// closeAll says the room's goodbye on each connection that is still open. Any goroutine may call it, once the room is ending.
func (l *listener) closeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.conns {
		protocol.SayGoodbye(c, l.goodbye.Load())
	}
	l.conns, l.unaccepted = nil, nil
}

func (l *listener) Accept() (transport.Conn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unaccepted) == 0 {
		return nil, false
	}
	c := l.unaccepted[0]
	l.unaccepted = slices.Delete(l.unaccepted, 0, 1)
	return c, true
}

func (l *listener) Address() string { return l.host.Address() }

// Stats is empty, since a transport counts for all rooms together.
func (l *listener) Stats() transport.ListenerStats { return transport.ListenerStats{} }

// Close does nothing: the room calls closeAll, once it knows why its server closed.
func (l *listener) Close() error { return nil }

// conn is a connection as a room's server sees it, with the hello still to be read. It has a lock, so that the host
// can say goodbye for a room that has hung.
type conn struct {
	transport.Conn
	listener *listener
	// pass is nil unless the hooks have answered already. The listener's lock guards it.
	pass *pass

	mu    sync.Mutex
	hello []byte
}

func (c *conn) Update(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Conn.Update(now)
}

// SendRate passes on what a transport with congestion control of its own tells a player's budget.
func (c *conn) SendRate() int {
	if paced, ok := c.Conn.(interface{ SendRate() int }); ok {
		return paced.SendRate()
	}
	return 0
}

func (c *conn) Send(lane transport.Lane, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conn.Send(lane, data)
}

func (c *conn) Receive() (transport.Lane, []byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if hello := c.hello; hello != nil {
		c.hello = nil
		return transport.Stream, hello, true
	}
	return c.Conn.Receive()
}

// Close gives the room's reason for ending in place of the server's, which knows only that it was closed.
func (c *conn) Close(goodbye transport.Goodbye) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if end := c.listener.goodbye.Load(); end != nil {
		protocol.SayGoodbye(c.Conn, end)
	} else {
		c.Conn.Close(goodbye)
	}
}

func (c *conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conn.Err()
}

func (c *conn) Stats() transport.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conn.Stats()
}

func (c *conn) RemoteAddress() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conn.RemoteAddress()
}
