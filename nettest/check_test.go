package nettest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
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
