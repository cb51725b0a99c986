package transport

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/archenet/archenet/transport/internal/peer"
)

// Memory is a [Listener] whose network is in this process. It has no goroutines and reads no clock:
// packets move when either end of their connection is updated, so the same calls give the same
// result. The two ends may be driven from different goroutines, and by clocks that disagree.
type Memory struct {
	limits   peer.Limits
	counters peer.Counters

	mu      sync.Mutex // taken after a pair's lock, never before
	dials   int
	waiting peer.Queue[*memoryConn]
	open    map[*memoryConn]struct{}
	closed  bool
}

// NewMemory returns a listener. The limits apply to both ends of its connections.
func NewMemory(limits Limits) *Memory {
	return &Memory{limits: peer.Limits(limits), open: map[*memoryConn]struct{}{}}
}

// Dialer returns a dialer whose connections obey shaper, from their first hello on. Nil is a perfect
// link, on which what is sent at time t can be received after Update(t).
func (m *Memory) Dialer(shaper *Shaper) Dialer {
	if shaper == nil {
		shaper = NewShaper(Link{}, 0)
	}
	return memoryDialer{m, shaper}
}

// Accept implements [Listener].
func (m *Memory) Accept() (Conn, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting.Len() == 0 {
		return nil, false
	}
	return m.waiting.Pop(), true
}

// Address implements [Listener]. Only [Memory.Dialer] can reach it.
func (m *Memory) Address() string { return "memory" }

// Stats implements [Listener].
func (m *Memory) Stats() ListenerStats {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counters.Stats(m.waiting.Len())
}

// Close implements [Listener]. The goodbyes travel as the clients are updated, and later dials get no answer.
func (m *Memory) Close() error {
	m.mu.Lock()
	m.closed = true
	m.waiting = peer.Queue[*memoryConn]{}
	open := slices.Collect(maps.Keys(m.open))
	m.mu.Unlock()
	for _, conn := range open {
		conn.shutDown()
	}
	return nil
}

func (m *Memory) admit(conn *memoryConn) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return false
	}
	if m.waiting.Len() >= m.limits.For(peer.Server).Handshakes {
		m.counters.Drop(peer.HandshakeLimit)
		return false
	}
	m.waiting.Push(conn)
	m.open[conn] = struct{}{}
	return true
}

func (m *Memory) forget(conn *memoryConn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, conn)
}

type memoryDialer struct {
	memory *Memory
	shaper *Shaper
}

func (d memoryDialer) Dial() Conn {
	d.memory.mu.Lock()
	d.memory.dials++
	address := fmt.Sprintf("memory:%d", d.memory.dials)
	d.memory.mu.Unlock()
	return dialMemory(d.memory, d.shaper, address)
}
