package webtransport

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/ws"
)

// BenchmarkSnapshotAge plays one match with a player on each transport, at a round trip of 100 ms with 5% of packets lost
// each way. Every 2 ms or so it notes how long ago the server ran the tick of each player's newest snapshot.
// Each iteration is a second of play. It fails if WebTransport's 99th percentile is over 1.3 times KCP's.
//
// KCP and WebTransport go through UDP relays. The WebSocket takes part if there is a TUN device for mirror.
func BenchmarkSnapshotAge(b *testing.B) {
	for _, movers := range []int{10, 300, 1000, 2000} {
		b.Run(fmt.Sprintf("movers=%d", movers), func(b *testing.B) {
			lossy := func() *transport.Shaper {
				return transport.NewShaper(transport.Link{Latency: 50 * time.Millisecond, Loss: 0.05}, 1)
			}
			m := startMatch(b)
			scatter(m, movers)
			m.join("KCP", lossyKCP(b, m, lossy()))
			listener := listenBehind(b, lossy())
			m.server.Accept(listener)
			m.join("WebTransport", Dialer(listener.Address(), Config{}))
			if _, err := net.InterfaceByName(mirrorDevice); err == nil {
				m.join("WebSocket", lossyWebSocket(b, m, lossy()))
			}
			measureAges(b, m)
			stats := listener.Stats()
			b.ReportMetric(100*float64(stats.Drops["send_queue"])/float64(stats.PacketsSent+stats.Drops["send_queue"]), "%-dropped-in-queue")
		})
	}
}

func measureAges(b *testing.B, m *liveMatch) {
	ran := map[int64]time.Time{}
	ages := make([][]time.Duration, len(m.clients))
	play := func(duration time.Duration) {
		for end := time.Now().Add(duration); time.Now().Before(end); {
			m.step()
			now := time.Now()
			for tick := m.server.Tick(); ran[tick].IsZero() && tick >= 0; tick-- {
				ran[tick] = now
			}
			for i, client := range m.clients {
				ages[i] = append(ages[i], now.Sub(ran[client.Tick()-client.Stats().Lead]))
			}
		}
	}
	play(5 * time.Second)
	clear(ages)
	before := m.server.Stats().Players
	for b.Loop() {
		play(time.Second)
	}
	p99 := map[string]float64{}
	for i, after := range m.server.Stats().Players {
		slices.Sort(ages[i])
		b.ReportMetric(ages[i][len(ages[i])/2].Seconds()*1000, after.Name+"-p50-ms")
		p99[after.Name] = ages[i][len(ages[i])*99/100].Seconds() * 1000
		b.ReportMetric(p99[after.Name], after.Name+"-p99-ms")
		b.ReportMetric(float64(after.SnapshotBytes-before[i].SnapshotBytes)/float64(after.SnapshotsSent-before[i].SnapshotsSent), after.Name+"-B/snapshot")
	}
	require.LessOrEqual(b, p99["WebTransport"]/p99["KCP"], 1.3, "the 99th percentiles are %v ms", p99)
}

func lossyKCP(b *testing.B, m *liveMatch, shaper *transport.Shaper) transport.Dialer {
	listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
	require.NoError(b, err)
	m.server.Accept(listener)
	inside := loopbackSocket(b)
	server, fingerprint, _ := strings.Cut(listener.Address(), "#")
	relay(b, inside, server, shaper)
	dialer, err := transport.KCPDialer(inside.LocalAddr().String()+"#"+fingerprint, transport.KCPConfig{})
	require.NoError(b, err)
	return dialer
}

// The device has the near address. docs/browsers.md says how to make it, in a network namespace of its own.
const mirrorDevice, nearAddress, farAddress = "archenet0", "192.0.2.1", "192.0.2.2"

func lossyWebSocket(b *testing.B, m *liveMatch, shaper *transport.Shaper) transport.Dialer {
	mirror(b, shaper)
	socket, err := net.Listen("tcp", nearAddress+":0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = socket.Close() })
	listener := ws.NewListener(ws.Config{})
	m.server.Accept(listener)
	go http.Serve(socket, listener)
	return ws.Dialer("ws://"+strings.Replace(socket.Addr().String(), nearAddress, farAddress, 1), ws.Config{})
}

// mirror sends the kernel's IPv4 packets back to it over a bad link, with their addresses swapped, which keeps their
// checksums right. So a connection to the far address reaches the near one, and the kernel's own TCP meets the loss.
func mirror(b *testing.B, shaper *transport.Shaper) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK, 0)
	require.NoError(b, err)
	request, err := unix.NewIfreq(mirrorDevice)
	require.NoError(b, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	require.NoError(b, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	device := os.NewFile(uintptr(fd), mirrorDevice)
	b.Cleanup(func() { _ = device.Close() })
	go newBadLink(b, shaper, func(packet []byte) {
		const ipv4, source, destination, end = 4, 12, 16, 20
		if packet[0]>>4 == ipv4 {
			copy(packet[source:], slices.Concat(packet[destination:end], packet[source:destination]))
			_, _ = device.Write(packet) // a failure is a lost packet
		}
	}).carry(device.Read)
}
