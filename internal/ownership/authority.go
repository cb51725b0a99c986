package ownership

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/replication"
)

// Authority carries out the server's commands.
type Authority[I any] struct{ *Table[I] }

// Controls is true of every entity.
func (Authority[I]) Controls(arche.Entity) bool { return true }

// Remove removes e at once.
func (a Authority[I]) Remove(e arche.Entity) { a.world.RemoveEntity(e) }

// Spawn makes a networked entity.
func (a Authority[I]) Spawn(spawn ecs.Spawn) {
	e := a.world.NewEntity()
	a.capture.Register(e)
	if spawn.Cause != 0 {
		ecs.Set(a.world.World, e, ecs.Origin{Cause: spawn.Cause})
	}
	if a.world.Alive(spawn.Source) && !spawn.Unowned {
		a.inherit(e, spawn)
	}
	if spawn.Cause != 0 && (spawn.Unowned || spawn.Actor != 0) {
		a.takeFromMakers(e, spawn)
	}
	spawn.Build(e)
}

// takeFromMakers tells those who have predicted a spawn, and are only to watch it, that the server has made it too.
func (t *Table[I]) takeFromMakers(e arche.Entity, spawn ecs.Spawn) {
	takeFrom := func(s *server.Session[I]) {
		if s != nil && s.Link().Peer != nil && !t.ClientPredicts(s.ID, e) {
			s.Link().Peer.HandOver(t.world.Directory.ID(e), spawn.Cause)
		}
	}
	if spawn.Actor != 0 {
		takeFrom(t.sessions.Find(spawn.Actor))
		return
	}
	for _, s := range t.sessions.All {
		if t.world.Alive(spawn.Source) && t.Predicts(s.ID, spawn.Source) {
			takeFrom(s)
		}
	}
}

// inherit gives a spawn its source's owner and, if clients can have predicted it, its predictors.
func (t *Table[I]) inherit(e arche.Entity, spawn ecs.Spawn) {
	w := t.world
	ecs.Set(w.World, e, ecs.Origin{Cause: spawn.Cause})
	if owner := w.OwnerOf(spawn.Source); owner != 0 {
		ecs.Set(w.World, e, ecs.Owner{Player: owner})
	}
	source := w.Mask(spawn.Source)
	if spawn.Cause == 0 || source.ContainsAny(&t.blended) {
		ecs.Set(w.World, e, replication.Predictors{OwnerWatches: true})
		return
	}
	if from := ecs.Get[replication.Predictors](w.World, spawn.Source); from != nil {
		ecs.Set(w.World, e, replication.Predictors{OwnerWatches: from.OwnerWatches, Guests: slices.Clone(from.Guests)})
		w.Keep(e, t.predictors)
	}
	for _, player := range t.nearby[spawn.Source] {
		t.nearby.add(e, player)
	}
	if source.Contains(&t.predictedByAll) {
		ecs.Set(w.World, e, PredictedByAll{})
		for _, player := range t.excluded[spawn.Source] {
			t.excluded.add(e, player)
		}
	}
}
