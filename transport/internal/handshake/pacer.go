package handshake

import (
	"context"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
)

// startRate is how fast a server starts handshakes. Each takes about 0.3 ms of CPU.
var startRate = ratelimit.Rate{PerSecond: 500, Burst: 8}

// Pacer spreads out the starts of a server's handshakes, in the order that they came. Without it, hundreds of
// goroutines would do their cryptography at once, ahead of the game's tick and of the socket's reader.
type Pacer struct {
	// turn is held by the handshake that is next. The others wait on it in order, and only its holder uses starts.
	turn   chan struct{}
	starts ratelimit.Bucket
}

// NewPacer returns a pacer that lets the first few handshakes start at once.
func NewPacer() *Pacer { return &Pacer{turn: make(chan struct{}, 1)} }

// wait returns when a handshake may start. One whose context ends first uses up no start.
func (p *Pacer) wait(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for ctx.Err() == nil && !p.starts.Allow(time.Now(), startRate) {
		time.Sleep(time.Second / time.Duration(startRate.PerSecond))
	}
	return ctx.Err()
}
