package socket

import (
	"net"
	"net/netip"
	"sync"
	"time"
)

// Link is what a shaped socket needs of a conditioner.
type Link interface {
	Send(now time.Time, payload []byte) bool
	Receive(now time.Time) ([]byte, time.Time, bool)
	NextRelease() (time.Time, bool)
}

// shapedLinger is how long Close waits for the packets that are still on the link.
const shapedLinger = 2 * time.Second

type shaped struct {
	inner   Socket
	in, out *delay
}

// StartShaped is like [Start], with every packet passing through one of two links in real time.
func StartShaped(conn *net.UDPConn, options Options, handler Handler, in, out Link) Socket {
	s := &shaped{in: startDelay(in, handler)}
	s.inner = Start(conn, options, s.in.hold)
	s.out = startDelay(out, func(data []byte, to netip.AddrPort) { s.inner.Send(data, to) })
	return s
}

func (s *shaped) Send(data []byte, to netip.AddrPort) bool {
	s.out.hold(data, to)
	return true
}

func (s *shaped) Close() error {
	s.in.stop(0)
	s.out.stop(shapedLinger)
	return s.inner.Close()
}

// delay runs one link. Each packet travels with its address in front.
type delay struct {
	mu      sync.Mutex
	link    Link
	scratch []byte
	stopAt  time.Time
	wake    chan struct{}
	running sync.WaitGroup
}

func startDelay(link Link, deliver Handler) *delay {
	d := &delay{link: link, wake: make(chan struct{}, 1)}
	d.running.Go(func() { d.run(deliver) })
	return d
}

func (d *delay) hold(data []byte, address netip.AddrPort) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopAt.IsZero() {
		return
	}
	d.scratch, _ = address.AppendBinary(append(d.scratch[:0], 0)) // never fails
	d.scratch[0] = byte(len(d.scratch))
	d.scratch = append(d.scratch, data...)
	if d.link.Send(time.Now(), d.scratch) {
		d.signal()
	}
}

func (d *delay) signal() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *delay) run(deliver Handler) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		d.mu.Lock()
		held, _, due := d.link.Receive(time.Now())
		next, pending := d.link.NextRelease()
		stopAt := d.stopAt
		d.mu.Unlock()
		switch {
		case due:
			var address netip.AddrPort
			if address.UnmarshalBinary(held[1:held[0]]) == nil {
				deliver(held[held[0]:], address)
			}
			continue
		case !stopAt.IsZero() && (!pending || next.After(stopAt)):
			return
		case pending:
			timer.Reset(time.Until(next))
		}
		select {
		case <-d.wake:
		case <-timer.C:
		}
	}
}

// stop takes no more packets, and waits for those that are due within linger.
func (d *delay) stop(linger time.Duration) {
	d.mu.Lock()
	d.stopAt = time.Now().Add(linger)
	d.mu.Unlock()
	d.signal()
	d.running.Wait()
}
