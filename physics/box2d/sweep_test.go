package box2d

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNoBodyEscapesAThinWalledRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScene(t, earth)
		s.add(static(Loop(Vec{-3, -3}, Vec{3, -3}, Vec{3, 3}, Vec{-3, 3})), Pose{})
		shape := rapid.SampledFrom([]Shape{Circle(0.05), Circle(0.5), Box(0.1, 0.1), Box(1, 0.1)}).Draw(t, "shape")
		shape.Restitution = between(t, 0, 1)
		e := s.add(dynamic(shape), Pose{})
		heading := float64(between(t, -4, 4))
		*s.velocity(e) = Velocity{float32(110 * math.Cos(heading)), float32(110 * math.Sin(heading)), between(t, -20, 20)}
		bounces := 0
		for range 60 {
			bounces += len(s.changes(e, 1))
			p := s.pose(e)
			require.Less(t, max(p.X, -p.X, p.Y, -p.Y), float32(3))
		}
		require.NotZero(t, bounces)
	})
}

func TestOnlyABulletIsStoppedByAThinDynamicBody(t *testing.T) {
	for _, isBullet := range []bool{false, true} {
		s := newScene(t, Vec{})
		s.add(static(Box(0.1, 10)), Pose{X: 5.25})
		plate := s.add(dynamic(Box(0.1, 1)), Pose{X: 4.5})
		s.run(60)
		require.True(t, s.allAsleep(plate))
		shot := s.add(Body{Shapes: []Shape{Circle(0.05)}, Mass: 0.1, Bullet: isBullet}, Pose{X: 0.5})
		s.velocity(shot).X = 110

		first := s.changes(shot, 10)[0]
		assert.Equal(t, isBullet, first.Other == plate)
		assert.Equal(t, float32(110), first.Speed)
		assert.Equal(t, isBullet, s.pose(shot).X < s.pose(plate).X)
		assert.Equal(t, isBullet, s.pose(plate).X > 5)
		assert.Less(t, s.pose(plate).X, float32(5.25), "what a bullet hits does not tunnel either")
	}
}

func TestAFastKinematicBodyHitsASleepingOne(t *testing.T) {
	s := newScene(t, Vec{})
	ball := s.add(dynamic(Circle(0.1)), Pose{X: 2.5})
	bat := s.add(Body{Kind: Kinematic, Shapes: []Shape{Box(0.1, 2)}}, Pose{})
	s.run(60)
	require.True(t, s.allAsleep(ball))
	s.velocity(bat).X = 60
	s.run(10)
	assert.Equal(t, float32(10), s.pose(bat).X)
	assert.Greater(t, s.pose(ball).X, float32(10))
}
