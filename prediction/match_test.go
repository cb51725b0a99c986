package prediction_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// At 60 ticks a second, a player moves a quarter of a unit a tick, which floats hold exactly.
const stepPerTick = 0.25

// roundTrip100ms is a lossless link with a round trip of 100 ms.
var roundTrip100ms = nettest.Config{Link: transport.Link{Latency: 50 * time.Millisecond}}

// roundTrip150ms has a round trip of 150 ms.
var roundTrip150ms = nettest.Config{Link: transport.Link{Latency: 75 * time.Millisecond}}

var everyLink = []transport.Link{nettest.LAN, nettest.Good, nettest.Poor, nettest.Awful}

type Input struct {
	X, Y float32 `net:"min=-1,max=1,step=0.125"`
	Fire bool    `net:"pulse"`
	Aim  float32 `net:"min=-4096,max=4096,step=0.015625,with=Fire"`
}

type Position struct {
	X, Y float32 `net:"min=-4096,max=4096,step=0.015625"`
}

// Sprite is a component of the client's own.
type Sprite struct{ Frame int }

type (
	game   = archenet.Game[Input]
	client = nettest.Client[Input]
)

// systemContext is what a test's system works with.
type systemContext struct {
	*ecs.World
	*archenet.Commands
	tick *archenet.Tick
}

func contextOf(w *ecs.World) systemContext {
	return systemContext{w, ecs.GetResource[archenet.Commands](w), ecs.GetResource[archenet.Tick](w)}
}

func system(update func(systemContext)) func() archenet.System {
	return func() archenet.System { return archenet.SystemFunc(func(w *ecs.World) { update(contextOf(w)) }) }
}

// forEach is a system that visits the simulated entities with a T.
func forEach[T any](visit func(s systemContext, e ecs.Entity, value *T)) func() archenet.System {
	return system(func(s systemContext) {
		for _, e := range entitiesWith[T](s.World, ecs.ComponentID[archenet.Simulated](s.World)) {
			visit(s, e, archenet.Get[T](s.World, e))
		}
	})
}

func entitiesWith[T any](w *ecs.World, others ...ecs.ID) []ecs.Entity {
	var ordered archenet.Ordered
	return ordered.Entities(w, ecs.All(append(others, ecs.ComponentID[T](w))...))
}

func has[T any](w *ecs.World, e ecs.Entity) bool { return archenet.Get[T](w, e) != nil }

func xOf(w *ecs.World, e ecs.Entity) float32 { return archenet.Get[Position](w, e).X }

func drawn[T any](w *ecs.World, e ecs.Entity) T { return archenet.Get[archenet.View[T]](w, e).Value }

// newGame is a game in which players walk.
func newGame(options ...archenet.GameOption) *game {
	g := archenet.NewGame[Input](options...)
	archenet.Reconcile[Position](g, archenet.Interpolate(), archenet.Smooth())
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		if position := archenet.Get[Position](s.World, e); position != nil {
			position.X += input.X * stepPerTick
			position.Y += input.Y * stepPerTick
		}
	}))
	return g
}

// match gives each player a body.
type match struct {
	*nettest.Match[Input]
	t       require.TestingT
	bodies  map[archenet.PlayerID]ecs.Entity
	players map[archenet.PlayerID]archenet.Player
	// build makes a body. By default, it has a Position.
	build func(w *ecs.World, e ecs.Entity)
}

func newMatch(t require.TestingT, g *game, config nettest.Config) *match {
	inner, err := nettest.New(g, config)
	require.NoError(t, err)
	m := &match{Match: inner, t: t, bodies: map[archenet.PlayerID]ecs.Entity{}, players: map[archenet.PlayerID]archenet.Player{}}
	m.build = func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Position{}) }
	m.Server.OnJoin(func(p archenet.Player) {
		e := m.World.NewEntity()
		m.build(m.World, e)
		m.bodies[p.ID], m.players[p.ID] = e, p
		m.Server.Own(p, e)
	})
	return m
}

// join adds a player, and lets their clock settle.
func (m *match) join(config ...archenet.ClientConfig) *client {
	c, err := m.Join(config...)
	require.NoError(m.t, err)
	require.NoError(m.t, m.Start())
	m.play(2 * time.Second)
	return c
}

// start is a match of one player.
func start(t *testing.T, g *game, config nettest.Config) (*match, *client) {
	m := newMatch(t, g, config)
	return m, m.join()
}

func (m *match) play(d time.Duration) { require.NoError(m.t, m.Run(d)) }

// frames lets n frames pass, and runs the checks after each.
func (m *match) frames(n int, checks ...func()) {
	for range n {
		require.NoError(m.t, m.Step())
		for _, check := range checks {
			check()
		}
	}
}

func (m *match) until(done func() bool) { require.NoError(m.t, m.RunUntil(5*time.Second, done)) }

func (m *match) rest() {
	for _, c := range m.Clients {
		c.Script = nil
		c.SetInput(Input{})
	}
	m.play(time.Second)
	require.NoError(m.t, m.Converge(10*time.Second))
}

func (m *match) body(c *client) ecs.Entity        { return m.bodies[c.Player()] }
func (m *match) player(c *client) archenet.Player { return m.players[c.Player()] }
func (m *match) ownCopy(c *client) ecs.Entity     { return m.copy(c, m.body(c)) }

// copy returns a client's copy of one of the server's entities.
func (m *match) copy(c *client, e ecs.Entity) ecs.Entity {
	return c.Entity(archenet.Get[archenet.Networked](m.World, e).ID)
}

// spawnAt makes a networked entity on the server.
func (m *match) spawnAt(position Position) ecs.Entity {
	e := m.World.NewEntity(ecs.ComponentID[archenet.Networked](m.World))
	archenet.Set(m.World, e, position)
	return e
}

// shove moves an entity on the server, which no client can have predicted.
func (m *match) shove(e ecs.Entity, by float32) { archenet.Get[Position](m.World, e).X += by }

// press fires once, on top of what the player holds.
func press(c *client, aim float32) {
	input := c.Input()
	input.Fire, input.Aim = true, aim
	c.SetInput(input)
	input.Fire, input.Aim = false, 0
	c.SetInput(input)
}

// countMispredictions returns a function that counts them from now on.
func countMispredictions(c *client) func() int64 {
	count := func() int64 { return c.Stats().Mispredictions + c.Stats().LostHistory }
	before := count()
	return func() int64 { return count() - before }
}

// hookCounts counts a client's appear and disappear calls, and gives a sprite to whatever appears.
type hookCounts struct{ appeared, disappeared map[ecs.Entity]int }

func countHooks(t require.TestingT, c *client) hookCounts {
	h := hookCounts{map[ecs.Entity]int{}, map[ecs.Entity]int{}}
	count := func(calls map[ecs.Entity]int, e ecs.Entity) {
		require.False(t, contextOf(c.World).tick.Resimulating, "a hook ran in a resimulation")
		calls[e]++
	}
	c.OnAppear(func(e ecs.Entity) {
		count(h.appeared, e)
		archenet.Set(c.World, e, Sprite{Frame: 7})
	})
	c.OnDisappear(func(e ecs.Entity) { count(h.disappeared, e) })
	return h
}
