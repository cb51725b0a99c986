// Package socket is a UDP socket whose sends never block, and which reads and writes in batches
// where the system can.
//
//   - To start one, see [Start].
//   - To put a bad link below it, see [StartShaped].
package socket

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/archenet/archenet/transport/internal/packet"
)

const (
	// readSize is one more than the largest packet, so that a larger one is seen to be too large.
	readSize = packet.MaxSize + 1

	maxQueuedBytes   = 16 << 20
	maxQueuedPackets = 32 << 10
)

// Path is the two ends of a packet's trip. To answer a packet, send on the path that it came by.
type Path struct {
	Remote netip.AddrPort
	// Local is the address of this machine that the peer sent to. A NAT lets in only replies that come from it.
	// It is known only on Linux, for a shared socket that is bound to every address. Otherwise it is zero,
	// and the kernel chooses.
	Local netip.Addr
}

// Handler is given each packet, on one goroutine. It may change the bytes but not keep them, and it
// must not close the socket.
type Handler func(data []byte, from Path)

// Socket sends packets. Any goroutine may use it.
type Socket interface {
	// Send copies a packet. It reports false if there was no room for it.
	Send(data []byte, to Path) bool
	// Close sends what is queued, for a bounded time, and waits for the socket's goroutines.
	Close() error
}

// Options suit a socket to its load.
type Options struct {
	// Shared is for a socket that serves many peers: its sends are queued and leave in batches,
	// and it reports [Path.Local]. While it is busy, a packet may wait about a millisecond for others.
	Shared bool
	// Portable uses only the net package, as systems other than Linux always do.
	Portable bool
}

// closer is what it takes to end a socket's reads and writes.
type closer interface {
	SetWriteDeadline(time.Time) error
	Close() error
}

// packetIO is one way to exchange packets with the kernel: in batches, or one by one.
type packetIO interface {
	closer
	// read runs until the socket is closed.
	read(Handler)
	// write may wait for room.
	write(*batch)
}

// immediateWriter is a packetIO that can send without ever waiting.
type immediateWriter interface {
	tryWrite(data []byte, to Path) bool
}

type batch struct {
	data    []byte
	packets []queuedPacket
}

type queuedPacket struct {
	start, end int
	to         Path
}

type udp struct {
	kernel packetIO
	direct immediateWriter // nil if sends are queued
	reader sync.WaitGroup
	writer sync.WaitGroup

	mu      sync.Mutex
	wake    sync.Cond
	pending *batch
	closed  bool
}

// Start takes over conn, and gives handler its packets until Close.
func Start(conn *net.UDPConn, options Options, handler Handler) Socket {
	bufferSize, batchSize := 1<<20, 8
	if options.Shared {
		bufferSize, batchSize = 4<<20, 64
	}
	// The system may grant less, which costs only packets in a burst.
	_, _ = conn.SetReadBuffer(bufferSize), conn.SetWriteBuffer(bufferSize)

	s := &udp{kernel: portable{conn}, pending: new(batch)}
	s.wake.L = &s.mu
	if !options.Portable {
		s.kernel = native(conn, batchSize, options.Shared)
	}
	if direct, ok := s.kernel.(immediateWriter); ok && !options.Shared {
		s.direct = direct
	} else {
		s.writer.Go(func() { s.writeQueued(options.Shared) })
	}
	s.reader.Go(func() { s.kernel.read(handler) })
	return s
}

func (s *udp) Send(data []byte, to Path) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	if s.direct != nil {
		return s.direct.tryWrite(data, to)
	}
	b := s.pending
	if len(b.data) >= maxQueuedBytes || len(b.packets) >= maxQueuedPackets {
		return false
	}
	b.packets = append(b.packets, queuedPacket{len(b.data), len(b.data) + len(data), to})
	b.data = append(b.data, data...)
	s.wake.Signal()
	return true
}

func (s *udp) writeQueued(shared bool) {
	var writes coalescer
	writing := new(batch)
	for {
		s.mu.Lock()
		for len(s.pending.packets) == 0 && !s.closed {
			s.wake.Wait()
		}
		writing, s.pending = s.pending, writing
		s.mu.Unlock()
		if len(writing.packets) == 0 {
			return
		}
		s.kernel.write(writing)
		if shared {
			writes.pauseIfBusy(len(writing.packets))
		}
		writing.data, writing.packets = writing.data[:0], writing.packets[:0]
	}
}

func (s *udp) Close() error {
	s.mu.Lock()
	s.closed = true
	s.wake.Signal()
	s.mu.Unlock()
	_ = s.kernel.SetWriteDeadline(time.Now().Add(time.Second)) // fails only if already closed
	s.writer.Wait()
	defer s.reader.Wait()
	return s.kernel.Close()
}
