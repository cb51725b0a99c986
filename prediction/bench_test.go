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

// lead is how many ticks a swarm is ahead of its snapshots.
const lead = 8

// swarm is a rig of entities that move a unit a tick, with a stand-in for the server that keeps their snapshot true.
type swarm struct {
	*rig
	// xs are the words of the snapshot that hold each X, which is the tick plus shove.
	xs    []*uint64
	field *state.Component
	shove float32
	// sparking entities emit an event on each tick, which the server emits too.
	sparking bool
	sparks   [lead + 1]replication.Events
	heard    [prediction.Received + 1]int
}

func newSwarm(t testing.TB, entities int, lively bool) *swarm {
	s, options := &swarm{sparking: lively}, mark.Options{Reconciled: true}
	if lively {
		options = smoothed
	}
	s.rig = newRig(t, func(registry *ecs.Registry) {
		ecs.Mark[Position](registry, options)
		ecs.Mark[Velocity](registry, mark.Options{Reconciled: true})
		ecs.Mark[Health](registry, mark.Options{Reconciled: true})
		ecs.MarkEvent[Spark](registry, mark.Options{})
	}, func(*state.World) []ecs.System { return []ecs.System{&fly{swarm: s}} })
	s.field = state.ComponentOf[Position](s.state)
	for i := range entities {
		s.add()
		s.write(i, func(e arche.Entity) {
			ecs.Set(s.World, e, Position{})
			ecs.Set(s.World, e, Velocity{X: 1})
			ecs.Set(s.World, e, Health{Points: 100})
		})
		piece, _ := s.snapshot.Predicted[i].Value.Piece(s.field)
		s.xs = append(s.xs, &piece.Fixed[0])
	}
	s.receive(0)
	s.run(lead - 1)
	return s
}

// fly is the swarm's system.
type fly struct {
	*swarm
	moving             arche.Mask
	position, velocity arche.ID
}

func (f *fly) Initialize(w *arche.World) {
	f.position, f.velocity = arche.ComponentID[Position](w), arche.ComponentID[Velocity](w)
	f.moving = arche.All(f.position, f.velocity, arche.ComponentID[ecs.Simulated](w))
}

func (f *fly) Finalize(*arche.World) {}

func (f *fly) Update(w *arche.World) {
	for query := w.Query(&f.moving); query.Next(); {
		position := (*Position)(query.Get(f.position))
		position.X += (*Velocity)(query.Get(f.velocity)).X
		if f.sparking && query.Entity().ID()%10 == 1 {
			ecs.Emit(f.Commands, query.Entity(), Spark{X: position.X})
		}
	}
}

// serve writes the snapshot of lead ticks ago.
func (s *swarm) serve() {
	tick := s.tick.Number - lead
	word := s.field.Fields[0].Word(float64(float32(tick) + s.shove))
	for _, x := range s.xs {
		*x = word
	}
	s.snapshot.Tick, s.snapshot.Events = tick, s.sparks[tick%(lead+1)]
}

func (s *swarm) hear(kind int, words []uint64, heard prediction.Heard) {
	s.heard[heard.Status]++
	if heard.Status == prediction.Predicted {
		s.sparks[heard.Tick%(lead+1)].Push(replication.Event{Tick: heard.Tick, Kind: kind, Source: s.state.Directory.ID(heard.Source), Words: words})
	}
}

// frame is one tick and one snapshot, in which the server has shoved everything by this much more.
func (s *swarm) frame(shove float32) {
	s.Step()
	s.shove += shove
	s.serve()
	s.Reconcile(&s.snapshot)
	s.sparks[s.snapshot.Tick%(lead+1)] = s.snapshot.Events[:0]
	s.Draw(0.5, rigTick)
	s.Announce(0, s.hear)
}

// warm runs until every buffer has its size.
func (s *swarm) warm(shove float32) *swarm {
	s.Announce(0, s.hear)
	for range 220 {
		s.frame(shove)
	}
	s.Stats, s.heard = prediction.Stats{}, [len(s.heard)]int{}
	return s
}

func TestAgreementAllocatesAndSimulatesNothing(t *testing.T) {
	s := newSwarm(t, 100, false).warm(0)
	assert.Zero(t, testing.AllocsPerRun(19, func() { s.frames(10, 0) }))
	assert.Equal(t, prediction.Stats{PredictedTicks: 200, Snapshots: 200, Confirmed: 200}, s.Stats)
}

func TestARollbackWithSmoothingAndEventsAllocatesNothing(t *testing.T) {
	s := newSwarm(t, 100, true).warm(1)
	assert.Zero(t, testing.AllocsPerRun(19, func() { s.frames(10, 1) }))
	assert.Equal(t, prediction.Stats{PredictedTicks: 200, ResimulatedTicks: 200 * lead, Snapshots: 200, Mispredictions: 200}, s.Stats)
	assert.Equal(t, [...]int{prediction.Predicted: 2000, prediction.Confirmed: 2000, prediction.Received: 0}, s.heard)
}

func TestASteadyTickWithSmoothingAndEventsAllocatesNothing(t *testing.T) {
	s := newSwarm(t, 100, true).warm(1)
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
				archenet.Emit(sideOf(w).Commands, query.Entity(), Spark{X: query.Get().X})
			}
		})
	})
	m, heard := runner.Start(t, g, lagged, 2), map[archenet.EventStatus]int{}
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
		s := newSwarm(b, entities, false).warm(0)
		for b.Loop() {
			s.Reconcile(&s.snapshot)
		}
		require.Equal(b, s.Stats.Snapshots, s.Stats.Confirmed)
	})
}

func BenchmarkRollback(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, false).warm(1)
		for b.Loop() {
			s.shove = -s.shove
			s.serve()
			s.Reconcile(&s.snapshot)
		}
		require.Equal(b, lead*s.Stats.Snapshots, s.Stats.ResimulatedTicks)
	})
}

func BenchmarkPredictedTick(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, false).warm(0)
		for b.Loop() {
			s.Step()
		}
	})
}

func BenchmarkSteadyTickWithSmoothingAndEvents(b *testing.B) {
	eachSize(b, func(b *testing.B, entities int) {
		s := newSwarm(b, entities, true).warm(1)
		for b.Loop() {
			s.frame(0)
		}
		require.Zero(b, s.Stats.Mispredictions)
	})
}

// BenchmarkHandWrittenCopy is what a predicted tick's recording is held against.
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
