package peer

import "time"

// Limits has the fields of transport.Limits, which explains them.
type Limits struct {
	Timeout, ConnectTimeout                 time.Duration
	PacketsPerSecond, BytesPerSecond        int
	Handshakes                              int
	MaxMessage, StreamBacklog, ReceiveQueue int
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
	}
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// rate is a pair of token buckets, for packets and for bytes.
type rate struct {
	packets, bytes bucket
	last           time.Time
}

type bucket struct{ tokens, perSecond, capacity float64 }

func (b *bucket) fill(seconds float64) { b.tokens = min(b.tokens+seconds*b.perSecond, b.capacity) }

// newRate refills at a share of the limits, and holds some seconds' worth of them.
func newRate(limits Limits, share, seconds float64) rate {
	full := func(limit int) bucket {
		return bucket{tokens: float64(limit) * seconds, perSecond: float64(limit) * share, capacity: float64(limit) * seconds}
	}
	return rate{packets: full(limits.PacketsPerSecond), bytes: full(limits.BytesPerSecond)}
}

// take lets the bytes go into debt, so that a packet larger than a second's worth still gets through.
func (r *rate) take(now time.Time, size int) (Reason, bool) {
	if elapsed := now.Sub(r.last); elapsed > 0 {
		r.last = now
		r.packets.fill(elapsed.Seconds())
		r.bytes.fill(elapsed.Seconds())
	}
	if r.packets.tokens < 1 {
		return PacketRate, false
	}
	if r.bytes.tokens <= 0 {
		return ByteRate, false
	}
	r.packets.tokens--
	r.bytes.tokens -= float64(size)
	return 0, true
}
