package archenet

import (
	"fmt"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// PredictedByAll, on one of the server's entities, is [Server.Predict] for every player, present and future:
// for a ball or a platform. Taking it off again leaves the grants that it has made.
type PredictedByAll struct{}

// ownership holds the IDs and filters with which the server tracks who owns and predicts what.
type ownership struct {
	predictors, guess      arche.ID
	owned, granted, common arche.Mask
	// blended and rolledBack are the game's reconciled components, by how they are corrected.
	blended, rolledBack arche.Mask
}

func newOwnership(w *state.World) ownership {
	o := ownership{predictors: arche.ComponentID[replication.Predictors](w.World), guess: arche.ComponentID[inputlog.Guess](w.World)}
	o.owned, o.granted = arche.All(w.IDs.Owner), arche.All(o.predictors)
	o.common = arche.All(arche.ComponentID[PredictedByAll](w.World))
	for _, c := range w.Components {
		if c.Reconciled && !c.Builtin && !c.Resource {
			o.blended.Set(c.ID, c.Blended)
			o.rolledBack.Set(c.ID, !c.Blended)
		}
	}
	return o
}

// Own gives e to a player, who then steers and predicts it. It becomes [Networked] and [Simulated], and gets the
// input and its [Log]. A player may own any number of entities, and all get the same input. Giving e to the
// zero Player, a spectator or one who has left takes it from its owner. It panics if e is dead or the world is locked.
func (s *Server[I]) Own(p Player, e arche.Entity) {
	w := s.world
	s.capture.Register(e)
	w.Toggle(e, w.IDs.Origin, false)
	if predictors := ecs.Get[replication.Predictors](w.World, e); predictors != nil {
		predictors.OwnerWatches = false
	}
	if seat := s.byID[p.ID]; seat != nil && !seat.Spectator {
		ecs.Set(w.World, e, Owner{Player: p.ID})
	} else {
		w.Toggle(e, w.IDs.Owner, false)
	}
	s.steering.FollowOne(e, s.logOf)
}

// OwnerOf returns the player who owns e.
func (s *Server[I]) OwnerOf(e arche.Entity) (Player, bool) {
	if s.world.Alive(e) {
		if seat := s.byID[s.world.OwnerOf(e)]; seat != nil {
			return seat.Player, true
		}
	}
	return Player{}, false
}

// Owned returns the entities that a player owns, in order of [NetID].
func (s *Server[I]) Owned(p Player) []arche.Entity {
	var ordered Ordered
	return slices.DeleteFunc(ordered.Entities(s.world.World, &s.ownership.owned), func(e arche.Entity) bool { return s.world.OwnerOf(e) != p.ID })
}

// Predict lets a player predict e: a crate, a platform, or another player from their last input.
// e becomes [Networked]. It fails if they have left, or if that would need a component that is [OwnerOnly].
// It panics if e is dead or the world is locked.
func (s *Server[I]) Predict(p Player, e arche.Entity) error {
	w := s.world
	if s.byID[p.ID] == nil {
		return fmt.Errorf("archenet: player %d is not in the match, and can predict nothing", p.ID)
	}
	isOwner := w.Has(e, w.IDs.Owner) && w.OwnerOf(e) == p.ID
	for _, c := range w.Components {
		if !isOwner && c.Audience == mark.OwnerOnly && c.Reconciled && w.Has(e, c.ID) {
			return fmt.Errorf("archenet: only the owner can predict an entity with %s, which is OwnerOnly: mark it PredictorsOnly to allow others", c.Name)
		}
	}
	s.capture.Register(e)
	predictors := ecs.Ensure[replication.Predictors](w.World, e)
	if isOwner {
		predictors.OwnerWatches = false
	} else if !slices.Contains(predictors.Guests, p.ID) {
		predictors.Guests = append(predictors.Guests, p.ID)
	}
	return nil
}

// predicts reports whether a player predicts the living entity e.
func (s *Server[I]) predicts(player PlayerID, e arche.Entity) bool {
	predictors := ecs.Get[replication.Predictors](s.world.World, e)
	if s.world.OwnerOf(e) == player {
		return predictors == nil || !predictors.OwnerWatches
	}
	return predictors != nil && slices.Contains(predictors.Guests, player) || s.world.Has(e, s.world.IDs.Globals)
}

// Unpredict has a player only watch e, even if they own it. It panics if e is dead or the world is locked.
func (s *Server[I]) Unpredict(p Player, e arche.Entity) {
	predictors := ecs.Ensure[replication.Predictors](s.world.World, e)
	predictors.OwnerWatches = predictors.OwnerWatches || s.world.OwnerOf(e) == p.ID
	predictors.Guests = slices.DeleteFunc(predictors.Guests, func(id PlayerID) bool { return id == p.ID })
}

// inherit gives a spawn its source's owner and, if clients can have predicted it, its predictors.
func (s *Server[I]) inherit(e arche.Entity, spawn ecs.Spawn) {
	w := s.world
	ecs.Set(w.World, e, ecs.Origin{Cause: spawn.Cause})
	if owner := w.OwnerOf(spawn.Source); owner != 0 {
		ecs.Set(w.World, e, Owner{Player: owner})
	}
	source := w.Mask(spawn.Source)
	if spawn.Cause == 0 || source.ContainsAny(&s.ownership.blended) {
		ecs.Set(w.World, e, replication.Predictors{OwnerWatches: true})
	} else if from := ecs.Get[replication.Predictors](w.World, spawn.Source); from != nil {
		ecs.Set(w.World, e, replication.Predictors{OwnerWatches: from.OwnerWatches, Guests: slices.Clone(from.Guests)})
	}
}

func (s *Server[I]) releaseEntities(player PlayerID) {
	w := s.world
	for _, e := range s.Owned(Player{ID: player}) {
		// A level entity is not the player's to take away.
		if s.config.KeepEntities || w.Has(e, w.IDs.Key) {
			s.Own(Player{}, e)
		} else {
			w.RemoveEntity(e)
		}
	}
	for _, e := range w.Matches(&s.ownership.granted) {
		s.Unpredict(Player{ID: player}, e)
	}
}

func (s *Server[I]) logOf(player PlayerID) (Log[I], bool) {
	if seat := s.byID[player]; seat != nil {
		return seat.inputs.Log(), true
	}
	return Log[I]{}, false
}

func (s *Server[I]) grantCommon() {
	for _, e := range s.world.Matches(&s.ownership.common) {
		s.capture.Register(e)
		for _, seat := range s.seats {
			if s.predicts(seat.ID, e) {
				continue
			}
			if err := s.Predict(seat.Player, e); err != nil {
				s.fail(err)
			}
		}
	}
}

// steer puts this tick's input on every owned entity.
func (s *Server[I]) steer() {
	w, o := s.world, &s.ownership
	for _, seat := range s.seats {
		seat.inputs.Next(s.tick.Number)
	}
	s.grantCommon()
	s.steering.Follow(s.logOf)
	for _, e := range w.Matches(&o.granted) {
		guests := (*replication.Predictors)(w.GetUnchecked(e, o.predictors)).Guests
		w.Toggle(e, o.guess, len(guests) > 0 && s.steering.Steers(e))
	}
	s.steering.Update()
	if len(s.blends) > 0 {
		s.checkBlends(&o.owned)
		s.checkBlends(&o.granted)
	}
}

// checkBlends stops the server if a predicted entity could be corrected neither by blending nor by rollback.
func (s *Server[I]) checkBlends(filter arche.Filter) {
	w, o := s.world, &s.ownership
	for _, e := range w.Matches(filter) {
		mask := w.Mask(e)
		predictors := (*replication.Predictors)(w.GetUnchecked(e, o.predictors))
		unpredicted := predictors != nil && len(predictors.Guests) == 0 && (predictors.OwnerWatches || w.OwnerOf(e) == 0)
		if unpredicted || !mask.ContainsAny(&o.blended) {
			continue
		}
		nameIn := func(set *arche.Mask) string {
			return w.Components[slices.IndexFunc(w.Components, func(c *state.Component) bool { return set.Get(c.ID) && mask.Get(c.ID) })].Name
		}
		var advanced *state.Component
		for _, blend := range s.blends {
			if !mask.Get(blend.State().ID) {
				continue
			}
			if advanced != nil {
				s.fail(fmt.Errorf("archenet: one entity has %s and %s, which each have a Blend: advance both in one, and mark the other with Blended", advanced.Name, blend.State().Name))
			}
			advanced = blend.State()
		}
		if mask.ContainsAny(&o.rolledBack) {
			s.fail(fmt.Errorf("archenet: one entity has %s, which is blended, and %s, which is rolled back: mark %[2]s with Blended, or move it to another entity", nameIn(&o.blended), nameIn(&o.rolledBack)))
		} else if advanced == nil {
			s.fail(fmt.Errorf("archenet: an entity has %s, which is Blended, but no component that Blend advances: add that component, or Unpredict the entity", nameIn(&o.blended)))
		}
	}
}
