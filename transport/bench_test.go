//go:build unix

package transport_test

import (
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

const (
	benchClients            = 200
	inputSize, snapshotSize = 40, 1000
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPacketCost reports the process's CPU time for each packet that is sent and received, at both
// ends. Each round, 200 clients send an input and get a snapshot. Sealed and bare rounds take turns,
// so that a busy machine slows both alike.
func BenchmarkPacketCost(b *testing.B) {
	rounds := []func() (delivered int){sealedRound(b), bareRound(b)}
	var cpu, delivered [2]float64
	for b.Loop() {
		for i, round := range rounds {
			before := cpuTime(b)
			delivered[i] += float64(round())
			cpu[i] += float64(cpuTime(b) - before)
		}
	}
	sealed, bare := cpu[0]/delivered[0], cpu[1]/delivered[1]
	b.ReportMetric(sealed, "sealed-ns/packet")
	b.ReportMetric(bare, "bare-ns/packet")
	b.ReportMetric(sealed/bare, "ratio")
}

// settle is long enough for a round's packets to arrive.
const settle = 8 * ms

func sealedRound(b *testing.B) func() int {
	m := kcpMatch(b, transport.KCPConfig{})
	joinMany(b, m, benchClients)
	payload, ends := make([]byte, snapshotSize), slices.Concat(m.Servers, m.Clients)
	return func() (delivered int) {
		for i := range benchClients {
			_ = m.Servers[i].Send(transport.Datagram, payload) // a failure shows as a higher cost
			_ = m.Clients[i].Send(transport.Datagram, payload[:inputSize])
		}
		time.Sleep(settle)
		now := time.Now()
		for _, end := range ends {
			end.Update(now)
			for _, _, ok := end.Receive(); ok; _, _, ok = end.Receive() {
				delivered++
			}
		}
		return delivered
	}
}

func bareRound(b *testing.B) func() int {
	var delivered atomic.Int64
	sockets := make([]*net.UDPConn, 1+benchClients)
	for i := range sockets {
		sockets[i] = loopbackSocket(b)
		require.NoError(b, sockets[i].SetReadBuffer(1<<20))
		go func() {
			buffer := make([]byte, 1500)
			for _, _, err := sockets[i].ReadFromUDPAddrPort(buffer); err == nil; _, _, err = sockets[i].ReadFromUDPAddrPort(buffer) {
				delivered.Add(1)
			}
		}()
	}
	server, payload := sockets[0], make([]byte, snapshotSize)
	return func() int {
		for _, client := range sockets[1:] {
			_, _ = server.WriteToUDPAddrPort(payload, client.LocalAddr().(*net.UDPAddr).AddrPort())
			_, _ = client.WriteToUDPAddrPort(payload[:inputSize], server.LocalAddr().(*net.UDPAddr).AddrPort())
		}
		time.Sleep(settle)
		return int(delivered.Swap(0))
	}
}

// BenchmarkHeap reports the heap that both ends of a connection hold together.
func BenchmarkHeap(b *testing.B) {
	var held int
	for b.Loop() {
		m := kcpMatch(b, transport.KCPConfig{})
		before := liveHeap()
		joinMany(b, m, benchClients)
		m.For(100 * ms)
		held = liveHeap() - before
	}
	b.ReportMetric(float64(held)/benchClients/1024, "KiB/pair")
}
