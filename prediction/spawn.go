package prediction

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// authority carries out a client's commands as predictions, which a rollback can undo.
type authority struct{ *Predictor }

func (a authority) Controls(e arche.Entity) bool {
	return a.trackingOf(e) != nil || a.touches.opened[thing{entity: e}]
}

func (a authority) Remove(e arche.Entity) {
	// With no rollback to undo it, a blended entity waits for the server.
	if t := a.trackingOf(e); t == nil || t.blend == nil {
		a.hide(e)
	}
}

func (a authority) Spawn(spawn ecs.Spawn) {
	w, source := a.world, a.trackingOf(spawn.Source)
	if spawn.Cause == 0 || source == nil && spawn.Actor == 0 || source != nil && source.blend != nil {
		return
	}
	t := a.unmatchedSpawns[spawn.Cause]
	switch {
	case t == nil && slices.ContainsFunc(a.receivedSpawns, func(arrived receivedSpawn) bool { return arrived.cause == spawn.Cause }):
		return
	case t == nil:
		e := w.NewEntity(w.IDs.Networked)
		t = a.track(e, nil)
		a.lastProvisionalID++
		t.provisionalID, t.cause = a.lastProvisionalID, spawn.Cause
		a.unmatchedSpawns[spawn.Cause] = t
		w.Directory.Bind(t.provisionalID, e)
		a.roster.Add(e)
	case !w.Alive(t.entity):
		return
	default:
		a.resetSpawn(t)
	}
	e := t.entity
	t.spawnedAt, t.isUndone = a.progress(), false
	ecs.Set(w.World, e, ecs.Origin{Cause: spawn.Cause})
	if !spawn.Unowned && w.Alive(spawn.Source) && w.OwnerOf(spawn.Source) != 0 {
		ecs.Set(w.World, e, ecs.Owner{Player: w.OwnerOf(spawn.Source)})
		w.Toggle(e, w.IDs.Mine, w.Has(spawn.Source, w.IDs.Mine))
	}
	w.Toggle(e, w.IDs.Simulated, true)
	before := w.Mask(e)
	spawn.Build(e)
	if w.Alive(e) {
		after := w.Mask(e)
		t.built = after.Xor(&before)
	}
}

// resetSpawn removes what a spawn's build function added, so that it can run again on the same entity. Components that
// the game has added since are kept.
func (p *Predictor) resetSpawn(t *trackedEntity) {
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

// maxReceivedSpawns bounds the list while no snapshot of the predicted entities arrives to empty it.
const maxReceivedSpawns = 4096

// receivedSpawn is a spawn that has come from the server. Its packet can overtake the one with the predicted entities,
// and a rollback to a snapshot from before the spawn must not spawn it again.
type receivedSpawn struct {
	cause uint32
	// receivedAt is the client's tick when it came. The server spawned it before that.
	receivedAt int64
}

func (p *Predictor) expireReceivedSpawns(tick int64) {
	p.receivedSpawns = slices.DeleteFunc(p.receivedSpawns, func(a receivedSpawn) bool { return a.receivedAt <= tick })
}

// matchSpawn gives the server's new entity the handle of the predicted spawn with the same cause.
func (p *Predictor) matchSpawn(cause uint32) arche.Entity {
	if p.started && cause != 0 && len(p.receivedSpawns) < maxReceivedSpawns {
		p.receivedSpawns = append(p.receivedSpawns, receivedSpawn{cause, p.now()})
	}
	t := p.unmatchedSpawns[cause]
	if t == nil || !p.world.Alive(t.entity) {
		return p.takeReleased(cause)
	}
	delete(p.unmatchedSpawns, cause)
	t.onServer = true
	return t.entity
}
