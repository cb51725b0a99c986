package ownership

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/replication"
)

// Save returns who predicts each entity, where that is not simply its owner.
func (t *Table[I]) Save() (grants []save.Grant) {
	w := t.world
	for query := w.Query(&t.granted); query.Next(); {
		e, predictors := query.Entity(), (*replication.Predictors)(query.Get(t.predictors))
		if id := w.Directory.ID(e); id != 0 {
			grants = append(grants, save.Grant{
				ID: id, OwnerWatches: predictors.OwnerWatches, Guests: slices.Clone(predictors.Guests), Excluded: slices.Clone(t.excluded[e]),
				Refused: slices.Clone(t.refused[e]), Suspended: slices.Clone(t.suspended[e]), Nearby: slices.Clone(t.nearby[e]),
			})
		}
	}
	return grants
}

// Restore makes the saved grants again, for the players who are in the match, and has those players steer what they own.
func (t *Table[I]) Restore(grants []save.Grant) {
	w := t.world
	present := func(players []ecs.PlayerID) []ecs.PlayerID {
		return slices.DeleteFunc(slices.Clone(players), func(p ecs.PlayerID) bool { return t.sessions.Find(p) == nil })
	}
	for _, g := range grants {
		e := w.Directory.Entity(g.ID)
		if e.IsZero() {
			continue
		}
		ecs.Set(w.World, e, replication.Predictors{OwnerWatches: g.OwnerWatches, Guests: present(g.Guests)})
		w.Keep(e, t.predictors)
		t.excluded.set(e, present(g.Excluded))
		t.refused.set(e, present(g.Refused))
		t.suspended.set(e, present(g.Suspended))
		t.nearby.set(e, present(g.Nearby))
	}
	t.steering.Follow(t.sessions.LogOf)
}

func (l playerLists) set(e arche.Entity, players []ecs.PlayerID) {
	if len(players) > 0 {
		l[e] = players
	}
}
