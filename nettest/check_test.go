package nettest_test

import (
	"fmt"
	"slices"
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

func serve(server *archenet.Server[runner.Input], world *ecs.World) {
	server.OnJoin(func(p archenet.Player) { server.Own(p, runner.Spawn(world)) })
}

func zigzag(_ int, elapsed time.Duration) runner.Input {
	return runner.Input{X: float32(1 - 2*(elapsed/time.Second%2)), Sprint: true}
}

type failure struct{ message string }

func (f *failure) Helper()                           {}
func (f *failure) Fatalf(format string, args ...any) { f.message = fmt.Sprintf(format, args...) }

func TestCheckPassesACorrectGame(t *testing.T) {
	report := nettest.Check(t, nettest.Scenario[runner.Input]{Game: runner.NewGame(), Serve: serve, Script: zigzag, Link: nettest.Poor})
	assert.Greater(t, report.Snapshots, int64(500))
	assert.Empty(t, report.Findings)
}

func TestCheckPrintsTheSeedTheFindingAndTheExplanation(t *testing.T) {
	g := archenet.NewGame[runner.Input]()
	archenet.Reconcile[runner.Position](g)
	archenet.Reconcile[runner.Tally](g)
	g.Simulate(func() archenet.System { return &runner.Move{} })
	var failed failure
	nettest.Check(&failed, nettest.Scenario[runner.Input]{
		Game: g, Serve: serve, Script: zigzag, Link: nettest.Good, Seed: 77,
		Play: func(c *archenet.Client[runner.Input], w *ecs.World) {
			c.OnAppear(func(e ecs.Entity) { archenet.Set(w, e, runner.Stamina{}) })
		},
	})
	assert.Contains(t, failed.message, "seed 77")
	assert.Contains(t, failed.message, "audit: Move writes Stamina.Value")
	assert.Contains(t, failed.message, "snapshots were mispredicted")
	assert.Regexp(t, `Position\.X +\d+ +unknown`, failed.message)
}

func TestCheckRefusesAMatchThatProvesNothing(t *testing.T) {
	var failed failure
	nettest.Check(&failed, nettest.Scenario[runner.Input]{
		Game: runner.NewGame(), Serve: func(*archenet.Server[runner.Input], *ecs.World) {}, Script: zigzag, Duration: time.Second,
	})
	assert.Contains(t, failed.message, "the script changed nothing")

	nettest.Check(&failed, nettest.Scenario[runner.Input]{Game: runner.NewGame()})
	assert.Contains(t, failed.message, "needs Game, Serve and Script")

	viewless := archenet.NewGame[runner.Input]()
	archenet.Reconcile[runner.Position](viewless)
	archenet.Reconcile[runner.Stamina](viewless)
	archenet.Reconcile[runner.Tally](viewless)
	viewless.Simulate(func() archenet.System { return &runner.Move{} })
	nettest.Check(&failed, nettest.Scenario[runner.Input]{Game: viewless, Serve: serve, Script: zigzag, Duration: time.Second, MaxGlitches: -1})
	assert.Contains(t, failed.message, "no frame was judged")
}

func TestTheSameSeedGivesTheSameMatch(t *testing.T) {
	play := func(seed uint64) (string, archenet.ClientStats) {
		m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Awful, Seed: seed}, 3)
		for i, c := range m.Clients {
			c.Script = runner.Wander(uint64(i))
		}
		m.Play(5 * time.Second)
		return m.Server.StateHash(), m.Clients[0].Stats()
	}
	hash, stats := play(1)
	again, sameStats := play(1)
	_, otherStats := play(2)
	assert.Equal(t, hash, again)
	assert.Equal(t, stats, sameStats)
	assert.NotEqual(t, stats, otherStats)
}

func TestDifferenceSeesEachWayThatAClientCanBeWrong(t *testing.T) {
	for wanted, spoil := range map[string]func(w *ecs.World, own, other ecs.Entity){
		"Position.X is 0 on the server, but 0.02 on the client": func(w *ecs.World, _, other ecs.Entity) { archenet.Get[runner.Position](w, other).X = 0.02 },
		"Stamina.Value": func(w *ecs.World, own, _ ecs.Entity) { archenet.Get[runner.Stamina](w, own).Value = 3 },
		"the view of Position": func(w *ecs.World, own, _ ecs.Entity) {
			archenet.Get[archenet.View[runner.Position]](w, own).Value.Y = 1
		},
		"Stamina is on the": func(w *ecs.World, _, other ecs.Entity) { archenet.Set(w, other, runner.Stamina{}) },
		"is missing":        func(w *ecs.World, _, other ecs.Entity) { archenet.Remove(w, other) },
		"should have 2":     func(w *ecs.World, _, _ ecs.Entity) { archenet.Set(w, w.NewEntity(), archenet.Networked{}) },
	} {
		m := runner.Start(t, runner.NewGame(), nettest.Config{}, 2)
		require.NoError(t, m.Difference())
		c := m.Clients[0]
		spoil(c.World, m.Copy(c, m.Body(c)), m.Copy(c, m.Body(m.Clients[1])))
		assert.ErrorContains(t, m.Difference(), wanted)
	}
}

func TestCheckShowsTheFindingsBehindAPanic(t *testing.T) {
	g := archenet.NewGame[runner.Input]()
	archenet.Reconcile[runner.Position](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := generic.NewFilter1[runner.Position]().With(generic.T[archenet.Simulated]()).Query(w); query.Next(); {
				archenet.Get[runner.Stamina](w, query.Entity()).Value++
			}
		})
	})
	var failed failure
	nettest.Check(&failed, nettest.Scenario[runner.Input]{Game: g, Serve: serve, Script: zigzag})
	assert.Contains(t, failed.message, "nil pointer dereference")
	assert.Contains(t, failed.message, "archenet.Reconcile[Stamina](game)")
}

func TestCheckDoesNotCountWhatAnotherPlayerDecides(t *testing.T) {
	report := nettest.Check(t, nettest.Scenario[runner.Input]{
		Game: runner.NewGame(), Link: nettest.Good, MaxMispredictions: -1,
		Serve: func(server *archenet.Server[runner.Input], world *ecs.World) {
			server.OnJoin(func(p archenet.Player) {
				e := runner.Spawn(world)
				server.Own(p, e)
				archenet.Set(world, e, archenet.PredictedByAll{})
			})
		},
		Script: func(player int, elapsed time.Duration) runner.Input {
			return runner.Input{X: zigzag(player, elapsed).X, Jump: elapsed%time.Second > time.Second/2}
		},
	})
	at := slices.IndexFunc(report.Summary, func(f archenet.FieldSummary) bool { return f.Field == "Tally.Jumps" })
	require.GreaterOrEqual(t, at, 0)
	assert.Equal(t, map[string]int64{string(archenet.CauseOtherInput): 20}, report.Summary[at].Causes)
	assert.NotContains(t, report.Summary.String(), "Guess.Held")
}

func TestCheckDoesNotCountAnotherPlayersEditOfAResource(t *testing.T) {
	type Jumps struct{ Count int32 }
	game := runner.NewGame()
	archenet.ReconcileResource[Jumps](game)
	game.Simulate(func() archenet.System {
		players := generic.NewFilter1[runner.Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := players.Query(w); query.Next(); {
				if query.Get().Jump {
					ecs.GetResource[Jumps](w).Count++
				}
			}
		})
	})
	hop := func(player int, elapsed time.Duration) runner.Input {
		return runner.Input{X: 1, Jump: elapsed/(time.Duration(200+70*player)*time.Millisecond)%2 == 1}
	}
	report := nettest.Check(t, nettest.Scenario[runner.Input]{Game: game, Serve: serve, Script: hop, Link: nettest.Good, Duration: 3 * time.Second, MaxMispredictions: -1})
	require.Len(t, report.Summary, 1)
	assert.Greater(t, report.Summary[0].Causes[string(archenet.CauseOtherInput)], int64(8))
}

func TestAWorldThatNeverRestsIsToldSo(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{}, 1)
	m.Clients[0].SetInput(runner.Input{X: 1})
	m.Play(time.Second)
	assert.ErrorContains(t, m.Converge(time.Second), "the server's world is still changing")
}

type Jumped struct{ Count int32 }

func TestTheServerHearsEachEventOnce(t *testing.T) {
	g := runner.NewGame()
	archenet.Event[Jumped](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := generic.NewFilter2[runner.Input, runner.Tally]().Query(w); query.Next(); {
				if input, tally := query.Get(); input.Jump {
					archenet.Emit(ecs.GetResource[archenet.Commands](w), query.Entity(), Jumped{tally.Jumps})
				}
			}
		})
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Poor}, 1)
	var heard []int32
	archenet.OnEmitted(m.Server, func(e Jumped, source ecs.Entity) {
		assert.Equal(t, m.Body(m.Clients[0]), source)
		heard = append(heard, e.Count)
	})
	m.Clients[0].Script = func(elapsed time.Duration) runner.Input { return runner.Input{Jump: elapsed/time.Second%2 == 1} }
	m.Play(6 * time.Second)
	assert.Equal(t, []int32{1, 2, 3}, heard)
}

func TestMistakesWithToolsAndMarkersAreNamed(t *testing.T) {
	assert.ErrorContains(t, runner.NewGame().With(archenet.TickRate(30)).Err(), "only Audit and Explain")

	type Button struct {
		Down bool `net:"pulse"`
	}
	g := runner.NewGame()
	archenet.Reconcile[Button](g)
	assert.ErrorContains(t, g.Err(), "Button has a field tagged pulse")
}

func TestCheckReportsGlitchesAndFailsOnThemOnlyIfAsked(t *testing.T) {
	scenario := nettest.Scenario[runner.Input]{Game: runner.NewGame(), Serve: serve, Script: zigzag, Link: nettest.Good, Duration: 3 * time.Second, MaxGlitches: -1}
	assert.Greater(t, nettest.Check(t, scenario).Verdict.Frames, int64(300))

	// This draws each snapshot as it comes.
	scenario.Game.RunOnClientAt(archenet.After(archenet.StageUpdateViews), func() archenet.System {
		others := generic.NewFilter2[runner.Position, archenet.View[runner.Position]]().Without(generic.T[archenet.Mine]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := others.Query(w); query.Next(); {
				position, view := query.Get()
				view.Value = *position
			}
		})
	})
	var failed failure
	nettest.Check(&failed, scenario)
	assert.Regexp(t, `astray +\d+ +not interpolated +frame \d+ of player \d, at tick [\d.]+: Position of entity \d`, failed.message)

	scenario.MaxGlitches = 0
	assert.Positive(t, nettest.Check(t, scenario).Verdict.Glitched)
}
