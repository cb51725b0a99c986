//go:build !js

package webtransport

import (
	"testing"
	"time"

	"github.com/archenet/archenet/transport"
)

// The link is wide, and the match would send 170 kB a second. At this loss QUIC carries under half of that.
func TestTheBudgetFallsToWhatQUICCarries(t *testing.T) {
	t.Parallel()
	listener := listenBehind(t, transport.NewShaper(transport.Link{Latency: 50 * time.Millisecond, Loss: 0.05}, 1))
	m := startMatch(t, listener)
	scatter(m, 2000)
	m.join("ann", Dialer(listener.Address(), Config{}))
	drops := func() uint64 { return listener.Stats().Drops["send_queue"] }
	m.until("QUIC falls behind", func() bool { return drops() > 0 })

	// On a busy machine the server sends in bursts, which may spoil any one stretch.
	m.until("a stretch is within the budget, and few of its packets are dropped", func() bool {
		dropped, sent := drops(), listener.Stats().PacketsSent
		m.until("the match goes on", func() bool { return listener.Stats().PacketsSent > sent+300 })
		ann := m.player("ann")
		return drops()-dropped < 45 && ann.Rate < 170_000 && ann.HeldBack > 0
	})
	m.seeRun("ann")
}
