//go:build !js

package webtransport

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/ws"
)

// patience is long, for a busy machine.
const patience = time.Minute

// liveMatch is a match of runners in real time, which its test drives frame by frame.
type liveMatch struct {
	t       testing.TB
	world   ecs.World
	server  *archenet.Server[runner.Input]
	clients []*archenet.Client[runner.Input]
	conns   []transport.Conn
}

func startMatch(t testing.TB, listeners ...transport.Listener) *liveMatch {
	m := &liveMatch{t: t, world: ecs.NewWorld()}
	var err error
	m.server, err = archenet.NewServer(runner.NewGame(), &m.world)
	require.NoError(t, err)
	m.server.OnJoin(func(p archenet.Player) { m.server.Own(p, runner.Spawn(&m.world)) })
	for _, listener := range listeners {
		m.server.Accept(listener)
	}
	t.Cleanup(func() {
		for _, client := range m.clients {
			client.Close()
		}
		require.NoError(t, m.server.Close())
		for _, conn := range m.conns {
			require.NoError(t, transport.Linger(context.Background(), conn))
		}
	})
	return m
}

// notingDialer notes its connections in a match.
type notingDialer struct {
	transport.Dialer
	match *liveMatch
}

func (d notingDialer) Dial() transport.Conn {
	conn := d.Dialer.Dial()
	d.match.conns = append(d.match.conns, conn)
	return conn
}

// join adds a player who runs to the right, and waits until they do.
func (m *liveMatch) join(name string, dialer transport.Dialer) *archenet.Client[runner.Input] {
	m.t.Helper()
	world := ecs.NewWorld()
	client, err := archenet.NewClient(notingDialer{dialer, m}, runner.NewGame(), &world, archenet.ClientConfig{Name: name})
	require.NoError(m.t, err)
	m.clients = append(m.clients, client)
	m.seeRun(name)
	return client
}

func (m *liveMatch) step() {
	m.t.Helper()
	time.Sleep(2 * time.Millisecond)
	now := time.Now()
	require.NoError(m.t, m.server.Update(now))
	for _, client := range m.clients {
		client.SetInput(runner.Input{X: 1})
		require.NoError(m.t, client.Update(now))
	}
}

func (m *liveMatch) until(what string, holds func() bool) {
	m.t.Helper()
	for start := time.Now(); !holds(); m.step() {
		require.Less(m.t, time.Since(start), patience, "waiting until %s", what)
	}
}

// player returns the zero value if nobody has the name.
func (m *liveMatch) player(name string) archenet.PlayerStats {
	for _, p := range m.server.Stats().Players {
		if p.Name == name {
			return p
		}
	}
	return archenet.PlayerStats{}
}

// seeRun waits until the server has moved a player further than a held input could have.
func (m *liveMatch) seeRun(name string) {
	m.t.Helper()
	m.until(name+" is in the match", func() bool { return m.player(name).ID != 0 })
	body := m.server.Owned(m.player(name).Player)[0]
	x := func() float32 { return archenet.Get[runner.Position](&m.world, body).X }
	from, packets := x(), m.player(name).PacketsReceived
	m.until(name+" runs", func() bool { return x() > from+runner.Speed/2 && m.player(name).PacketsReceived > packets+10 })
}

// scatter adds entities that move at random on every tick, so that each snapshot has them all.
func scatter(m *liveMatch, count int) {
	random := rand.New(rand.NewPCG(1, 1))
	var movers []ecs.Entity
	for range count {
		movers = append(movers, m.world.NewEntity(ecs.ComponentID[runner.Position](&m.world), ecs.ComponentID[archenet.Networked](&m.world)))
	}
	m.server.RunEachFrame(archenet.SystemFunc(func(w *ecs.World) {
		for _, e := range movers {
			*archenet.Get[runner.Position](w, e) = runner.Position{X: 10 * random.Float32(), Y: 10 * random.Float32()}
		}
	}))
}

// site is the one URL of a WebSocket listener and a WebTransport listener, which may be replaced.
type site struct {
	*httptest.Server
	sockets *ws.Listener
	handler atomic.Value
}

func newSite(t testing.TB, listener *Listener) *site {
	s := &site{sockets: ws.NewListener(ws.Config{})}
	s.offer(listener)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.handler.Load().(http.Handler).ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	t.Cleanup(func() { require.NoError(t, s.sockets.Close()) })
	return s
}

func (s *site) offer(listener *Listener) { s.handler.Store(listener.Handler(s.sockets)) }

// offerAlone withholds the WebSocket, which on a busy machine could open first. Those that are open go on.
func (s *site) offerAlone(listener *Listener) { s.handler.Store(listener.Handler(nil)) }

// newSiteWithoutWebSocket is for a test in which WebTransport must win.
func newSiteWithoutWebSocket(t testing.TB, listener *Listener) *site {
	s := newSite(t, listener)
	s.offerAlone(listener)
	return s
}

func loopbackSocket(t testing.TB) *net.UDPConn {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// badLink carries packets in one direction through a conditioner, in real time, until the test ends.
type badLink struct {
	mu   sync.Mutex
	link *transport.Conditioner
}

func newBadLink(t testing.TB, shaper *transport.Shaper, deliver func([]byte)) *badLink {
	b := &badLink{link: shaper.Conditioner()}
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	go func() {
		for ticks := time.Tick(time.Millisecond); ctx.Err() == nil; <-ticks {
			b.mu.Lock()
			for packet, _, ok := b.link.Receive(time.Now()); ok; packet, _, ok = b.link.Receive(time.Now()) {
				deliver(packet)
			}
			b.mu.Unlock()
		}
	}()
	return b
}

// carry takes packets from read until it fails.
func (b *badLink) carry(read func([]byte) (int, error)) {
	buffer := make([]byte, 2048)
	for size, err := read(buffer); err == nil; size, err = read(buffer) {
		b.mu.Lock()
		b.link.Send(time.Now(), buffer[:size])
		b.mu.Unlock()
	}
}

// relay passes UDP between a server and whoever last sent to inside, over a bad link. A write that fails is a lost packet.
func relay(t testing.TB, inside *net.UDPConn, server string, shaper *transport.Shaper) {
	to, err := net.ResolveUDPAddr("udp", server)
	require.NoError(t, err)
	outside := loopbackSocket(t)
	var client atomic.Pointer[net.UDPAddr]
	up := newBadLink(t, shaper, func(packet []byte) { _, _ = outside.WriteToUDP(packet, to) })
	down := newBadLink(t, shaper, func(packet []byte) { _, _ = inside.WriteToUDP(packet, client.Load()) })
	go down.carry(outside.Read)
	go up.carry(func(buffer []byte) (int, error) {
		size, from, err := inside.ReadFromUDP(buffer)
		client.Store(from)
		return size, err
	})
}

// listenBehind returns a listener whose Address is that of a relay.
func listenBehind(t testing.TB, shaper *transport.Shaper) *Listener {
	inside := loopbackSocket(t)
	listener := listen(t, Config{PublicHost: inside.LocalAddr().String()})
	relay(t, inside, listener.quic.Conn.LocalAddr().String(), shaper)
	return listener
}
