package transport

import (
	"sync"

	"github.com/archenet/archenet/transport/internal/peer"
)

// lockedState is a connection's state and the lock on it. Embedding it gives a connection the methods of [Conn] that do no I/O.
type lockedState struct {
	mu    *sync.Mutex
	state *peer.State
}

func (l lockedState) Receive() (Lane, []byte, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Receive()
}

func (l lockedState) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Err()
}

func (l lockedState) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Stats()
}
