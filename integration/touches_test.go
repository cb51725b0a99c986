package integration_test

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

func TestAFelledTreeIsGoneOnTheNextFrameAndNeverComesBack(t *testing.T) {
	for name, link := range allLinks {
		m := startTown(t, newTown(archenet.Audit()), nettest.Config{Link: link, Seed: 2}, 1)
		ann, felled, other := m.Clients[0], m.plant(1), m.plant(2)
		m.Play(2 * time.Second)
		m.Server.Judge(ann.Client)
		m.Play(time.Second)
		before, gone := ann.Stats(), 0
		ann.OnDisappear(func(ecs.Entity) { gone++ })
		submit(t, ann, Fell{m.Copy(ann, felled)})
		m.eachFrame(3*time.Second, func() {
			require.Equal(t, []ecs.Entity{m.Copy(ann, other)}, drawnTrees(ann.World), name)
			require.Nil(t, archenet.Get[archenet.History](ann.World, m.Copy(ann, other)))
		})
		assert.Equal(t, 1, gone)
		assert.Equal(t, before.ResimulatedTicks, ann.Stats().ResimulatedTicks, name)
		assert.Empty(t, m.Report().Findings)
		assert.Zero(t, m.Server.Verdict().Glitched, "%s: %v", name, m.Server.Verdict())
		require.NoError(t, m.Difference())
	}
}

func TestAChangeToAWatchedEntityShowsAtOnceInItsComponentsAndViews(t *testing.T) {
	for name, link := range allLinks {
		m := startTown(t, newTown(), nettest.Config{Link: link, Seed: 5}, 1)
		ann, onServer := m.Clients[0], m.plant(1)
		m.Play(2 * time.Second)
		m.Server.Judge(ann.Client)
		tree, before := m.Copy(ann, onServer), ann.Stats()
		var heights []int32
		archenet.OnChange(ann.Client, func(c archenet.Change[Tree]) { heights = append(heights, c.Value.Height) })
		m.Play(time.Second)
		for pruned := range 5 {
			submit(t, ann, Prune{tree})
			require.NoError(t, m.Step())
			m.eachFrame(time.Duration(pruned*pruned)*100*time.Millisecond, func() {
				require.EqualValues(t, 9-pruned, archenet.Get[Tree](ann.World, tree).Height, name)
				require.EqualValues(t, 2+pruned, archenet.Get[archenet.View[Spot]](ann.World, tree).Value.X, name)
			})
		}
		assert.Equal(t, []int32{10, 9, 8, 7, 6, 5}, heights, name)
		if link.Loss == 0 {
			assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions, name)
			assert.Zero(t, m.Server.Verdict().Glitched, "%s: %v", name, m.Server.Verdict())
		}
	}
}

func TestATouchThatTheServerRefusesIsUndoneOnTheSameEntity(t *testing.T) {
	type Sprite struct{ Frame int }
	g := runner.NewGame()
	archenet.Replicate[Tree](g)
	archenet.Replicate[Spot](g, archenet.Interpolate())
	archenet.Action[Fell, Why](g)
	archenet.Action[Prune, Why](g)
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for request := range archenet.Actions[Fell, Why](ecs.GetResource[archenet.Commands](w)) {
				request.Refuse(taken)
			}
			for request := range archenet.Actions[Prune, Why](ecs.GetResource[archenet.Commands](w)) {
				request.Refuse(taken)
			}
		})
	})
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for request := range archenet.Actions[Fell, Why](commands) {
				commands.Touch(request.Action.Tree)
				commands.Remove(request.Action.Tree)
			}
			for request := range archenet.Actions[Prune, Why](commands) {
				commands.Touch(request.Action.Tree)
				archenet.Drop[Spot](commands, request.Action.Tree)
			}
		})
	})
	m := &townMatch{Match: runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1), t: t}
	ann := m.Clients[0]
	ann.OnAppear(func(e ecs.Entity) { archenet.Set(ann.World, e, Sprite{7}) })
	ann.OnDisappear(func(ecs.Entity) { t.Error("a tree disappeared") })
	m.plant(1)
	m.plant(2)
	m.Play(time.Second)
	trees, answered := drawnTrees(ann.World), false
	archenet.OnAnswer(ann.Client, func(archenet.Answer[Fell, Why]) {
		answered = true
		assert.Equal(t, trees, drawnTrees(ann.World))
	})

	submit(t, ann, Fell{trees[0]})
	submit(t, ann, Prune{trees[1]})
	m.eachFrame(50*time.Millisecond, func() { require.Empty(t, drawnTrees(ann.World)) })
	m.Play(time.Second)
	assert.True(t, answered)
	assert.Equal(t, &Sprite{7}, archenet.Get[Sprite](ann.World, trees[0]))
	assert.EqualValues(t, 1, ann.Stats().Mispredictions)
	require.NoError(t, m.Difference())
}

func TestOthersChangesToAGridCostATouchNothing(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann, tile := m.Clients[0], int32(0)
	before := ann.Stats()
	m.eachFrame(2*time.Second, func() {
		ecs.GetResource[Pavement](m.World).Tiles[2000+tile] = 9
		submit(t, ann, Pave{tile})
		tile++
	})
	m.Play(time.Second)
	assert.EqualValues(t, 2*tile, countPaved(ann.World))
	assert.Equal(t, before.ResimulatedTicks, ann.Stats().ResimulatedTicks)
}

func TestATouchOutlastsAResourceThatIsHeldBack(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Budget: 4000}}, 1)
	ann, random := m.Clients[0], rand.New(rand.NewPCG(2, 2))
	for i := range 3000 {
		ecs.GetResource[Pavement](m.World).Tiles[1000+i] = uint8(random.Uint32())
	}
	submit(t, ann, Pave{1})
	m.eachFrame(5*time.Second, func() { require.EqualValues(t, ann.Player(), ecs.GetResource[Pavement](ann.World).Tiles[1]) })
	assert.Positive(t, m.Server.Stats().HeldBack)
	assert.Len(t, m.answers[ann], 1)
	require.NoError(t, m.Difference())
}

func TestTheAuditFindsAWriteThatWasNotTouched(t *testing.T) {
	g := newTown(archenet.Audit())
	archenet.Action[Pile, Why](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for request := range archenet.Actions[Pile, Why](ecs.GetResource[archenet.Commands](w)) {
				ecs.GetResource[Pavement](w).Tiles[0]++
				request.Accept()
			}
		})
	})
	m := startTown(t, g, nettest.Config{}, 1)
	submit(t, m.Clients[0], Pile{})
	m.Play(time.Second)
	require.NotEmpty(t, m.Server.Findings())
	assert.Equal(t, "Pavement", m.Server.Findings()[0].Type)
	assert.Contains(t, m.Server.Findings()[0].Advice, "Touch")
}

func TestAPressMaySpawnWhatBelongsToTheWorld(t *testing.T) {
	g := newTown()
	g.Simulate(func() archenet.System {
		runners := generic.NewFilter1[runner.Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := runners.Query(w); query.Next(); {
				if query.Get().Jump {
					ecs.GetResource[archenet.Commands](w).SpawnUnowned(query.Entity(), func(e ecs.Entity) { archenet.Set(w, e, Spot{4}) })
				}
			}
		})
	})
	m := startTown(t, g, nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	before := ann.Stats()
	ann.SetInput(runner.Input{Jump: true})
	require.NoError(t, m.Step())
	made := drawnTrees(ann.World)
	require.Len(t, made, 1)
	m.eachFrame(time.Second, func() {
		require.Equal(t, made, drawnTrees(ann.World))
		require.Nil(t, archenet.Get[archenet.Mine](ann.World, made[0]))
	})
	assert.Nil(t, archenet.Get[archenet.History](ann.World, made[0]))
	assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions)
	require.NoError(t, m.Difference())
}

func TestEachEntitySaysWhatHappensWhenItsOwnerLeaves(t *testing.T) {
	for _, keep := range []bool{false, true} {
		m := startTown(t, newTown(), nettest.Config{Server: archenet.ServerConfig{KeepEntities: keep}}, 1)
		car, hat, plain := m.plant(1), m.plant(2), m.plant(3)
		archenet.Set(m.World, car, archenet.OutlivesOwner{})
		archenet.Set(m.World, hat, archenet.LeavesWithOwner{})
		for _, e := range []ecs.Entity{car, hat, plain} {
			m.Server.Own(m.Server.Players()[0], e)
		}
		m.Clients[0].Close()
		m.Play(time.Second)
		assert.Equal(t, []bool{true, false, keep}, []bool{m.World.Alive(car), m.World.Alive(hat), m.World.Alive(plain)})
		assert.Nil(t, archenet.Get[archenet.Owner](m.World, car))
	}
}
