package transport

import "time"

// Limits bound what one peer may cost. A zero or negative field takes its default.
// Each limit has a counter in [ListenerStats].
type Limits struct {
	// Timeout ends a connection whose peer is silent. Default: 15 s.
	Timeout time.Duration

	// ConnectTimeout ends a handshake that does not finish. Default: 10 s.
	ConnectTimeout time.Duration

	// PacketsPerSecond is what the peer may send on each lane, with a second's worth at once.
	// Over it the stream slows down and datagrams are dropped. A peer that has had three seconds'
	// worth of datagrams dropped ends with [ErrLimit]. Default: 2,000 from a client, 30,000 from a server.
	PacketsPerSecond int

	// BytesPerSecond works like PacketsPerSecond. Default: 2 MiB from a client, 32 MiB from a server.
	BytesPerSecond int

	// Handshakes is how many connections may be in their handshake or waiting for Accept. Default: 256.
	Handshakes int

	// MaxMessage is the largest stream message, in bytes. Default: 1 MiB from a client, 16 MiB from a server.
	MaxMessage int

	// StreamBacklog is how many bytes of the stream may be on their way to the peer.
	// Default: the largest message that this side may send, plus 4 MiB.
	StreamBacklog int

	// ReceiveQueue is how many datagrams wait for Receive before the oldest is dropped.
	// Default: 256 on a server, 1,024 on a client.
	ReceiveQueue int

	// HandshakesPerAddress is how many handshakes one IPv4 address or IPv6 /64 may have under way, and may begin in a
	// second. Default: half of Handshakes but at least 128, with no limit for loopback.
	HandshakesPerAddress int
}
