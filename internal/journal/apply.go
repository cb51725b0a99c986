package journal

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// Applier puts recorded entities into a world.
type Applier struct {
	World *state.World
	// Bind gives a new entity its recorded ID, and Remove takes one out.
	Bind   func(id ecs.NetID, e arche.Entity)
	Remove func(id ecs.NetID, e arche.Entity)
}

// Apply carries out a patch. A recorded entity with a key takes the place of the level's own.
func (a Applier) Apply(patch List) {
	w := a.World
	w.Directory.ExpireKeys()
	w.ExpireMemos()
	for _, entity := range patch {
		switch e := w.Directory.Entity(entity.ID); {
		case entity.Shape == nil && !e.IsZero():
			a.Remove(entity.ID, e)
		case entity.Shape != nil && e.IsZero():
			a.Bind(entity.ID, a.create(entity.Value))
		}
	}
	// Every entity exists before any value is stored, so that references resolve.
	for _, entity := range patch {
		if e := w.Directory.Entity(entity.ID); entity.Shape != nil && !e.IsZero() {
			w.Everything.Store(e, entity.Value)
		}
	}
}

func (a Applier) create(value state.Value) arche.Entity {
	w := a.World
	if piece, found := value.Piece(state.ComponentOf[ecs.Key](w)); found {
		if e := w.Directory.Keyed(uint32(piece.Fixed[0])); w.Alive(e) && w.Directory.ID(e) == 0 {
			w.Toggle(e, w.IDs.Networked, true)
			return e
		}
	}
	return w.NewEntity(w.IDs.Networked)
}

// DropNetworked removes the networked entities. Those with a key stay, as the level's own.
func DropNetworked(w *state.World) {
	networked := arche.All(w.IDs.Networked)
	for _, e := range w.Matches(&networked) {
		w.Directory.Forget(w.Directory.ID(e))
		if w.Has(e, w.IDs.Key) {
			w.Toggle(e, w.IDs.Networked, false)
		} else {
			w.RemoveEntity(e)
		}
	}
}
