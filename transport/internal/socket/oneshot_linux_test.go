package socket

import (
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func oneshotOf(t *testing.T, s Socket) *oneshotConn {
	c, ok := s.(*udp).kernel.(*batched).raw.(*oneshotConn)
	require.True(t, ok, "a shared socket must leave Go's poller")
	return c
}

func TestASharedSocketWakesAfterEveryBurstAndFreesItsPort(t *testing.T) {
	server, port, receipts := start(t, "127.0.0.1:0", Options{Shared: true})
	oneshotOf(t, server)
	client, _, _ := start(t, "127.0.0.1:0", Options{})
	address := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), port)
	for _, burst := range []int{1, 1, busyPackets, 1, 64, 1, 65, 128, 1, 1} {
		for range burst {
			require.True(t, client.Send(nil, Path{Remote: address}))
		}
		for range burst {
			select {
			case <-receipts:
			case <-time.After(10 * time.Second):
				t.Fatalf("the reader slept through a burst of %d", burst)
			}
		}
	}
	require.NoError(t, server.Close())
	assert.Error(t, server.Close(), "the descriptor may be another file's by now")
	again, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	require.NoError(t, err)
	require.NoError(t, again.Close())
}

func TestAWriteWaitsForRoomUntilItsDeadline(t *testing.T) {
	server, _, _ := start(t, "127.0.0.1:0", Options{Shared: true})
	c, tries := oneshotOf(t, server), 0
	require.NoError(t, c.Write(func(uintptr) bool {
		tries++
		return tries == 3
	}))
	require.NoError(t, c.SetWriteDeadline(time.Now()))
	assert.ErrorIs(t, c.Write(func(uintptr) bool { return false }), os.ErrDeadlineExceeded)
}
