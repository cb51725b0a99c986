package box2d

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

var nan = float32(math.NaN())

func TestAMistakeInTheConfigFailsAtOnce(t *testing.T) {
	for want, config := range map[string]Config{
		"Config.Gravity is NaN":            {Gravity: Vec{Y: nan}},
		"Config.Extent is 20000":           {Extent: 20000},
		"Config.MaxSpeed is -1":            {MaxSpeed: -1},
		"Config.MaxImpulse is -1":          {MaxImpulse: -1},
		"Config.VelocityIterations is 101": {VelocityIterations: 101},
		"Config.PositionIterations is -3":  {PositionIterations: -3},
	} {
		assert.ErrorContains(t, Add(archenet.NewGame[struct{}](), config), want)
	}
}

func TestAGameMayHaveItsOwnVelocityButNotPhysicsTwice(t *testing.T) {
	type Velocity struct{ X float32 }
	for _, tickRate := range []int{1, 60, 1000} {
		game := archenet.NewGame[struct{}](archenet.TickRate(tickRate))
		archenet.Reconcile[Velocity](game)
		require.NoError(t, Add(game, Config{Extent: 16384, MaxSpeed: 1}))
		require.NoError(t, game.Err())
		require.NoError(t, Add(game, Config{}))
		assert.Error(t, game.Err())
	}
}

func TestAFaultyBodyIsNamedOnceAndLeftOut(t *testing.T) {
	shaped := func(shape Shape) func(*scene, ecs.Entity) {
		return func(s *scene, e ecs.Entity) { s.body(e).Shapes = []Shape{shape} }
	}
	star := Polygon(Vec{0, 1}, Vec{0.6, -0.8}, Vec{-1, 0.3}, Vec{1, 0.3}, Vec{-0.6, -0.8})
	for _, c := range []struct {
		want  string
		spoil func(*scene, ecs.Entity)
	}{
		{"Body.Shapes[0] is a polygon that is concave", shaped(Polygon(Vec{0, 0}, Vec{2, 0}, Vec{1, 0.5}, Vec{1, 2}))},
		{"Body.Shapes[0] is a polygon that is concave", shaped(star)},
		{"Body.Shapes[0] is a polygon that is too small", shaped(Box(0.001, 0.001))},
		{"Body.Shapes[0] is a polygon that is too small", shaped(Polygon(Vec{0, 0}, Vec{1, 0}, Vec{2, 0}))},
		{"Body.Shapes[0] is a polygon of 9 points", shaped(Polygon(make([]Vec, 9)...))},
		{"Body.Shapes[0] is a circle that is too small", shaped(Shape{})},
		{"Body.Shapes[0] has a Radius, an Offset or a point that is NaN", shaped(Circle(nan))},
		{"Body.Shapes[0] is a chain of 1 points", shaped(Chain(Vec{}))},
		{"Body.Shapes[0] is a chain whose point 2 is within 5 mm", shaped(Loop(Vec{}, Vec{1, 0}, Vec{}))},
		{"Body.Shapes[0] is a chain, which has no mass", shaped(Chain(Vec{}, Vec{1, 0}))},
		{"Body.Shapes[0] has the Kind 9", shaped(Shape{Kind: 9})},
		{"Body.Shapes[0] has a Density", func(s *scene, e ecs.Entity) { s.body(e).Shapes[0].Density = nan }},
		{"Body.Shapes has 65 shapes", func(s *scene, e ecs.Entity) { s.body(e).Shapes = make([]Shape, 65) }},
		{"Body.Shapes has 12288 segments", func(s *scene, e ecs.Entity) {
			zigzag := Loop(slices.Repeat([]Vec{{0, 0}, {1, 1}}, 2048)...)
			*s.body(e) = static(zigzag, zigzag, zigzag)
		}},
		{"Body.Mass is negative, NaN", func(s *scene, e ecs.Entity) { s.body(e).Mass = nan }},
		{"Body.Kind is 7", func(s *scene, e ecs.Entity) { s.body(e).Kind = 7 }},
		{"its Pose is NaN", func(s *scene, e ecs.Entity) { s.pose(e).X = nan }},
		{"its Velocity is NaN", func(s *scene, e ecs.Entity) { Push(s.World, e, Vec{X: nan}) }},
		{"it has a Body, but no Pose", func(s *scene, e ecs.Entity) { archenet.Unset[Pose](s.World, e) }},
		{"it has a Body that is not Static, but no Velocity", func(s *scene, e ecs.Entity) { archenet.Unset[Velocity](s.World, e) }},
	} {
		s, _ := newSceneWithFloor(t)
		crates := s.addStack(0)
		s.run(60)
		bottom := crates[:1]
		sound := s.save(bottom)
		c.spoil(s, bottom[0])
		s.run(60)
		require.Len(t, s.faults, 1, c.want)
		assert.Equal(t, bottom[0], s.faults[0].entity)
		assert.Contains(t, s.faults[0].message, "box2d: the entity with key 2: "+c.want)
		assert.Empty(t, s.contacts(bottom[0]))
		assert.InDelta(t, 0.5, s.pose(crates[1]).Y, 0.05, "the rest go on without it")

		s.restore(bottom, sound)
		s.run(1)
		assert.NotEmpty(t, s.contacts(bottom[0]), "it takes part again once it is mended")
		c.spoil(s, bottom[0])
		s.run(1)
		assert.Len(t, s.faults, 2, "the same fault is news again")
	}
}

func TestALevelsBodyNeedsAKey(t *testing.T) {
	s, floor := newSceneWithFloor(t)
	archenet.Unset[archenet.Key](s.World, floor)
	s.run(2)
	assert.Equal(t, []reportedFault{{floor, fmt.Sprintf("box2d: local entity %d: %v", floor.ID(), errUnnamed)}}, s.faults)
}

func TestAFaultyJointIsNamedOnceAndLeftOut(t *testing.T) {
	for want, spoil := range map[string]func(*scene, *Joint){
		"its Joint.A is unset or dead":              func(s *scene, j *Joint) { archenet.Remove(s.World, j.A) },
		"its Joint.B is unset or dead, is not seen": func(_ *scene, j *Joint) { j.B = ecs.Entity{} },
		"Joint.A and Joint.B are":                   func(_ *scene, j *Joint) { j.A = j.B },
		"Joint.Kind is 5":                           func(_ *scene, j *Joint) { j.Kind = 5 },
		"Joint.AnchorA, AnchorB or Axis":            func(_ *scene, j *Joint) { j.AnchorB.X = nan },
		"Joint.Angle, Limit or":                     func(_ *scene, j *Joint) { j.Motor.Speed = nan },
		"Joint.Length, Motor.MaxForce or":           func(_ *scene, j *Joint) { j.Motor.MaxForce = -1 },
		"Joint.Axis is zero":                        func(_ *scene, j *Joint) { j.Kind = Wheel },
		"Joint.Length is under":                     func(_ *scene, j *Joint) { j.Kind = Distance },
		"Joint.Limit is enabled":                    func(_ *scene, j *Joint) { j.Kind, j.Limit.Enabled = Weld, true },
		"Joint.Motor is on":                         func(_ *scene, j *Joint) { j.Kind, j.Motor.MaxForce = Weld, 1 },
		"Joint.Spring is set":                       func(_ *scene, j *Joint) { j.Spring.Hertz = 1 },
		"Joint.Limit has Lower above":               func(_ *scene, j *Joint) { j.Limit = Limit{true, 1, 0} },
		"Joint.Limit spans a whole turn":            func(_ *scene, j *Joint) { j.Limit = Limit{true, -4, 4} },
	} {
		s := newScene(t, earth)
		post, box := s.add(static(), Pose{}), s.add(crate(), Pose{})
		hinge := s.join(Joint{A: post, B: box})
		s.run(60)
		spoil(s, s.joint(hinge))
		s.run(60)
		require.Len(t, s.faults, 1, want)
		assert.Equal(t, hinge, s.faults[0].entity)
		assert.Contains(t, s.faults[0].message, "box2d: the entity with key 3: "+want)
		assert.Less(t, s.pose(box).Y, float32(-4), want)
	}
}

func TestAnIslandThatTheEngineCannotSolveIsStoppedAndNamed(t *testing.T) {
	s, _ := newSceneWithFloor(t)
	bystander := s.add(crate(), Pose{X: 50, Y: 9})
	far := s.add(dynamic(Circle(1)), Pose{X: 1e9, Y: 100})
	s.body(far).Shapes[0].Offset.X = 1e9
	s.run(1)
	assert.Equal(t, []reportedFault{{far, "box2d: the entity with key 3: " + errEngineFailed.Error()}}, s.faults)
	assert.Zero(t, *s.velocity(far))
	assert.Less(t, s.pose(bystander).Y, float32(9))
}

func TestAClientNamesWhatItsServerSentWrongAndPlaysOn(t *testing.T) {
	faults := map[string]int{}
	game := archenet.NewGame[controls]()
	require.NoError(t, Add(game, Config{Gravity: earth, OnError: func(_ ecs.Entity, err error) { faults[err.Error()]++ }}))
	serversGame := archenet.NewGame[controls]()
	require.NoError(t, Add(serversGame, Config{Gravity: earth, OnError: func(ecs.Entity, error) {}}))
	match, err := nettest.New(serversGame, nettest.Config{Link: nettest.Good, Load: loadYard})
	require.NoError(t, err)
	w := match.World
	dart := spawn(w, dynamic(Polygon(Vec{0, 0}, Vec{2, 0}, Vec{1, 0.5}, Vec{1, 2})), Pose{})
	lost := spawn(w, crate(), Pose{X: nan})
	// Only the server has the post, so the client lets the lamp fall and is corrected again and again.
	post, lamp := w.NewEntity(), spawn(w, crate(), Pose{Y: 5})
	archenet.Set(w, post, static())
	archenet.Set(w, post, Pose{Y: 5})
	archenet.Set(w, post, archenet.Key{Value: 2})
	archenet.Set(w, lamp, Joint{A: post, B: lamp})

	player, err := match.JoinWith(game)
	require.NoError(t, err)
	join(t, match, 0)
	require.NoError(t, player.Err())
	require.NotZero(t, player.Stats().Mispredictions)
	named := func(e ecs.Entity, cause error) string {
		return fmt.Sprintf("box2d: entity %d: %v", archenet.Get[archenet.Networked](w, e).ID, cause)
	}
	assert.Equal(t, map[string]int{
		named(dart, archenet.Get[Body](w, dart).check()): 1,
		named(lost, errBadPose):                          1,
		named(lamp, checkJoint(nil, nil, nil)):           1,
	}, faults)
}

// numbersIn returns every number, flag and reference in a value.
func numbersIn(v reflect.Value) (numbers []reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[ecs.Entity]():
		return []reflect.Value{v}
	case v.Kind() == reflect.Pointer && v.IsNil():
	case v.Kind() == reflect.Pointer:
		return numbersIn(v.Elem())
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			numbers = append(numbers, numbersIn(v.Field(i))...)
		}
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		for i := range v.Len() {
			numbers = append(numbers, numbersIn(v.Index(i))...)
		}
	default:
		return []reflect.Value{v}
	}
	return numbers
}

// A predictor gets exact state, so a server can put any bits in any field.
func TestNoStateThatAServerCanSendPanics(t *testing.T) {
	extremes := []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat32, 1e9, -1e9, 1e5, 1e-44, 0.0051, 0, -1}
	rapid.Check(t, func(t *rapid.T) {
		s := drawStory(t)
		var query Query
		for range 6 {
			s.run(3)
			saved := s.save(s.entities)
			numbers := numbersIn(reflect.ValueOf(saved))
			for range 12 {
				switch v := numbers[int(between(t, 0, 0.9999)*float32(len(numbers)))]; {
				case v.CanFloat():
					v.SetFloat(extremes[int(between(t, 0, 0.9999)*float32(len(extremes)))])
				case v.CanUint():
					v.SetUint(rapid.Uint64().Draw(t, "integer"))
				case v.Kind() == reflect.Bool:
					v.SetBool(!v.Bool())
				default:
					v.Set(reflect.ValueOf(rapid.SampledFrom(append([]ecs.Entity{{}}, s.entities...)).Draw(t, "entity")))
				}
			}
			s.restore(s.entities, saved)
			s.run(1)
			for _, b := range s.stepper.bodies {
				require.True(t, s.pose(b.entity).isBounded(), "one body's fault spread to another")
			}
			for _, e := range s.entities {
				KickAt(s.World, e, Vec{1, 1}, Vec{})
			}
			query.Ray(s.World, Vec{-5, 1}, Vec{5, 2})
			_, err := query.Overlap(s.World, Box(8, 8), Pose{})
			require.NoError(t, err)
		}
	})
}

func TestABodyTooFarAKeyUsedTwiceAndALocalJointAreNamed(t *testing.T) {
	var told []string
	game := archenet.NewGame[struct{}]()
	require.NoError(t, Add(game, Config{OnError: func(_ ecs.Entity, err error) { told = append(told, err.Error()) }}))
	match, err := nettest.New(game, nettest.Config{})
	require.NoError(t, err)
	w := match.World
	addLevelBody(w, 1, static(Box(1, 1)))
	addLevelBody(w, 1, static(Box(1, 1)))
	spawn(w, static(Box(1, 1)), Pose{X: 600})
	endless := spawn(w, crate(), Pose{X: float32(math.Inf(1))})
	archenet.Set(w, w.NewEntity(), Joint{Kind: Weld, A: spawn(w, crate(), Pose{X: 5}), B: spawn(w, crate(), Pose{X: 7})})
	require.NoError(t, match.Run(time.Second))
	assert.Len(t, told, 4)
	for _, want := range []string{"the same archenet.Key", "beyond Config.Extent", "its Pose is NaN, infinite", "only this side would obey"} {
		assert.Contains(t, strings.Join(told, "\n"), want)
	}
	assert.True(t, math.IsInf(float64(archenet.Get[Pose](w, endless).X), 1), "it stays out of the step until it is mended")
}

func TestAClientWithAnotherGravityIsRefused(t *testing.T) {
	onEarth, onMoon := archenet.NewGame[struct{}](), archenet.NewGame[struct{}]()
	require.NoError(t, errors.Join(Add(onEarth, Config{Gravity: earth}), Add(onMoon, Config{Gravity: Vec{Y: -1.6}})))
	match, err := nettest.New(onEarth, nettest.Config{})
	require.NoError(t, err)
	_, err = match.JoinWith(onMoon)
	require.NoError(t, err)
	assert.ErrorContains(t, match.Start(), "Gravity=0,-1.6")
}
