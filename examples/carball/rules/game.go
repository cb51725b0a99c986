// Package rules is carball's game, with no networking and no drawing.
//
//   - For what is marked and which systems run, see [NewGame].
//   - For the throttle and the jump, read drive.go. For hits, goals and the kick-off, read referee.go.
//   - For the bodies, see [Field] and [NewCar].
package rules

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/physics/box2d"
)

// TickRate is the ticks in a second.
const TickRate = 60

// Input is what a driver presses. A positive Throttle drives to the right.
type Input struct {
	Throttle int8 `net:"min=-1,max=1"`
	Jump     bool `net:"pulse"`
}

// Team is Blue, which defends the left goal, or Orange.
type Team uint8

// The teams, which index [Score.Goals].
const (
	Blue Team = iota
	Orange
)

// Forward is the direction along X in which the team attacks.
func (t Team) Forward() float32 { return 1 - 2*float32(t) }

// Car is on a chassis. JumpedAt is the tick of its last jump.
type Car struct {
	Team     Team `net:"min=0,max=1"`
	JumpedAt int64
}

// WheelOf makes a wheel the child of its chassis, so that a car is predicted, watched and removed as a whole.
type WheelOf struct{ ecs.Relation }

// Ball is on the ball.
type Ball struct{}

// Crate is on each crate.
type Crate struct{}

// Net is on the sensor in a goal. A ball that touches it counts for the Scorer.
type Net struct {
	Scorer Team `net:"min=0,max=1"`
}

// Home is where a body stands at a kick-off.
type Home struct{ X, Y float32 }

// Round is the resource that times a kick-off. Every body goes home on the tick KickOff, and cars may drive from Start.
type Round struct{ KickOff, Start int64 }

// Score is the resource that counts each team's goals. Only the server writes it, so a goal is never taken back.
type Score struct{ Goals [2]uint16 }

// Hit is the event of a car striking the ball.
type Hit struct {
	At    box2d.Vec `net:"min=-512,max=512,step=0.05"`
	Speed float32   `net:"min=0,max=60,step=0.5"`
}

// Goal is the event of the ball going in.
type Goal struct {
	Scorer Team `net:"min=0,max=1"`
}

// NewGame describes carball.
func NewGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input](archenet.TickRate(TickRate))
	archenet.Reconcile[Car](game)
	archenet.Reconcile[WheelOf](game, archenet.Parent())
	archenet.ReconcileResource[Round](game)
	archenet.Replicate[Ball](game)
	archenet.Replicate[Crate](game)
	archenet.Replicate[Net](game)
	archenet.Replicate[Home](game)
	archenet.ReplicateResource[Score](game)
	archenet.Event[Hit](game)
	archenet.Event[Goal](game)

	game.Simulate(newThrottle)
	game.Simulate(newJumping)
	if err := box2d.Add(game, box2d.Config{Gravity: box2d.Vec{Y: -14}}); err != nil {
		panic(err) // The config is a constant.
	}
	game.Simulate(newReferee)
	game.Simulate(newKickOff)
	return game
}

func now(w *ecs.World) int64 { return ecs.GetResource[archenet.Tick](w).Number }
