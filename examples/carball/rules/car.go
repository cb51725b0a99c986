package rules

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/physics/box2d"
)

// TeamSize is the cars on a side.
const TeamSize = 3

const (
	wheelRadius, wheelBase, axleDrop = 0.4, 1.6, 0.2
	// A team's first car starts firstCar metres from the ball, and each further one carGap behind that.
	firstCar, carGap = 6, 3.5
)

// CarHome is one of a team's places, from 0 to [TeamSize] - 1.
func CarHome(team Team, place int) Home {
	return Home{-team.Forward() * (firstCar + carGap*float32(place)), wheelRadius + axleDrop}
}

// NewCar makes a car at its [CarHome]. It passes through its team-mates.
func NewCar(w *ecs.World, team Team, place int) (chassis ecs.Entity, wheels [2]ecs.Entity) {
	home := CarHome(team, place)
	teamMates := box2d.Filter{Group: 1 + uint16(team)}

	// Both ends slope, to lift the ball.
	hull := box2d.Polygon(
		box2d.Vec{X: -1.4, Y: -0.25}, box2d.Vec{X: 1.4, Y: -0.25}, box2d.Vec{X: 1.4, Y: -0.1},
		box2d.Vec{X: 0.5, Y: 0.55}, box2d.Vec{X: -0.5, Y: 0.55}, box2d.Vec{X: -1.4, Y: -0.1},
	)
	hull.Friction, hull.Filter = 0.2, teamMates
	chassis = newLoose(w, box2d.Body{Shapes: []box2d.Shape{hull}, Mass: 9, AngularDamping: 2}, home)
	archenet.Set(w, chassis, Car{Team: team})

	for i, x := range [2]float32{-wheelBase / 2, wheelBase / 2} {
		tyre := box2d.Circle(wheelRadius)
		tyre.Friction, tyre.Filter = 2.5, teamMates
		wheels[i] = newLoose(w, box2d.Body{Shapes: []box2d.Shape{tyre}, Mass: 1}, Home{home.X + x, wheelRadius})
		archenet.Relate[WheelOf](w, wheels[i], chassis)
		archenet.Set(w, wheels[i], box2d.Joint{
			Kind: box2d.Wheel, A: chassis, B: wheels[i], AnchorA: box2d.Vec{X: x, Y: -axleDrop}, Axis: box2d.Vec{Y: 1},
			Spring: box2d.Spring{Hertz: 9, Damping: 0.8}, Motor: box2d.Motor{MaxForce: coastTorque},
		})
	}
	return chassis, wheels
}
