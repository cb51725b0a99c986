package box2d

import (
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

// changes runs the scene, and returns the contacts of e that began or ended.
func (s *scene) changes(e ecs.Entity, ticks int) (changes []Contact) {
	for range ticks {
		s.run(1)
		for _, c := range s.contacts(e) {
			if c.Phase != Lasting {
				changes = append(changes, c)
			}
		}
	}
	return changes
}

func TestAContactBeginsOnceLastsThroughSleepAndEndsOnce(t *testing.T) {
	s, floor := newSceneWithFloor(t)
	archenet.Set(s.World, floor, Contacts{})
	foot := Circle(0.5)
	foot.Offset.Y = -1
	e := s.add(Body{Shapes: []Shape{Box(1, 1), foot}, FixedRotation: true}, Pose{Y: 2.76})

	landing := Contact{Other: floor, Shape: 1, Phase: Began, Normal: Vec{Y: -1}, Speed: 5}
	assert.Equal(t, []Contact{landing}, s.changes(e, 120))
	require.True(t, s.allAsleep(e))
	assert.Equal(t, []Contact{{Other: e, OtherShape: 1, Phase: Lasting, Normal: Vec{Y: 1}, Speed: 5}}, s.contacts(floor))

	s.velocity(e).Y = 5
	landing.Phase = Ended
	assert.Equal(t, []Contact{landing}, s.changes(e, 20))
	assert.Empty(t, s.contacts(e))
}

func TestAContactWithARemovedBodyEndsWithNoOther(t *testing.T) {
	s, floor := newSceneWithFloor(t)
	box := s.add(crate(), stackedAt(0, 0))
	s.run(60)
	archenet.Remove(s.World, floor)
	changes := s.changes(box, 5)
	require.Len(t, changes, 1)
	assert.Equal(t, Ended, changes[0].Phase)
	assert.Zero(t, changes[0].Other)
}

func TestASensorReportsWhatPassesThroughAtAnySpeed(t *testing.T) {
	for _, c := range []struct {
		kind  BodyKind
		speed float32
	}{{Dynamic, 2}, {Dynamic, 110}, {Kinematic, 2}} {
		s := newScene(t, Vec{})
		goal := s.add(static(sensor(Box(0.1, 4))), Pose{X: 1})
		archenet.Set(s.World, goal, Contacts{})
		ball := s.add(Body{Kind: c.kind, Shapes: []Shape{Circle(0.1)}}, Pose{})
		s.velocity(ball).X = c.speed
		entry := Contact{Other: ball, Sensor: true, Normal: Vec{X: -1}, Speed: c.speed}
		exit := entry
		exit.Phase = Ended
		assert.Equal(t, []Contact{entry, exit}, s.changes(goal, 60), "%+v", c)
		assert.Equal(t, Velocity{X: c.speed}, *s.velocity(ball))
	}
}

func TestMoreContactsThanABodyHoldsLoseOnlyTheirWarmStart(t *testing.T) {
	s, _ := newSceneWithFloor(t)
	for i := range 7 {
		s.add(crate(), stackedAt(1.5*float32(i-3), 0))
	}
	plank := s.add(dynamic(Box(11, 0.2)), Pose{Y: 1.13})
	s.run(180)
	assert.Len(t, s.contacts(plank), 7)
	assert.InDelta(t, 1.13, s.pose(plank).Y, 0.02)
	assert.True(t, s.allAsleep(plank))

	stats := ecs.GetResource[Stats](s.World)
	*stats = Stats{}
	s.run(1)
	assert.Equal(t, Stats{LostWarmStarts: 14 - 8}, *stats)
	s.stepper.tick.Resimulating = true
	s.run(1)
	assert.Equal(t, Stats{LostWarmStarts: 14 - 8}, *stats)
}

func TestContactsBeyondTheListAreCounted(t *testing.T) {
	s := newScene(t, Vec{})
	field := s.add(static(sensor(Box(400, 2))), Pose{})
	archenet.Set(s.World, field, Contacts{})
	for i := range maxListed + 3 {
		s.add(dynamic(Circle(0.1)), Pose{X: float32(i)/4 - 150})
	}
	s.run(1)
	assert.Len(t, s.contacts(field), maxListed)
	assert.Equal(t, Stats{UnlistedContacts: 3}, *ecs.GetResource[Stats](s.World))
}
