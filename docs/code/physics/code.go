// Package physics holds the code in docs/physics.md.
package physics

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/physics/box2d"
)

type Input struct {
	X float32 `net:"min=-1,max=1,step=0.125"`
}

func NewGame() (*archenet.Game[Input], error) {
	game := archenet.NewGame[Input]()
	game.Simulate(func() archenet.System {
		balls := generic.NewFilter1[Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := balls.Query(w); query.Next(); {
				box2d.Push(w, query.Entity(), box2d.Vec{X: 10 * query.Get().X})
			}
		})
	})
	return game, box2d.Add(game, box2d.Config{Gravity: box2d.Vec{Y: -10}})
}

func AddBall(server *archenet.Server[Input], w *ecs.World, player archenet.Player) {
	ball := w.NewEntity()
	archenet.Set(w, ball, box2d.Body{Shapes: []box2d.Shape{box2d.Circle(0.5)}, AngularDamping: 2})
	archenet.Set(w, ball, box2d.Pose{X: 2 * float32(player.ID), Y: 3})
	archenet.Set(w, ball, box2d.Velocity{})
	archenet.Set(w, ball, archenet.PredictedByAll{})
	server.Own(player, ball)
}

// LoadLevel runs on the server and on each client.
func LoadLevel(w *ecs.World) {
	floor := w.NewEntity()
	archenet.Set(w, floor, box2d.Body{Kind: box2d.Static, Shapes: []box2d.Shape{box2d.Box(200, 1)}})
	archenet.Set(w, floor, box2d.Pose{})
	archenet.Set(w, floor, archenet.Key{Value: 1})
}

func MountWheel(w *ecs.World, chassis, wheel ecs.Entity, axle box2d.Vec) {
	archenet.Set(w, wheel, box2d.Joint{
		Kind: box2d.Wheel, A: chassis, B: wheel, AnchorA: axle, Axis: box2d.Vec{Y: 1},
		Spring: box2d.Spring{Hertz: 5, Damping: 0.7}, Motor: box2d.Motor{Speed: -10, MaxForce: 12},
	})
}

type Thud struct{ Loudness float32 }

// NewThuds is a shared system. The game marks Thud as an event.
func NewThuds() archenet.System {
	bodies := generic.NewFilter1[box2d.Contacts]().With(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		commands := ecs.GetResource[archenet.Commands](w)
		for query := bodies.Query(w); query.Next(); {
			for _, contact := range query.Get().List {
				if contact.Phase == box2d.Began && contact.Speed > 1 {
					archenet.Emit(commands, query.Entity(), Thud{Loudness: contact.Speed})
				}
			}
		}
	})
}

// Shoot is for a server's system, on a tick when the gun's input holds a press.
func Shoot(w *ecs.World, query *box2d.Query, gun ecs.Entity, from, to box2d.Vec) {
	query.Except = gun
	hit, isHit, err := query.RaySeenBy(w, gun, from, to)
	if err == nil && isHit {
		box2d.Kick(w, hit.Entity, box2d.Vec{X: -5 * hit.Normal.X, Y: -5 * hit.Normal.Y})
	}
}
