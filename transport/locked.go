package transport

import (
	"sync"

	"github.com/archenet/archenet/transport/internal/peer"
)

// locked gives a connection those methods of [Conn] that only read its state.
type locked struct {
	mu    *sync.Mutex
	state *peer.State
}

func (l locked) Receive() (Lane, []byte, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Receive()
}

func (l locked) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Err()
}

func (l locked) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Stats()
}
