package ws

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/lossy"
)

// shapedSocket is a socket behind a bad link.
type shapedSocket struct {
	inner   socket
	in, out *delayLine
	stop    context.CancelFunc
	running sync.WaitGroup
}

func shape(inner socket, shaper *transport.Shaper) socket {
	ctx, stop := context.WithCancel(context.Background())
	s := &shapedSocket{inner: inner, in: newDelayLine(ctx, shaper), out: newDelayLine(ctx, shaper), stop: stop}
	s.running.Go(func() {
		for {
			packet, err := inner.read()
			if err != nil || s.in.put(append([]byte{message}, packet...)) != nil {
				break
			}
		}
		_ = s.in.put([]byte{hungUp}) // fails only if this side has hung up too
	})
	s.running.Go(func() {
		for {
			item, err := s.out.get()
			if err != nil || inner.write(item[1:]) != nil {
				return
			}
		}
	})
	return s
}

// What travels on a delay line starts with one of these, so that hanging up obeys the link too.
const (
	message byte = iota
	hungUp
)

func (s *shapedSocket) read() ([]byte, error) {
	item, err := s.in.get()
	if err != nil || item[0] == hungUp {
		return nil, net.ErrClosed
	}
	return item[1:], nil
}

func (s *shapedSocket) write(packet []byte) error {
	return s.out.put(append([]byte{message}, packet...))
}

func (s *shapedSocket) close() {
	s.stop()
	s.inner.close()
	s.running.Wait()
}

// delayLine is one direction of the link, between one goroutine that puts and one that gets.
type delayLine struct {
	ctx            context.Context
	mu             sync.Mutex
	link           *transport.Conditioner
	path           *lossy.Path
	item           []byte
	helloDelivered bool
	filled, room   chan struct{}
}

func newDelayLine(ctx context.Context, shaper *transport.Shaper) *delayLine {
	link := shaper.Conditioner()
	return &delayLine{ctx: ctx, link: link, path: lossy.NewPath(link), filled: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// wait unlocks the line until it is woken, the time is up or the line is stopped.
func (d *delayLine) wait(wake chan struct{}, limit time.Duration) error {
	d.mu.Unlock()
	defer d.mu.Lock()
	select {
	case <-wake:
	case <-time.After(limit):
	case <-d.ctx.Done():
	}
	return d.ctx.Err()
}

func (d *delayLine) put(item []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer signal(d.filled)
	if len(item) > 1 && kind(item[1]) == datagram {
		d.path.Send(time.Now(), item)
		return d.ctx.Err()
	}
	for d.path.Full() {
		if err := d.wait(d.room, time.Second); err != nil {
			return err
		}
	}
	d.path.SendReliably(time.Now(), item)
	return d.ctx.Err()
}

func (d *delayLine) get() ([]byte, error) {
	const resendCheck = 15 * time.Millisecond
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		now := time.Now()
		d.path.Resend(now, func(int) {})
		if item, ok := d.path.PeekReliable(); ok {
			d.item, d.helloDelivered = append(d.item[:0], item...), true
			d.path.PopReliable()
			signal(d.room)
			return d.item, nil
		}
		// On a real socket nothing overtakes the hello.
		if item, _, ok := d.path.Receive(now); ok && d.helloDelivered {
			return item, nil
		} else if _, ready := d.path.PeekReliable(); ok || ready {
			continue
		}
		limit := resendCheck
		if next, pending := d.link.NextRelease(); pending {
			limit = min(limit, next.Sub(now))
		}
		if err := d.wait(d.filled, limit); err != nil {
			return nil, err
		}
	}
}
