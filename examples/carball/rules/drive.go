package rules

import (
	"slices"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/physics/box2d"
)

const (
	// topSpin is a wheel's, in radians a second. The torques are in newton metres.
	topSpin, driveTorque, coastTorque = 32, 22, 5
	// jumpImpulse lifts a car about three metres.
	jumpImpulse = 105
	// For jumpTicks after a jump a car cannot jump again, and turns upright at levelling times its tilt a second.
	jumpTicks, levelling = 40, 8
	// fastestFlip is in radians a second. Any faster, and the car would vault off its own nose.
	fastestFlip = 8
)

// controls returns what a car's driver presses, which is nothing during the countdown.
func controls(w *ecs.World, chassis ecs.Entity) Input {
	input, round := archenet.Get[Input](w, chassis), ecs.GetResource[Round](w)
	if input == nil || round.IsCountingDown(now(w)) {
		return Input{}
	}
	return *input
}

func newThrottle() archenet.System {
	wheels := generic.NewFilter1[box2d.Joint]().With(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := wheels.Query(w); query.Next(); {
			axle := query.Get()
			axle.Motor = box2d.Motor{MaxForce: coastTorque}
			if throttle := controls(w, axle.A).Throttle; throttle != 0 {
				axle.Motor = box2d.Motor{Speed: -topSpin * float32(throttle), MaxForce: driveTorque}
			}
		}
	})
}

// newJumping lets a car jump off whatever its wheels or its roof touch, and turns it upright in the air.
func newJumping() archenet.System {
	wheels := generic.NewFilter1[box2d.Joint]().With(generic.T[archenet.Simulated]())
	cars := generic.NewFilter3[Car, box2d.Pose, box2d.Velocity]().With(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := wheels.Query(w); query.Next(); {
			jumpOff(w, query.Entity(), query.Get().A)
		}
		for query := cars.Query(w); query.Next(); {
			jumpOff(w, query.Entity(), query.Entity())
			if car, pose, velocity := query.Get(); car.isJumping(now(w)) {
				velocity.Spin = max(-fastestFlip, min(-levelling*pose.Angle, fastestFlip))
			}
		}
	})
}

// jumpOff makes a car jump, if its driver asks and this part of it touches something solid.
func jumpOff(w *ecs.World, part, chassis ecs.Entity) {
	if !controls(w, chassis).Jump {
		return
	}
	car, contacts := archenet.Get[Car](w, chassis), archenet.Get[box2d.Contacts](w, part)
	isSolid := func(c box2d.Contact) bool { return !c.Sensor && c.Phase != box2d.Ended }
	if contacts != nil && slices.ContainsFunc(contacts.List, isSolid) && !car.isJumping(now(w)) {
		car.JumpedAt = now(w)
		box2d.Kick(w, chassis, box2d.Vec{Y: jumpImpulse})
	}
}

func (c *Car) isJumping(tick int64) bool { return c.JumpedAt != 0 && tick < c.JumpedAt+jumpTicks }
