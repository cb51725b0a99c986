package archenet

import (
	"fmt"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/pin"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// PredictedByAll, on one of the server's entities, is [Server.Predict] for every player but spectators, present and
// future: for a ball or a platform. What a shared system spawns from the entity gets it too. [Server.Unpredict] leaves
// one player out. Taking it off again leaves the grants that it has made.
type PredictedByAll struct{}

// ownership holds the IDs and filters with which the server tracks who owns and predicts what.
type ownership struct {
	predictors, guess      arche.ID
	owned, granted, common arche.Mask
	// blended and rolledBack are the game's reconciled components, by how they are corrected. ownerOnly are those
	// that no guest may be sent.
	blended, rolledBack, ownerOnly arche.Mask
	// excluded has the players who have been left out of an entity's PredictedByAll.
	excluded map[arche.Entity][]PlayerID
	// suspended has the players who would predict an entity, but for its components.
	suspended map[arche.Entity][]PlayerID
}

func newOwnership(w *state.World) ownership {
	o := ownership{predictors: arche.ComponentID[replication.Predictors](w.World), guess: arche.ComponentID[inputlog.Guess](w.World)}
	o.owned, o.granted = arche.All(w.IDs.Owner), arche.All(o.predictors)
	o.common = arche.All(arche.ComponentID[PredictedByAll](w.World))
	o.excluded, o.suspended = map[arche.Entity][]PlayerID{}, map[arche.Entity][]PlayerID{}
	for _, c := range w.Components {
		if c.Reconciled && !c.Builtin && !c.Resource {
			o.blended.Set(c.ID, c.Blended)
			o.rolledBack.Set(c.ID, !c.Blended)
			o.ownerOnly.Set(c.ID, c.Audience == mark.OwnerOnly)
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
	if previous := w.OwnerOf(e); previous != p.ID {
		s.handOver(previous, e)
		unlist(s.ownership.suspended, e, previous)
	}
	s.handOverSpawn(p.ID, e)
	unlist(s.ownership.excluded, e, p.ID)
	if predictors := ecs.Get[replication.Predictors](w.World, e); predictors != nil {
		predictors.OwnerWatches = false
	}
	if seat := s.byID[p.ID]; seat != nil && !seat.Spectator {
		ecs.Set(w.World, e, Owner{Player: p.ID})
	} else {
		w.Toggle(e, w.IDs.Owner, false)
	}
	// A client may still know a predicted spawn by nothing but its origin, so that stays, and Guess says that it is steered.
	if s.causeOf(e) == 0 {
		w.Toggle(e, w.IDs.Origin, false)
	} else {
		w.Toggle(e, s.ownership.guess, w.OwnerOf(e) != 0)
	}
	s.steering.FollowOne(e, s.logOf)
}

func (s *Server[I]) causeOf(e arche.Entity) uint32 {
	if origin := ecs.Get[ecs.Origin](s.world.World, e); origin != nil {
		return origin.Cause
	}
	return 0
}

// handOver tells a player who predicts e that they are about to stop, so that it is not taken for a misprediction.
func (s *Server[I]) handOver(player PlayerID, e arche.Entity) {
	id := s.world.Directory.ID(e)
	if seat := s.byID[player]; seat != nil && seat.peer != nil && id != 0 && s.predicts(player, e) {
		seat.peer.HandOver(id, s.causeOf(e))
	}
}

// handOverSpawn tells a player that they are about to predict a spawn, which they would take for one that they had missed.
func (s *Server[I]) handOverSpawn(player PlayerID, e arche.Entity) {
	if seat := s.byID[player]; seat != nil && seat.peer != nil && s.causeOf(e) != 0 && !s.predicts(player, e) {
		seat.peer.HandOver(s.world.Directory.ID(e), 0)
	}
}

func list(players map[arche.Entity][]PlayerID, e arche.Entity, player PlayerID) {
	if !slices.Contains(players[e], player) {
		players[e] = append(players[e], player)
	}
}

func unlist(players map[arche.Entity][]PlayerID, e arche.Entity, player PlayerID) {
	if at := slices.Index(players[e], player); at >= 0 {
		players[e] = slices.Delete(players[e], at, at+1)
	}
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
	if mask := w.Mask(e); w.OwnerOf(e) != p.ID && mask.ContainsAny(&s.ownership.ownerOnly) {
		return fmt.Errorf("archenet: %w", s.refusalOfGuests(&mask))
	}
	unlist(s.ownership.excluded, e, p.ID)
	s.capture.Register(e)
	s.grant(p.ID, e)
	return nil
}

func (s *Server[I]) grant(player PlayerID, e arche.Entity) {
	s.handOverSpawn(player, e)
	predictors := ecs.Ensure[replication.Predictors](s.world.World, e)
	if s.world.OwnerOf(e) == player {
		predictors.OwnerWatches = false
	} else if !slices.Contains(predictors.Guests, player) {
		predictors.Guests = append(predictors.Guests, player)
		s.world.Keep(e, s.ownership.predictors)
	}
}

func (s *Server[I]) revoke(player PlayerID, e arche.Entity) {
	s.handOver(player, e)
	predictors := ecs.Ensure[replication.Predictors](s.world.World, e)
	predictors.OwnerWatches = predictors.OwnerWatches || s.world.OwnerOf(e) == player
	predictors.Guests = slices.DeleteFunc(predictors.Guests, func(id PlayerID) bool { return id == player })
}

// predicts reports whether a player predicts the living entity e.
func (s *Server[I]) predicts(player PlayerID, e arche.Entity) bool {
	predictors := ecs.Get[replication.Predictors](s.world.World, e)
	if s.world.OwnerOf(e) == player {
		return predictors == nil || !predictors.OwnerWatches
	}
	return predictors != nil && slices.Contains(predictors.Guests, player) || s.world.Has(e, s.world.IDs.Globals)
}

// Unpredict has a player only watch e, even if they own it or it is [PredictedByAll], until [Server.Predict] or
// [Server.Own] says otherwise. It panics if e is dead or the world is locked.
func (s *Server[I]) Unpredict(p Player, e arche.Entity) {
	s.revoke(p.ID, e)
	unlist(s.ownership.suspended, e, p.ID)
	if ecs.Has[PredictedByAll](s.world.World, e) {
		list(s.ownership.excluded, e, p.ID)
	}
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
		return
	}
	if from := ecs.Get[replication.Predictors](w.World, spawn.Source); from != nil {
		ecs.Set(w.World, e, replication.Predictors{OwnerWatches: from.OwnerWatches, Guests: slices.Clone(from.Guests)})
		w.Keep(e, s.ownership.predictors)
	}
	if source.Contains(&s.ownership.common) {
		ecs.Set(w.World, e, PredictedByAll{})
		for _, player := range s.ownership.excluded[spawn.Source] {
			list(s.ownership.excluded, e, player)
		}
	}
}

func (s *Server[I]) releaseEntities(player PlayerID) {
	w := s.world
	for _, e := range s.Owned(Player{ID: player}) {
		switch {
		case !w.Alive(e):
			// The game's listener has removed it with another.
		case s.config.KeepEntities || w.Has(e, w.IDs.Key):
			// A level entity is not the player's to take away.
			s.Own(Player{}, e)
		default:
			w.RemoveEntity(e)
		}
	}
	for _, e := range w.Matches(&s.ownership.granted) {
		s.revoke(player, e)
		unlist(s.ownership.excluded, e, player)
		unlist(s.ownership.suspended, e, player)
	}
	// Their input log is large, and no entity points to it any more.
	pin.Sweep(w.World)
}

func (s *Server[I]) logOf(player PlayerID) (Log[I], bool) {
	if seat := s.byID[player]; seat != nil {
		return seat.inputs.Log(), true
	}
	return Log[I]{}, false
}

// steer puts this tick's input on every owned entity.
func (s *Server[I]) steer() {
	w, o := s.world, &s.ownership
	for _, seat := range s.seats {
		seat.inputs.Next(s.tick.Number)
	}
	s.reviewGrants()
	s.steering.Follow(s.logOf)
	for _, e := range w.Matches(&o.granted) {
		guests := (*replication.Predictors)(w.GetUnchecked(e, o.predictors)).Guests
		w.Toggle(e, o.guess, s.steering.Steers(e) && (len(guests) > 0 || w.HasUnchecked(e, w.IDs.Origin)))
	}
	s.steering.Update()
}

// reviewGrants brings who predicts what in line with the entities' components, which any system may have changed.
func (s *Server[I]) reviewGrants() {
	w, o := s.world, &s.ownership
	for e := range o.excluded {
		if !ecs.Has[PredictedByAll](w.World, e) {
			delete(o.excluded, e)
		}
	}
	s.resumeGrants()
	for _, e := range w.Matches(&o.common) {
		s.grantToAll(e)
	}
	if !o.ownerOnly.IsZero() || len(s.blends) > 0 {
		s.suspendGrants(&o.granted)
	}
	if len(s.blends) > 0 {
		s.suspendGrants(&o.owned)
	}
}

func (s *Server[I]) grantToAll(e arche.Entity) {
	s.capture.Register(e)
	excluded, suspended := s.ownership.excluded[e], s.ownership.suspended[e]
	for _, seat := range s.seats {
		if !seat.Spectator && !s.predicts(seat.ID, e) && !slices.Contains(excluded, seat.ID) && !slices.Contains(suspended, seat.ID) {
			s.grant(seat.ID, e)
		}
	}
}

// mayPredict reports whether an entity with these components can be predicted by its owner, and by guests.
// A guest whom the game named keeps their grant when an OwnerOnly component is added, and predicts without it.
func (s *Server[I]) mayPredict(mask *arche.Mask) (owner, guests bool) {
	owner = s.blendMistake(mask) == noBlendMistake
	return owner, owner && !(mask.Contains(&s.ownership.common) && mask.ContainsAny(&s.ownership.ownerOnly))
}

// suspendGrants has players watch what they cannot predict, and logs why.
func (s *Server[I]) suspendGrants(filter arche.Filter) {
	w := s.world
	for _, e := range w.Matches(filter) {
		mask := w.Mask(e)
		ownerMay, guestsMay := s.mayPredict(&mask)
		if guestsMay {
			s.warnOfBlindGuests(e, &mask)
			continue
		}
		for _, seat := range s.seats {
			if s.predicts(seat.ID, e) && (!ownerMay || w.OwnerOf(e) != seat.ID) {
				s.revoke(seat.ID, e)
				list(s.ownership.suspended, e, seat.ID)
				s.reportRefusal(&mask)
			}
		}
	}
}

func (s *Server[I]) warnOfBlindGuests(e arche.Entity, mask *arche.Mask) {
	o := &s.ownership
	predictors := (*replication.Predictors)(s.world.GetUnchecked(e, o.predictors))
	if predictors != nil && len(predictors.Guests) > 0 && mask.ContainsAny(&o.ownerOnly) {
		if name := s.nameIn(mask, &o.ownerOnly); !s.warned[name] {
			s.warned[name] = true
			s.log.Warn("guests predict an entity without its OwnerOnly component: mark that PredictorsOnly, or Unpredict them", "component", name)
		}
	}
}

// resumeGrants gives back the grants whose obstacle has gone.
func (s *Server[I]) resumeGrants() {
	w, o := s.world, &s.ownership
	for e, players := range o.suspended {
		if !w.Alive(e) || len(players) == 0 {
			delete(o.suspended, e)
			continue
		}
		mask := w.Mask(e)
		ownerMay, guestsMay := s.mayPredict(&mask)
		o.suspended[e] = slices.DeleteFunc(players, func(player PlayerID) bool {
			may := guestsMay || ownerMay && w.OwnerOf(e) == player
			if may {
				s.grant(player, e)
			}
			return may
		})
	}
}

type blendMistake uint8

const (
	noBlendMistake blendMistake = iota
	twoBlends
	blendedAndRolledBack
	nothingAdvanced
)

// blendMistake says why an entity with these components could be corrected neither by blending nor by rollback.
func (s *Server[I]) blendMistake(mask *arche.Mask) blendMistake {
	advanced := 0
	for _, blend := range s.blends {
		if mask.Get(blend.State().ID) {
			advanced++
		}
	}
	switch {
	case !mask.ContainsAny(&s.ownership.blended):
		return noBlendMistake
	case advanced > 1:
		return twoBlends
	case mask.ContainsAny(&s.ownership.rolledBack):
		return blendedAndRolledBack
	case advanced == 0:
		return nothingAdvanced
	}
	return noBlendMistake
}

// nameIn names the first component that is in both sets.
func (s *Server[I]) nameIn(a, b *arche.Mask) string {
	components := s.world.Components
	return components[slices.IndexFunc(components, func(c *state.Component) bool { return a.Get(c.ID) && b.Get(c.ID) })].Name
}

func (s *Server[I]) refusalOfGuests(mask *arche.Mask) error {
	return fmt.Errorf("only the owner can predict an entity with %s, which is OwnerOnly: mark it PredictorsOnly to allow others", s.nameIn(mask, &s.ownership.ownerOnly))
}

// reportRefusal logs, once, why an entity with these components is watched. A mistake in blending is also a finding of the audit.
func (s *Server[I]) reportRefusal(mask *arche.Mask) {
	o := &s.ownership
	f := Finding{Kind: "unpredictable"}
	switch s.blendMistake(mask) {
	case noBlendMistake:
		s.warnOnce("a grant of prediction is refused: " + s.refusalOfGuests(mask).Error())
		return
	case twoBlends:
		var names []string
		for _, blend := range s.blends {
			if mask.Get(blend.State().ID) {
				names = append(names, blend.State().Name)
			}
		}
		f.Type = names[0]
		f.Problem = fmt.Sprintf("one entity has %s and %s, which each have a Blend", names[0], names[1])
		f.Advice = "advance both in one, and mark the other with Blended"
	case blendedAndRolledBack:
		f.Type = s.nameIn(mask, &o.rolledBack)
		f.Problem = fmt.Sprintf("one entity has %s, which is blended, and %s, which is rolled back", s.nameIn(mask, &o.blended), f.Type)
		f.Advice = fmt.Sprintf("mark %s with Blended, or move it to another entity", f.Type)
	case nothingAdvanced:
		f.Type = s.nameIn(mask, &o.blended)
		f.Problem = fmt.Sprintf("an entity has %s, which is Blended, but no component that Blend advances", f.Type)
		f.Advice = "add that component, or Unpredict the entity"
	}
	if s.game.audit && !slices.Contains(s.findings, f) {
		s.findings = append(s.findings, f)
	}
	s.warnOnce("a grant of prediction is refused: " + f.String())
}
