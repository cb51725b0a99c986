package web

import (
	"errors"

	"github.com/archenet/archenet/transport"
)

// listeners is one listener for browsers on either transport. Its Address is the WebSocket's URL, which suits both.
type listeners struct{ webSocket, webTransport transport.Listener }

func (l listeners) Accept() (transport.Conn, bool) {
	if conn, ok := l.webTransport.Accept(); ok {
		return conn, true
	}
	return l.webSocket.Accept()
}

func (l listeners) Address() string { return l.webSocket.Address() }

func (l listeners) Close() error { return errors.Join(l.webSocket.Close(), l.webTransport.Close()) }

func (l listeners) Stats() transport.ListenerStats {
	a, b := l.webSocket.Stats(), l.webTransport.Stats()
	drops := map[string]uint64{}
	for _, counts := range []map[string]uint64{a.Drops, b.Drops} {
		for reason, count := range counts {
			drops[reason] += count
		}
	}
	return transport.ListenerStats{
		PacketsSent: a.PacketsSent + b.PacketsSent, PacketsReceived: a.PacketsReceived + b.PacketsReceived,
		BytesSent: a.BytesSent + b.BytesSent, BytesReceived: a.BytesReceived + b.BytesReceived,
		Accepted: a.Accepted + b.Accepted, Open: a.Open + b.Open, Handshakes: a.Handshakes + b.Handshakes, Drops: drops,
	}
}
