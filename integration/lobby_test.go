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

// The lobby's messages, in the order of their names, which is that of their numbers on the wire.
type (
	lobbyBlob struct {
		Data []byte `net:"maxlen=1048576"`
	}
	lobbyGlance struct{ At ecs.Entity }
	lobbyNote   struct {
		Number int32
		Text   string
	}
	lobbyPing  struct{ Number int32 }
	lobbyPoint struct {
		At     ecs.Entity
		Others []ecs.Entity `net:"maxlen=4"`
	}
)

func lobbyGame(options ...archenet.GameOption) *archenet.Game[runner.Input] {
	g := runner.NewGame(options...)
	archenet.Message[lobbyBlob](g)
	archenet.Message[lobbyGlance](g, archenet.Unreliable())
	archenet.Message[lobbyNote](g)
	archenet.Message[lobbyPing](g, archenet.Unreliable())
	archenet.Message[lobbyPoint](g)
	return g
}

// lobby is a match of runners that writes down what each side is told.
type lobby struct {
	*runner.Match
	t    testing.TB
	game *archenet.Game[runner.Input]
	link transport.Link
	// story has each hook that the server called, as "join ann".
	story   []string
	players map[string]archenet.Player
	ends    map[string]error
	// notes are the numbers of the notes from each name.
	notes map[string][]int32
}

// lobbyGuest is a client whose connections a test can reach, at both ends.
type lobbyGuest struct {
	*nettest.Client[runner.Input]
	// up are the client's ends, and down the server's.
	up, down []*lobbyTap
	wire     lobbyWire
	states   []archenet.State
	notes    []int32
}

// lobbyTap records what one end sends, and can withhold it.
type lobbyTap struct {
	transport.Conn
	sent     [2][][]byte
	withhold func(lane transport.Lane, packet []byte) bool
	// whenEmpty is called once, when Receive has found nothing.
	whenEmpty func()
}

func (c *lobbyTap) Receive() (transport.Lane, []byte, bool) {
	lane, packet, ok := c.Conn.Receive()
	if act := c.whenEmpty; !ok && act != nil {
		c.whenEmpty = nil
		act()
	}
	return lane, packet, ok
}

func (c *lobbyTap) Send(lane transport.Lane, packet []byte) error {
	c.sent[lane] = append(c.sent[lane], slices.Clone(packet))
	if c.withhold != nil && c.withhold(lane, packet) {
		return nil
	}
	return c.Conn.Send(lane, packet)
}

// inject sends as this end, and ignores that it may have ended.
func (c *lobbyTap) inject(lane transport.Lane, packet []byte) { _ = c.Conn.Send(lane, packet) }

// lobbyWire is one guest's own network.
type lobbyWire struct {
	*transport.Memory
	guest  *lobbyGuest
	shaper *transport.Shaper
}

func (w lobbyWire) Dial() transport.Conn {
	tap := &lobbyTap{Conn: w.Dialer(w.shaper).Dial()}
	w.guest.up = append(w.guest.up, tap)
	return tap
}

func (w lobbyWire) Accept() (transport.Conn, bool) {
	conn, ok := w.Memory.Accept()
	if !ok {
		return nil, false
	}
	tap := &lobbyTap{Conn: conn}
	w.guest.down = append(w.guest.down, tap)
	return tap, true
}

func newLobby(t testing.TB, config nettest.Config) *lobby { return newLobbyOf(t, lobbyGame(), config) }

func newLobbyOf(t testing.TB, game *archenet.Game[runner.Input], config nettest.Config) *lobby {
	t.Helper()
	l := &lobby{
		t: t, game: game, link: config.Link,
		players: map[string]archenet.Player{}, ends: map[string]error{}, notes: map[string][]int32{},
	}
	l.Match = runner.Start(t, l.game, config, 0)
	tell := func(what string) func(archenet.Player) {
		return func(p archenet.Player) { l.story, l.players[p.Name] = append(l.story, what+" "+p.Name), p }
	}
	l.Server.OnJoin(tell("join"))
	l.Server.OnReady(tell("ready"))
	l.Server.OnAway(tell("away"))
	l.Server.OnBack(tell("back"))
	l.Server.OnLeave(func(p archenet.Player, why error) { tell("leave")(p); l.ends[p.Name] = why })
	archenet.OnPlayerMessage(l.Server, func(p archenet.Player, n lobbyNote) { l.notes[p.Name] = append(l.notes[p.Name], n.Number) })
	return l
}

// invite makes a guest, who connects as time passes.
func (l *lobby) invite(config archenet.ClientConfig) *lobbyGuest {
	l.t.Helper()
	world := ecs.NewWorld()
	g := &lobbyGuest{Client: &nettest.Client[runner.Input]{World: &world, Shaper: transport.NewShaper(l.link, uint64(len(l.Clients)))}}
	g.wire = lobbyWire{transport.NewMemory(config.Limits), g, g.Shaper}
	l.Server.Accept(g.wire)
	var err error
	g.Client.Client, err = archenet.NewClient(g.wire, l.game, &world, config)
	require.NoError(l.t, err)
	g.OnState(func(s archenet.State) { g.states = append(g.states, s) })
	archenet.OnMessage(g.Client.Client, func(n lobbyNote) { g.notes = append(g.notes, n.Number) })
	l.Clients = append(l.Clients, g.Client)
	return g
}

// enter returns a guest who is playing.
func (l *lobby) enter(name string) *lobbyGuest {
	l.t.Helper()
	g := l.invite(archenet.ClientConfig{Name: name})
	l.awaitState(g, archenet.Playing)
	return g
}

func (l *lobby) await(done func() bool) {
	l.t.Helper()
	require.NoError(l.t, l.RunUntil(2*time.Minute, done))
}

func (l *lobby) awaitState(g *lobbyGuest, state archenet.State) {
	l.t.Helper()
	l.await(func() bool { return g.State() == state || g.Err() != nil })
	require.Equal(l.t, state, g.State(), "error: %v", g.Err())
}

// requireEnd waits for both sides to report the same end, and returns the client's error.
func (l *lobby) requireEnd(g *lobbyGuest, name string, cause error) error {
	l.t.Helper()
	l.await(func() bool { return g.Err() != nil && l.ends[name] != nil })
	require.ErrorIs(l.t, l.ends[name], cause, "on the server")
	require.ErrorIs(l.t, g.Err(), cause, "on the client")
	return g.Err()
}

// requireUndisturbed checks that a bystander has played on with no trouble, and agrees with the server.
func (l *lobby) requireUndisturbed(g *lobbyGuest) {
	l.t.Helper()
	l.Clients = []*nettest.Client[runner.Input]{g.Client}
	l.Rest()
	require.Equal(l.t, []archenet.State{archenet.Loading, archenet.Playing}, g.states)
}

// prop makes a networked entity that nobody owns.
func (l *lobby) prop(x float32) ecs.Entity {
	e := l.World.NewEntity()
	archenet.Set(l.World, e, runner.Position{X: x})
	archenet.Set(l.World, e, archenet.Networked{})
	return e
}

// stranger opens a bare connection, and sends it messages on the stream.
func (l *lobby) stranger(messages ...[]byte) transport.Conn {
	l.t.Helper()
	conn := l.Network.Dialer(nil).Dial()
	for _, message := range messages {
		require.NoError(l.t, conn.Send(transport.Stream, message))
	}
	return conn
}

// goodbyeTo waits for the server to close a bare connection.
func (l *lobby) goodbyeTo(conn transport.Conn) transport.Goodbye {
	l.t.Helper()
	l.await(func() bool { conn.Update(l.Now()); return conn.Err() != nil })
	var goodbye *transport.Goodbye
	require.ErrorAs(l.t, conn.Err(), &goodbye)
	return *goodbye
}

func lobbyCount(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

// lobbyHeap is the bytes in use. A pool empties in two collections.
func lobbyHeap() int {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}
