package webtransport

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/lossy"
)

// shapedSession is a session behind a bad link.
type shapedSession struct {
	session
	out       *shapedPath
	stream    *io.PipeReader
	datagrams chan []byte
	alive     context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// shape returns inner itself if there is no shaper.
func shape(inner session, shaper *transport.Shaper) session {
	if shaper == nil {
		return inner
	}
	s := &shapedSession{session: inner, datagrams: make(chan []byte)}
	s.alive, s.stop = context.WithCancel(context.Background())
	var arrived *io.PipeWriter
	s.stream, arrived = io.Pipe()
	in := newShapedPath(s.alive, shaper)
	s.out = newShapedPath(s.alive, shaper)

	// A write that fails is not reported, since the stream's reader fails too.
	s.running.Go(func() {
		s.out.run(func(chunk []byte) { _, _ = inner.Write(chunk) }, func(packet []byte) { inner.writeDatagram(packet) })
	})
	s.running.Go(func() {
		in.run(func(chunk []byte) {
			if len(chunk) == 0 {
				arrived.Close()
			}
			_, _ = arrived.Write(chunk)
		}, s.deliverDatagram)
	})
	s.running.Go(func() {
		_, _ = io.Copy(in, inner)
		_, _ = in.Write(nil) // an empty chunk is the stream's end, which obeys the link too
	})
	s.running.Go(func() {
		for packet, err := inner.readDatagram(); err == nil; packet, err = inner.readDatagram() {
			in.sendDatagram(packet)
		}
	})
	return s
}

func (s *shapedSession) Read(buffer []byte) (int, error) { return s.stream.Read(buffer) }
func (s *shapedSession) Write(chunk []byte) (int, error) { return s.out.Write(chunk) }

func (s *shapedSession) writeDatagram(packet []byte) bool {
	s.out.sendDatagram(packet)
	return true
}

func (s *shapedSession) deliverDatagram(packet []byte) {
	select {
	case s.datagrams <- packet:
	case <-s.alive.Done():
	}
}

func (s *shapedSession) readDatagram() ([]byte, error) {
	select {
	case packet := <-s.datagrams:
		return packet, nil
	case <-s.alive.Done():
		return nil, s.alive.Err()
	}
}

func (s *shapedSession) close() {
	s.stop()
	s.stream.Close()
	s.session.close()
	s.running.Wait()
}

// resendCheck is how often a shaped path looks for lost chunks to send again.
const resendCheck = 15 * time.Millisecond

// shapedPath is one direction of the link.
type shapedPath struct {
	alive context.Context
	work  signal

	mu   sync.Mutex
	link *transport.Conditioner
	path *lossy.Path
}

func newShapedPath(alive context.Context, shaper *transport.Shaper) *shapedPath {
	link := shaper.Conditioner()
	return &shapedPath{alive: alive, work: newSignal(), link: link, path: lossy.NewPath(link)}
}

func (p *shapedPath) sendDatagram(packet []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.path.Send(time.Now(), packet)
	p.work.raise()
}

// Write sends a chunk of the stream, once the path has room.
func (p *shapedPath) Write(chunk []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.path.Full() && p.alive.Err() == nil {
		p.mu.Unlock()
		time.Sleep(resendCheck)
		p.mu.Lock()
	}
	p.path.SendReliably(time.Now(), chunk)
	p.work.raise()
	return len(chunk), p.alive.Err()
}

// run hands over what comes out of the link, until the session closes.
func (p *shapedPath) run(deliverChunk, deliverDatagram func([]byte)) {
	for p.alive.Err() == nil {
		chunks, datagrams, next := p.takeDue(time.Now())
		for _, chunk := range chunks {
			deliverChunk(chunk)
		}
		for _, packet := range datagrams {
			deliverDatagram(packet)
		}
		select {
		case <-p.work:
		case <-time.After(time.Until(next)):
		}
	}
}

// takeDue returns copies of what has arrived, and when to look again.
func (p *shapedPath) takeDue(now time.Time) (chunks, datagrams [][]byte, next time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.path.Resend(now, func(int) {})
	for packet, _, ok := p.path.Receive(now); ok; packet, _, ok = p.path.Receive(now) {
		datagrams = append(datagrams, bytes.Clone(packet))
	}
	for chunk, ok := p.path.PeekReliable(); ok; chunk, ok = p.path.PeekReliable() {
		chunks = append(chunks, bytes.Clone(chunk))
		p.path.PopReliable()
	}
	next = now.Add(resendCheck)
	if release, isPending := p.link.NextRelease(); isPending && release.Before(next) {
		next = release
	}
	return chunks, datagrams, next
}
