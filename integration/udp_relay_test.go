package integration_test

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// udpRelay stands between one client at a time and a server, like a NAT with one outside port.
type udpRelay struct {
	t *testing.T
	// address is what clients dial.
	address string
	server  netip.AddrPort
	inside  *net.UDPConn
	pumps   sync.WaitGroup

	mu      sync.Mutex
	outside *net.UDPConn
	client  netip.AddrPort
	// passed has every datagram so far: to the server, and to the client.
	passed [2][][]byte
}

func udpSocket(t *testing.T) *net.UDPConn {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:0")))
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

func parseAddrPort(address string) netip.AddrPort {
	place, _, _ := strings.Cut(address, "#")
	return netip.MustParseAddrPort(place)
}

func newUDPRelay(t *testing.T, server string) *udpRelay {
	r := &udpRelay{t: t, server: parseAddrPort(server)}
	t.Cleanup(r.pumps.Wait)
	r.inside = udpSocket(t)
	r.address = r.inside.LocalAddr().String() + strings.TrimPrefix(server, r.server.String())
	r.changePort()
	r.pump(r.inside, func(datagram []byte, from netip.AddrPort) {
		r.client, r.passed[0] = from, append(r.passed[0], datagram)
		_, _ = r.outside.WriteToUDPAddrPort(datagram, r.server) // a failure is a loss
	})
	return r
}

func (r *udpRelay) pump(socket *net.UDPConn, pass func([]byte, netip.AddrPort)) {
	r.pumps.Go(func() {
		var buffer [1500]byte
		for {
			size, from, err := socket.ReadFromUDPAddrPort(buffer[:])
			if err != nil {
				return
			}
			r.mu.Lock()
			pass(slices.Clone(buffer[:size]), from)
			r.mu.Unlock()
		}
	})
}

// changePort closes the outside port, and opens another.
func (r *udpRelay) changePort() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outside != nil {
		require.NoError(r.t, r.outside.Close())
	}
	r.outside = udpSocket(r.t)
	r.pump(r.outside, func(datagram []byte, _ netip.AddrPort) {
		r.passed[1] = append(r.passed[1], datagram)
		_, _ = r.inside.WriteToUDPAddrPort(datagram, r.client)
	})
}

// sendCorrupted sends each end a changed copy of the last datagram that it was sent.
func (r *udpRelay) sendCorrupted(change func(datagram []byte) []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := func(way int) []byte { return change(slices.Clone(r.passed[way][len(r.passed[way])-1])) }
	_, err := r.outside.WriteToUDPAddrPort(last(0), r.server)
	require.NoError(r.t, err)
	_, err = r.inside.WriteToUDPAddrPort(last(1), r.client)
	require.NoError(r.t, err)
}

func (r *udpRelay) datagrams() [][]byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.passed[0], r.passed[1])
}
