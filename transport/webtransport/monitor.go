//go:build !js

package webtransport

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"

	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// maxUnsent is how many datagrams QUIC is given ahead of sending them. It would take 32, and never drop a stale one.
	maxUnsent = 1
	// maxUnread is how many datagrams may be on their way from QUIC to the reader. HTTP/3 drops all beyond 32.
	maxUnread = 24
	// readerWait is how long QUIC waits for the reader to take some.
	readerWait = 100 * time.Millisecond
	// maxStreamID allows a peer 16 streams of each kind in all. webtransport-go would keep any number that nobody accepts.
	maxStreamID = 63
)

// monitor follows one QUIC connection through its qlog events, which are the only view that quic-go gives of its queues.
// It also ends a connection whose peer is costly below the session, where the limits on lanes do not reach.
type monitor struct {
	unsent, unread gauge
	// window is the congestion window, in bytes.
	window atomic.Int64
	// wanted ends when the connection is to be closed, which drop brings about.
	wanted context.Context
	drop   func(peer.DropReason)

	// Only QUIC's goroutine for the connection reports packets, so these need no lock.
	packets    ratelimit.Bucket
	packetRate ratelimit.Rate
	// free is how many packets may come at no charge, to acknowledge ours.
	free int
}

// newMonitor returns a monitor that may call drop many times, on QUIC's goroutine. It must not block.
func newMonitor(wanted context.Context, limits peer.Limits, drop func(peer.DropReason)) *monitor {
	// Twice what both lanes may carry, and a burst that outlasts their own limits, which can say what is wrong.
	const packetSize = 1000
	perSecond := 2 * (float64(limits.PacketsPerSecond) + float64(max(limits.PacketsPerSecond, limits.BytesPerSecond/packetSize)))
	return &monitor{
		unsent: gauge{fell: newSignal()},
		unread: gauge{fell: newSignal(), floor: -8}, // the reader may have a packet's datagrams before it is reported
		wanted: wanted, drop: drop, packetRate: ratelimit.Rate{PerSecond: perSecond, Burst: 4 * perSecond},
	}
}

func (m *monitor) AddProducer() qlogwriter.Recorder   { return m }
func (m *monitor) SupportsSchemas(schema string) bool { return schema == qlog.EventSchema }
func (m *monitor) Close() error                       { return nil }

func (m *monitor) RecordEvent(event qlogwriter.Event) {
	switch event := event.(type) {
	case qlog.PacketSent:
		m.sent(event.Frames)
	case qlog.PacketReceived:
		m.received(event.Frames)
	case qlog.MetricsUpdated:
		if event.CongestionWindow > 0 { // what has not changed is zero
			m.window.Store(int64(event.CongestionWindow))
		}
	}
}

func (m *monitor) sent(frames []qlog.Frame) {
	const maxFree = 1 << 14
	for _, frame := range frames {
		switch frame.Frame.(type) {
		case *qlog.DatagramFrame:
			m.unsent.remove()
			m.free = min(m.free+1, maxFree)
		case *qlog.StreamFrame:
			m.free = min(m.free+1, maxFree)
		}
	}
}

func (m *monitor) received(frames []qlog.Frame) {
	if m.free > 0 {
		m.free--
	} else if !m.packets.Allow(time.Now(), m.packetRate) {
		m.drop(peer.Flood)
	}
	for _, frame := range frames {
		switch frame := frame.Frame.(type) {
		case *qlog.DatagramFrame:
			m.unread.add()
		case *qlog.StreamFrame:
			if frame.StreamID > maxStreamID {
				m.drop(peer.Malformed)
			}
		}
	}
	m.unread.awaitBelow(m.wanted, maxUnread, readerWait)
}

// gauge counts the datagrams in one of the libraries' queues. One goroutine may wait on it.
type gauge struct {
	mu           sync.Mutex
	count, floor int
	fell         signal
}

func (g *gauge) add() { g.change(1) }

func (g *gauge) remove() {
	g.change(-1)
	g.fell.raise()
}

func (g *gauge) change(by int) (count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count = max(g.count+by, g.floor)
	return g.count
}

// awaitBelow waits until the count is below limit. The libraries drop some datagrams without a word, so after
// patience with no fall it counts afresh.
func (g *gauge) awaitBelow(ctx context.Context, limit int, patience time.Duration) {
	for g.change(0) >= limit {
		select {
		case <-g.fell:
		case <-time.After(patience):
			g.change(-g.change(0))
		case <-ctx.Done():
			return
		}
	}
}
