package box2d

import (
	"slices"
	"strings"
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

func TestStacksOfFiveStandForAMinute(t *testing.T) {
	for _, neverSleeps := range []bool{false, true} {
		s, _ := newSceneWithFloor(t)
		straight, crooked := s.addStack(0), s.addStack(7.3)
		for level, e := range crooked {
			s.pose(e).X += 0.07 * float32(level%3-1)
		}
		crates := slices.Concat(straight, crooked)
		var start []Pose
		for _, e := range crates {
			s.body(e).NeverSleeps = neverSleeps
			start = append(start, *s.pose(e))
		}
		s.run(120)
		settled := s.save(crates)
		require.Equal(t, !neverSleeps, s.allAsleep(crates...))

		s.run(58 * 60)
		for i, e := range crates {
			assert.InDelta(t, start[i].X, s.pose(e).X, 0.05)
			assert.InDelta(t, start[i].Y, s.pose(e).Y, 0.05)
			assert.Equal(t, !neverSleeps, Asleep(s.World, e))
		}
		if !neverSleeps {
			assert.Equal(t, settled, s.save(crates), "nothing of a sleeping body changes")
		}
	}
}

func TestASleepingStackWakesWhenAnythingAboutItChanges(t *testing.T) {
	type parts struct {
		*scene
		floor, tether ecs.Entity
		crates        []ecs.Entity
	}
	for name, disturb := range map[string]func(parts){
		"a kick":            func(p parts) { Kick(p.World, p.crates[0], Vec{X: 1}) },
		"a nudge":           func(p parts) { p.pose(p.crates[2]).X += 0.125 },
		"a crate removed":   func(p parts) { archenet.Remove(p.World, p.crates[0]) },
		"the floor tilted":  func(p parts) { p.pose(p.floor).Angle = 0.002 },
		"the floor removed": func(p parts) { archenet.Remove(p.World, p.floor) },
		"the floor made ice": func(p parts) {
			p.body(p.floor).Shapes[0].Friction = 0
		},
		"a new mass":       func(p parts) { p.body(p.crates[1]).Mass = 3 },
		"a joint changed":  func(p parts) { p.joint(p.tether).Length = 2 },
		"a joint removed":  func(p parts) { archenet.Remove(p.World, p.tether) },
		"a crate set down": func(p parts) { p.add(crate(), Pose{Y: p.pose(p.crates[4]).Y + 1.01}) },
	} {
		s, floor := newSceneWithFloor(t)
		crates, bystanders := s.addStack(0), s.addStack(-5)
		post := s.add(static(), Pose{X: 3, Y: 0.5})
		tether := s.join(Joint{Kind: Distance, A: post, B: crates[0], Length: 3})
		s.run(120)
		require.True(t, s.allAsleep(slices.Concat(crates, bystanders)...))

		disturb(parts{s, floor, tether, crates})
		s.run(1)
		assert.False(t, Asleep(s.World, crates[4]), name)
		sharesTheChange := strings.HasPrefix(name, "the floor")
		assert.Equal(t, !sharesTheChange, s.allAsleep(bystanders...), name)
	}
}

func TestASensorDoesNotWakeWhatItTouches(t *testing.T) {
	s, _ := newSceneWithFloor(t)
	crates := s.addStack(0)
	s.run(120)
	s.add(static(sensor(Circle(1))), Pose{})
	s.run(1)
	assert.True(t, s.allAsleep(crates...))
	assert.True(t, slices.ContainsFunc(s.contacts(crates[0]), func(c Contact) bool { return c.Sensor && c.Phase == Began }))
}

func TestABodyNeverFallsAsleepOnASupportThatHasJustGone(t *testing.T) {
	for removedAt := 20; removedAt < 50; removedAt++ {
		s, floor := newSceneWithFloor(t)
		box := s.add(crate(), stackedAt(0, 0))
		s.run(removedAt)
		archenet.Remove(s.World, floor)
		s.run(30)
		require.Less(t, s.pose(box).Y, float32(0), "removed at tick %d", removedAt)
	}
}
