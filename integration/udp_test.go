package integration_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

type udpClient = archenet.Client[runner.Input]

// udpMatch is a match on loopback sockets and the real clock.
type udpMatch struct {
	t       *testing.T
	game    *archenet.Game[runner.Input]
	world   ecs.World
	server  *archenet.Server[runner.Input]
	clients []*udpClient
	// body is the newest player's runner, and left is why the last leaver went.
	body ecs.Entity
	left error
}

func newUDPMatch(t *testing.T, address string, config archenet.ServerConfig) *udpMatch {
	m := &udpMatch{t: t, game: newMessagingGame(), world: ecs.NewWorld()}
	var err error
	m.server, err = archenet.Listen(address, m.game, &m.world, config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.server.Close()) })
	m.server.OnJoin(func(p archenet.Player) { m.body = runner.Spawn(&m.world); m.server.Own(p, m.body) })
	m.server.OnLeave(func(_ archenet.Player, why error) { m.left = why })
	return m
}

func (m *udpMatch) await(done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		require.True(m.t, time.Now().Before(deadline), "still waiting")
		require.NoError(m.t, m.server.Update(time.Now()))
		for _, c := range m.clients {
			_ = c.Update(time.Now()) // it keeps its error
		}
	}
}

func (m *udpMatch) dial(address string, config archenet.ClientConfig) (*udpClient, error) {
	world := ecs.NewWorld()
	return archenet.Dial(m.t.Context(), address, m.game, &world, config)
}

// runConcurrently runs work on some goroutines while the match goes on.
func (m *udpMatch) runConcurrently(goroutines int, work func(index int)) {
	var done atomic.Int32
	var running sync.WaitGroup
	for i := range goroutines {
		running.Go(func() { work(i); done.Add(1) })
	}
	m.await(func() bool { return int(done.Load()) == goroutines })
	running.Wait()
}

func (m *udpMatch) join(address string, config archenet.ClientConfig) (c *udpClient) {
	m.t.Helper()
	var err error
	m.runConcurrently(1, func(int) { c, err = m.dial(address, config) })
	require.NoError(m.t, err)
	m.t.Cleanup(c.Close)
	m.clients = append(m.clients, c)
	m.await(func() bool { return c.State() == archenet.Playing })
	return c
}

// requirePlayable has the newest player run a little, and both sides agree on where to.
func (m *udpMatch) requirePlayable(c *udpClient) {
	m.t.Helper()
	x := func() float32 { return archenet.Get[runner.Position](&m.world, m.body).X }
	goal := x() + 1
	c.SetInput(runner.Input{X: 1})
	m.await(func() bool { require.NoError(m.t, c.Err()); return x() > goal })
	c.SetInput(runner.Input{})
	m.await(func() bool { return m.server.Compare(c) == nil })
}

func TestAClientThatQuitsAndComesBackFromTheSamePortStartsClean(t *testing.T) {
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{})
	relay := newUDPRelay(t, m.server.Address())
	var notes []int32
	archenet.OnPlayerMessage(m.server, func(_ archenet.Player, n noteMessage) { notes = append(notes, n.Number) })
	for i := range int32(3) {
		c := m.join(relay.address, archenet.ClientConfig{})
		require.Equal(t, []archenet.Player{{ID: archenet.PlayerID(i + 1)}}, m.server.Players())
		require.Zero(t, *archenet.Get[runner.Position](&m.world, m.body))
		m.requirePlayable(c)
		require.NoError(t, archenet.Send(c, noteMessage{Number: i}))
		c.Close()
	}
	m.await(func() bool { return len(m.server.Players()) == 0 })
	require.Equal(t, numbersBelow(3), notes)
	require.Equal(t, map[string]int64{"left": 3}, m.server.Stats().Ends)
	require.Zero(t, m.server.Stats().BadPackets)
}

func TestClientsLearnThatTheServerRestartedAndCanJoinItsFreshWorld(t *testing.T) {
	for name, keepsIdentity := range map[string]bool{"with its identity": true, "with another": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			identity, err := transport.NewIdentity()
			require.NoError(t, err)
			before := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{Identity: identity})
			link := transport.NewShaper(transport.Link{}, 1)
			c := before.join(before.server.Address(), archenet.ClientConfig{Shaper: link})
			before.requirePlayable(c)
			// The goodbye is lost, as in a crash.
			link.SetOutage(true)
			stopped := time.Now()
			require.NoError(t, before.server.Close())
			if !keepsIdentity {
				identity = nil
			}

			after := newUDPMatch(t, parseAddrPort(before.server.Address()).String(), archenet.ServerConfig{Identity: identity})
			after.clients = before.clients
			after.await(func() bool { return c.State() != archenet.Playing })
			link.SetOutage(false)
			after.await(func() bool { return c.Err() != nil })
			require.ErrorIs(t, c.Err(), archenet.ErrServerRestarted)
			require.Less(t, time.Since(stopped), 15*time.Second)
			require.Empty(t, after.server.Players())
			require.Equal(t, keepsIdentity, before.server.Address() == after.server.Address())
			after.requirePlayable(after.join(after.server.Address(), archenet.ClientConfig{}))
		})
	}
}

func TestSpoiledDatagramsAreDroppedAndCountedAndDisconnectNobody(t *testing.T) {
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{})
	relay := newUDPRelay(t, m.server.Address())
	c := m.join(relay.address, archenet.ClientConfig{})
	random := rand.NewChaCha8([32]byte{})
	for _, spoiled := range []struct {
		counters []string
		change   func([]byte) []byte
	}{
		{[]string{"malformed"}, func([]byte) []byte { return nil }},
		{[]string{"malformed"}, func(d []byte) []byte { return d[:20] }},
		{[]string{"malformed"}, func(d []byte) []byte { return append(d, make([]byte, 1400)...) }},
		{[]string{"malformed", "unknown_connection"}, func(d []byte) []byte { _, _ = random.Read(d); return d }},
		{[]string{"forged"}, func(d []byte) []byte { d[11] ^= 1; return d }},
		{[]string{"replayed"}, func(d []byte) []byte { return d }},
	} {
		count := func() (sum uint64) {
			for _, counter := range spoiled.counters {
				sum += m.server.Stats().Listeners[0].Drops[counter]
			}
			return sum
		}
		goal := count() + 30
		for range 30 {
			relay.sendCorrupted(spoiled.change)
		}
		m.await(func() bool { return count() >= goal })
	}
	m.requirePlayable(c)
	require.Empty(t, m.server.Stats().Ends)
	require.Zero(t, m.server.Stats().BadPackets+c.Stats().BadPackets, "none got past the seal")
}

func TestPlayGoesOnWhenAClientsAddressChanges(t *testing.T) {
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{})
	relay := newUDPRelay(t, m.server.Address())
	c := m.join(relay.address, archenet.ClientConfig{})
	for range 2 {
		relay.changePort()
		m.requirePlayable(c)
	}
	require.EqualValues(t, 1, m.server.Stats().Listeners[0].Accepted, "it is the same connection")
}

func TestHellosThatNeverFinishCostNothingAndKeepNobodyOut(t *testing.T) {
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{Limits: transport.Limits{Handshakes: 2}})
	socket := udpSocket(t)
	require.NoError(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	hello, reply := make([]byte, 256), make([]byte, 1500)
	hello[0] = 1
	copy(hello[9:], "archenet\x01")
	for id := range uint64(500) {
		binary.LittleEndian.PutUint64(hello[1:], id)
		_, err := socket.WriteToUDPAddrPort(hello, parseAddrPort(m.server.Address()))
		require.NoError(t, err)
		size, err := socket.Read(reply)
		require.NoError(t, err)
		require.LessOrEqual(t, size, len(hello))
	}
	stats := m.server.Stats().Listeners[0]
	require.Equal(t, [3]int{0, 0, 500}, [3]int{stats.Handshakes, stats.Open, int(stats.PacketsReceived)})
	m.requirePlayable(m.join(m.server.Address(), archenet.ClientConfig{}))
}

func TestANameATokenAndAMessageAppearInNoDatagram(t *testing.T) {
	const known = "the password is swordfish"
	type whisper struct{ Text string }
	shows := func(datagram []byte) bool {
		for offset := range 8 {
			r, shifted := wire.NewReader(datagram), []byte{}
			for r.Bits(offset + 1); r.BitsLeft() >= 8; {
				shifted = append(shifted, byte(r.Bits(8)))
			}
			if bytes.Contains(shifted, []byte(known[1:])) {
				return true
			}
		}
		return false
	}
	game, serverWorld, clientWorld := newMessagingGame(), ecs.NewWorld(), ecs.NewWorld()
	archenet.Message[whisper](game, archenet.Unreliable())
	server, err := archenet.Listen("127.0.0.1:0", game, &serverWorld)
	require.NoError(t, err)
	defer server.Close()
	relay := newUDPRelay(t, server.Address())
	dialer, err := transport.KCPDialer(relay.address, transport.KCPConfig{})
	require.NoError(t, err)
	tap := &tappedConn{Conn: dialer.Dial()}
	c, err := archenet.NewClient(existingConnDialer{tap}, game, &clientWorld, archenet.ClientConfig{Name: known, Token: []byte(known)})
	require.NoError(t, err)
	defer c.Close()

	var echoes [2]bool
	archenet.OnPlayerMessage(server, func(_ archenet.Player, n noteMessage) { require.NoError(t, archenet.Broadcast(server, n)) })
	archenet.OnPlayerMessage(server, func(_ archenet.Player, w whisper) { require.NoError(t, archenet.Broadcast(server, w)) })
	archenet.OnMessage(c, func(n noteMessage) { echoes[0] = n.Text == known })
	archenet.OnMessage(c, func(w whisper) { echoes[1] = w.Text == known })
	(&udpMatch{t: t, server: server, clients: []*udpClient{c}}).await(func() bool {
		require.NoError(t, errors.Join(archenet.Send(c, noteMessage{Text: known}), archenet.Send(c, whisper{known})))
		return echoes == [2]bool{true, true}
	})
	require.True(t, slices.ContainsFunc(tap.sent[transport.Stream], shows) && slices.ContainsFunc(tap.sent[transport.Datagram], shows))
	require.False(t, slices.ContainsFunc(relay.datagrams(), shows))
}

type existingConnDialer struct{ conn transport.Conn }

func (d existingConnDialer) Dial() transport.Conn { return d.conn }

func TestDialSaysWhyItFailed(t *testing.T) {
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{Admit: func(context.Context, archenet.Applicant) error { return errors.New("closed") }})
	bare := parseAddrPort(m.server.Address()).String()
	var errs [3]error
	m.runConcurrently(1, func(int) {
		_, errs[0] = m.dial(bare+"#00000000000000000000000000000000", archenet.ClientConfig{})
		_, errs[1] = m.dial(bare, archenet.ClientConfig{})
		_, errs[2] = m.dial(bare, archenet.ClientConfig{Insecure: true})
	})
	require.ErrorIs(t, errs[0], transport.ErrFingerprint)
	require.ErrorContains(t, errs[1], "Insecure")
	require.Equal(t, &archenet.EndError{Cause: archenet.ErrRefused, Reason: "closed"}, errs[2])

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	world := ecs.NewWorld()
	_, err := archenet.Dial(ctx, m.server.Address(), m.game, &world)
	require.ErrorIs(t, err, context.Canceled)
}

func TestAHundredClientsJoinAtOnceThroughTwentyPercentLoss(t *testing.T) {
	if testing.Short() {
		t.Skip("a crowd on real sockets")
	}
	var limits transport.Limits
	if seeded.UnderRace() {
		// Under the race detector, both ends of a hundred handshakes can take a busy machine longer than the default.
		limits = transport.Limits{ConnectTimeout: time.Minute, Timeout: time.Minute}
	}
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{Limits: limits})
	var clients [100]*udpClient
	var took [100]time.Duration
	var errs [100]error
	began := time.Now()
	m.runConcurrently(100, func(i int) {
		link := transport.NewShaper(transport.Link{Latency: 50 * time.Millisecond, Loss: 0.2}, uint64(i))
		clients[i], errs[i] = m.dial(m.server.Address(), archenet.ClientConfig{Shaper: link, Limits: limits})
		took[i] = time.Since(began)
		link.SetLink(transport.Link{})
	})
	require.NoError(t, errors.Join(errs[:]...))
	require.Len(t, m.server.Players(), 100)
	slices.Sort(took[:])
	t.Logf("median %v, slowest %v", took[50], took[99])
	m.runConcurrently(100, func(i int) { clients[i].Close() })
}

func TestAThousandJoinsAndLeavesLeaveNoGoroutineAndNoHeap(t *testing.T) {
	if testing.Short() {
		t.Skip("a crowd on real sockets")
	}
	m := newUDPMatch(t, "127.0.0.1:0", archenet.ServerConfig{Admit: func(context.Context, archenet.Applicant) error { return nil }})
	churn := func(joins int) (heap int) {
		var errs [20]error
		m.runConcurrently(len(errs), func(i int) {
			for range joins / len(errs) {
				c, err := m.dial(m.server.Address(), archenet.ClientConfig{})
				for ; err == nil && c.Stats().ChunksReceived == 0; time.Sleep(5 * time.Millisecond) {
					err = c.Update(time.Now())
				}
				errs[i] = err
				if err != nil {
					return
				}
				c.Close()
			}
		})
		require.NoError(t, errors.Join(errs[:]...))
		m.await(func() bool { return len(m.server.Players()) == 0 })
		// The server keeps its last few captures.
		until := m.server.Tick() + 60
		m.await(func() bool { return m.server.Tick() > until })
		return heapInUse()
	}
	// The page pools take some hundreds of joins to reach their largest size.
	before := churn(1000)
	running := goleak.IgnoreCurrent()
	after := churn(1000)
	t.Logf("heap %d bytes before, and %d after", before, after)
	goleak.VerifyNone(t, running)
	require.Less(t, after-before, 200<<10)
	require.Equal(t, map[string]int64{"left": 2000}, m.server.Stats().Ends)
}
