package box2d

import (
	"reflect"
	"slices"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
)

var earth = Vec{Y: -10}

// scene is a server's world whose step the test calls itself.
type scene struct {
	*ecs.World
	stepper *stepper
	faults  []reportedFault
	keys    uint32
}

type reportedFault struct {
	entity  ecs.Entity
	message string
}

func newScene(t require.TestingT, gravity Vec) *scene {
	s := &scene{}
	config := Config{Gravity: gravity, OnError: func(e ecs.Entity, err error) { s.faults = append(s.faults, reportedFault{e, err.Error()}) }}
	game := archenet.NewGame[struct{}]()
	require.NoError(t, Add(game, config))
	match, err := nettest.New(game, nettest.Config{})
	require.NoError(t, err)
	s.World, s.stepper = match.World, &stepper{config: config.withDefaults()}
	s.stepper.Initialize(s.World)
	return s
}

// newSceneWithFloor has a floor whose top is at zero.
func newSceneWithFloor(t require.TestingT) (*scene, ecs.Entity) {
	s := newScene(t, earth)
	return s, s.add(Body{Kind: Static, Shapes: []Shape{Box(200, 2)}}, Pose{Y: -1})
}

// add makes a simulated body. The bodies are in the order of adding.
func (s *scene) add(body Body, pose Pose) ecs.Entity {
	e := s.newEntity()
	archenet.Set(s.World, e, body)
	archenet.Set(s.World, e, pose)
	archenet.Set(s.World, e, Velocity{})
	return e
}

func (s *scene) newEntity() ecs.Entity {
	e := s.NewEntity()
	s.keys++
	archenet.Set(s.World, e, archenet.Key{Value: s.keys})
	archenet.Set(s.World, e, archenet.Simulated{})
	return e
}

func (s *scene) join(joint Joint) ecs.Entity {
	e := s.newEntity()
	archenet.Set(s.World, e, joint)
	return e
}

// addStack returns five crates, from the bottom up.
func (s *scene) addStack(x float32) (crates []ecs.Entity) {
	for level := range 5 {
		crates = append(crates, s.add(crate(), stackedAt(x, level)))
	}
	return crates
}

func (s *scene) run(ticks int) {
	for range ticks {
		s.stepper.tick.Number++
		s.stepper.Update(s.World)
	}
}

// forget replaces the stepper, and so all of the engine's objects.
func (s *scene) forget() {
	s.stepper = &stepper{config: s.stepper.config}
	s.stepper.Initialize(s.World)
}

func (s *scene) pose(e ecs.Entity) *Pose         { return archenet.Get[Pose](s.World, e) }
func (s *scene) velocity(e ecs.Entity) *Velocity { return archenet.Get[Velocity](s.World, e) }
func (s *scene) body(e ecs.Entity) *Body         { return archenet.Get[Body](s.World, e) }
func (s *scene) joint(e ecs.Entity) *Joint       { return archenet.Get[Joint](s.World, e) }
func (s *scene) contacts(e ecs.Entity) []Contact { return archenet.Get[Contacts](s.World, e).List }

func (s *scene) allAsleep(entities ...ecs.Entity) bool {
	return !slices.ContainsFunc(entities, func(e ecs.Entity) bool { return !Asleep(s.World, e) })
}

func dynamic(shapes ...Shape) Body { return Body{Shapes: shapes} }
func static(shapes ...Shape) Body  { return Body{Kind: Static, Shapes: shapes} }
func crate() Body                  { return dynamic(Box(1, 1)) }

func stackedAt(x float32, level int) Pose { return Pose{X: x, Y: 0.52 + 1.02*float32(level)} }

func sensor(shape Shape) Shape {
	shape.Sensor, shape.Density = true, 0
	return shape
}

// savedEntity is a copy of all that a rollback restores. A component that the entity lacks is nil.
type savedEntity struct {
	Body          *Body
	Pose          *Pose
	Velocity      *Velocity
	Contacts      *Contacts
	WarmStart     *warmStart
	MoreWarmStart *moreWarmStart
	Sleep         *sleepState
	Joint         *Joint
	JointState    *jointState
}

func (s *scene) save(entities []ecs.Entity) []savedEntity {
	saved := make([]savedEntity, len(entities))
	for i, e := range entities {
		w := s.World
		saved[i] = savedEntity{
			copyOf(archenet.Get[Body](w, e)), copyOf(archenet.Get[Pose](w, e)), copyOf(archenet.Get[Velocity](w, e)),
			copyOf(archenet.Get[Contacts](w, e)), copyOf(archenet.Get[warmStart](w, e)), copyOf(archenet.Get[moreWarmStart](w, e)),
			copyOf(archenet.Get[sleepState](w, e)), copyOf(archenet.Get[Joint](w, e)), copyOf(archenet.Get[jointState](w, e)),
		}
	}
	return saved
}

func (s *scene) restore(entities []ecs.Entity, saved []savedEntity) {
	for i, e := range entities {
		put(s.World, e, saved[i].Body)
		put(s.World, e, saved[i].Pose)
		put(s.World, e, saved[i].Velocity)
		put(s.World, e, saved[i].Contacts)
		put(s.World, e, saved[i].WarmStart)
		put(s.World, e, saved[i].MoreWarmStart)
		put(s.World, e, saved[i].Sleep)
		put(s.World, e, saved[i].Joint)
		put(s.World, e, saved[i].JointState)
	}
}

func copyOf[T any](component *T) *T {
	if component == nil {
		return nil
	}
	copied := *component
	switch c := any(&copied).(type) {
	case *Body:
		*c = c.clone()
	case *Contacts:
		c.List = append([]Contact{}, c.List...)
	}
	return &copied
}

func put[T any](w *ecs.World, e ecs.Entity, component *T) {
	if component == nil {
		archenet.Unset[T](w, e)
		return
	}
	archenet.Set(w, e, *copyOf(component))
}

// requireSame compares exactly. The step writes neither NaN nor -0, so equal floats have equal bits.
func requireSame(t require.TestingT, want, got []savedEntity, tick int) {
	if !reflect.DeepEqual(want, got) {
		require.Equal(t, want, got, "after tick %d", tick)
	}
}
