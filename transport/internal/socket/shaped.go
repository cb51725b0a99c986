package socket

import (
	"net"
	"sync"
	"time"
)

// Link is what a shaped socket needs of a conditioner.
type Link interface {
	Send(now time.Time, payload []byte) bool
	Receive(now time.Time) ([]byte, time.Time, bool)
	NextRelease() (time.Time, bool)
}

// shapedDrainTimeout is how long Close waits for the packets that are still on the link.
const shapedDrainTimeout = 2 * time.Second

type shaped struct {
	inner   Socket
	in, out *delayLine
}

// StartShaped is like [Start], with every packet passing through one of two links in real time.
func StartShaped(conn *net.UDPConn, options Options, handler Handler, in, out Link) Socket {
	s := &shaped{in: startDelayLine(in, handler)}
	s.inner = Start(conn, options, s.in.hold)
	s.out = startDelayLine(out, func(data []byte, to Path) { s.inner.Send(data, to) })
	return s
}

func (s *shaped) Send(data []byte, to Path) bool {
	s.out.hold(data, to)
	return true
}

func (s *shaped) Close() error {
	s.in.stop(0)
	s.out.stop(shapedDrainTimeout)
	return s.inner.Close()
}

// delayLine runs one link. Each packet travels with its path in front.
type delayLine struct {
	mu      sync.Mutex
	link    Link
	scratch []byte
	stopAt  time.Time
	wake    chan struct{}
	running sync.WaitGroup
}

func startDelayLine(link Link, deliver Handler) *delayLine {
	d := &delayLine{link: link, wake: make(chan struct{}, 1)}
	d.running.Go(func() { d.run(deliver) })
	return d
}

func (d *delayLine) hold(data []byte, path Path) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopAt.IsZero() {
		return
	}
	d.scratch = append(appendPath(d.scratch[:0], path), data...)
	if d.link.Send(time.Now(), d.scratch) {
		d.signal()
	}
}

// appendPath writes two offsets, of the local address and of the packet, and then both addresses. The buffer is empty.
func appendPath(buffer []byte, path Path) []byte {
	buffer, _ = path.Remote.AppendBinary(append(buffer, 0, 0)) // never fails
	buffer[0] = byte(len(buffer))
	buffer, _ = path.Local.AppendBinary(buffer)
	buffer[1] = byte(len(buffer))
	return buffer
}

// cutPath splits a packet from the path that appendPath put in front of it.
func cutPath(held []byte) (data []byte, path Path) {
	localAt, dataAt := held[0], held[1]
	_ = path.Remote.UnmarshalBinary(held[2:localAt]) // these are the bytes that AppendBinary wrote
	_ = path.Local.UnmarshalBinary(held[localAt:dataAt])
	return held[dataAt:], path
}

func (d *delayLine) signal() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *delayLine) run(deliver Handler) {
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
			deliver(cutPath(held))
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

// stop takes no more packets, and waits for those that are due within timeout.
func (d *delayLine) stop(timeout time.Duration) {
	d.mu.Lock()
	d.stopAt = time.Now().Add(timeout)
	d.mu.Unlock()
	d.signal()
	d.running.Wait()
}
