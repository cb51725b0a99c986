package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/ownership"
)

// PredictedByAll, on one of the server's entities, is [Server.Predict] for every player but spectators, present and
// future: for a ball or a platform. What a shared system spawns from the entity gets it too. [Server.Unpredict] leaves
// one player out. Taking it off again leaves the grants that it has made.
type PredictedByAll = ownership.PredictedByAll

// OutlivesOwner, on one of the server's entities, leaves it in the world with no owner when its owner leaves, as a car
// outlives its driver.
type OutlivesOwner = ownership.OutlivesOwner

// LeavesWithOwner has an entity removed when its owner leaves, even with [ServerConfig.KeepEntities] or a [Key].
type LeavesWithOwner = ownership.LeavesWithOwner

// Own gives e to a player, who then steers and predicts it. It becomes [Networked] and [Simulated], and gets the
// input and its [Log]. A player may own any number of entities, and all get the same input. Giving e to the
// zero Player, a spectator or one who has left takes it from its owner. It panics if e is dead or the world is locked.
func (s *Server[I]) Own(p Player, e arche.Entity) { s.ownership.Own(p.ID, e) }

// OwnerOf returns the player who owns e.
func (s *Server[I]) OwnerOf(e arche.Entity) (Player, bool) {
	if s.sim.World.Alive(e) {
		if session := s.sessions.Find(s.sim.World.OwnerOf(e)); session != nil {
			return Player(session.Player), true
		}
	}
	return Player{}, false
}

// Owned returns the entities that a player owns, in order of [NetID].
func (s *Server[I]) Owned(p Player) []arche.Entity { return s.ownership.Owned(p.ID) }

// Predict lets a player predict e: a crate, a platform, or another player from their last input.
// e becomes [Networked]. It fails if they have left, or if that would need a component that is [OwnerOnly].
// It panics if e is dead or the world is locked.
func (s *Server[I]) Predict(p Player, e arche.Entity) error { return s.ownership.Predict(p.ID, e) }

// Unpredict has a player only watch e, even if they own it or it is [PredictedByAll], until [Server.Predict] or
// [Server.Own] says otherwise. It panics if e is dead or the world is locked.
func (s *Server[I]) Unpredict(p Player, e arche.Entity) { s.ownership.Unpredict(p.ID, e) }
