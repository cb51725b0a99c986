package socket

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// secondIPv6Address returns one of this machine's addresses other than ::1, which is all that loopback has.
func secondIPv6Address(t *testing.T) netip.Addr {
	addresses, err := net.InterfaceAddrs()
	require.NoError(t, err)
	for _, address := range addresses {
		if host := netip.MustParsePrefix(address.String()).Addr(); host.Is6() && host.IsGlobalUnicast() {
			return host
		}
	}
	t.Skip("this machine has no second IPv6 address")
	return netip.Addr{}
}

func TestWildcardSocketAnswersFromTheAddressThatWasDialledWithoutAllocating(t *testing.T) {
	for _, test := range []struct{ name, network, client string }{
		{"IPv4", "udp4", "127.0.0.1"},
		{"IPv6", "udp6", "::1"},
		{"IPv4 on dual stack", "udp", "127.0.0.1"},
		{"IPv6 on dual stack", "udp", "::1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			loopback, second := netip.MustParseAddr(test.client), netip.MustParseAddr("127.0.0.2")
			if loopback.Is6() {
				second = secondIPv6Address(t)
			}
			conn, err := net.ListenUDP(test.network, nil)
			require.NoError(t, err)
			paths := make(chan Path, 1)
			server := Start(conn, Options{Shared: true}, func(_ []byte, from Path) { paths <- from })
			defer server.Close()
			client, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback.AsSlice()})
			require.NoError(t, err)
			defer client.Close()
			require.NoError(t, client.SetReadDeadline(time.Now().Add(30*time.Second)))

			port, buffer := conn.LocalAddr().(*net.UDPAddr).AddrPort().Port(), make([]byte, 1)
			answerer := func(dialled netip.Addr) netip.Addr {
				if _, err := client.WriteToUDPAddrPort(buffer, netip.AddrPortFrom(dialled, port)); err != nil {
					t.Fatal(err)
				}
				server.Send(buffer, <-paths)
				_, from, err := client.ReadFromUDPAddrPort(buffer)
				if err != nil {
					t.Fatal(err)
				}
				return from.Addr()
			}
			for _, dialled := range []netip.Addr{second, loopback, second} {
				assert.Equal(t, dialled, answerer(dialled))
			}
			assert.Zero(t, testing.AllocsPerRun(100, func() { answerer(second) }))
		})
	}
}
