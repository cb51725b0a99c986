package transport_test

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

// relay stands between clients and a server like a NAT with one outside port, and records what passes.
type relay struct {
	t       *testing.T
	address string // what clients dial
	server  netip.AddrPort
	inside  *net.UDPConn
	running sync.WaitGroup

	mu       sync.Mutex
	outside  *net.UDPConn
	client   netip.AddrPort // the last that sent
	up, down [][]byte
}

func loopbackSocket(t testing.TB) *net.UDPConn {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func socketAddress(listener transport.Listener) netip.AddrPort {
	hostPort, _, _ := strings.Cut(listener.Address(), "#")
	return netip.MustParseAddrPort(hostPort)
}

// newRelay returns a relay to the listener's Address. Like a NAT, it drops replies that come from anywhere else.
func newRelay(t *testing.T, listener transport.Listener) *relay {
	r := &relay{t: t, server: socketAddress(listener)}
	t.Cleanup(r.running.Wait)
	r.inside = loopbackSocket(t)
	r.address = strings.Replace(listener.Address(), r.server.String(), r.inside.LocalAddr().String(), 1)
	r.rebind()
	r.forward(r.inside, func(data []byte, from netip.AddrPort) {
		r.client, r.up = from, append(r.up, data)
		_, _ = r.outside.WriteToUDPAddrPort(data, r.server) // a failure is a lost packet
	})
	return r
}

func (r *relay) forward(conn *net.UDPConn, handle func([]byte, netip.AddrPort)) {
	r.running.Go(func() {
		buffer := make([]byte, 2048)
		for n, from, err := conn.ReadFromUDPAddrPort(buffer); err == nil; n, from, err = conn.ReadFromUDPAddrPort(buffer) {
			r.mu.Lock()
			handle(slices.Clone(buffer[:n]), from)
			r.mu.Unlock()
		}
	})
}

// rebind moves to a new outside port, and returns its address. What comes to the old one is lost.
func (r *relay) rebind() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	outside := loopbackSocket(r.t)
	r.outside = outside
	r.forward(outside, func(data []byte, from netip.AddrPort) {
		if r.outside == outside && from == r.server {
			r.down = append(r.down, data)
			_, _ = r.inside.WriteToUDPAddrPort(data, r.client)
		}
	})
	return outside.LocalAddr().String()
}

func (r *relay) dialer() transport.Dialer { return kcpDialer(r.t, r.address, transport.KCPConfig{}) }

func (r *relay) recorded() (up, down [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.up), slices.Clone(r.down)
}

// inject sends one packet to each end, as if from the other.
func (r *relay) inject(toServer, toClient []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.outside.WriteToUDPAddrPort(toServer, r.server)
	require.NoError(r.t, err)
	_, err = r.inside.WriteToUDPAddrPort(toClient, r.client)
	require.NoError(r.t, err)
}
