package box2d

import (
	"math"
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newJointScene hangs a crate from a post at the origin.
func newJointScene(t *testing.T, joint Joint, at Pose) (s *scene, box, jointEntity ecs.Entity) {
	s = newScene(t, earth)
	joint.A, joint.B = s.add(static(), Pose{}), s.add(crate(), at)
	t.Cleanup(func() { assert.Empty(t, s.faults) })
	return s, joint.B, s.join(joint)
}

func distanceFromOrigin(p *Pose) float64 { return math.Hypot(float64(p.X), float64(p.Y)) }

func TestARevoluteJointSwingsToItsLimitAndOnWhenThatIsDisabled(t *testing.T) {
	s, box, hinge := newJointScene(t, Joint{AnchorB: Vec{X: -2}, Limit: Limit{true, -0.5, 0.5}}, Pose{X: 2})
	s.body(box).AngularDamping, s.body(box).LinearDamping = 2, 2
	s.run(180)
	assert.InDelta(t, -0.5, s.pose(box).Angle, 0.04)
	assert.InDelta(t, 2, distanceFromOrigin(s.pose(box)), 0.01)
	require.True(t, s.allAsleep(box))

	s.joint(hinge).Limit.Enabled = false
	s.run(400)
	assert.InDelta(t, -math.Pi/2, s.pose(box).Angle, 0.02)
}

func TestARevoluteMotorTurnsThroughManyTurns(t *testing.T) {
	s, box, _ := newJointScene(t, Joint{Motor: Motor{Speed: 7.5, MaxForce: 100}}, Pose{})
	s.run(120)
	assert.InDelta(t, 15-4*math.Pi, s.pose(box).Angle, 0.01)
}

func TestAPrismaticMotorLiftsToItsLimit(t *testing.T) {
	lift := Joint{Kind: Prismatic, Axis: Vec{3, 4}, Limit: Limit{true, -1, 5}, Motor: Motor{Speed: 5, MaxForce: 100}}
	s, box, joint := newJointScene(t, lift, Pose{})
	s.run(120)
	assert.InDelta(t, 3, s.pose(box).X, 0.02)
	assert.InDelta(t, 4, s.pose(box).Y, 0.02)
	assert.Zero(t, s.pose(box).Angle)

	s.joint(joint).Motor = Motor{}
	s.run(120)
	assert.InDelta(t, -0.8, s.pose(box).Y, 0.02)
}

func TestADistanceJointIsARodOrASpring(t *testing.T) {
	s, box, _ := newJointScene(t, Joint{Kind: Distance, Length: 3}, Pose{X: 3})
	s.run(50)
	assert.InDelta(t, 3, distanceFromOrigin(s.pose(box)), 0.01)
	assert.Less(t, s.pose(box).Y, float32(-2))

	s, box, _ = newJointScene(t, Joint{Kind: Distance, Length: 3, Spring: Spring{Hertz: 1, Damping: 1}}, Pose{Y: -3})
	s.run(180)
	assert.InDelta(t, -3-10/(4*math.Pi*math.Pi), s.pose(box).Y, 0.02)
}

func TestAWheelJointSagsOnItsSpringAndTurnsByItsMotor(t *testing.T) {
	s, wheel, _ := newJointScene(t, Joint{Kind: Wheel, Axis: Vec{Y: 1}, Spring: Spring{1, 1}, Motor: Motor{-3, 10}}, Pose{})
	s.run(180)
	assert.Zero(t, s.pose(wheel).X)
	assert.InDelta(t, -10/(4*math.Pi*math.Pi), s.pose(wheel).Y, 0.02)
	assert.Equal(t, float32(-3), s.velocity(wheel).Spin)
}

func TestJointsThatHoldAnAngleHoldItWhileTheirBodiesTumble(t *testing.T) {
	for name, joint := range map[string]Joint{
		"weld":      {Kind: Weld},
		"prismatic": {Kind: Prismatic, Axis: Vec{Y: 1}, Limit: Limit{Enabled: true}},
		"revolute":  {Kind: Revolute, Limit: Limit{Enabled: true}},
	} {
		s := newScene(t, Vec{})
		joint.A, joint.B = s.add(crate(), Pose{}), s.add(crate(), Pose{X: 2, Angle: 1})
		joint.AnchorA, joint.Angle = Vec{X: 2}, 1
		s.join(joint)
		Kick(s.World, joint.B, Vec{Y: 10})
		wraps := 0
		for range 300 {
			before := s.pose(joint.A).Angle
			s.run(1)
			if s.pose(joint.A).Angle < before-math.Pi {
				wraps++
			}
			require.InDelta(t, 1, math.Remainder(float64(s.pose(joint.B).Angle-s.pose(joint.A).Angle), 2*math.Pi), 0.05, name)
		}
		assert.GreaterOrEqual(t, wraps, 2, name)
	}
}

func TestJoinedBodiesTouchOnlyIfTheJointCollides(t *testing.T) {
	for _, collide := range []bool{false, true} {
		s, floor := newSceneWithFloor(t)
		box := s.add(crate(), Pose{Y: 1})
		s.join(Joint{Kind: Prismatic, A: floor, B: box, Axis: Vec{Y: 1}, Collide: collide})
		s.run(60)
		assert.Equal(t, collide, s.pose(box).Y > 0)
	}
}
