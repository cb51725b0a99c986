package box2d

import (
	"errors"
	"fmt"
	"math"

	"github.com/mlange-42/arche/ecs"
)

// JointKind says how a [Joint] holds its bodies.
type JointKind uint8

const (
	// Revolute is a hinge at the anchors. It takes an Angle, a Limit and a Motor.
	Revolute JointKind = iota
	// Prismatic lets B slide along the Axis, without turning. It takes an Angle, a Limit and a Motor.
	Prismatic
	// Distance keeps the anchors a Length apart. It takes a Spring.
	Distance
	// Weld holds the anchors together at an Angle. It takes a Spring, which lets it bend.
	Weld
	// Wheel lets B turn, and slide along the Axis. It takes a Spring for the sliding, and a Motor for the turning.
	Wheel
)

// Joint is the component that connects two bodies. Put it on one of them, or on a networked entity of its own.
// A shared system may change any field, and remove the component to break the joint.
type Joint struct {
	Kind JointKind `net:"min=0,max=4"`
	A, B ecs.Entity
	// AnchorA is in A's coordinates, and AnchorB in B's.
	AnchorA, AnchorB Vec
	// Axis is a direction in A's coordinates.
	Axis Vec
	// Angle is B's angle less A's, when the joint is at its zero.
	Angle  float32
	Length float32
	Limit  Limit
	Motor  Motor
	Spring Spring
	// Collide lets the two bodies touch each other.
	Collide bool
}

// Limit bounds a joint's angle, to less than a turn in all, or its travel.
type Limit struct {
	Enabled      bool
	Lower, Upper float32
}

// Motor drives a joint towards a Speed, with at most MaxForce, which is a torque where the joint turns. The zero value is off.
type Motor struct{ Speed, MaxForce float32 }

// Spring makes a joint soft. A Damping of 1 just stops it from swinging. Keep Hertz under half the tick rate.
// The zero value leaves a distance or a weld joint rigid, and a wheel free to slide.
type Spring struct{ Hertz, Damping float32 }

// check returns the first thing about the joint, its bodies aside, that the engine cannot take.
func (j *Joint) check() error {
	hasLimit := j.Kind == Revolute || j.Kind == Prismatic
	switch {
	case j.Kind > Wheel:
		return fmt.Errorf("Joint.Kind is %d: give Revolute, Prismatic, Distance, Weld or Wheel", j.Kind)
	case !bounded(j.AnchorA.X, j.AnchorA.Y, j.AnchorB.X, j.AnchorB.Y, j.Axis.X, j.Axis.Y):
		return errors.New("Joint.AnchorA, AnchorB or Axis " + notBounded)
	case !bounded(j.Angle, j.Limit.Lower, j.Limit.Upper, j.Motor.Speed):
		return errors.New("Joint.Angle, Limit or Motor.Speed " + notBounded)
	case !boundedAndNotNegative(j.Length, j.Motor.MaxForce, j.Spring.Hertz, j.Spring.Damping):
		return errors.New("Joint.Length, Motor.MaxForce or Spring " + notBoundedOrNegative)
	case (j.Kind == Prismatic || j.Kind == Wheel) && j.Axis == Vec{}:
		return errors.New("Joint.Axis is zero: give the direction in which B slides")
	case j.Kind == Distance && j.Length < smallestSize:
		return errors.New("Joint.Length is under 5 mm: give the distance between the anchors, or use a Revolute joint")
	case j.Limit.Enabled && !hasLimit:
		return errors.New("Joint.Limit is enabled, but only Revolute and Prismatic joints have one: disable it")
	case j.Motor.MaxForce > 0 && !hasLimit && j.Kind != Wheel:
		return errors.New("Joint.Motor is on, but Distance and Weld joints have none: leave it zero")
	case j.Spring.Hertz > 0 && hasLimit:
		return errors.New("Joint.Spring is set, but Revolute and Prismatic joints have none: use a Weld or a Wheel joint")
	case j.Limit.Enabled && j.Limit.Lower > j.Limit.Upper:
		return errors.New("Joint.Limit has Lower above Upper: swap them")
	case j.Limit.Enabled && j.Kind == Revolute && j.Limit.Upper-j.Limit.Lower >= 2*math.Pi:
		return errors.New("Joint.Limit spans a whole turn, but a Pose does not count turns: narrow it, or disable it")
	}
	return nil
}

// digest leaves the bodies out, because their handles differ between the sides.
func (j *Joint) digest() digest {
	return digest(j.Kind).flags(j.Limit.Enabled, j.Collide).floats(
		j.AnchorA.X, j.AnchorA.Y, j.AnchorB.X, j.AnchorB.Y, j.Axis.X, j.Axis.Y, j.Angle, j.Length,
		j.Limit.Lower, j.Limit.Upper, j.Motor.Speed, j.Motor.MaxForce, j.Spring.Hertz, j.Spring.Damping)
}
