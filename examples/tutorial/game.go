package main

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

const size = 480

type Input struct {
	X, Y float32 `net:"min=-1,max=1,step=1"`
	Dash bool    `net:"pulse"` // true for one tick per press
}

type Position struct {
	X, Y float32 `net:"min=0,max=480,step=0.1"`
}

type Velocity struct{ X, Y float32 }

// Move runs on the server, in each client's prediction, and again after a rollback.
type Move struct {
	dots *generic.Filter3[Position, Velocity, Input]
}

func (m *Move) Initialize(*ecs.World) {
	m.dots = generic.NewFilter3[Position, Velocity, Input]().With(generic.T[archenet.Simulated]())
}

func (m *Move) Update(w *ecs.World) {
	dt := ecs.GetResource[archenet.Tick](w).Delta
	for query := m.dots.Query(w); query.Next(); {
		position, velocity, input := query.Get()
		push := 1200 * dt
		if input.Dash {
			push += 600
		}
		velocity.X += input.X*push - 6*velocity.X*dt
		velocity.Y += input.Y*push - 6*velocity.Y*dt
		position.X = min(max(position.X+velocity.X*dt, 0), size)
		position.Y = min(max(position.Y+velocity.Y*dt, 0), size)
	}
}

func (m *Move) Finalize(*ecs.World) {}

func newGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input]()
	archenet.Reconcile[Position](game, archenet.Interpolate(), archenet.Smooth())
	archenet.Reconcile[Velocity](game, archenet.OwnerOnly())
	game.Simulate(func() archenet.System { return &Move{} })
	return game
}

// welcome gives each player a dot.
func welcome(server *archenet.Server[Input], world *ecs.World) {
	dots := generic.NewMap2[Position, Velocity](world)
	server.OnJoin(func(player archenet.Player) {
		server.Own(player, dots.NewWith(&Position{X: size / 2, Y: size / 2}, &Velocity{}))
	})
}
