package transport

import "github.com/archenet/archenet/transport/internal/peer"

// Stats counts one connection's traffic. It is a struct with these fields:
//
//   - PacketsSent, PacketsReceived, BytesSent and BytesReceived (uint64) include keepalives, retransmissions and
//     the transport's headers, but not those of UDP, TCP or IP.
//   - StreamBacklog (int) is how many bytes of the stream the peer has yet to get.
//   - Silence (time.Duration) is how long ago the peer was last heard, as of the last Update.
//   - Drops (uint64) is how many packets this side threw away, for any reason.
type Stats = peer.Stats

// ListenerStats counts the traffic of a listener and of all its connections, past and present. It is a struct
// with these fields:
//
//   - PacketsSent, PacketsReceived, BytesSent and BytesReceived (uint64) count as in [Stats].
//   - Accepted (uint64) is how many handshakes have finished.
//   - Open (int) is how many connections have finished their handshake and not ended.
//   - Handshakes (int) is how many connections are in their handshake or waiting for Accept.
//   - Drops (map[string]uint64) counts by reason. Every reason is always present, and its name suits a metric's label.
//
// The reasons for dropping a packet are malformed, unknown_connection, forged, replayed, bad_cookie, version,
// handshake_limit, address_limit, packet_rate, byte_rate, receive_queue and send_queue. Those for dropping a connection are
// handshake_failed, origin, flood, message_size, stream_backlog and timeout.
type ListenerStats = peer.ListenerStats
