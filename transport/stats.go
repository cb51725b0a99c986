package transport

import "time"

// Stats counts one connection's traffic. Packets and bytes include keepalives, retransmissions and
// the transport's headers, but not those of UDP, TCP or IP.
type Stats struct {
	PacketsSent, PacketsReceived uint64
	BytesSent, BytesReceived     uint64

	// StreamBacklog is how many bytes of the stream the peer has yet to get.
	StreamBacklog int

	// Silence is how long ago the peer was last heard, as of the last Update.
	Silence time.Duration

	// Drops is how many packets this side threw away, for any reason.
	Drops uint64
}

// ListenerStats counts the traffic of a listener and of all its connections, past and present.
type ListenerStats struct {
	PacketsSent, PacketsReceived uint64
	BytesSent, BytesReceived     uint64

	// Accepted is how many handshakes have finished.
	Accepted uint64

	// Open is how many connections have finished their handshake and not ended.
	Open int

	// Handshakes is how many connections are in their handshake or waiting for Accept.
	Handshakes int

	// Drops counts by reason. Every reason is always present, and its name suits a metric's label.
	//
	// Packets: malformed, unknown_connection, forged, replayed, bad_cookie, version, handshake_limit,
	// packet_rate, byte_rate, receive_queue, send_queue.
	//
	// Connections: handshake_failed, origin, flood, message_size, stream_backlog, timeout.
	Drops map[string]uint64
}
