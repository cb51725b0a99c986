package transport

import (
	"crypto/tls"
	"net"

	"github.com/archenet/archenet/transport/internal/socket"
)

// KCPConfig configures [ListenKCP] and [KCPDialer]. The zero value suits both. Whatever it says,
// every packet after the handshake is encrypted and authenticated.
type KCPConfig struct {
	// Limits bound what the other side may cost this one.
	Limits Limits

	// Identity is a server's key. Default: a new one, so that the address changes with each start.
	Identity *Identity

	// TLS brings a server's certificates in place of an Identity, or the authorities that a client
	// trusts for an address with no fingerprint. It is copied, and held to TLS 1.3.
	TLS *tls.Config

	// Insecure lets a client dial a bare host:port without verifying the server, so that anybody on
	// the path can pose as it. A fingerprint or a TLS configuration is still checked.
	Insecure bool

	// PublicHost is the host in a server's Address, for a server behind NAT or with a name. It is a name or
	// an IP address, and may have a port if the public one is not the one listened on: "example.com:30777".
	// Default: the host that it listens on or, if that is all interfaces, one of theirs.
	PublicHost string

	// Shaper puts a bad link between KCP and the socket. On a server, all clients share it. Default: none.
	Shaper *Shaper
}

func (c *KCPConfig) startSocket(conn *net.UDPConn, options socket.Options, handler socket.Handler) socket.Socket {
	if c.Shaper == nil {
		return socket.Start(conn, options, handler)
	}
	return socket.StartShaped(conn, options, handler, c.Shaper.Conditioner(), c.Shaper.Conditioner())
}
