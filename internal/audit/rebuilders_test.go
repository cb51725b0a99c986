package audit_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// Solver pushes the runners with a force that depends on the ticks since its last Rebuild.
type Solver struct {
	force func(age int) float32
	age   int
}

func (s *Solver) Initialize(*ecs.World) {}
func (s *Solver) Finalize(*ecs.World)   {}
func (s *Solver) Rebuild(*ecs.World)    { s.age = 0 }

func (s *Solver) Update(w *ecs.World) {
	force := s.force(s.age)
	s.age++
	eachRunner(w, func(_ ecs.Entity, p *runner.Position) { p.Y += force })
}

func eachRunner(w *ecs.World, visit func(ecs.Entity, *runner.Position)) {
	for query := generic.NewFilter1[runner.Position]().With(generic.T[archenet.Simulated]()).Query(w); query.Next(); {
		visit(query.Entity(), query.Get())
	}
}

// Index remembers where each runner was at the end of the last tick, and takes back half of this tick's step.
// Rebuild recovers that from the world.
type Index struct{ x map[ecs.Entity]float32 }

func (i *Index) Initialize(w *ecs.World) { i.Rebuild(w) }
func (i *Index) Finalize(*ecs.World)     {}

func (i *Index) Rebuild(w *ecs.World) {
	i.x = map[ecs.Entity]float32{}
	eachRunner(w, func(e ecs.Entity, p *runner.Position) { i.x[e] = p.X })
}

func (i *Index) Update(w *ecs.World) {
	eachRunner(w, func(e ecs.Entity, p *runner.Position) {
		p.X = (p.X + i.x[e]) / 2
		i.x[e] = p.X
	})
}

func TestARebuildThatChangesTheResultIsFound(t *testing.T) {
	for name, awakeFor := range map[string]int{"warm start": 1, "short timer": 10, "sleep timer": 90} {
		g := newAuditedGame()
		g.Simulate(func() archenet.System { return &Index{} })
		g.Simulate(func() archenet.System {
			return &Solver{force: func(age int) float32 {
				if age < awakeFor {
					return 0.125
				}
				return 0
			}}
		})
		assert.Equal(t, []finding{{"rebuild", "Position", "Y", "Solver"}}, play(t, g, nil, nil, false), name)
	}
}

// Forgetter is a Rebuilder that empties a cache which another system keeps.
type Forgetter struct{ archenet.SystemFunc }

func (Forgetter) Rebuild(w *ecs.World) { *ecs.GetResource[Heat](w) = Heat{} }

func TestTheRebuilderIsNamedWhenAnotherSystemUsesItsCache(t *testing.T) {
	g := newAuditedGame()
	archenet.Local[Heat](g)
	g.Simulate(func() archenet.System {
		return Forgetter{func(w *ecs.World) { ecs.GetResource[Heat](w).Level += 0.01 }}
	})
	addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, p *runner.Position) { p.Y += ecs.GetResource[Heat](w).Level })
	found := play(t, g, func(w *ecs.World) { ecs.AddResource(w, &Heat{}) }, nil, false)
	assert.Equal(t, []finding{{"rebuild", "Position", "Y", "Forgetter"}}, found)
}

func TestARebuildThatLosesNothingIsNotBlamed(t *testing.T) {
	g := newAuditedGame()
	g.Simulate(func() archenet.System { return &Solver{force: func(int) float32 { return 0.125 }} })
	g.Simulate(func() archenet.System { return &Index{} })
	// What changes outside the shared systems makes any cache out of date, and is not the cache's fault.
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) { eachRunner(w, func(_ ecs.Entity, p *runner.Position) { p.X++ }) })
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Poor}, 2)
	m.Clients[0].Script = runner.Wander(1)
	m.Play(3 * time.Second)
	assert.Positive(t, m.Report().Mispredictions)
	assert.Empty(t, m.Report().Findings)
}

func TestARebuilderIsNotBlamedForAnUnrepeatableSystem(t *testing.T) {
	g := newAuditedGame()
	g.Simulate(func() archenet.System { return &Index{} })
	addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, p *runner.Position) {
		if ecs.GetResource[archenet.Tick](w).Number%50 == 0 {
			p.Y += rand.Float32()
		}
	})
	assert.Equal(t, []finding{{"unrepeatable", "Position", "Y", "Rule"}}, play(t, g, nil, nil, false))
}
