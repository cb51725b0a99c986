package box2d

import (
	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Push applies a force, in newtons, to a dynamic body's centre of mass for one tick. Like [Kick] and [Twist], it changes
// the body's [Velocity] at once, works inside a query, and does nothing to any other entity.
func Push(w *ecs.World, e ecs.Entity, force Vec) {
	applyImpulse(w, e, b2.B2Vec2MulScalar(tickSeconds(w), force.engine()), nil, 0)
}

// PushAt is [Push] at a point of the world, which also turns the body.
func PushAt(w *ecs.World, e ecs.Entity, force, point Vec) {
	applyImpulse(w, e, b2.B2Vec2MulScalar(tickSeconds(w), force.engine()), &point, 0)
}

// Kick applies an impulse, in newton seconds, to a dynamic body's centre of mass.
func Kick(w *ecs.World, e ecs.Entity, impulse Vec) { applyImpulse(w, e, impulse.engine(), nil, 0) }

// KickAt is [Kick] at a point of the world, which also turns the body.
func KickAt(w *ecs.World, e ecs.Entity, impulse, point Vec) {
	applyImpulse(w, e, impulse.engine(), &point, 0)
}

// Twist applies an anticlockwise torque, in newton metres, to a dynamic body for one tick.
func Twist(w *ecs.World, e ecs.Entity, torque float32) {
	applyImpulse(w, e, b2.B2Vec2{}, nil, tickSeconds(w)*float64(torque))
}

func tickSeconds(w *ecs.World) float64 { return ecs.GetResource[archenet.Tick](w).Length.Seconds() }

// applyImpulse takes a nil point for the centre of mass. It leaves a faulty body for the step to report.
func applyImpulse(w *ecs.World, e ecs.Entity, linear b2.B2Vec2, point *Vec, angular float64) {
	body, pose, velocity := archenet.Get[Body](w, e), archenet.Get[Pose](w, e), archenet.Get[Velocity](w, e)
	if body == nil || pose == nil || velocity == nil || body.Kind != Dynamic || body.check() != nil {
		return
	}
	mass := massOf(body)
	if point != nil {
		centre := b2.B2TransformVec2Mul(pose.transform(), mass.centre)
		angular += b2.B2Vec2Cross(b2.B2Vec2Sub(point.engine(), centre), linear)
	}
	velocity.X += float32(mass.inverseMass * linear.X)
	velocity.Y += float32(mass.inverseMass * linear.Y)
	velocity.Spin += float32(mass.inverseInertia * angular)
}
