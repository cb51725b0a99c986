package peer

import (
	"sync/atomic"
	"time"
)

// Stats is exported as transport.Stats, whose comment explains the fields.
type Stats struct {
	PacketsSent, PacketsReceived uint64
	BytesSent, BytesReceived     uint64
	StreamBacklog                int
	Silence                      time.Duration
	Drops                        uint64
}

// ListenerStats is exported as transport.ListenerStats, whose comment explains the fields.
type ListenerStats struct {
	PacketsSent, PacketsReceived uint64
	BytesSent, BytesReceived     uint64
	Accepted                     uint64
	Open, Handshakes             int
	Drops                        map[string]uint64
}

// DropReason is why a packet or a connection was dropped.
type DropReason uint8

// The reasons. The protocol's specification says when each is counted.
const (
	Malformed DropReason = iota
	UnknownConnection
	Forged
	Replayed
	BadCookie
	WrongVersion
	HandshakeLimit
	PacketRate
	ByteRate
	ReceiveQueue
	SendQueue
	HandshakeFailed
	Origin
	Flood
	MessageSize
	StreamBacklog
	Timeout
	AddressLimit
)

var reasonNames = [...]string{
	Malformed: "malformed", UnknownConnection: "unknown_connection", Forged: "forged", Replayed: "replayed",
	BadCookie: "bad_cookie", WrongVersion: "version", HandshakeLimit: "handshake_limit",
	PacketRate: "packet_rate", ByteRate: "byte_rate", ReceiveQueue: "receive_queue", SendQueue: "send_queue",
	HandshakeFailed: "handshake_failed", Origin: "origin", Flood: "flood", MessageSize: "message_size",
	StreamBacklog: "stream_backlog", Timeout: "timeout", AddressLimit: "address_limit",
}

// Counters are what a listener's statistics are made from. Any goroutine may use them.
type Counters struct {
	packetsSent, packetsReceived atomic.Uint64
	bytesSent, bytesReceived     atomic.Uint64
	accepted                     atomic.Uint64
	open                         atomic.Int64
	drops                        [len(reasonNames)]atomic.Uint64
}

// CountSent counts one packet that was sent.
func (t *Counters) CountSent(size int) {
	t.packetsSent.Add(1)
	t.bytesSent.Add(uint64(size))
}

// CountReceived counts one packet that arrived.
func (t *Counters) CountReceived(size int) {
	t.packetsReceived.Add(1)
	t.bytesReceived.Add(uint64(size))
}

// Drop counts one drop.
func (t *Counters) Drop(reason DropReason) { t.drops[reason].Add(1) }

// Stats returns the counts so far.
func (t *Counters) Stats(handshakes int) ListenerStats {
	drops := make(map[string]uint64, len(reasonNames))
	for reason, name := range reasonNames {
		drops[name] = t.drops[reason].Load()
	}
	return ListenerStats{
		PacketsSent: t.packetsSent.Load(), PacketsReceived: t.packetsReceived.Load(),
		BytesSent: t.bytesSent.Load(), BytesReceived: t.bytesReceived.Load(),
		Accepted: t.accepted.Load(), Open: int(t.open.Load()), Handshakes: handshakes, Drops: drops,
	}
}
