package peer

import (
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
)

// Limits has the fields of transport.Limits, which explains them.
type Limits struct {
	Timeout, ConnectTimeout                 time.Duration
	PacketsPerSecond, BytesPerSecond        int
	Handshakes                              int
	MaxMessage, StreamBacklog, ReceiveQueue int
	HandshakesPerAddress                    int
}

// Role is which end of a connection this is.
type Role bool

// The roles.
const (
	Client Role = false
	Server Role = true
)

func (r Role) other() Role { return !r }

const mebibyte = 1 << 20

// defaults are what each role accepts from the other.
var defaults = map[Role]Limits{
	Server: {PacketsPerSecond: 2000, BytesPerSecond: 2 * mebibyte, MaxMessage: mebibyte, ReceiveQueue: 256},
	Client: {PacketsPerSecond: 30000, BytesPerSecond: 32 * mebibyte, MaxMessage: 16 * mebibyte, ReceiveQueue: 1024},
}

// For fills in the defaults for what role accepts from its peer.
func (l Limits) For(role Role) Limits {
	const largest = 1 << 30 // so that sums of sizes fit a 32-bit int
	own, others := defaults[role], defaults[role.other()]
	return Limits{
		Timeout:          positiveOr(l.Timeout, 15*time.Second),
		ConnectTimeout:   positiveOr(l.ConnectTimeout, 10*time.Second),
		PacketsPerSecond: positiveOr(l.PacketsPerSecond, own.PacketsPerSecond),
		BytesPerSecond:   positiveOr(l.BytesPerSecond, own.BytesPerSecond),
		Handshakes:       positiveOr(l.Handshakes, 256),
		MaxMessage:       min(positiveOr(l.MaxMessage, own.MaxMessage), largest),
		StreamBacklog:    positiveOr(l.StreamBacklog, min(positiveOr(l.MaxMessage, others.MaxMessage), largest)+4*mebibyte),
		ReceiveQueue:     positiveOr(l.ReceiveQueue, own.ReceiveQueue),

		HandshakesPerAddress: positiveOr(l.HandshakesPerAddress, max(128, l.Handshakes/2)),
	}
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// limiter limits both the packets and the bytes that arrive in a second.
type limiter struct {
	packets, bytes       ratelimit.Bucket
	packetRate, byteRate ratelimit.Rate
}

// newLimiter returns a limiter that refills at a share of the limits, and holds burstSeconds' worth of them.
func newLimiter(limits Limits, share, burstSeconds float64) limiter {
	rate := func(limit int) ratelimit.Rate {
		return ratelimit.Rate{PerSecond: float64(limit) * share, Burst: float64(limit) * burstSeconds}
	}
	return limiter{packetRate: rate(limits.PacketsPerSecond), byteRate: rate(limits.BytesPerSecond)}
}

// allow charges one packet, or says which limit refuses it. The bytes may go into debt, so that a packet
// larger than a second's worth still gets through.
func (l *limiter) allow(now time.Time, size int) (DropReason, bool) {
	if l.packets.Tokens(now, l.packetRate) < 1 {
		return PacketRate, false
	}
	if l.bytes.Tokens(now, l.byteRate) <= 0 {
		return ByteRate, false
	}
	l.packets.Take(1)
	l.bytes.Take(float64(size))
	return 0, true
}
