// Package ownership keeps the server's account of who owns and who predicts each entity. It works on the components
// Owner, [replication.Predictors] and [PredictedByAll].
package ownership

import (
	"fmt"
	"reflect"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/audit"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/pin"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// PredictedByAll is exported and documented by the root package.
type PredictedByAll struct{}

// OutlivesOwner and LeavesWithOwner are exported and documented by the root package.
type (
	OutlivesOwner   struct{}
	LeavesWithOwner struct{}
)

// Table changes owners and grants of prediction.
type Table[I any] struct {
	// KeepEntities leaves a leaver's entities in the world.
	KeepEntities bool
	// Found, if set, is told of an entity whose components let nobody predict it.
	Found func(audit.Finding)
	// Near, if set, is the rule of prediction by distance. Interest has the game's rule of sight.
	Near     *Near
	Interest *replication.Interest

	sim      *simulation.Simulation
	world    *state.World
	capture  *replication.Capture
	sessions *server.Sessions[I]
	steering *inputlog.Steering[I]

	predictors, guess              arche.ID
	owned, granted, predictedByAll arche.Mask
	// blended and rolledBack are the game's reconciled components, by how they are corrected. ownerOnly are those
	// that no guest may be sent.
	blended, rolledBack, ownerOnly arche.Mask

	// excluded has the players who have been left out of an entity's PredictedByAll, and refused those whom Near must leave out.
	excluded, refused playerLists
	// suspended has the players who would predict an entity, but for its components.
	suspended playerLists
	// nearby has the players who predict an entity only because it is near them. foci is scratch.
	nearby playerLists
	foci   []focus
	// following has the children whose predictors are their roots'. children and candidates are scratch.
	following  map[arche.Entity]bool
	children   []arche.Entity
	candidates []ecs.PlayerID
}

// playerLists has a list of players for some entities.
type playerLists map[arche.Entity][]ecs.PlayerID

func (l playerLists) add(e arche.Entity, player ecs.PlayerID) {
	if !slices.Contains(l[e], player) {
		l[e] = append(l[e], player)
	}
}

func (l playerLists) remove(e arche.Entity, player ecs.PlayerID) {
	if at := slices.Index(l[e], player); at >= 0 {
		l[e] = slices.Delete(l[e], at, at+1)
	}
}

// NewTable returns the table of a server's world.
func NewTable[I any](sim *simulation.Simulation, capture *replication.Capture, sessions *server.Sessions[I], steering *inputlog.Steering[I]) *Table[I] {
	w := sim.World
	t := &Table[I]{
		sim: sim, world: w, capture: capture, sessions: sessions, steering: steering, excluded: playerLists{}, suspended: playerLists{},
		nearby: playerLists{}, refused: playerLists{}, following: map[arche.Entity]bool{},
		predictors: arche.ComponentID[replication.Predictors](w.World), guess: arche.ComponentID[inputlog.Guess](w.World),
		owned: arche.All(w.IDs.Owner), predictedByAll: arche.All(arche.ComponentID[PredictedByAll](w.World)),
	}
	t.granted = arche.All(t.predictors)
	for _, c := range w.Components {
		if c.Reconciled && !c.Builtin && !c.Resource {
			t.blended.Set(c.ID, c.Blended)
			t.rolledBack.Set(c.ID, !c.Blended)
			t.ownerOnly.Set(c.ID, c.Audience == mark.OwnerOnly)
		}
	}
	return t
}

// Own gives e to a player, or takes it from its owner if that player cannot own anything.
func (t *Table[I]) Own(player ecs.PlayerID, e arche.Entity) {
	w := t.world
	t.capture.Register(e)
	if previous := w.OwnerOf(e); previous != player {
		t.announceRevoke(previous, e)
		t.suspended.remove(e, previous)
	}
	t.announceGrant(player, e)
	t.excluded.remove(e, player)
	t.refused.remove(e, player)
	if predictors := t.predictorsOf(e); predictors != nil {
		predictors.OwnerWatches = false
	}
	if session := t.sessions.Find(player); session != nil && !session.Spectator {
		ecs.Set(w.World, e, ecs.Owner{Player: player})
	} else {
		w.Toggle(e, w.IDs.Owner, false)
	}
	// A client may still know a predicted spawn by nothing but its origin, so that stays, and Guess says that it is steered.
	if t.causeOf(e) == 0 {
		w.Toggle(e, w.IDs.Origin, false)
	} else {
		w.Toggle(e, t.guess, w.OwnerOf(e) != 0)
	}
	t.steering.FollowOne(e, t.sessions.LogOf)
}

// Owned returns the entities that a player owns, in order of ID.
func (t *Table[I]) Owned(player ecs.PlayerID) []arche.Entity {
	var ordered ecs.Ordered
	return slices.DeleteFunc(ordered.Entities(t.world.World, &t.owned), func(e arche.Entity) bool { return t.world.OwnerOf(e) != player })
}

// Reclaim has a player steer the entities that have waited for them.
func (t *Table[I]) Reclaim(player ecs.PlayerID) {
	for _, e := range t.Owned(player) {
		t.steering.FollowOne(e, t.sessions.LogOf)
	}
}

// Predict lets a player predict e.
func (t *Table[I]) Predict(player ecs.PlayerID, e arche.Entity) error {
	if t.sessions.Find(player) == nil {
		return fmt.Errorf("archenet: player %d is not in the match, and can predict nothing", player)
	}
	if mask := t.world.Mask(e); t.world.OwnerOf(e) != player && mask.ContainsAny(&t.ownerOnly) {
		return fmt.Errorf("archenet: %w", t.refusalOfGuests(&mask))
	}
	t.excluded.remove(e, player)
	t.refused.remove(e, player)
	t.nearby.remove(e, player)
	t.capture.Register(e)
	t.grant(player, e)
	return nil
}

// Unpredict has a player only watch e.
func (t *Table[I]) Unpredict(player ecs.PlayerID, e arche.Entity) {
	t.revoke(player, e)
	t.suspended.remove(e, player)
	t.refused.add(e, player)
	if ecs.Has[PredictedByAll](t.world.World, e) {
		t.excluded.add(e, player)
	}
}

// isHidden reports whether the game's rule of sight hides e, or one of its ancestors, from a player. To predict it would show it.
func (t *Table[I]) isHidden(player ecs.PlayerID, e arche.Entity) bool {
	if t.Interest.Rule == nil {
		return false
	}
	hides := func(e arche.Entity) bool { return t.world.Directory.ID(e) != 0 && !t.Interest.Rule(player, e) }
	return hides(e) || slices.ContainsFunc(t.world.Family.Ancestors(e), hides)
}

// Predicts reports whether a player predicts the living entity e.
func (t *Table[I]) Predicts(player ecs.PlayerID, e arche.Entity) bool {
	predictors := t.predictorsOf(e)
	if t.world.OwnerOf(e) == player {
		return predictors == nil || !predictors.OwnerWatches
	}
	return predictors != nil && slices.Contains(predictors.Guests, player) || t.world.HasUnchecked(e, t.world.IDs.Globals)
}

// ClientPredicts reports whether any player on a player's connection predicts the living entity e.
func (t *Table[I]) ClientPredicts(player ecs.PlayerID, e arche.Entity) bool {
	s := t.sessions.Find(player)
	if s == nil {
		return t.Predicts(player, e)
	}
	return t.Predicts(s.Link().ID, e) || slices.ContainsFunc(s.Link().Locals, func(local *server.Session[I]) bool { return t.Predicts(local.ID, e) })
}

// Release takes a leaver's entities and grants from them.
func (t *Table[I]) Release(player ecs.PlayerID) {
	w := t.world
	for _, e := range t.Owned(player) {
		switch {
		case !w.Alive(e):
			// The game's listener has removed it along with another.
		case t.outlivesOwner(e):
			t.Own(0, e)
		default:
			w.RemoveEntity(e)
		}
	}
	for _, e := range w.Matches(&t.granted) {
		t.revoke(player, e)
		t.excluded.remove(e, player)
		t.refused.remove(e, player)
		t.suspended.remove(e, player)
	}
	// Their input log is large, and no entity points to it any more.
	pin.Sweep(w.World)
}

func (t *Table[I]) outlivesOwner(e arche.Entity) bool {
	w := t.world
	// The markers are looked for by type, since to ask for their IDs would take room in a world that has no use for them.
	for _, id := range w.Ids(e) {
		switch info, _ := arche.ComponentInfo(w.World, id); info.Type {
		case reflect.TypeFor[OutlivesOwner]():
			return true
		case reflect.TypeFor[LeavesWithOwner]():
			return false
		}
	}
	// A level entity is not the player's to take away.
	return t.KeepEntities || w.Has(e, w.IDs.Key)
}

func (t *Table[I]) predictorsOf(e arche.Entity) *replication.Predictors {
	return (*replication.Predictors)(t.world.Get(e, t.predictors))
}

func (t *Table[I]) grant(player ecs.PlayerID, e arche.Entity) {
	t.announceGrant(player, e)
	predictors := ecs.Ensure[replication.Predictors](t.world.World, e)
	if t.world.OwnerOf(e) == player {
		predictors.OwnerWatches = false
	} else if !slices.Contains(predictors.Guests, player) {
		predictors.Guests = append(predictors.Guests, player)
		t.world.Keep(e, t.predictors)
	}
}

func (t *Table[I]) revoke(player ecs.PlayerID, e arche.Entity) {
	t.announceRevoke(player, e)
	t.nearby.remove(e, player)
	predictors := ecs.Ensure[replication.Predictors](t.world.World, e)
	predictors.OwnerWatches = predictors.OwnerWatches || t.world.OwnerOf(e) == player
	predictors.Guests = slices.DeleteFunc(predictors.Guests, func(guest ecs.PlayerID) bool { return guest == player })
}

// announceRevoke tells a player who predicts e that they are about to stop, so that it is not taken for a misprediction.
func (t *Table[I]) announceRevoke(player ecs.PlayerID, e arche.Entity) {
	id := t.world.Directory.ID(e)
	if session := t.sessions.Find(player); session != nil && session.Link().Peer != nil && id != 0 && t.Predicts(player, e) {
		session.Link().Peer.HandOver(id, t.causeOf(e))
	}
}

// announceGrant tells a player that they are about to predict a spawn, which they would take for one that they had missed.
func (t *Table[I]) announceGrant(player ecs.PlayerID, e arche.Entity) {
	if session := t.sessions.Find(player); session != nil && session.Link().Peer != nil && t.causeOf(e) != 0 && !t.Predicts(player, e) {
		session.Link().Peer.HandOver(t.world.Directory.ID(e), 0)
	}
}

// causeOf is nonzero for a spawn that a client may have predicted.
func (t *Table[I]) causeOf(e arche.Entity) uint32 {
	if origin := ecs.Get[ecs.Origin](t.world.World, e); origin != nil {
		return origin.Cause
	}
	return 0
}
