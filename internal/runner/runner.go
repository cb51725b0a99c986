// Package runner is a small game for archenet's own tests: players run, sprint and jump.
package runner

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

const (
	// Speed is in units a second. A sprint doubles it.
	Speed = 10
	// MaxStamina drains at 6 a second in a sprint, and returns at 3.
	MaxStamina = 10
)

type Input struct {
	X, Y   float32 `net:"min=-1,max=1,step=0.125"`
	Sprint bool
	Jump   bool `net:"pulse"`
}

type Position struct {
	X, Y float32 `net:"min=-10000,max=10000,step=0.01"`
}

type Stamina struct{ Value float32 }

// Tally counts what a player has done.
type Tally struct{ Jumps, SprintTicks int32 }

// Move is the game's one shared system.
type Move struct {
	filter *generic.Filter4[Position, Stamina, Tally, Input]
	tick   *archenet.Tick
}

func (m *Move) Initialize(w *ecs.World) {
	m.filter = generic.NewFilter4[Position, Stamina, Tally, Input]().With(generic.T[archenet.Simulated]())
	m.tick = ecs.GetResource[archenet.Tick](w)
}

func (m *Move) Update(w *ecs.World) {
	dt := m.tick.Delta
	for query := m.filter.Query(w); query.Next(); {
		position, stamina, tally, input := query.Get()
		speed := float32(Speed)
		stamina.Value = min(MaxStamina, stamina.Value+3*dt)
		if input.Sprint && stamina.Value >= 9*dt {
			stamina.Value -= 9 * dt
			speed *= 2
			tally.SprintTicks++
		}
		if input.Jump {
			tally.Jumps++
		}
		position.X += input.X * speed * dt
		position.Y += input.Y * speed * dt
	}
}

func (m *Move) Finalize(*ecs.World) {}

// NewGame describes the game. A test may mark more, and add systems.
func NewGame(options ...archenet.GameOption) *archenet.Game[Input] {
	g := archenet.NewGame[Input](options...)
	archenet.Reconcile[Position](g, archenet.Interpolate(), archenet.Smooth())
	archenet.Reconcile[Stamina](g, archenet.PredictorsOnly())
	archenet.Reconcile[Tally](g, archenet.PredictorsOnly())
	g.Simulate(func() archenet.System { return &Move{} })
	return g
}

// Spawn makes a runner with full stamina at the origin.
func Spawn(w *ecs.World) ecs.Entity {
	builder := generic.NewMap3[Position, Stamina, Tally](w)
	return builder.NewWith(&Position{}, &Stamina{Value: MaxStamina}, &Tally{})
}

// Match is a match in which each player gets a runner.
type Match struct {
	*nettest.Match[Input]
	t testing.TB
	// Bodies has each player's runner on the server.
	Bodies map[archenet.PlayerID]ecs.Entity
}

// Start returns a match whose players have joined and stood still for two seconds.
func Start(t testing.TB, g *archenet.Game[Input], config nettest.Config, players int) *Match {
	t.Helper()
	match, err := nettest.New(g, config)
	require.NoError(t, err)
	m := &Match{Match: match, t: t, Bodies: map[archenet.PlayerID]ecs.Entity{}}
	m.Server.OnJoin(func(p archenet.Player) {
		if !p.Spectator {
			m.Bodies[p.ID] = Spawn(m.World)
			m.Server.Own(p, m.Bodies[p.ID])
		}
	})
	for range players {
		_, err := m.Join()
		require.NoError(t, err)
	}
	require.NoError(t, m.Start())
	m.Play(2 * time.Second)
	return m
}

// Play is Run, for a server that must not fail.
func (m *Match) Play(d time.Duration) {
	m.t.Helper()
	require.NoError(m.t, m.Run(d))
}

// Rest releases every input, and requires the match to converge.
func (m *Match) Rest() {
	m.t.Helper()
	for _, c := range m.Clients {
		c.Script = nil
		c.SetInput(Input{})
	}
	m.Play(MaxStamina / 3 * time.Second)
	require.NoError(m.t, m.Converge(10*time.Second))
}

// Body returns a client's runner on the server.
func (m *Match) Body(c *nettest.Client[Input]) ecs.Entity { return m.Bodies[c.Player()] }

// Copy returns a client's copy of one of the server's entities, or zero.
func (m *Match) Copy(c *nettest.Client[Input], e ecs.Entity) ecs.Entity {
	return c.Entity(archenet.Get[archenet.Networked](m.World, e).ID)
}

// Wander returns a script that changes course about twice a second, and jumps about every two seconds.
func Wander(seed uint64) func(time.Duration) Input {
	random := rand.New(rand.NewPCG(seed, 1))
	var input Input
	var nextTurn, nextJump time.Duration
	return func(elapsed time.Duration) Input {
		if elapsed >= nextTurn {
			nextTurn = elapsed + time.Duration((0.25+random.Float64()/2)*float64(time.Second))
			input = Input{X: 2*random.Float32() - 1, Y: 2*random.Float32() - 1, Sprint: random.IntN(3) > 0}
		}
		input.Jump = elapsed >= nextJump
		if input.Jump {
			nextJump = elapsed + time.Duration((1+2*random.Float64())*float64(time.Second))
		}
		return input
	}
}
