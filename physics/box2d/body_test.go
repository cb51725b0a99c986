package box2d

import (
	"math"
	"testing"

	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

func TestABodyMovesAsItDoesInTheBareEngine(t *testing.T) {
	// A lopsided body of two shapes slides down a ramp.
	s := newScene(t, earth)
	s.add(static(Box(40, 1)), Pose{Angle: -0.5})
	bump, slab := Circle(0.3), Box(2, 0.5)
	bump.Offset, bump.Density, slab.Friction = Vec{0.5, 0.3}, 2, 0.1
	e := s.add(Body{Shapes: []Shape{slab, bump}, LinearDamping: 0.25}, Pose{Y: 0.875, Angle: -0.5})

	world := b2.MakeB2World(earth.engine())
	addBareBox(&world, b2.B2BodyType.B2_staticBody, 40, 1, Pose{Angle: -0.5})
	bare := addBareBox(&world, b2.B2BodyType.B2_dynamicBody, 2, 0.5, Pose{Y: 0.875, Angle: -0.5})
	circle := engineCircle(&bump)
	bare.M_fixtureList.M_friction, bare.M_linearDamping = 0.1, 0.25
	bare.CreateFixture(&circle, 2)

	s.run(120)
	for range 120 {
		world.Step(1.0/60, 8, 3)
	}
	assert.Greater(t, s.pose(e).X, float32(3))
	assert.InDelta(t, bare.GetPosition().X, s.pose(e).X, 0.1)
	assert.InDelta(t, bare.GetPosition().Y, s.pose(e).Y, 0.1)
	mass := massOf(s.body(e))
	assert.InDelta(t, bare.M_invMass, mass.inverseMass, 1e-9)
	assert.InDelta(t, bare.M_invI, mass.inverseInertia, 1e-9)
	assert.InDelta(t, bare.GetLocalCenter().X, mass.centre.X, 1e-9)
}

func addBareBox(world *b2.B2World, kind uint8, width, height float64, at Pose) *b2.B2Body {
	definition, box := b2.MakeB2BodyDef(), b2.MakeB2PolygonShape()
	definition.Type, definition.Position, definition.Angle = kind, Vec{at.X, at.Y}.engine(), float64(at.Angle)
	box.SetAsBox(width/2, height/2)
	body := world.CreateBody(&definition)
	body.CreateFixture(&box, 1).M_friction = 0.6
	return body
}

func TestEachShapeComesToRestOnEachGround(t *testing.T) {
	slab := Box(20, 2)
	slab.Offset.Y = -1
	grounds := map[string]Shape{
		"box":   slab,
		"chain": Chain(Vec{-10, 0}, Vec{0, 0}, Vec{10, 0}),
		"loop":  Loop(Vec{-10, 0}, Vec{10, 0}, Vec{10, 10}, Vec{-10, 10}),
	}
	shapes := map[string]Shape{
		"circle":        Circle(0.5),
		"box":           Box(1, 1),
		"anticlockwise": Polygon(Vec{-1, -0.5}, Vec{1, -0.5}, Vec{0, 1}),
		"clockwise":     Polygon(Vec{0, 1}, Vec{1, -0.5}, Vec{-1, -0.5}),
	}
	for groundName, ground := range grounds {
		for name, shape := range shapes {
			s := newScene(t, earth)
			s.add(static(ground), Pose{})
			e := s.add(dynamic(shape), Pose{Y: 3})
			s.run(150)
			assert.InDelta(t, 0.51, s.pose(e).Y, 0.015, "%s on %s", name, groundName)
			assert.True(t, s.allAsleep(e), "%s on %s", name, groundName)
		}
	}
}

func TestABoxSlidesOverAChainsCornersAsOneContact(t *testing.T) {
	s := newScene(t, earth)
	ice := Chain()
	for x := range 40 {
		ice.Points = append(ice.Points, Vec{X: float32(x - 2)})
	}
	ice.Friction = 0
	s.add(static(ice), Pose{})
	box := s.add(crate(), Pose{Y: 0.51})
	s.velocity(box).X = 5
	s.run(1)
	for range 119 {
		s.run(1)
		require.Len(t, s.contacts(box), 1)
		require.Equal(t, Lasting, s.contacts(box)[0].Phase)
	}
	assert.InDelta(t, 10, s.pose(box).X, 0.05)
}

func TestAKinematicBodyCarriesACrateAndIsNotPushedBack(t *testing.T) {
	s := newScene(t, earth)
	platform := s.add(Body{Kind: Kinematic, Shapes: []Shape{Box(8, 1)}}, Pose{})
	riders := []ecs.Entity{s.add(crate(), Pose{X: -2, Y: 1.01}), s.add(crate(), Pose{X: 2, Y: 1.01})}
	s.run(60)
	require.True(t, s.allAsleep(riders...))

	// This is 16 steps of position a tick, so rounding adds nothing.
	s.velocity(platform).X = 0.9375
	s.run(128)
	assert.Equal(t, Pose{X: 2}, *s.pose(platform))
	assert.InDelta(t, 0, s.pose(riders[0]).X, 0.1)
	assert.InDelta(t, 4, s.pose(riders[1]).X, 0.1)
}

func TestABodyThatIsNotSimulatedIsAnObstacle(t *testing.T) {
	s := newScene(t, earth)
	watched := s.add(dynamic(Box(4, 1)), Pose{})
	s.velocity(watched).Y = 3
	archenet.Unset[archenet.Simulated](s.World, watched)
	box := s.add(crate(), Pose{Y: 3})
	s.run(120)
	assert.Equal(t, Pose{}, *s.pose(watched))
	assert.Equal(t, Velocity{Y: 3}, *s.velocity(watched))
	assert.InDelta(t, 1.01, s.pose(box).Y, 0.01)
}

func TestFiltersLetShapesPass(t *testing.T) {
	for name, c := range map[string]struct {
		floor, box Filter
		passes     bool
	}{
		"none":                      {},
		"the box ignores the floor": {Filter{Layers: 2}, Filter{Ignores: 6}, true},
		"the floor ignores the box": {Filter{Ignores: 1}, Filter{Layers: 1}, true},
		"other layers":              {Filter{Layers: 1, Ignores: 1}, Filter{Layers: 2, Ignores: 2}, false},
		"one group":                 {Filter{Group: 3}, Filter{Group: 3}, true},
		"two groups":                {Filter{Group: 3}, Filter{Group: 4}, false},
	} {
		s, floor := newSceneWithFloor(t)
		box := s.add(crate(), Pose{Y: 2})
		s.body(floor).Shapes[0].Filter, s.body(box).Shapes[0].Filter = c.floor, c.box
		s.run(90)
		assert.Equal(t, c.passes, s.pose(box).Y < 0, name)
	}
}

func TestPushesChangeVelocityByTheBodysMass(t *testing.T) {
	s := newScene(t, Vec{})
	// The mass is 4 and the inertia 8/3.
	e := s.add(dynamic(Box(2, 2)), Pose{X: 10})
	for name, c := range map[string]struct {
		push func()
		want Velocity
	}{
		"Push":   {func() { Push(s.World, e, Vec{240, 0}) }, Velocity{X: 1}},
		"PushAt": {func() { PushAt(s.World, e, Vec{0, 240}, Vec{11, 0}) }, Velocity{Y: 1, Spin: 1.5}},
		"Kick":   {func() { Kick(s.World, e, Vec{0, -8}) }, Velocity{Y: -2}},
		"KickAt": {func() { KickAt(s.World, e, Vec{4, 0}, Vec{10, 1}) }, Velocity{X: 1, Spin: -1.5}},
		"Twist":  {func() { Twist(s.World, e, 160) }, Velocity{Spin: 1}},
	} {
		*s.velocity(e) = Velocity{}
		c.push()
		got := *s.velocity(e)
		assert.InDeltaSlice(t, []float32{c.want.X, c.want.Y, c.want.Spin}, []float32{got.X, got.Y, got.Spin}, 1e-6, name)
	}

	*s.velocity(e), s.body(e).Mass, s.body(e).FixedRotation = Velocity{}, 16, true
	KickAt(s.World, e, Vec{4, 0}, Vec{10, 1})
	assert.Equal(t, Velocity{X: 0.25}, *s.velocity(e))

	s.body(e).Kind = Kinematic
	Kick(s.World, e, Vec{4, 0})
	Kick(s.World, ecs.Entity{}, Vec{4, 0})
	assert.Equal(t, Velocity{X: 0.25}, *s.velocity(e))
}

func TestBuoyancyCancelsGravityAndRestitutionBounces(t *testing.T) {
	s, _ := newSceneWithFloor(t)
	rubber := Circle(0.5)
	rubber.Restitution = 0.5
	ball := s.add(Body{Shapes: []Shape{rubber}, Buoyancy: 1}, Pose{Y: 2})
	s.velocity(ball).Y = -4
	s.run(60)
	assert.Equal(t, Velocity{Y: 2}, *s.velocity(ball))
}

func TestLightDampingBringsABodyToRestDespiteRounding(t *testing.T) {
	s, _ := newSceneWithFloor(t)
	drifter := s.add(Body{Shapes: []Shape{Circle(0.5)}, LinearDamping: 0.25, Buoyancy: 1}, Pose{Y: 5})
	roller := s.add(Body{Shapes: []Shape{Circle(0.5)}, AngularDamping: 1}, Pose{Y: 0.5})
	*s.velocity(drifter), *s.velocity(roller) = Velocity{X: 0.375}, Velocity{X: 0.125, Spin: -0.25}
	s.run(240)
	assert.InDelta(t, 0.375/math.E, s.velocity(drifter).X, 0.01)
	s.run(600)
	assert.True(t, s.allAsleep(drifter, roller))
}

func TestAnAngleWrapsAndAPositionStopsAtTheExtent(t *testing.T) {
	s := newScene(t, Vec{})
	e := s.add(crate(), Pose{X: 500})
	*s.velocity(e) = Velocity{X: 60, Spin: 7.5}
	s.run(60)
	assert.InDelta(t, 7.5-2*math.Pi, s.pose(e).Angle, 0.002)
	assert.Equal(t, float32(512), s.pose(e).X)
}
