package protocol

import (
	"fmt"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
)

// badDatagramRate is far above what an honest peer's late packets reach: the transport has already dropped
// whatever somebody else forged or damaged.
var badDatagramRate = ratelimit.Rate{PerSecond: 10, Burst: 100}

// Traffic has the same fields as the root package's, which documents them.
type Traffic struct {
	PacketsSent, PacketsReceived int64
	BytesSent, BytesReceived     int64
	BadPackets, OldLevelPackets  int64
}

// Meter counts the packets to and from one peer, and decides how many bad ones are too many.
type Meter struct {
	Traffic
	badDatagrams ratelimit.Bucket
}

// Sent counts a packet that is sent.
func (m *Meter) Sent(packet []byte) {
	m.PacketsSent++
	m.BytesSent += int64(len(packet))
}

// Received counts a packet that has come.
func (m *Meter) Received(packet []byte) {
	m.PacketsReceived++
	m.BytesReceived += int64(len(packet))
}

// Bad counts a packet that was refused for a reason, and returns an error if its sender must go.
// A few datagrams can be skipped. The stream cannot go on without one of its packets.
func (m *Meter) Bad(lane transport.Lane, reason error, now time.Time) error {
	m.BadPackets++
	switch {
	case lane == transport.Stream:
		return reason
	case m.badDatagrams.Allow(now, badDatagramRate):
		return nil
	}
	return fmt.Errorf("too many bad datagrams; the last: %v", reason)
}
