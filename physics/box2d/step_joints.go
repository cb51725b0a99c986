package box2d

import (
	"fmt"
	"math"

	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// joint is a Joint in the engine. Every field is set on each step, because the engine's joints keep terms of the last solve.
type joint struct {
	a, b    *body
	collide bool
	digest  digest
	// state points into the world. It is nil, and the joint has no warm start, if its entity is not simulated.
	state *jointState

	// engine is one of the five below. impulses and limit point to the fields of it that a jointState holds, or are nil.
	engine   b2.B2JointInterface
	impulses [len(jointState{}.Impulses)]*float64
	limit    *uint8

	base      b2.B2Joint
	revolute  b2.B2RevoluteJoint
	prismatic b2.B2PrismaticJoint
	distance  b2.B2DistanceJoint
	weld      b2.B2WeldJoint
	wheel     b2.B2WheelJoint
}

// jointLoader keeps the joints' memory from one step to the next.
type jointLoader struct {
	orderedJoints archenet.Ordered
	hasJoint      ecs.Mask
	jointPool     []*joint
}

// loadJoints sets up the joints that this side has a part in, and reports those that cannot be.
func (s *stepper) loadJoints(entities []ecs.Entity) {
	count := 0
	for _, e := range entities {
		definition := (*Joint)(s.world.GetUnchecked(e, s.ids.joint))
		a, b := s.bodyOf(definition.A), s.bodyOf(definition.B)
		isSimulated := s.world.HasUnchecked(e, s.ids.simulated)
		if !isSimulated && (a == nil || !a.simulated) && (b == nil || !b.simulated) {
			continue
		}
		err := checkJoint(definition, a, b)
		if !s.world.HasUnchecked(e, s.ids.networked) && !s.world.HasUnchecked(e, s.ids.key) {
			err = errLocalJoint
		}
		if err != nil {
			s.report(e, err)
			continue
		}
		if count == len(s.jointPool) {
			s.jointPool = append(s.jointPool, &joint{})
		}
		j := s.jointPool[count]
		count++
		j.set(definition, a, b)
		j.state = nil
		if isSimulated {
			j.state = (*jointState)(s.world.GetUnchecked(e, s.ids.jointState))
			j.loadState(float64(s.config.MaxImpulse))
		}
		a.joints, b.joints = append(a.joints, j), append(b.joints, j)
	}
	s.joints = s.jointPool[:count]
}

func checkJoint(definition *Joint, a, b *body) error {
	const missing = "its Joint.%s is unset or dead, is not seen by this side, or has no usable Body: " +
		"remove a joint with its bodies, and show both to whoever predicts either"
	switch {
	case a == nil:
		return fmt.Errorf(missing, "A")
	case b == nil:
		return fmt.Errorf(missing, "B")
	case a == b:
		return errSameBody
	}
	return definition.check()
}

func (j *joint) set(d *Joint, a, b *body) {
	j.a, j.b, j.collide, j.digest = a, b, d.Collide, d.digest()
	j.base = b2.B2Joint{M_bodyA: &a.engine, M_bodyB: &b.engine}
	j.impulses, j.limit = [4]*float64{}, nil

	anchorA, anchorB, axis := d.AnchorA.engine(), d.AnchorB.engine(), d.Axis.engine()
	axis.Normalize()
	across := b2.B2Vec2CrossScalarVector(1, axis)
	lower, upper := float64(d.Limit.Lower), float64(d.Limit.Upper)
	hasMotor, speed, force := d.Motor.MaxForce > 0, float64(d.Motor.Speed), float64(d.Motor.MaxForce)
	hertz, damping := float64(d.Spring.Hertz), float64(d.Spring.Damping)

	switch d.Kind {
	case Revolute:
		e := &j.revolute
		*e = b2.B2RevoluteJoint{
			B2Joint: &j.base, M_localAnchorA: anchorA, M_localAnchorB: anchorB, M_referenceAngle: j.referenceAngle(d, (lower+upper)/2),
			M_enableLimit: d.Limit.Enabled, M_lowerAngle: lower, M_upperAngle: upper,
			M_enableMotor: hasMotor, M_motorSpeed: speed, M_maxMotorTorque: force,
		}
		j.engine, j.limit = e, &e.M_limitState
		j.impulses = [4]*float64{&e.M_impulse.X, &e.M_impulse.Y, &e.M_impulse.Z, &e.M_motorImpulse}
		if !d.Limit.Enabled {
			// The engine would go on applying the impulse of a limit that has just been disabled.
			j.impulses[2] = nil
		}
	case Prismatic:
		e := &j.prismatic
		*e = b2.B2PrismaticJoint{
			B2Joint: &j.base, M_localAnchorA: anchorA, M_localAnchorB: anchorB, M_referenceAngle: j.referenceAngle(d, 0),
			M_localXAxisA: axis, M_localYAxisA: across,
			M_enableLimit: d.Limit.Enabled, M_lowerTranslation: lower, M_upperTranslation: upper,
			M_enableMotor: hasMotor, M_motorSpeed: speed, M_maxMotorForce: force,
		}
		j.engine, j.limit = e, &e.M_limitState
		j.impulses = [4]*float64{&e.M_impulse.X, &e.M_impulse.Y, &e.M_impulse.Z, &e.M_motorImpulse}
	case Distance:
		e := &j.distance
		*e = b2.B2DistanceJoint{
			B2Joint: &j.base, M_localAnchorA: anchorA, M_localAnchorB: anchorB, M_length: float64(d.Length),
			M_frequencyHz: hertz, M_dampingRatio: damping,
		}
		j.engine, j.impulses = e, [4]*float64{&e.M_impulse}
	case Weld:
		e := &j.weld
		*e = b2.B2WeldJoint{
			B2Joint: &j.base, M_localAnchorA: anchorA, M_localAnchorB: anchorB, M_referenceAngle: j.referenceAngle(d, 0),
			M_frequencyHz: hertz, M_dampingRatio: damping,
		}
		j.engine, j.impulses = e, [4]*float64{&e.M_impulse.X, &e.M_impulse.Y, &e.M_impulse.Z}
	case Wheel:
		e := &j.wheel
		*e = b2.B2WheelJoint{
			B2Joint: &j.base, M_localAnchorA: anchorA, M_localAnchorB: anchorB, M_localXAxisA: axis, M_localYAxisA: across,
			M_enableMotor: hasMotor, M_motorSpeed: speed, M_maxMotorTorque: force, M_frequencyHz: hertz, M_dampingRatio: damping,
		}
		j.engine, j.impulses = e, [4]*float64{&e.M_impulse, &e.M_springImpulse, nil, &e.M_motorImpulse}
	}
}

// referenceAngle returns the joint's Angle plus the whole turns that bring it within half a turn of the expected reading.
// The engine subtracts the bodies' angles as they are, and a Pose's wraps.
func (j *joint) referenceAngle(d *Joint, expected float64) float64 {
	reading := float64(j.b.startPose.Angle) - float64(j.a.startPose.Angle) - float64(d.Angle)
	return float64(d.Angle) + 2*math.Pi*math.Round((reading-expected)/(2*math.Pi))
}

// loadState clamps the impulses, which may have come from a server.
func (j *joint) loadState(maxImpulse float64) {
	for i, impulse := range j.impulses {
		if impulse != nil {
			*impulse = clamp(float64(j.state.Impulses[i]), -maxImpulse, maxImpulse)
		}
	}
	if j.limit != nil {
		*j.limit = min(j.state.Limit, b2.B2LimitState.E_equalLimits)
	}
}

func (s *stepper) storeJoints() {
	for _, j := range s.joints {
		if j.state == nil {
			continue
		}
		*j.state = jointState{}
		for i, impulse := range j.impulses {
			if impulse != nil {
				j.state.Impulses[i] = float32(*impulse)
			}
		}
		if j.limit != nil {
			j.state.Limit = *j.limit
		}
	}
}
