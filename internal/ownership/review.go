package ownership

import (
	"maps"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// Review brings who predicts what in line with the entities' components, which any system may have changed.
// It runs before each tick's input is applied.
func (t *Table[I]) Review(*arche.World) {
	w := t.world
	for e := range t.excluded {
		if !ecs.Has[PredictedByAll](w.World, e) {
			delete(t.excluded, e)
		}
	}
	maps.DeleteFunc(t.refused, func(e arche.Entity, players []ecs.PlayerID) bool { return !w.Alive(e) || len(players) == 0 })
	t.resumeGrants()
	for _, e := range w.Matches(&t.predictedByAll) {
		if !t.following[e] {
			t.grantToAll(e)
		}
	}
	if !t.ownerOnly.IsZero() || len(t.sim.Blends) > 0 {
		t.suspendGrants(&t.granted)
	}
	if len(t.sim.Blends) > 0 {
		t.suspendGrants(&t.owned)
	}
	for _, e := range w.Matches(&t.granted) {
		w.Toggle(e, t.guess, t.needsGuess(e))
	}
}

// needsGuess reports whether e is steered, and either has guests who must guess its input or is a spawn.
func (t *Table[I]) needsGuess(e arche.Entity) bool {
	w := t.world
	if t.sessions.Find(w.OwnerOf(e)) == nil || !w.HasUnchecked(e, w.IDs.Networked) {
		return false
	}
	if w.HasUnchecked(e, w.IDs.Origin) {
		return w.HasUnchecked(e, t.guess)
	}
	return len(t.predictorsOf(e).Guests) > 0
}

func (t *Table[I]) grantToAll(e arche.Entity) {
	t.capture.Register(e)
	excluded, suspended := t.excluded[e], t.suspended[e]
	for _, session := range t.sessions.All {
		if !session.Spectator && !t.Predicts(session.ID, e) && !slices.Contains(excluded, session.ID) && !slices.Contains(suspended, session.ID) {
			t.grant(session.ID, e)
		}
	}
}

// mayPredict reports whether an entity with these components can be predicted by its owner, and by guests.
// A guest whom the game named keeps their grant when an OwnerOnly component is added, and predicts without it.
func (t *Table[I]) mayPredict(mask *arche.Mask) (owner, guests bool) {
	owner = t.blendMistake(mask) == noBlendMistake
	return owner, owner && !(mask.Contains(&t.predictedByAll) && mask.ContainsAny(&t.ownerOnly))
}

// suspendGrants has players watch what they cannot predict, and logs why.
func (t *Table[I]) suspendGrants(filter arche.Filter) {
	w := t.world
	for _, e := range w.Matches(filter) {
		mask := w.Mask(e)
		ownerMay, guestsMay := t.mayPredict(&mask)
		if guestsMay {
			t.warnOfGuestsWithoutOwnerOnly(e, &mask)
			continue
		}
		for _, session := range t.sessions.All {
			if t.Predicts(session.ID, e) && (!ownerMay || w.OwnerOf(e) != session.ID) {
				t.revoke(session.ID, e)
				t.suspended.add(e, session.ID)
				t.reportRefusal(&mask)
			}
		}
	}
}

func (t *Table[I]) warnOfGuestsWithoutOwnerOnly(e arche.Entity, mask *arche.Mask) {
	predictors := t.predictorsOf(e)
	if predictors != nil && len(predictors.Guests) > 0 && mask.ContainsAny(&t.ownerOnly) {
		if name := t.nameIn(mask, &t.ownerOnly); t.sim.Log.IsFirst(name) {
			t.sim.Log.Warn("guests predict an entity without its OwnerOnly component: mark that PredictorsOnly, or Unpredict them", "component", name)
		}
	}
}

// resumeGrants gives back the grants whose obstacle has gone.
func (t *Table[I]) resumeGrants() {
	w := t.world
	for e, players := range t.suspended {
		if !w.Alive(e) || len(players) == 0 {
			delete(t.suspended, e)
			continue
		}
		mask := w.Mask(e)
		ownerMay, guestsMay := t.mayPredict(&mask)
		t.suspended[e] = slices.DeleteFunc(players, func(player ecs.PlayerID) bool {
			may := guestsMay || ownerMay && w.OwnerOf(e) == player
			if may {
				t.grant(player, e)
			}
			return may
		})
	}
}
