package ownership

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// TendFamilies is the system that has each child follow its parent: out of the world, and in who predicts it.
func (t *Table[I]) TendFamilies(*arche.World) {
	w := t.world
	t.RemoveOrphans(nil)
	t.children = w.Family.AppendAllChildren(t.children[:0])
	for _, e := range t.children {
		if name := w.Family.CutExcess(e); name != "" && t.sim.Log.IsFirst("cycle of "+name) {
			t.sim.Log.Error("a cycle of parents is refused, as is too long a line of them, and one entity has lost its parent", "relation", name, "entity", w.Directory.ID(e))
		}
	}
	for e := range t.following {
		if !w.Alive(e) || w.Family.Parent(e).IsZero() {
			delete(t.following, e)
			t.predictLike(e, arche.Entity{})
		}
	}
	for _, e := range t.children {
		if root := w.Family.Root(e); root != e && w.HasUnchecked(e, w.IDs.Networked) {
			t.following[e] = true
			t.predictLike(e, root)
		}
	}
}

// RemoveOrphans is the system that removes each child whose parent the game has removed at once.
func (t *Table[I]) RemoveOrphans(*arche.World) {
	w := t.world
	for {
		t.children = w.Family.AppendAllChildren(t.children[:0])
		var orphans []arche.Entity
		for _, e := range t.children {
			if !w.Alive(w.Family.Parent(e)) {
				orphans = append(orphans, e)
			}
		}
		if len(orphans) == 0 {
			return
		}
		for i := 0; i < len(orphans); i++ {
			// The game's listener may have removed it along with another.
			if e := orphans[i]; w.Alive(e) {
				orphans = w.Family.AppendChildren(orphans, e)
				w.RemoveEntity(e)
			}
		}
	}
}

// predictLike has exactly those predict e who predict root, and may see e. With a zero root, that is e's owner alone.
func (t *Table[I]) predictLike(e, root arche.Entity) {
	w := t.world
	if !w.Alive(e) {
		return
	}
	mask := w.Mask(e)
	isPredictable, _ := t.mayPredict(&mask)
	t.candidates = t.appendOwnerAndGuests(t.candidates[:0], e)
	if !root.IsZero() {
		t.candidates = t.appendOwnerAndGuests(t.candidates, root)
	}
	for _, player := range t.candidates {
		should := isPredictable && (root.IsZero() && player == w.OwnerOf(e) || !root.IsZero() && t.Predicts(player, root))
		should = should && (player == w.OwnerOf(e) || !t.isHidden(player, e))
		switch {
		case player == 0 || should == t.Predicts(player, e):
		case should:
			t.grant(player, e)
		default:
			t.revoke(player, e)
		}
	}
}

func (t *Table[I]) appendOwnerAndGuests(players []ecs.PlayerID, e arche.Entity) []ecs.PlayerID {
	if predictors := t.predictorsOf(e); predictors != nil {
		players = append(players, predictors.Guests...)
	}
	return append(players, t.world.OwnerOf(e))
}
