package handshake

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/archenet/archenet/transport/internal/arq"
)

const (
	// maxRead is how much TLS a peer may send: room for a long certificate chain.
	maxRead = 64 << 10
	// maxQueued is how many packets may wait for the goroutine that runs TLS.
	maxQueued = 64
)

var errTooLong = errors.New("the peer's handshake is over 64 KiB")

// Pipe is a KCP conversation that carries one TLS handshake, and is then discarded. It has no goroutine:
// it sends and retransmits while TLS is waiting to read.
type Pipe struct {
	ctx     context.Context
	remote  netip.AddrPort
	packets chan []byte
	stream  *arq.Stream
	unread  []byte
	total   int
}

// NewPipe returns a pipe that ends with ctx. Only the goroutine that runs TLS calls output.
func NewPipe(ctx context.Context, remote netip.AddrPort, output func(segments []byte)) *Pipe {
	return &Pipe{
		ctx: ctx, remote: remote, packets: make(chan []byte, maxQueued),
		stream: arq.New(output),
	}
}

// Input copies a packet from the peer, or drops it if too many wait. Any goroutine may call it.
func (p *Pipe) Input(segments []byte) bool {
	if len(p.packets) == maxQueued {
		return false
	}
	select {
	case p.packets <- slices.Clone(segments):
		return true
	default:
		return false
	}
}

// drive sends, receives and retransmits until done reports true, or ctx ends.
func (p *Pipe) drive(ctx context.Context, done func() bool) error {
	timer := time.NewTimer(arq.Interval)
	defer timer.Stop()
	for !done() {
		p.stream.Flush()
		// With nothing to send or to repeat, only a packet is worth waking for.
		if p.stream.Busy() {
			timer.Reset(arq.Interval)
		} else {
			timer.Stop()
		}
		select {
		case segments := <-p.packets:
			p.stream.Input(segments)
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// deliverAlert waits a moment for the TLS alert of a failed handshake to reach the peer, which can then stop waiting.
func (p *Pipe) deliverAlert(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	_ = p.drive(ctx, func() bool { return p.stream.InFlight() == 0 }) // the handshake has failed either way
}

// connection is a Pipe as TLS sees it. Its context stands in for closing and for deadlines.
type connection struct{ *Pipe }

func (c connection) Read(buffer []byte) (int, error) {
	err := c.drive(c.ctx, func() bool {
		if len(c.unread) == 0 {
			c.unread = c.stream.Read()
		}
		return len(c.unread) > 0
	})
	if err != nil {
		return 0, err
	}
	n := copy(buffer, c.unread)
	c.unread, c.total = c.unread[n:], c.total+n
	if c.total > maxRead {
		return 0, errTooLong
	}
	return n, nil
}

func (c connection) Write(data []byte) (int, error) {
	for segment := range slices.Chunk(data, arq.MaxSegment) {
		c.stream.Write(segment)
	}
	return len(data), nil
}

func (c connection) RemoteAddr() net.Addr           { return net.UDPAddrFromAddrPort(c.remote) }
func (connection) LocalAddr() net.Addr              { return &net.UDPAddr{} }
func (connection) Close() error                     { return nil }
func (connection) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (connection) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (connection) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
