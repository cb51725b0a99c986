package audit_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

type game = archenet.Game[runner.Input]

// Rule is a shared system that does something to each simulated runner.
type Rule struct {
	each    func(r *Rule, w *ecs.World, e ecs.Entity, p *runner.Position)
	ordered bool
	order   archenet.Ordered
	memory  float32
	// previous is the last runner's X, within one Update.
	previous float32
}

func (r *Rule) Initialize(*ecs.World) {}
func (r *Rule) Finalize(*ecs.World)   {}

func (r *Rule) Update(w *ecs.World) {
	filter := generic.NewFilter1[runner.Position]().With(generic.T[archenet.Simulated]())
	var entities []ecs.Entity
	for query := filter.Query(w); query.Next(); {
		entities = append(entities, query.Entity())
	}
	r.previous = 0
	if r.ordered {
		entities = r.order.Entities(w, filter.Filter(w))
	}
	for _, e := range entities {
		r.each(r, w, e, archenet.Get[runner.Position](w, e))
	}
}

// addRule adds a shared system that calls each for every simulated runner.
func addRule(g *game, each func(r *Rule, w *ecs.World, e ecs.Entity, p *runner.Position)) {
	g.Simulate(func() archenet.System { return &Rule{each: each} })
}

type finding struct{ kind, typeName, field, system string }

// play runs a match of two wandering players, and returns the findings. load builds the level in every world.
// setUp is called with each runner on the server, and on the clients too if onClients is true.
func play(t *testing.T, g *game, load func(*ecs.World), setUp func(*ecs.World, ecs.Entity), onClients bool) (found []finding) {
	t.Helper()
	m, err := nettest.New(g, nettest.Config{Link: nettest.Good, Load: load})
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) {
		e := runner.Spawn(m.World)
		m.Server.Own(p, e)
		if setUp != nil {
			setUp(m.World, e)
		}
	})
	for i := range uint64(2) {
		c, err := m.Join()
		require.NoError(t, err)
		c.Script = runner.Wander(i)
		if onClients {
			c.OnAppear(func(e ecs.Entity) { setUp(c.World, e) })
		}
	}
	require.NoError(t, m.Start())
	require.NoError(t, m.Run(2*time.Second))
	require.Greater(t, m.Clients[0].Stats().PredictedTicks, int64(100))
	for _, f := range m.Report().Findings {
		assert.Contains(t, f.String(), f.Type)
		assert.NotEmpty(t, f.Advice)
		found = append(found, finding{f.Kind, f.Type, f.Field, f.System})
	}
	return found
}

func newAuditedGame() *game { return runner.NewGame(archenet.Audit()) }

type Heat struct{ Limit, Level float32 }

func TestAWrittenComponentMustBeReconciled(t *testing.T) {
	run := func(mark func(*game)) []finding {
		g := newAuditedGame()
		mark(g)
		addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, _ *runner.Position) { archenet.Get[Heat](w, e).Level++ })
		return play(t, g, nil, func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Heat{}) }, true)
	}
	wanted := []finding{{"unreconciled", "Heat", "Level", "Rule"}}
	assert.Equal(t, wanted, run(func(*game) {}))
	assert.Equal(t, wanted, run(func(g *game) { archenet.Replicate[Heat](g) }))
	assert.Empty(t, run(func(g *game) { archenet.Reconcile[Heat](g) }))
	assert.Empty(t, run(func(g *game) { archenet.Local[Heat](g) }))
}

type Ledger struct {
	visits map[ecs.Entity][]int
	inner  *Heat
}

type Clock struct{ Ticks int32 }

func TestWritesAreFoundInResourcesBehindMapsAndPointers(t *testing.T) {
	g := newAuditedGame()
	addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, _ *runner.Position) {
		ledger := ecs.GetResource[Ledger](w)
		ledger.visits[e] = append(ledger.visits[e], 1)
		ledger.inner.Level++
	})
	var server *Ledger
	found := play(t, g, func(w *ecs.World) {
		ledger := &Ledger{visits: map[ecs.Entity][]int{}, inner: &Heat{}}
		ecs.AddResource(w, ledger)
		if server == nil {
			server = ledger
		}
	}, nil, false)
	assert.ElementsMatch(t, []finding{{"unreconciled", "Ledger", "visits", "Rule"}, {"unreconciled", "Ledger", "inner.Level", "Rule"}}, found)
	for _, visits := range server.visits {
		assert.Less(t, len(visits), 160, "the audit's own runs must not reach the live world")
	}
	assert.Less(t, server.inner.Level, float32(320))
}

func TestAReconciledResourceIsFine(t *testing.T) {
	g := newAuditedGame()
	archenet.ReconcileResource[Clock](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) { ecs.GetResource[Clock](w).Ticks++ })
	})
	assert.Empty(t, play(t, g, nil, nil, false))
}

func TestAComponentAddedByCommandMustBeReconciled(t *testing.T) {
	g := newAuditedGame()
	addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, _ *runner.Position) {
		if archenet.Get[Heat](w, e) == nil {
			archenet.Add(ecs.GetResource[archenet.Commands](w), e, Heat{})
		}
	})
	assert.Equal(t, []finding{{"unreconciled", "Heat", "", "Rule"}}, play(t, g, nil, nil, false))
}

type Boots struct{ Colour, Boost float32 }

func TestWhatThePredictionReadsMustBeSent(t *testing.T) {
	run := func(mark func(*game), onClients bool) []finding {
		g := newAuditedGame()
		mark(g)
		addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, p *runner.Position) {
			if boots := archenet.Get[Boots](w, e); boots != nil {
				p.X += boots.Boost
			}
		})
		return play(t, g, nil, func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Boots{1, 0.1}) }, onClients)
	}
	assert.Equal(t, []finding{{"unsent", "Boots", "Boost", "Rule"}}, run(func(*game) {}, false))
	assert.Empty(t, run(func(g *game) { archenet.Replicate[Boots](g) }, false))
	assert.Empty(t, run(func(*game) {}, true), "both sides have the same value")
}

type Wind struct{ Speed float32 }

func TestAResourceThatDiffersBetweenTheSidesIsFound(t *testing.T) {
	run := func(mark func(*game), clientSpeed float32) []finding {
		g, speed := newAuditedGame(), float32(0.1)
		mark(g)
		addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, p *runner.Position) { p.Y += ecs.GetResource[Wind](w).Speed })
		return play(t, g, func(w *ecs.World) {
			ecs.AddResource(w, &Wind{speed})
			speed = clientSpeed
		}, nil, false)
	}
	assert.Equal(t, []finding{{"unsent", "Wind", "Speed", "Rule"}}, run(func(*game) {}, 0))
	assert.Empty(t, run(func(*game) {}, 0.1))
	assert.Empty(t, run(func(g *game) { archenet.ReplicateResource[Wind](g) }, 0))
}

func TestReadingAnotherPlayersPrivateStateIsFound(t *testing.T) {
	run := func(options ...archenet.Option) []finding {
		g := newAuditedGame()
		archenet.Replicate[Boots](g, options...)
		addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, p *runner.Position) {
			for query := generic.NewFilter1[Boots]().Query(w); query.Next(); {
				p.X += query.Get().Boost
			}
		})
		return play(t, g, nil, func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Boots{1, 0.125}) }, false)
	}
	assert.Equal(t, []finding{{"unsent", "Boots", "Boost", "Rule"}}, run(archenet.OwnerOnly()))
	assert.Empty(t, run())
}

var global float32

func TestASystemMustGiveTheSameResultTwice(t *testing.T) {
	steps := map[int]float32{1: 0.1, 2: 0.2, 3: 0.3, 4: 0.4}
	for name, step := range map[string]func(r *Rule) float32{
		"own field":  func(r *Rule) float32 { r.memory += 0.01; return r.memory },
		"global":     func(*Rule) float32 { global += 0.01; return float32(int(global*100)%7) / 10 },
		"wall clock": func(*Rule) float32 { return float32(time.Now().UnixNano()%97) / 100 },
		"math/rand":  func(*Rule) float32 { return rand.Float32() },
		"map order": func(*Rule) (last float32) {
			for _, last = range steps {
			}
			return last
		},
	} {
		g := newAuditedGame()
		addRule(g, func(r *Rule, _ *ecs.World, _ ecs.Entity, p *runner.Position) { p.Y += step(r) })
		assert.Equal(t, []finding{{"unrepeatable", "Position", "Y", "Rule"}}, play(t, g, nil, nil, false), name)
	}
	g := newAuditedGame()
	addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, p *runner.Position) {
		random := ecs.GetResource[archenet.Commands](w).Random(e)
		p.Y += random.Float32()
	})
	assert.Empty(t, play(t, g, nil, nil, false))
}

func TestAResultMustNotDependOnQueryOrder(t *testing.T) {
	run := func(ordered bool) []finding {
		g := newAuditedGame()
		g.Simulate(func() archenet.System {
			return &Rule{ordered: ordered, each: func(r *Rule, _ *ecs.World, _ ecs.Entity, p *runner.Position) {
				p.Y, r.previous = r.previous, p.X
			}}
		})
		return play(t, g, nil, nil, false)
	}
	assert.Equal(t, []finding{{"order", "Position", "Y", "Rule"}}, run(false))
	assert.Empty(t, run(true))
}

func pushAll(w *ecs.World) {
	for query := generic.NewFilter1[runner.Position]().Query(w); query.Next(); {
		query.Get().X += 0.1
	}
}

func TestAWriteToAWatchedEntityIsFound(t *testing.T) {
	g := newAuditedGame()
	g.Simulate(func() archenet.System { return archenet.SystemFunc(pushAll) })
	assert.Equal(t, []finding{{"watched", "Position", "X", "pushAll"}}, play(t, g, nil, nil, false))

	g = newAuditedGame()
	addRule(g, func(_ *Rule, _ *ecs.World, _ ecs.Entity, p *runner.Position) { p.X += 0.1 })
	assert.Empty(t, play(t, g, nil, nil, false))
}

type Height struct {
	Z float32 `net:"min=0,max=10,step=0.1"`
}

func TestAFieldThatKeepsBeingClampedIsFound(t *testing.T) {
	run := func(ceiling float32) []finding {
		g := newAuditedGame()
		archenet.Reconcile[Height](g)
		addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, _ *runner.Position) {
			height := archenet.Get[Height](w, e)
			height.Z = min(ceiling, height.Z+1)
		})
		return play(t, g, nil, func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Height{}) }, false)
	}
	assert.Equal(t, []finding{{"clamped", "Height", "Z", "Rule"}}, run(1000))
	assert.Empty(t, run(10))
}

func TestTheAuditDoesNotChangeTheMatch(t *testing.T) {
	hash := func(g *game) string {
		m := runner.Start(t, g, nettest.Config{Link: nettest.Poor}, 2)
		m.Clients[0].Script = runner.Wander(1)
		m.Play(3 * time.Second)
		assert.NotZero(t, archenet.Get[runner.Position](m.World, m.Body(m.Clients[0])).X)
		return m.Server.StateHash()
	}
	assert.Equal(t, hash(runner.NewGame()), hash(newAuditedGame()))
}

func TestASystemThatPanicsOnTheCopyIsReported(t *testing.T) {
	g := newAuditedGame()
	addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, _ *runner.Position) {
		if w != *ecs.GetResource[*ecs.World](w) {
			panic("not my world")
		}
	})
	assert.Equal(t, []finding{{"unaudited", "", "", "Rule"}}, play(t, g, func(w *ecs.World) { ecs.AddResource(w, &w) }, nil, false))
}
