package integration_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// crownOf returns the parent that a world gives e, or zero.
func crownOf(w *ecs.World, e ecs.Entity) ecs.Entity {
	if id := ecs.ComponentID[Crown](w); w.Alive(e) && w.Has(e, id) {
		return w.Relations().Get(e, id)
	}
	return ecs.Entity{}
}

func TestARelationIsPredictedAndACycleIsRefusedByName(t *testing.T) {
	m := startTown(t, newTown(archenet.Audit()), nettest.Config{Link: nettest.Good}, 1)
	ann, a, b, c := m.Clients[0], m.plant(1), m.plant(2), m.plant(3)
	m.Play(time.Second)
	before := ann.Stats()
	submit(t, ann, Graft{m.Copy(ann, a), m.Copy(ann, b)})
	submit(t, ann, Graft{m.Copy(ann, b), m.Copy(ann, c)})
	submit(t, ann, Graft{m.Copy(ann, c), m.Copy(ann, a)})
	m.eachFrame(time.Second, func() {
		require.Equal(t, m.Copy(ann, b), crownOf(ann.World, m.Copy(ann, a)))
		require.Zero(t, crownOf(ann.World, m.Copy(ann, c)))
	})
	assert.Equal(t, []townAnswer{{1, archenet.Accepted, 0}, {2, archenet.Accepted, 0}, {3, archenet.Refused, cycle}}, m.answers[ann])
	assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions)
	assert.Empty(t, m.Report().Findings)
	assert.ErrorContains(t, archenet.SetRelation[Crown](ecs.GetResource[archenet.Commands](m.World), c, a), "Crown of entity")

	submit(t, ann, Fell{m.Copy(ann, c)})
	m.eachFrame(time.Second, func() { require.Empty(t, drawnTrees(ann.World)) })
	assert.False(t, m.World.Alive(a))
	assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions)
}

func TestARelationOfAPredictedEntityRollsBack(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann, hat, rack := m.Clients[0], m.plant(1), m.plant(2)
	m.Server.Own(m.Server.Players()[0], hat)
	m.Play(time.Second)
	submit(t, ann, Graft{m.Copy(ann, hat), m.Copy(ann, rack)})
	require.NoError(t, m.Step())
	require.Equal(t, m.Copy(ann, rack), crownOf(ann.World, m.Copy(ann, hat)))
	// The server now has it the other way round, and so refuses.
	archenet.Relate[Crown](m.World, rack, hat)
	m.Play(time.Second)
	assert.Equal(t, []townAnswer{{1, archenet.Refused, cycle}}, m.answers[ann])
	assert.Zero(t, crownOf(ann.World, m.Copy(ann, hat)))
	require.NoError(t, m.Difference())
}

func TestACycleThatTheServerMakesAtOnceIsCut(t *testing.T) {
	var log bytes.Buffer
	m := startTown(t, newTown(), nettest.Config{Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))}}, 1)
	a, b := m.plant(1), m.plant(2)
	archenet.Relate[Crown](m.World, a, b)
	archenet.Relate[Crown](m.World, b, a)
	m.Play(time.Second)
	assert.Regexp(t, "a cycle of parents is refused.*relation=Crown", log.String())
	assert.NotEqual(t, crownOf(m.World, a).IsZero(), crownOf(m.World, b).IsZero())
	require.NoError(t, m.Difference())
}

func TestAChildFollowsItsParentInSightPredictionAndRemoval(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 2)
	ann, bob := m.Clients[0], m.Clients[1]
	require.NoError(t, archenet.SeeWithin(m.Server, archenet.Sight[runner.Position]{Radius: 50, Locate: func(p *runner.Position) (x, y, z float32) { return p.X, p.Y, 0 }}))
	hat, feather := m.plant(1), m.plant(2)
	archenet.Set(m.World, hat, runner.Position{X: 9000})
	archenet.Relate[Crown](m.World, hat, m.Body(ann))
	archenet.Relate[Crown](m.World, feather, hat)
	predicts := func(c *nettest.Client[runner.Input]) bool {
		m.Play(time.Second)
		require.NoError(t, m.Difference())
		return archenet.Get[archenet.History](c.World, m.Copy(c, feather)) != nil
	}
	assert.Equal(t, []bool{true, false}, []bool{predicts(ann), predicts(bob)})
	assert.Len(t, drawnTrees(bob.World), 2, "the hat is seen where its wearer is")
	require.NoError(t, m.Server.Predict(m.Server.Players()[1], m.Body(ann)))
	assert.True(t, predicts(bob))
	m.Server.Unpredict(m.Server.Players()[1], m.Body(ann))
	assert.False(t, predicts(bob))

	archenet.Set(m.World, m.Body(bob), runner.Position{X: 53})
	m.Play(time.Second)
	pin := m.plant(3)
	archenet.Relate[Crown](m.World, pin, hat)
	m.Play(time.Second)
	assert.Len(t, drawnTrees(bob.World), 3, "a new child is seen with a parent that is about to leave sight")
	archenet.Set(m.World, m.Body(bob), runner.Position{X: 9000})
	m.Play(time.Second)
	assert.Empty(t, drawnTrees(bob.World))

	m.Server.Own(m.Server.Players()[1], pin)
	m.Server.Focus(m.Server.Players()[1], m.Body(bob))
	m.Play(time.Second)
	assert.NotZero(t, m.Copy(bob, m.Body(ann)), "who owns a child sees its ancestors")

	archenet.Relate[Crown](m.World, feather, ecs.Entity{})
	assert.False(t, predicts(ann))
	ann.Close()
	m.Play(time.Second)
	assert.Equal(t, []bool{false, false, true}, []bool{m.World.Alive(hat), m.World.Alive(pin), m.World.Alive(feather)})
}

func TestNoClientEverHasAChildWithoutItsParent(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Awful, Seed: 3, Server: archenet.ServerConfig{Budget: 12_000}}, 1)
	ann, random := m.Clients[0], rand.New(rand.NewPCG(3, 3))
	var trees archenet.Ordered
	var parents []ecs.Entity
	checked := 0
	check := func() {
		// A child's X is negative.
		for _, e := range drawnTrees(ann.World) {
			if archenet.Get[archenet.View[Spot]](ann.World, e).Value.X < 0 && archenet.Get[archenet.Networked](ann.World, e).ID != 0 && ann.World.Alive(crownOf(ann.World, e)) {
				require.NotNil(t, archenet.Get[archenet.View[Spot]](ann.World, crownOf(ann.World, e)), "a child is drawn only with its parent")
			}
		}
		for _, e := range trees.Entities(ann.World, ecs.All(ecs.ComponentID[Crown](ann.World))) {
			require.NotNil(t, archenet.Get[Tree](ann.World, crownOf(ann.World, e)))
			checked++
		}
	}
	ann.OnAppear(func(e ecs.Entity) {
		if spot := archenet.Get[Spot](ann.World, e); spot != nil && spot.X < 0 {
			require.NotNil(t, archenet.Get[Tree](ann.World, crownOf(ann.World, e)))
		}
	})
	for range 8 {
		// Children are older than their parents and in other blocks, so the budget sends them first.
		var children []ecs.Entity
		for range 130 {
			children = append(children, m.plant(-1-random.Float32()))
		}
		for _, child := range children {
			parents = append(parents, m.plant(random.Float32()))
			archenet.Relate[Crown](m.World, child, parents[len(parents)-1])
		}
		m.eachFrame(time.Second, check)
		for _, parent := range parents[:100] {
			m.World.RemoveEntity(parent)
		}
		parents = parents[100:]
		m.eachFrame(300*time.Millisecond, check)
	}
	require.NoError(t, m.Converge(20*time.Second))
	assert.Len(t, drawnTrees(ann.World), 2*len(parents))
	assert.Greater(t, checked, 10_000)
}

func TestAChildThatTheServerGivesToAParentWhoseRemovalIsPredictedGoesWithIt(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{}, 2)
	ann, bob := m.Clients[0], m.Clients[1]
	submit(t, bob, Plant{1})
	submit(t, bob, Plant{2})
	require.NoError(t, m.Run(time.Second))
	ann.Shaper.SetLink(transport.Link{Latency: 200 * time.Millisecond})
	require.NoError(t, m.Run(3*time.Second))
	hers, his := drawnTrees(ann.World), drawnTrees(bob.World)
	submit(t, bob, Graft{his[0], his[1]})
	submit(t, ann, Fell{hers[1]})
	for range 120 {
		require.NoError(t, m.Step())
		parent := crownOf(ann.World, hers[0])
		require.True(t, parent.IsZero() || archenet.Get[Tree](ann.World, parent) != nil)
	}
	require.NoError(t, m.Converge(time.Second))
	assert.Empty(t, drawnTrees(ann.World))
}
