package socket

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type receipt struct {
	data string
	from netip.AddrPort
}

func start(t *testing.T, bind string, options Options) (Socket, uint16, chan receipt) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(bind)))
	if err != nil {
		t.Skipf("this machine cannot bind %s: %v", bind, err)
	}
	receipts := make(chan receipt, 200)
	s := Start(conn, options, func(data []byte, from Path) { receipts <- receipt{string(data), from.Remote} })
	t.Cleanup(func() { _ = s.Close() })
	return s, conn.LocalAddr().(*net.UDPAddr).AddrPort().Port(), receipts
}

func TestEveryKindOfSocketCarriesBurstsAndAddresses(t *testing.T) {
	for _, options := range []Options{{}, {Shared: true}, {Portable: true}} {
		for _, family := range [][2]string{{"127.0.0.1:0", "127.0.0.1"}, {"[::1]:0", "::1"}, {"[::]:0", "127.0.0.1"}} {
			t.Run(fmt.Sprintf("%+v/%s", options, family[0]), func(t *testing.T) {
				host := netip.MustParseAddr(family[1])
				sender, senderPort, _ := start(t, family[0], options)
				_, port, receipts := start(t, family[0], options)
				want := []string{"", string(make([]byte, 3000))}
				for i := range 100 {
					want = append(want, fmt.Sprint(i))
				}
				for _, data := range want {
					require.True(t, sender.Send([]byte(data), Path{Remote: netip.AddrPortFrom(host, port)}))
				}
				require.NoError(t, sender.Close(), "Close sends what is queued")
				assert.False(t, sender.Send(nil, Path{Remote: netip.AddrPortFrom(host, port)}))
				for _, data := range want {
					select {
					case got := <-receipts:
						require.Equal(t, receipt{data[:min(len(data), readSize)], netip.AddrPortFrom(host, senderPort)}, got)
					case <-time.After(10 * time.Second):
						t.Fatalf("%.10q never arrived", data)
					}
				}
			})
		}
	}
}
