package ecs_test

import (
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
)

type (
	health  struct{ Points int32 }
	watched struct{}
	spark   struct{ Size uint8 }
)

// testWorld is one world with commands. It controls every entity that is not watched.
type testWorld struct {
	*ecs.Commands
	world     *arche.World
	tick      *ecs.Tick
	directory *ecs.Directory
	causes    []uint32
}

func newTestWorld(seed uint64) *testWorld {
	w, registry := arche.NewWorld(), ecs.NewRegistry()
	ecs.MarkEvent[spark](registry, mark.Options{})
	s := &testWorld{world: &w, tick: &ecs.Tick{}, directory: ecs.NewDirectory(&w)}
	arche.AddResource(&w, s.tick)
	s.Commands = ecs.NewCommands(s.directory, registry)
	ecs.Attach(s.Commands, authority{s}, seed)
	return s
}

func (s *testWorld) networked(id ecs.NetID) arche.Entity {
	e := s.world.NewEntity(arche.ComponentID[ecs.Networked](s.world))
	s.directory.Bind(id, e)
	return e
}

// run runs a tick of shared systems.
func (s *testWorld) run(tick int64, systems ...func()) {
	var scheduled []ecs.Scheduled
	for _, update := range systems {
		scheduled = append(scheduled, ecs.Scheduled{System: system(update), Shared: true})
	}
	s.tick.Number = tick
	ecs.NewSchedule(s.Commands, scheduled).Update()
}

type system func()

func (system) Initialize(*arche.World) {}
func (s system) Update(*arche.World)   { s() }
func (system) Finalize(*arche.World)   {}

type authority struct{ *testWorld }

func (a authority) Controls(e arche.Entity) bool { return !ecs.Has[watched](a.world, e) }
func (a authority) Remove(e arche.Entity)        { ecs.Remove(a.world, e) }

func (a authority) Spawn(spawn ecs.Spawn) {
	a.causes = append(a.causes, spawn.Cause)
	spawn.Build(a.world.NewEntity())
}

func TestCommandsApplyInOrderAfterTheLastSystem(t *testing.T) {
	s := newTestWorld(1)
	e, doomed := s.networked(1), s.networked(2)
	var child arche.Entity

	s.run(1, func() {
		everything := arche.All()
		query := s.world.Query(&everything)
		defer query.Close()
		s.Remove(doomed)
		s.Remove(doomed)
		ecs.Add(s.Commands, e, health{1})
		ecs.Add(s.Commands, e, health{2})
		s.Freeze(e)
		s.Thaw(e)
		s.Teleport(e)
		s.Spawn(doomed, func(spawned arche.Entity) {
			assert.True(t, s.Alive(doomed), "removals come last")
			child = spawned
			ecs.Add(s.Commands, spawned, health{3})
		})
	}, func() { assert.False(t, ecs.Has[health](s.world, e)) })

	assert.Equal(t, &health{2}, ecs.Get[health](s.world, e))
	assert.False(t, ecs.Has[ecs.Frozen](s.world, e))
	assert.Equal(t, &ecs.Teleports{Count: 1}, ecs.Get[ecs.Teleports](s.world, e))
	assert.Equal(t, &health{3}, ecs.Get[health](s.world, child))
	assert.False(t, s.world.Alive(doomed))
}

func TestCommandsLeaveAloneWhatIsWatchedOrGone(t *testing.T) {
	s := newTestWorld(1)
	other, hidden, dead := s.networked(1), s.networked(2), s.networked(3)
	ecs.Set(s.world, other, watched{})
	ecs.Set(s.world, hidden, ecs.Removed{})
	ecs.Remove(s.world, dead)

	s.run(1, func() {
		for _, e := range []arche.Entity{other, hidden, dead, {}} {
			ecs.Add(s.Commands, e, health{1})
			s.Teleport(e)
			s.Remove(e)
		}
	})

	assert.Len(t, s.world.Ids(other), 2)
	assert.Len(t, s.world.Ids(hidden), 2)
	assert.False(t, s.Alive(hidden))
}

func TestCausesAreDistinctAndTheSameOnEverySide(t *testing.T) {
	causes := func(order ...ecs.NetID) map[ecs.NetID][]uint32 {
		s, bySource := newTestWorld(1), map[ecs.NetID][]uint32{}
		for _, id := range order {
			s.networked(id)
		}
		spawnTwice := func() {
			for _, id := range append(order, order...) {
				s.Spawn(s.directory.Entity(id), func(arche.Entity) { bySource[id] = append(bySource[id], s.causes[len(s.causes)-1]) })
			}
		}
		s.run(1, spawnTwice, spawnTwice)
		s.run(2, spawnTwice, spawnTwice)
		distinct := map[uint32]bool{}
		for _, cause := range s.causes {
			distinct[cause] = true
		}
		require.Len(t, distinct, 8*len(order))
		require.NotContains(t, distinct, uint32(0))
		return bySource
	}
	server := causes(1, 2, 3)

	assert.Equal(t, server, causes(3, 1, 2))
	assert.Equal(t, server[2], causes(2)[2])
}

func TestCauseAndRandomNumbersFollowAPressToAnotherTick(t *testing.T) {
	fire := func(seed uint64, tick int64, press uint32) (cause uint32, drawn uint64) {
		s := newTestWorld(seed)
		e := s.networked(1)
		ecs.Set(s.world, e, ecs.Owner{Player: 1})
		ecs.Set(s.world, e, ecs.Press{Number: press})
		s.run(tick, func() {
			s.Spawn(e, func(arche.Entity) {})
			random := s.Random(e)
			drawn = random.Uint64()
		})
		return s.causes[0], drawn
	}
	cause, drawn := fire(1, 10, 1)

	lateCause, lateDrawn := fire(1, 12, 1)
	assert.True(t, cause == lateCause && drawn == lateDrawn)
	nextCause, nextDrawn := fire(1, 10, 2)
	assert.True(t, cause != nextCause && drawn != nextDrawn)
	_, otherMatch := fire(2, 10, 1)
	assert.NotEqual(t, drawn, otherMatch)
}

func TestRandomNumbersStayInRange(t *testing.T) {
	random, counts := newTestWorld(1).Random(arche.Entity{}), make([]int, 4)
	for range 4000 {
		counts[random.IntN(4)]++
		f := random.Float32()
		require.True(t, f >= 0 && f < 1)
	}

	assert.InDeltaSlice(t, []int{1000, 1000, 1000, 1000}, counts, 100)
	assert.PanicsWithValue(t, "archenet: Random.IntN needs a positive bound", func() { random.IntN(0) })
}

func TestEmittedEventsKeepTheirSourceAndValue(t *testing.T) {
	s := newTestWorld(1)
	e := s.networked(7)
	ecs.Set(s.world, e, ecs.Owner{Player: 2})

	s.run(1, func() {
		ecs.Emit(s.Commands, e, spark{3})
		ecs.Emit(s.Commands, arche.Entity{}, spark{4})
		s.Remove(e)
	})

	emitted := ecs.TakeEmitted(s.Commands)
	require.Len(t, emitted, 2)
	assert.NotZero(t, emitted[0].Cause)
	assert.Equal(t, []ecs.Emitted{{Cause: emitted[0].Cause, Source: e, SourceID: 7, Owner: 2, Words: []uint64{3}}, {Words: []uint64{4}}}, emitted)
	assert.Empty(t, ecs.TakeEmitted(s.Commands))
	assert.PanicsWithValue(t, "archenet: ecs_test.health is emitted but not marked: call archenet.Event[ecs_test.health](game)", func() {
		ecs.Emit(s.Commands, e, health{})
	})
}

func TestOneSidedSystemsAreNotResimulatedAndHaveNoCause(t *testing.T) {
	s := newTestWorld(1)
	e, ran := s.networked(1), ""
	spawner := func(name string) system {
		return func() {
			ran += name
			s.Spawn(e, func(arche.Entity) {})
		}
	}
	schedule := ecs.NewSchedule(s.Commands, []ecs.Scheduled{{System: spawner("a")}, {System: spawner("B"), Shared: true}})

	schedule.Update()
	s.tick.Resimulating = true
	schedule.Update()

	assert.Equal(t, "aBB", ran)
	assert.NotZero(t, s.causes[1])
	assert.Equal(t, []uint32{0, s.causes[1], s.causes[1]}, s.causes)
}
