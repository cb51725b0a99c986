package integration_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// The messages of newMessagingGame. They are numbered on the wire in the order of their names.
type (
	blobMessage struct {
		Data []byte `net:"maxlen=1048576"`
	}
	glanceMessage struct{ At ecs.Entity }
	noteMessage   struct {
		Number int32
		Text   string
	}
	pingMessage  struct{ Number int32 }
	pointMessage struct {
		At     ecs.Entity
		Others []ecs.Entity `net:"maxlen=4"`
	}
)

func newMessagingGame(options ...archenet.GameOption) *archenet.Game[runner.Input] {
	g := runner.NewGame(options...)
	archenet.Message[blobMessage](g)
	archenet.Message[glanceMessage](g, archenet.Unreliable())
	archenet.Message[noteMessage](g)
	archenet.Message[pingMessage](g, archenet.Unreliable())
	archenet.Message[pointMessage](g)
	return g
}

// tappedMatch is a match of runners that records what each side is told, and lets a test reach every connection.
type tappedMatch struct {
	*runner.Match
	t    testing.TB
	game *archenet.Game[runner.Input]
	link transport.Link
	// hookCalls has each hook that the server called, as "join ann".
	hookCalls   []string
	players     map[string]archenet.Player
	leaveErrors map[string]error
	// notes are the numbers of the notes from each name.
	notes map[string][]int32
}

// tappedClient is a client whose connections a test can reach, at both ends.
type tappedClient struct {
	*nettest.Client[runner.Input]
	// up are the client's ends, and down the server's.
	up, down []*tappedConn
	network  tappedNetwork
	states   []archenet.State
	notes    []int32
}

// tappedConn records what one end sends, and can withhold it.
type tappedConn struct {
	transport.Conn
	sent     [2][][]byte
	withhold func(lane transport.Lane, packet []byte) bool
	// whenEmpty is called once, when Receive has found nothing.
	whenEmpty func()
}

func (c *tappedConn) Receive() (transport.Lane, []byte, bool) {
	lane, packet, ok := c.Conn.Receive()
	if act := c.whenEmpty; !ok && act != nil {
		c.whenEmpty = nil
		act()
	}
	return lane, packet, ok
}

func (c *tappedConn) Send(lane transport.Lane, packet []byte) error {
	c.sent[lane] = append(c.sent[lane], slices.Clone(packet))
	if c.withhold != nil && c.withhold(lane, packet) {
		return nil
	}
	return c.Conn.Send(lane, packet)
}

// inject sends as this end, and ignores that it may have ended.
func (c *tappedConn) inject(lane transport.Lane, packet []byte) { _ = c.Conn.Send(lane, packet) }

// tappedNetwork is one client's own network, which taps both ends of each connection.
type tappedNetwork struct {
	*transport.Memory
	client *tappedClient
	shaper *transport.Shaper
}

func (w tappedNetwork) Dial() transport.Conn {
	tap := &tappedConn{Conn: w.Dialer(w.shaper).Dial()}
	w.client.up = append(w.client.up, tap)
	return tap
}

func (w tappedNetwork) Accept() (transport.Conn, bool) {
	conn, ok := w.Memory.Accept()
	if !ok {
		return nil, false
	}
	tap := &tappedConn{Conn: conn}
	w.client.down = append(w.client.down, tap)
	return tap, true
}

func newTappedMatch(t testing.TB, config nettest.Config) *tappedMatch {
	return newTappedMatchOf(t, newMessagingGame(), config)
}

func newTappedMatchOf(t testing.TB, game *archenet.Game[runner.Input], config nettest.Config) *tappedMatch {
	t.Helper()
	m := &tappedMatch{
		t: t, game: game, link: config.Link,
		players: map[string]archenet.Player{}, leaveErrors: map[string]error{}, notes: map[string][]int32{},
	}
	m.Match = runner.Start(t, m.game, config, 0)
	record := func(what string) func(archenet.Player) {
		return func(p archenet.Player) {
			m.hookCalls = append(m.hookCalls, what+" "+p.Name)
			m.players[p.Name] = p
		}
	}
	m.Server.OnJoin(record("join"))
	m.Server.OnReady(record("ready"))
	m.Server.OnAway(record("away"))
	m.Server.OnBack(record("back"))
	m.Server.OnLeave(func(p archenet.Player, why error) {
		record("leave")(p)
		m.leaveErrors[p.Name] = why
	})
	archenet.OnPlayerMessage(m.Server, func(p archenet.Player, n noteMessage) { m.notes[p.Name] = append(m.notes[p.Name], n.Number) })
	return m
}

// connect adds a client, which connects as time passes.
func (m *tappedMatch) connect(config archenet.ClientConfig) *tappedClient {
	m.t.Helper()
	world := ecs.NewWorld()
	c := &tappedClient{Client: &nettest.Client[runner.Input]{World: &world, Shaper: transport.NewShaper(m.link, uint64(len(m.Clients)))}}
	c.network = tappedNetwork{transport.NewMemory(config.Limits), c, c.Shaper}
	m.Server.Accept(c.network)
	var err error
	c.Client.Client, err = archenet.NewClient(c.network, m.game, &world, config)
	require.NoError(m.t, err)
	c.OnState(func(s archenet.State) { c.states = append(c.states, s) })
	archenet.OnMessage(c.Client.Client, func(n noteMessage) { c.notes = append(c.notes, n.Number) })
	m.Clients = append(m.Clients, c.Client)
	return c
}

// join adds a client, and waits until it is playing.
func (m *tappedMatch) join(name string) *tappedClient {
	m.t.Helper()
	c := m.connect(archenet.ClientConfig{Name: name})
	m.awaitState(c, archenet.Playing)
	return c
}

func (m *tappedMatch) await(done func() bool) {
	m.t.Helper()
	require.NoError(m.t, m.RunUntil(2*time.Minute, done))
}

func (m *tappedMatch) awaitState(c *tappedClient, state archenet.State) {
	m.t.Helper()
	m.await(func() bool { return c.State() == state || c.Err() != nil })
	require.Equal(m.t, state, c.State(), "error: %v", c.Err())
}

// requireEnd waits for both sides to report the same end, and returns the client's error.
func (m *tappedMatch) requireEnd(c *tappedClient, name string, cause error) error {
	m.t.Helper()
	m.await(func() bool { return c.Err() != nil && m.leaveErrors[name] != nil })
	require.ErrorIs(m.t, m.leaveErrors[name], cause, "on the server")
	require.ErrorIs(m.t, c.Err(), cause, "on the client")
	return c.Err()
}

// requireUndisturbed checks that a bystander has played on with no trouble, and agrees with the server.
func (m *tappedMatch) requireUndisturbed(c *tappedClient) {
	m.t.Helper()
	m.Clients = []*nettest.Client[runner.Input]{c.Client}
	m.Rest()
	require.Equal(m.t, []archenet.State{archenet.Loading, archenet.Playing}, c.states)
}

// spawnUnowned makes a networked entity that nobody owns.
func (m *tappedMatch) spawnUnowned(x float32) ecs.Entity {
	e := m.World.NewEntity()
	archenet.Set(m.World, e, runner.Position{X: x})
	archenet.Set(m.World, e, archenet.Networked{})
	return e
}

// dialRaw opens a bare connection, and sends it messages on the stream.
func (m *tappedMatch) dialRaw(messages ...[]byte) transport.Conn {
	m.t.Helper()
	conn := m.Network.Dialer(nil).Dial()
	for _, message := range messages {
		require.NoError(m.t, conn.Send(transport.Stream, message))
	}
	return conn
}

// awaitGoodbye waits for the server to close a bare connection.
func (m *tappedMatch) awaitGoodbye(conn transport.Conn) transport.Goodbye {
	m.t.Helper()
	m.await(func() bool {
		conn.Update(m.Now())
		return conn.Err() != nil
	})
	var goodbye *transport.Goodbye
	require.ErrorAs(m.t, conn.Err(), &goodbye)
	return *goodbye
}

// numbersBelow returns 0 to n-1.
func numbersBelow(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

// heapInUse returns the bytes in use. It collects twice, because that is what empties a sync.Pool.
func heapInUse() int {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}
