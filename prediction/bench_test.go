package prediction_test

import (
	"fmt"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

type (
	Velocity struct{ X, Y float32 }
	Health   struct{ Points uint8 }
	Spark    struct{ X float32 }
)

// ticksAhead is how many ticks a swarm is ahead of its snapshots.
const ticksAhead = 8

// swarm is a predictor whose entities move a unit a tick. The test writes the snapshots that a server would send.
type swarm struct {
	*fixture
	// xs are the words of the snapshot that hold each X, which is the tick plus shove.
	xs    []*uint64
	field *state.Component
	shove float32
	// emitsEvents is whether entities emit an event on each tick, which the server emits too.
	emitsEvents bool
	sparks      [ticksAhead + 1]replication.Events
	heard       [prediction.Received + 1]int
}

func newSwarm(t testing.TB, entities int, withSmoothingAndEvents bool) *swarm {
	s, options := &swarm{emitsEvents: withSmoothingAndEvents}, mark.Options{Reconciled: true}
	if withSmoothingAndEvents {
		options = smoothed
	}
	s.fixture = newFixture(t, func(registry *ecs.Registry) {
		ecs.Mark[Position](registry, options)
		ecs.Mark[Velocity](registry, mark.Options{Reconciled: true})
		ecs.Mark[Health](registry, mark.Options{Reconciled: true})
		ecs.MarkEvent[Spark](registry, mark.Options{})
	}, func(*state.World) []ecs.System { return []ecs.System{&moveSystem{swarm: s}} })
	s.field = state.ComponentOf[Position](s.state)
	for i := range entities {
		s.add()
		s.writeSnapshotEntity(i, func(e arche.Entity) {
			ecs.Set(s.World, e, Position{})
			ecs.Set(s.World, e, Velocity{X: 1})
			ecs.Set(s.World, e, Health{Points: 100})
		})
		piece, _ := s.snapshot.Predicted[i].Value.Piece(s.field)
		s.xs = append(s.xs, &piece.Fixed[0])
	}
	s.receive(0)
	s.run(ticksAhead - 1)
	return s
}

// moveSystem is the swarm's system.
type moveSystem struct {
	*swarm
	moving             arche.Mask
	position, velocity arche.ID
}

func (f *moveSystem) Initialize(w *arche.World) {
	f.position, f.velocity = arche.ComponentID[Position](w), arche.ComponentID[Velocity](w)
	f.moving = arche.All(f.position, f.velocity, arche.ComponentID[ecs.Simulated](w))
}

func (f *moveSystem) Finalize(*arche.World) {}

func (f *moveSystem) Update(w *arche.World) {
	for query := w.Query(&f.moving); query.Next(); {
		position := (*Position)(query.Get(f.position))
		position.X += (*Velocity)(query.Get(f.velocity)).X
		if f.emitsEvents && query.Entity().ID()%10 == 1 {
			ecs.Emit(f.Commands, query.Entity(), Spark{X: position.X})
		}
	}
}

// writeSnapshot writes the snapshot of ticksAhead ticks ago.
func (s *swarm) writeSnapshot() {
	tick := s.tick.Number - ticksAhead
	word := s.field.Fields[0].Word(float64(float32(tick) + s.shove))
	for _, x := range s.xs {
		*x = word
	}
	s.snapshot.Tick, s.snapshot.Events = tick, s.sparks[tick%(ticksAhead+1)]
}

func (s *swarm) hear(kind int, words []uint64, heard prediction.Heard) {
	s.heard[heard.Status]++
	if heard.Status == prediction.Predicted {
		s.sparks[heard.Tick%(ticksAhead+1)].Push(replication.Event{Tick: heard.Tick, Kind: kind, Source: s.state.Directory.ID(heard.Source), Words: words})
	}
}

// frame is one tick and one snapshot, in which the server has shoved everything by this much more.
func (s *swarm) frame(shove float32) {
	s.Step()
	s.shove += shove
	s.writeSnapshot()
	s.Reconcile(&s.snapshot)
	s.sparks[s.snapshot.Tick%(ticksAhead+1)] = s.snapshot.Events[:0]
	s.Draw(0.5, fixtureTick)
	s.Announce(0, s.hear)
}

// warmUp runs until every buffer has its size.
func (s *swarm) warmUp(shove float32) *swarm {
	s.Announce(0, s.hear)
	for range 220 {
		s.frame(shove)
	}
	s.Stats, s.heard = prediction.Stats{}, [len(s.heard)]int{}
	return s
}

func TestAgreementAllocatesAndSimulatesNothing(t *testing.T) {
	s := newSwarm(t, 100, false).warmUp(0)
	assert.Zero(t, testing.AllocsPerRun(19, func() { s.frames(10, 0) }))
	assert.Equal(t, prediction.Stats{PredictedTicks: 200, Snapshots: 200, Confirmed: 200}, s.Stats)
}

func TestARollbackWithSmoothingAndEventsAllocatesNothing(t *testing.T) {
	s := newSwarm(t, 100, true).warmUp(1)
	assert.Zero(t, testing.AllocsPerRun(19, func() { s.frames(10, 1) }))
	assert.Equal(t, prediction.Stats{PredictedTicks: 200, ResimulatedTicks: 200 * ticksAhead, Snapshots: 200, Mispredictions: 200}, s.Stats)
	assert.Equal(t, [...]int{prediction.Predicted: 2000, prediction.Confirmed: 2000, prediction.Received: 0}, s.heard)
}

func TestASteadyTickWithSmoothingAndEventsAllocatesNothing(t *testing.T) {
	s := newSwarm(t, 100, true).warmUp(1)
	assert.Zero(t, testing.AllocsPerRun(19, func() { s.frame(0) }))
	e := s.snapshot.Predicted[0].Entity
	assert.Greater(t, xOf(s.World, e)-drawn[Position](s.World, e).X, float32(1), "a correction is still being smoothed")
	assert.Equal(t, [...]int{prediction.Predicted: 200, prediction.Confirmed: 200, prediction.Received: 0}, s.heard)
}

func TestAWholeMatchWithSmoothingAndEventsAllocatesNothing(t *testing.T) {
	g := runner.NewGame()
	archenet.Event[Spark](g)
	g.Simulate(func() archenet.System {
		runners := generic.NewFilter1[runner.Position]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *arche.World) {
			for query := runners.Query(w); query.Next(); {
				archenet.Emit(contextOf(w).Commands, query.Entity(), Spark{X: query.Get().X})
			}
		})
	})
	m, heard := runner.Start(t, g, roundTrip100ms, 2), map[archenet.EventStatus]int{}
	c := m.Clients[0]
	archenet.OnEvent(c.Client, func(_ Spark, news archenet.Heard) { heard[news.Status]++ })
	c.SetInput(runner.Input{X: 1})
	shoveAndPlay := func() {
		archenet.Get[runner.Position](m.World, m.Body(c)).Y++
		for range 10 {
			_ = m.Step()
		}
	}
	for range 100 {
		shoveAndPlay()
	}
	clear(heard)
	wrong := c.Stats().Mispredictions
	assert.Zero(t, testing.AllocsPerRun(19, shoveAndPlay))
	assert.EqualValues(t, 20, c.Stats().Mispredictions-wrong)
	assert.Equal(t, map[archenet.EventStatus]int{archenet.Predicted: 200, archenet.Confirmed: 200, archenet.Received: 200}, heard)
}

func (s *swarm) frames(n int, shove float32) {
	for range n {
		s.frame(shove)
	}
}

func eachSize(b *testing.B, run func(b *testing.B, entities int)) {
	for _, entities := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint(entities), func(b *testing.B) {
			b.ReportAllocs()
			run(b, entities)
		})
	}
}

func BenchmarkAgreeingReconcile(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, false).warmUp(0)
		for b.Loop() {
			s.Reconcile(&s.snapshot)
		}
		require.Equal(b, s.Stats.Snapshots, s.Stats.Confirmed)
	})
}

func BenchmarkRollback(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, false).warmUp(1)
		for b.Loop() {
			s.shove = -s.shove
			s.writeSnapshot()
			s.Reconcile(&s.snapshot)
		}
		require.Equal(b, ticksAhead*s.Stats.Snapshots, s.Stats.ResimulatedTicks)
	})
}

func BenchmarkPredictedTick(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, false).warmUp(0)
		for b.Loop() {
			s.Step()
		}
	})
}

func BenchmarkSteadyTickWithSmoothingAndEvents(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, true).warmUp(1)
		for b.Loop() {
			s.frame(0)
		}
		require.Zero(b, s.Stats.Mispredictions)
	})
}

// BenchmarkHandWrittenCopy is the baseline for the cost of recording a predicted tick.
func BenchmarkHandWrittenCopy(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		type copied struct {
			Position
			Velocity
			Health
		}
		w := newSwarm(b, entities, false).World
		position, velocity, health := arche.ComponentID[Position](w), arche.ComponentID[Velocity](w), arche.ComponentID[Health](w)
		filter, copies := arche.All(position, velocity, health), make([]copied, entities)
		for b.Loop() {
			for i, query := 0, w.Query(&filter); query.Next(); i++ {
				copies[i] = copied{*(*Position)(query.Get(position)), *(*Velocity)(query.Get(velocity)), *(*Health)(query.Get(health))}
			}
		}
	})
}
