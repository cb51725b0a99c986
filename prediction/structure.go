package prediction

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// authority carries out a client's commands as predictions, which a rollback can undo.
type authority struct{ *Predictor }

func (a authority) Controls(e arche.Entity) bool { return a.timelineOf(e) != nil }

func (a authority) Remove(e arche.Entity) {
	// With no rollback to undo it, a blended entity waits for the server.
	if a.timelineOf(e).blend == nil {
		a.hide(e)
	}
}

func (a authority) Spawn(spawn ecs.Spawn) {
	w, source := a.world, a.timelineOf(spawn.Source)
	if spawn.Cause == 0 || source == nil || source.blend != nil {
		return
	}
	t := a.spawned[spawn.Cause]
	switch {
	case t == nil && slices.ContainsFunc(a.past.arrivals, func(arrived arrival) bool { return arrived.cause == spawn.Cause }):
		return
	case t == nil:
		e := w.NewEntity(w.IDs.Networked)
		t = a.follow(e, nil)
		a.provisional++
		t.provisional, t.cause, a.spawned[spawn.Cause] = a.provisional, spawn.Cause, t
		w.Directory.Bind(t.provisional, e)
		a.roster.Add(e)
	case !w.Alive(t.entity):
		return
	default:
		a.unbuild(t)
	}
	e := t.entity
	t.born = a.tick.Number
	t.after, _ = a.inputs.Progress()
	ecs.Set(w.World, e, ecs.Origin{Cause: spawn.Cause})
	if owner := w.OwnerOf(spawn.Source); owner != 0 {
		ecs.Set(w.World, e, ecs.Owner{Player: owner})
	}
	w.Toggle(e, w.IDs.Mine, w.Has(spawn.Source, w.IDs.Mine))
	w.Toggle(e, w.IDs.Simulated, true)
	before := w.Mask(e)
	if spawn.Build(e); w.Alive(e) {
		after := w.Mask(e)
		t.built = after.Xor(&before)
	}
}

// unbuild readies a spawn's handle for its function to run again. What the game added since stays.
func (p *Predictor) unbuild(t *timeline) {
	w := p.world
	p.hide(t.entity)
	w.Remove(t.entity, w.IDs.Removed)
	if mask := w.Mask(t.entity); mask.ContainsAny(&t.built) {
		for _, id := range w.Ids(t.entity) {
			if t.built.Get(id) {
				w.Remove(t.entity, id)
			}
		}
	}
}

// hide is a predicted removal. The handle and the game's local components stay, in case it is undone.
func (p *Predictor) hide(e arche.Entity) {
	w := p.world
	w.Everything.Strip(e)
	w.Toggle(e, w.IDs.Simulated, false)
	w.Toggle(e, w.IDs.Mine, false)
	w.Toggle(e, w.IDs.Removed, true)
}

// maxArrivals bounds the arrivals that are kept while no private section comes.
const maxArrivals = 4096

// arrival is a spawn that has come from the server. A chunk can overtake the private section, and a rollback to a
// snapshot from before it must not spawn it again.
type arrival struct {
	cause uint32
	// until is a tick that it certainly came before.
	until int64
}

func (p *Predictor) forgetArrivals(tick int64) {
	p.past.arrivals = slices.DeleteFunc(p.past.arrivals, func(a arrival) bool { return a.until <= tick })
}

// match gives the server's new entity the handle of the predicted spawn with the same cause.
func (p *Predictor) match(cause uint32) arche.Entity {
	if p.started && cause != 0 && len(p.past.arrivals) < maxArrivals {
		p.past.arrivals = append(p.past.arrivals, arrival{cause, p.tick.Number})
	}
	t := p.spawned[cause]
	if t == nil || !p.world.Alive(t.entity) {
		return p.takeReleased(cause)
	}
	delete(p.spawned, cause)
	t.bound = true
	return t.entity
}
