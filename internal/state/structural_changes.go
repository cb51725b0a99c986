package state

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/pin"
)

// These methods shadow arche's, so that no row that archenet moves can lose a pointer. See package pin.

// Add is arche's Add.
func (w *World) Add(e arche.Entity, ids ...arche.ID) {
	defer pin.Before(w.World, e).Release()
	w.World.Add(e, ids...)
}

// Remove is arche's Remove.
func (w *World) Remove(e arche.Entity, ids ...arche.ID) {
	defer pin.Before(w.World, e).Release()
	w.World.Remove(e, ids...)
}

// Exchange is arche's Exchange.
func (w *World) Exchange(e arche.Entity, add, remove []arche.ID) {
	defer pin.Before(w.World, e).Release()
	w.World.Exchange(e, add, remove)
}

// RemoveEntity is arche's RemoveEntity.
func (w *World) RemoveEntity(e arche.Entity) { pin.RemoveEntity(w.World, e) }

// Relations is arche's Relations.
func (w *World) Relations() Relations { return Relations{w.World.Relations(), w.World} }

// Relations is arche's, with a Set that is safe for pointers.
type Relations struct {
	*arche.Relations
	world *arche.World
}

// Set retargets a relation.
func (r Relations) Set(e arche.Entity, id arche.ID, target arche.Entity) {
	defer pin.Before(r.world, e).Release()
	r.Relations.Set(e, id, target)
}

// Keep protects what one of archenet's own components points to from the game's plain arche calls. See [pin.Keep].
func (w *World) Keep(e arche.Entity, id arche.ID) { pin.Keep(w.World, e, id) }
