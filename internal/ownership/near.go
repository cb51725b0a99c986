package ownership

import (
	"cmp"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// Near is the rule that has each player predict what is near them.
type Near struct {
	// Placed matches the networked entities that Locate can place.
	Placed arche.Mask
	Locate func(e arche.Entity) (place [3]float32, ok bool)
	// A grant is made within Radius of one of a player's foci, and ends beyond Radius + Hysteresis.
	Radius, Hysteresis float32
}

// focus is a place that a player's radius is taken from.
type focus struct {
	place  [3]float32
	player ecs.PlayerID
}

// GrantNear is the system that applies the rule, on the ticks that have a snapshot. It runs before [Table.Review].
func (t *Table[I]) GrantNear(*arche.World) {
	w := t.world
	if t.Near == nil || !t.sessions.IsSnapshotTick() {
		return
	}
	t.findFoci()
	for e, players := range t.nearby {
		if !w.Alive(e) || len(players) == 0 || t.following[e] {
			delete(t.nearby, e)
		} else if mask := w.Mask(e); !mask.Contains(&t.Near.Placed) {
			t.grantTo(e, nil)
		}
	}
	for _, e := range w.Matches(&t.Near.Placed) {
		mask := w.Mask(e)
		if mask.Contains(&t.predictedByAll) {
			delete(t.nearby, e)
		} else if w.Family.Root(e) == e {
			t.grantTo(e, t.playersNear(e, &mask))
		}
	}
}

// findFoci lists, in order of x, the places of what each player owns, and of their focus.
func (t *Table[I]) findFoci() {
	w := t.world
	t.foci = t.foci[:0]
	add := func(player ecs.PlayerID, e arche.Entity) {
		if place, ok := t.Near.Locate(w.Family.Root(e)); ok {
			t.foci = append(t.foci, focus{place, player})
		}
	}
	for _, session := range t.sessions.All {
		if !session.Spectator && w.Alive(session.Focus()) {
			add(session.ID, session.Focus())
		}
	}
	for _, e := range w.Matches(&t.owned) {
		if session := t.sessions.Find(w.OwnerOf(e)); session != nil {
			add(session.ID, e)
		}
	}
	slices.SortFunc(t.foci, func(a, b focus) int { return cmp.Compare(a.place[0], b.place[0]) })
}

// playersNear returns the players whom the rule would have predict e. The slice is scratch.
func (t *Table[I]) playersNear(e arche.Entity, mask *arche.Mask) []ecs.PlayerID {
	near := t.candidates[:0]
	if !mask.ContainsAny(&t.rolledBack) && !mask.ContainsAny(&t.blended) {
		return near
	}
	place, _ := t.Near.Locate(e)
	reach := t.Near.Radius + t.Near.Hysteresis
	first, _ := slices.BinarySearchFunc(t.foci, place[0]-reach, func(f focus, x float32) int { return cmp.Compare(f.place[0], x) })
	for _, f := range t.foci[first:] {
		x, y, z := f.place[0]-place[0], f.place[1]-place[1], f.place[2]-place[2]
		if x > reach {
			break
		}
		squared := x*x + y*y + z*z
		isNear := squared <= t.Near.Radius*t.Near.Radius || squared <= reach*reach && slices.Contains(t.nearby[e], f.player)
		if isNear && !slices.Contains(near, f.player) && t.mayBeGuest(f.player, e, mask) {
			near = append(near, f.player)
		}
	}
	t.candidates = near
	return near
}

func (t *Table[I]) mayBeGuest(player ecs.PlayerID, e arche.Entity, mask *arche.Mask) bool {
	if t.world.OwnerOf(e) == player || slices.Contains(t.refused[e], player) || t.isHidden(player, e) {
		return false
	}
	if mask.ContainsAny(&t.ownerOnly) || t.blendMistake(mask) != noBlendMistake {
		t.reportRefusal(mask)
		return false
	}
	return true
}

// grantTo makes and ends the rule's grants of e. It leaves alone those that the game has made.
func (t *Table[I]) grantTo(e arche.Entity, near []ecs.PlayerID) {
	for _, player := range slices.Backward(t.nearby[e]) {
		if !slices.Contains(near, player) {
			t.endNearGrant(player, e)
		}
	}
	for _, player := range near {
		if !t.Predicts(player, e) {
			t.grant(player, e)
			t.nearby.add(e, player)
		}
	}
}

func (t *Table[I]) endNearGrant(player ecs.PlayerID, e arche.Entity) {
	t.nearby.remove(e, player)
	if t.world.OwnerOf(e) != player {
		t.revoke(player, e)
	} else if predictors := t.predictorsOf(e); predictors != nil {
		predictors.Guests = slices.DeleteFunc(predictors.Guests, func(guest ecs.PlayerID) bool { return guest == player })
	}
}
