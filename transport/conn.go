package transport

import (
	"context"
	"time"

	"github.com/archenet/archenet/transport/internal/peer"
)

// MaxDatagram is the most bytes that one send on the [Datagram] lane carries, on every transport.
const MaxDatagram = peer.MaxDatagram

// Lane is how a message travels: [Datagram] or [Stream].
type Lane = peer.Lane

const (
	// Datagram is unreliable and out of band: a message may be lost, overtaken or doubled, and waits for no other.
	Datagram Lane = peer.Datagram
	// Stream is reliable and ordered, and keeps the boundaries between messages.
	Stream Lane = peer.Stream
)

// Conn is one end of a connection. Use it from one goroutine. None of its methods blocks.
type Conn interface {
	// Update comes first in each frame. It tells the time, sends keepalives and notices the timeout.
	// Only the differences between the times matter. A connection that is not updated sends no
	// keepalives, and keeps the newest datagrams that arrive meanwhile.
	Update(now time.Time)

	// Send copies data and sends it. While connecting, stream messages queue and datagrams are dropped.
	// A message that is too large is refused with [ErrLimit], and the connection lives on. A stream
	// backlog over the limit ends it with [ErrBacklog]. After the end, Send returns what Err does.
	Send(lane Lane, data []byte) error

	// Receive returns the next message, stream messages first. The data is valid until the next
	// Receive or Update.
	Receive() (lane Lane, data []byte, ok bool)

	// Close spends up to three seconds, in the background, delivering the stream's backlog, and then
	// says goodbye. Later calls do nothing. A process that is about to exit calls [Linger] next.
	Close(goodbye Goodbye)

	// Err is nil while connecting or open, and then says why the connection ended.
	// What arrived before the end can still be received.
	Err() error

	// Stats returns the counts so far.
	Stats() Stats

	// RemoteAddress is where the peer is now.
	RemoteAddress() string
}

// Listener is a server's source of connections.
type Listener interface {
	// Accept returns a new connection if one is waiting. It never blocks.
	Accept() (Conn, bool)

	// Address is what others dial.
	Address() string

	// Stats returns the counts so far. Any goroutine may call it.
	Stats() ListenerStats

	// Close ends every connection that is still open, waits a bounded time for the goodbyes to
	// leave, and stops every goroutine.
	Close() error
}

// Dialer makes connections to one server.
type Dialer interface {
	// Dial starts a new connection and never blocks. A failure to resolve, connect or verify shows
	// in the connection's Err.
	Dial() Conn
}

// Linger waits until a closed connection has said its goodbye, or ctx ends. Without it, a process
// that exits right after Close may leave its peer to time out. On virtual time it returns at once.
func Linger(ctx context.Context, conn Conn) error {
	background, ok := conn.(interface{ Done() <-chan struct{} })
	if !ok {
		return nil
	}
	select {
	case <-background.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
