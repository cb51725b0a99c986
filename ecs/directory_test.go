package ecs_test

import (
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/ecs"
)

func (s *testWorld) keyed(value uint32) arche.Entity {
	e := s.world.NewEntity()
	ecs.Set(s.world, e, ecs.Key{Value: value})
	return e
}

func TestReferenceFindsTheSameEntityOnAnotherSideOrNone(t *testing.T) {
	server, client := newTestWorld(1), newTestWorld(1)
	player, wall, unseen, local := server.networked(1), server.keyed(1), server.networked(2), server.world.NewEntity()
	wallThere, playerThere := client.keyed(1), client.networked(1)
	there := func(e arche.Entity) arche.Entity { return client.directory.Resolve(server.directory.Word(e)) }

	assert.Equal(t, playerThere, there(player))
	assert.Equal(t, wallThere, there(wall))
	for _, e := range []arche.Entity{unseen, local, {}} {
		assert.Zero(t, there(e))
	}

	ecs.Remove(client.world, playerThere)
	ecs.Remove(client.world, wallThere)
	client.networked(9)
	client.networked(10)
	assert.Zero(t, there(player), "a stranger has its slot")
	assert.Zero(t, there(wall))

	reloaded := client.keyed(1)
	client.directory.ExpireKeys()
	assert.Equal(t, reloaded, there(wall))
}

func TestOrderIsByKeyThenByIDWhateverTheRows(t *testing.T) {
	s := newTestWorld(1)
	local, predicted, second, first, lastWall, wall := s.world.NewEntity(), s.networked(ecs.FirstProvisional), s.networked(1<<33), s.networked(1), s.keyed(1<<32-1), s.keyed(0)
	ecs.Set(s.world, first, health{})
	var ordered ecs.Ordered
	everything := arche.All()

	assert.Equal(t, []arche.Entity{wall, lastWall, first, second, predicted, local}, ordered.Entities(s.world, &everything))
	assert.False(t, s.world.IsLocked())
	assert.Zero(t, testing.AllocsPerRun(10, func() { ordered.Entities(s.world, &everything) }))
}

func TestAccessIsSafeOnWhatIsMissing(t *testing.T) {
	type follows struct{ arche.Relation }
	w := newTestWorld(1).world
	e := w.NewEntity()
	assert.Nil(t, ecs.Get[health](w, e))
	ecs.Unset[health](w, e)

	ecs.Set(w, e, health{1})
	ecs.Ensure[health](w, e).Points++
	ecs.Relate[follows](w, e, e)
	assert.Equal(t, &health{2}, ecs.Get[health](w, e))
	assert.Equal(t, e, w.Relations().Get(e, arche.ComponentID[follows](w)))

	for _, gone := range []arche.Entity{e, e, {}} {
		ecs.Remove(w, gone)
		ecs.Unset[health](w, gone)
		assert.Nil(t, ecs.Get[health](w, gone))
		assert.False(t, ecs.Has[health](w, gone))
	}
}
