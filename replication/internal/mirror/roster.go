package mirror

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
)

// Roster tells the game about each networked entity of a client exactly twice: when it appears, and when it goes.
type Roster struct {
	// Appear and Disappear run with the world unlocked. The entity is still alive in Disappear.
	Appear, Disappear func(e arche.Entity)

	world   *state.World
	waiting []arche.Entity
	// announced has the entities that have appeared, each at arche's index of it.
	announced []arche.Entity
}

// usualEntities is room for the entities of most games, so that walking into a crowd does not allocate.
const usualEntities = 512

// NewRoster returns an empty roster.
func NewRoster(world *state.World) *Roster {
	return &Roster{world: world, announced: make([]arche.Entity, usualEntities), waiting: make([]arche.Entity, 0, usualEntities)}
}

// Add notes a new entity for the next [Roster.Announce].
func (r *Roster) Add(e arche.Entity) { r.waiting = append(r.waiting, e) }

// Announce runs Appear for the new entities. One whose removal is already predicted waits until it is back.
func (r *Roster) Announce() {
	w, kept := r.world, 0
	// A hook finds every new entity with its views, even those that are not to be drawn yet.
	for _, e := range r.waiting {
		if w.Alive(e) {
			w.SyncViewsOf(e)
		}
	}
	for i := 0; i < len(r.waiting); i++ {
		switch e := r.waiting[i]; {
		case !w.Alive(e) || w.HasUnchecked(e, w.IDs.Globals) || !w.HasUnchecked(e, w.IDs.Networked):
		case w.HasUnchecked(e, w.IDs.Removed):
			r.waiting[kept] = e
			kept++
		default:
			r.announced = grown(r.announced, int(e.ID())+1)
			r.announced[e.ID()] = e
			if r.Appear != nil {
				r.Appear(e)
			}
		}
	}
	r.waiting = r.waiting[:kept]
}

// Retire runs Disappear for e, if it has appeared and is alive.
func (r *Roster) Retire(e arche.Entity) {
	if int(e.ID()) >= len(r.announced) || r.announced[e.ID()] != e {
		return
	}
	r.announced[e.ID()] = arche.Entity{}
	if r.Disappear != nil && r.world.Alive(e) {
		r.Disappear(e)
	}
}

// Remove retires e and removes it from the world.
func (r *Roster) Remove(e arche.Entity) {
	r.Retire(e)
	if r.world.Alive(e) {
		r.world.RemoveEntity(e)
	}
}
