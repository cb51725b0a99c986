package transport_test

import (
	"bytes"
	"math/big"
	"net"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
	"github.com/archenet/archenet/transport/internal/packet"
)

const ms = time.Millisecond

// relayedMatch closes its connections before its relay.
func relayedMatch(t *testing.T) (*conformance.Match, *relay) {
	network := kcpNetwork(t, transport.KCPConfig{})
	r := newRelay(t, network.Listener)
	return conformance.NewMatch(t, network), r
}

func read(t *testing.T, conn *net.UDPConn, timeout time.Duration) []byte {
	buffer := make([]byte, 2048)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(timeout)))
	n, err := conn.Read(buffer)
	if os.IsTimeout(err) {
		return nil
	}
	require.NoError(t, err)
	return buffer[:n]
}

func send(t *testing.T, from *net.UDPConn, to transport.Listener, data []byte) {
	_, err := from.WriteToUDPAddrPort(data, socketAddress(to))
	require.NoError(t, err)
}

func lastOfType(packets [][]byte, kind packet.Type) []byte {
	for _, data := range slices.Backward(packets) {
		if packet.Type(data[0]) == kind {
			return data
		}
	}
	return nil
}

func TestRejoiningFromTheSamePortIsACleanNewConnection(t *testing.T) {
	t.Parallel()
	m, r := relayedMatch(t)
	first, firstServer := m.JoinBy(r.dialer())
	m.Play(first, firstServer)
	first.Close(transport.Goodbye{Code: 1})
	second, secondServer := m.JoinBy(r.dialer())

	assert.Equal(t, firstServer.RemoteAddress(), secondServer.RemoteAddress())
	assert.Equal(t, &transport.Goodbye{Code: 1}, m.Ended(firstServer))
	assert.Empty(t, secondServer.Datagrams)
	m.Play(second, secondServer)
}

func TestBadDatagramsAreCountedAndDisconnectNobody(t *testing.T) {
	t.Parallel()
	m, r := relayedMatch(t)
	client, server := m.JoinBy(r.dialer())
	m.Play(client, server)
	m.For(100 * ms)
	up, down := r.recorded()
	delivered := len(client.Datagrams) + len(server.Datagrams)
	alter := func(at int) func([]byte) []byte {
		return func(data []byte) []byte { return slices.Concat(data[:at], []byte{data[at] ^ 0x10}, data[at+1:]) }
	}
	for _, bad := range []struct {
		reason string
		from   func(genuine []byte) []byte
	}{
		{"malformed", func([]byte) []byte { return nil }},
		{"malformed", func(data []byte) []byte { return data[:12] }},
		{"malformed", func(data []byte) []byte { return slices.Concat(data, make([]byte, 8000)) }},
		{"malformed", func([]byte) []byte { return conformance.Noise(1, 300) }},
		{"unknown_connection", alter(3)},
		{"forged", alter(10)},
		{"replayed", slices.Clone[[]byte]},
	} {
		serverDrops, clientDrops := m.Drops(bad.reason), client.Stats().Drops
		r.inject(bad.from(lastOfType(up, packet.Datagram)), bad.from(lastOfType(down, packet.Datagram)))
		m.Until("both count it as "+bad.reason, func() bool {
			return m.Drops(bad.reason) == serverDrops+1 && client.Stats().Drops == clientDrops+1
		})
	}
	for i := range min(len(up), len(down)) { // the whole match again, handshake included
		r.inject(up[i], down[i])
	}
	m.For(50 * ms)
	assert.Equal(t, delivered, len(client.Datagrams)+len(server.Datagrams))
	assert.Zero(t, m.Listener.Stats().Handshakes)
	m.Play(client, server)
}

func TestPlayGoesOnWhenTheClientsAddressChanges(t *testing.T) {
	t.Parallel()
	m, r := relayedMatch(t)
	client, server := m.JoinBy(r.dialer())
	for range 2 {
		moved := r.rebind()
		m.Play(client, server)
		assert.Equal(t, moved, server.RemoteAddress())
	}
}

func TestServerOnEveryAddressAnswersFromTheOneThatWasDialled(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("other systems choose the source of a reply themselves")
	}
	for _, shaper := range []*transport.Shaper{nil, transport.NewShaper(transport.Link{Latency: ms}, 1)} {
		listener, err := transport.ListenKCP(":0", transport.KCPConfig{PublicHost: "127.0.0.2", Shaper: shaper})
		require.NoError(t, err)
		r := newRelay(t, listener)
		m := conformance.NewMatch(t, conformance.Network{Listener: listener})
		client, server := m.JoinBy(r.dialer())
		m.Play(client, server)

		moved := r.rebind()
		m.Play(client, server)
		assert.Equal(t, moved, server.RemoteAddress())
	}
}

func TestAddressThatDoesNotAnswerGetsOnlyAChallenge(t *testing.T) {
	t.Parallel()
	m, r := relayedMatch(t)
	client, server := m.JoinBy(r.dialer())
	home, stranger := server.RemoteAddress(), loopbackSocket(t)
	r.mu.Lock()
	usual := r.outside
	r.outside = stranger // which forwards nothing back
	r.mu.Unlock()

	require.NoError(t, client.Send(transport.Datagram, []byte("moved")))
	m.Until("it arrives", func() bool { return len(server.Datagrams) > 0 })
	require.NoError(t, server.Send(transport.Datagram, make([]byte, 1000)))
	require.NoError(t, server.Send(transport.Stream, make([]byte, 10_000)))
	got := read(t, stranger, 5*time.Second)
	require.NotNil(t, got)
	for ; got != nil; got = read(t, stranger, 50*ms) {
		assert.Equal(t, packet.Challenge, packet.Type(got[0]))
		assert.Len(t, got, 38)
	}
	assert.Equal(t, home, server.RemoteAddress())

	r.mu.Lock()
	r.outside = usual
	r.mu.Unlock()
	m.Play(client, server)
}

func TestHellosThatNeverFinishKeepNoStateAndAreNotAmplified(t *testing.T) {
	t.Parallel()
	m := kcpMatch(t, transport.KCPConfig{Limits: transport.Limits{Handshakes: 2}})
	stranger := loopbackSocket(t)
	for id := range uint64(500) {
		hello := (&packet.Packet{Type: packet.Hello, ID: id, Version: 1}).Append(nil)
		send(t, stranger, m.Listener, hello[:len(hello)-1])
		send(t, stranger, m.Listener, hello)
		reply := read(t, stranger, 5*time.Second)
		require.Len(t, reply, 25)
		retry, _ := packet.Parse(reply)
		require.Equal(t, id, retry.ID)

		windowProbe := append([]byte{1, 0, 0, 0, 83}, make([]byte, 19)...)
		send(t, stranger, m.Listener, (&packet.Packet{Type: packet.Handshake, ID: id + 1, Cookie: retry.Cookie, Body: windowProbe}).Append(nil))
	}
	m.Until("all are counted", func() bool { return m.Drops("bad_cookie") == 500 && m.Drops("malformed") == 500 })
	assert.Zero(t, m.Listener.Stats().Handshakes)
	assert.Nil(t, read(t, stranger, 20*ms))
	m.Play(m.Join(nil))
}

func TestOtherVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	m := kcpMatch(t, transport.KCPConfig{})
	newer := loopbackSocket(t)
	send(t, newer, m.Listener, (&packet.Packet{Type: packet.Hello, ID: 5, Version: 2}).Append(nil))
	refusal, _ := packet.Parse(read(t, newer, 5*time.Second))
	assert.Equal(t, packet.Packet{Type: packet.Refusal, ID: 5, Version: 1}, refusal)
	assert.EqualValues(t, 1, m.Drops("version"))

	client := m.Dial(kcpDialer(t, newer.LocalAddr().String(), transport.KCPConfig{Insecure: true}))
	buffer := make([]byte, 2048)
	n, from, err := newer.ReadFromUDPAddrPort(buffer)
	require.NoError(t, err)
	hello, _ := packet.Parse(buffer[:n])
	_, err = newer.WriteToUDPAddrPort((&packet.Packet{Type: packet.Refusal, ID: hello.ID, Version: 2}).Append(nil), from)
	require.NoError(t, err)
	assert.ErrorIs(t, m.Ended(client), transport.ErrVersion)
	assert.ErrorContains(t, client.Err(), "server speaks version 2 and this client version 1")
}

// shifted returns data as it reads from a bit offset, least significant bit first.
func shifted(data []byte, offset int) []byte {
	reversed := slices.Clone(data)
	slices.Reverse(reversed)
	number := new(big.Int).SetBytes(reversed)
	number.Lsh(number, 8).Rsh(number, uint(offset))
	result := number.FillBytes(make([]byte, len(data)+1))
	slices.Reverse(result)
	return result
}

func TestKnownStringIsInNoPacketAtAnyBitOffset(t *testing.T) {
	t.Parallel()
	secret := []byte("the password is swordfish")
	holdsSecret := func(data []byte) bool {
		return slices.ContainsFunc([]int{0, 1, 2, 3, 4, 5, 6, 7}, func(offset int) bool { return bytes.Contains(shifted(data, offset), secret) })
	}
	m, r := relayedMatch(t)
	client, server := m.JoinBy(r.dialer())
	for offset := range 8 {
		plain := shifted(secret, offset)
		require.True(t, holdsSecret(plain), "the search finds it before sealing")
		for _, lane := range []transport.Lane{transport.Datagram, transport.Stream} {
			require.NoError(t, client.Send(lane, plain))
			require.NoError(t, server.Send(lane, plain))
		}
	}
	m.Until("all arrive", func() bool {
		return len(slices.Concat(client.Messages, client.Datagrams, server.Messages, server.Datagrams)) == 32
	})
	client.Close(transport.Goodbye{Reason: string(secret)})
	require.ErrorContains(t, m.Ended(server), string(secret))
	up, down := r.recorded()
	require.Greater(t, len(up), 10)
	assert.False(t, slices.ContainsFunc(slices.Concat(up, down), holdsSecret))
}

func TestHundredClientsJoinAtOnceAtTwentyPercentLoss(t *testing.T) {
	if testing.Short() {
		t.Skip("both ends of a hundred handshakes, in real time")
	}
	m := kcpMatch(t, transport.KCPConfig{})
	start := time.Now()
	for seed := range uint64(100) {
		m.Dial(m.Dialer(transport.NewShaper(transport.Link{Latency: 50 * ms, Loss: 0.2}, seed)))
	}
	var took []time.Duration
	welcomed, in := 0, map[*conformance.Endpoint]bool{}
	m.Until("each has the server's first message", func() bool {
		for ; welcomed < len(m.Servers); welcomed++ {
			require.NoError(t, m.Servers[welcomed].Send(transport.Stream, nil))
		}
		for _, client := range m.Clients {
			require.NoError(t, client.Err())
			if len(client.Messages) > 0 && !in[client] {
				in[client], took = true, append(took, time.Since(start))
			}
		}
		return len(took) == 100
	})
	assert.Len(t, m.Servers, 100)
	t.Logf("median %v, slowest %v", took[50].Round(ms), took[99].Round(ms))
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func joinMany(t testing.TB, m *conformance.Match, n int) {
	for range n {
		require.NoError(t, m.Dial(m.Dialer(nil)).Send(transport.Stream, []byte("join")))
	}
	m.Until("all are in", func() bool {
		return len(m.Servers) == n && !slices.ContainsFunc(m.Servers, func(e *conformance.Endpoint) bool { return len(e.Messages) == 0 })
	})
}

func TestThousandJoinsAndLeavesLeaveNothingBehind(t *testing.T) {
	if testing.Short() {
		t.Skip("a thousand handshakes take seconds")
	}
	m := kcpMatch(t, transport.KCPConfig{})
	joinAndLeave := func(round int) {
		joinMany(t, m, 50)
		for _, leaver := range [][]*conformance.Endpoint{m.Clients, m.Servers}[round%2] {
			leaver.Close(transport.Goodbye{})
		}
		for _, end := range slices.Concat(m.Clients, m.Servers) {
			m.Until("it ends", func() bool { return end.Err() != nil })
			require.NoError(t, transport.Linger(t.Context(), end.Conn))
		}
		m.Clients, m.Servers = nil, nil
	}
	goroutines := goleak.IgnoreCurrent()
	joinAndLeave(0)
	before := liveHeap()
	for round := range 20 {
		joinAndLeave(round)
	}
	goleak.VerifyNone(t, goroutines)
	grown := liveHeap() - before
	assert.Less(t, grown, 400<<10, "a leak of one packet's buffer for each would be three times this")
	assert.EqualValues(t, 1050, m.Listener.Stats().Accepted)
	assert.Zero(t, m.Listener.Stats().Open)
	t.Logf("the heap grew by %d KiB", grown>>10)
}

func TestDatagramsAllocateNothingOnEitherSide(t *testing.T) {
	for name, network := range map[string]conformance.Network{
		"kcp": kcpNetwork(t, transport.KCPConfig{}), "memory": memoryNetwork(t, transport.Limits{}),
	} {
		m := conformance.NewMatch(t, network)
		client, server := m.Join(nil)
		m.For(50 * ms)
		payload := make([]byte, transport.MaxDatagram)
		carry := func(from, to transport.Conn) {
			err := from.Send(transport.Datagram, payload)
			for arrived := false; err == nil && !arrived; _, _, arrived = to.Receive() {
				time.Sleep(50 * time.Microsecond)
				to.Update(m.Now)
			}
		}
		assert.Zero(t, testing.AllocsPerRun(200, func() { carry(client.Conn, server.Conn); carry(server.Conn, client.Conn) }), name)
		require.NoError(t, server.Err())
	}
}

func TestShaperOnTheServerCutsOffEveryClient(t *testing.T) {
	t.Parallel()
	shaper := transport.NewShaper(transport.Link{Latency: 5 * ms}, 1)
	m := kcpMatch(t, transport.KCPConfig{Shaper: shaper})
	client, server := m.Join(nil)
	shaper.SetOutage(true)
	m.Until("both notice", func() bool { return min(client.Stats().Silence, server.Stats().Silence) > 300*ms })
	shaper.SetOutage(false)
	m.Play(client, server)
}
