package box2d

import (
	"slices"
	"sync"
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
)

// between draws evenly, where rapid's floats would crowd round zero.
func between(t *rapid.T, low, high float32) float32 {
	share := digest(rapid.Uint64().Draw(t, "share")).with(0) >> 40
	return low + (high-low)*float32(share)/(1<<24)
}

func drawVec(t *rapid.T, most float32) Vec {
	return Vec{between(t, -most, most), between(t, -most, most)}
}

func drawBody(t *rapid.T) Body {
	body := Body{
		Kind:   rapid.SampledFrom([]BodyKind{Dynamic, Dynamic, Dynamic, Dynamic, Kinematic, Static}).Draw(t, "kind"),
		Bullet: rapid.Bool().Draw(t, "bullet"), LinearDamping: between(t, 0, 2), AngularDamping: between(t, 0, 2),
	}
	for range rapid.IntRange(1, 2).Draw(t, "shapes") {
		size := between(t, 0.2, 1.5)
		shapes := []Shape{Box(size, 1), Circle(size / 2), Polygon(Vec{-size, 0}, Vec{size, 0}, Vec{0, 1}), sensor(Circle(size))}
		shape := rapid.SampledFrom(shapes).Draw(t, "shape")
		shape.Offset, shape.Restitution = drawVec(t, 0.5), between(t, 0, 0.5)
		body.Shapes = append(body.Shapes, shape)
	}
	return body
}

func drawJoint(t *rapid.T, bodies []ecs.Entity) Joint {
	pair := rapid.Permutation(bodies).Draw(t, "pair")
	j := Joint{
		Kind: JointKind(rapid.IntRange(0, int(Wheel)).Draw(t, "joint")), A: pair[0], B: pair[1], Collide: rapid.Bool().Draw(t, "collide"),
		AnchorA: drawVec(t, 1), AnchorB: drawVec(t, 1), Axis: Vec{1, between(t, -2, 2)}, Length: between(t, 1, 3),
	}
	if j.Kind == Revolute || j.Kind == Prismatic {
		j.Limit = Limit{rapid.Bool().Draw(t, "limit"), between(t, -1, 0), between(t, 0, 1)}
	} else if rapid.Bool().Draw(t, "spring") {
		j.Spring = Spring{between(t, 1, 8), between(t, 0, 1)}
	}
	if j.Kind != Distance && j.Kind != Weld && rapid.Bool().Draw(t, "motor") {
		j.Motor = Motor{between(t, -5, 5), between(t, 0, 50)}
	}
	return j
}

// story is a random scene, and what a game's systems do to it before some ticks.
type story struct {
	*scene
	entities []ecs.Entity
	events   map[int]func()
}

const storyTicks = 120

func drawStory(t *rapid.T) *story {
	s := &story{scene: newScene(t, earth), events: map[int]func(){}}
	s.add(static(Loop(Vec{-6, 0}, Vec{0, 0}, Vec{6, 0}, Vec{6, 12}, Vec{-6, 12})), Pose{})
	// These two fall asleep, unless something hits them.
	bodies := []ecs.Entity{s.add(crate(), stackedAt(5, 0)), s.add(crate(), stackedAt(5, 1))}
	for range rapid.IntRange(3, 10).Draw(t, "bodies") {
		e := s.add(drawBody(t), Pose{between(t, -4, 2), between(t, 1, 6), between(t, -3, 3)})
		*s.velocity(e) = Velocity{between(t, -3, 3), between(t, -3, 3), between(t, -3, 3)}
		bodies = append(bodies, e)
	}
	var joints []ecs.Entity
	for range rapid.IntRange(1, 5).Draw(t, "joints") {
		joints = append(joints, s.join(drawJoint(t, bodies[2:])))
	}
	s.entities = slices.Concat(bodies, joints)
	for range 8 {
		e, joint := rapid.SampledFrom(bodies).Draw(t, "target"), rapid.SampledFrom(joints).Draw(t, "target joint")
		kick, place, newBody, newJoint := drawVec(t, 60), drawVec(t, 1), drawBody(t), drawJoint(t, bodies)
		events := []func(){
			func() { Kick(s.World, e, kick) },
			func() { *s.pose(e) = Pose{X: place.X, Y: 3 + place.Y} },
			func() { archenet.Set(s.World, e, newBody.clone()) },
			func() { archenet.Unset[Body](s.World, e) },
			func() { archenet.Set(s.World, joint, newJoint) },
			func() { archenet.Unset[Joint](s.World, joint) },
		}
		s.events[int(between(t, 0, storyTicks))] = events[rapid.IntRange(0, len(events)-1).Draw(t, "event")]
	}
	return s
}

func (s *story) play(tick int) []savedEntity {
	if event := s.events[tick]; event != nil {
		event()
	}
	s.stepper.tick.Number = int64(tick)
	s.run(1)
	return s.save(s.entities)
}

// playThrough returns the state before each tick, and after the last.
func (s *story) playThrough() [][]savedEntity {
	history := [][]savedEntity{s.save(s.entities)}
	for tick := range storyTicks {
		history = append(history, s.play(tick))
	}
	return history
}

func TestARestoredSceneSimulatesToTheSameBits(t *testing.T) {
	var slept, jointsPulled int
	rapid.Check(t, func(t *rapid.T) {
		s := drawStory(t)
		history := s.playThrough()
		require.NotEqual(t, history[1], history[storyTicks])
		for _, saved := range history[storyTicks/2] {
			if saved.Sleep != nil && saved.Sleep.Surroundings != 0 {
				slept++
			}
			if saved.JointState != nil && saved.JointState.Impulses != [4]float32{} {
				jointsPulled++
			}
		}
		for range 2 {
			from := int(between(t, 0, storyTicks))
			// A mispredicted future comes first, so that what is kept is of a past that never was.
			s.restore(s.entities, history[from])
			Kick(s.World, rapid.SampledFrom(s.entities).Draw(t, "mispredicted"), drawVec(t, 30))
			s.run(rapid.IntRange(0, 10).Draw(t, "wrong ticks"))

			s.restore(s.entities, history[from])
			for tick := from; tick < storyTicks; tick++ {
				requireSame(t, history[tick+1], s.play(tick), tick)
			}
		}
	})
	assert.NotZero(t, slept)
	assert.NotZero(t, jointsPulled)
}

func TestTheKeptEngineAgreesWithOneBuiltAfreshOnEveryTick(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawStory(t)
		history := s.playThrough()
		s.restore(s.entities, history[0])
		for tick := range storyTicks {
			s.forget()
			requireSame(t, history[tick+1], s.play(tick), tick)
		}
	})
}

func TestAnIslandMovesAlikeWhetherOrNotTheOthersAreSimulated(t *testing.T) {
	play := func(simulatesAll bool) []savedEntity {
		s, _ := newSceneWithFloor(t)
		far, near := s.addStack(-20), s.addStack(20)
		Kick(s.World, far[1], Vec{-30, -30})
		Kick(s.World, near[1], Vec{30, -30})
		for i := 0; !simulatesAll && i < len(far); i++ {
			archenet.Unset[archenet.Simulated](s.World, far[i])
		}
		s.run(120)
		require.Greater(t, s.pose(near[1]).X, float32(22))
		return s.save(near)
	}
	assert.Equal(t, play(true), play(false))
}

// The race detector judges this one. Bullets and sensors reach the parts of the engine that use its package variables.
func TestTwoWorldsStepAtOnce(t *testing.T) {
	var scenes [3]*scene
	var crates []ecs.Entity
	for i := range scenes {
		s, _ := newSceneWithFloor(t)
		crates = s.addStack(0)
		s.add(static(sensor(Box(1, 8))), Pose{X: -3})
		for shot := range 10 {
			e := s.add(Body{Shapes: []Shape{Circle(0.2)}, Bullet: true, Buoyancy: 1}, Pose{X: -10 * float32(shot+1), Y: 0.7})
			s.velocity(e).X = 60
		}
		scenes[i] = s
	}
	var group sync.WaitGroup
	group.Go(func() { scenes[0].run(200) })
	group.Go(func() { scenes[1].run(200) })
	group.Wait()
	scenes[2].run(200)
	assert.Greater(t, scenes[2].pose(crates[0]).X, float32(1))
	assert.Equal(t, scenes[2].save(crates), scenes[0].save(crates))
	assert.Equal(t, scenes[2].save(crates), scenes[1].save(crates))
}
