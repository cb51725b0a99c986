package ownership

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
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
	if a.world.Alive(spawn.Source) {
		a.inherit(e, spawn)
	}
	spawn.Build(e)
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
	if source.Contains(&t.predictedByAll) {
		ecs.Set(w.World, e, PredictedByAll{})
		for _, player := range t.excluded[spawn.Source] {
			t.excluded.add(e, player)
		}
	}
}
