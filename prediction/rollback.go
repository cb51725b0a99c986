package prediction

import (
	"cmp"
	"slices"

	arche "github.com/mlange-42/arche/ecs"
)

// rollBack returns to the server's state at a tick, and simulates from there to the present.
func (p *Predictor) rollBack(from, present int64) {
	w, hasViews := p.world, !p.viewed.Empty()
	p.tick.Resimulating = true
	p.history.saveBeforeRollback(p.now())
	p.history.resimulatedTo = present
	for i := 0; hasViews && i < len(p.tracked); i++ {
		if t := p.tracked[i]; t.blend == nil {
			t.view.beforeRollback(p)
			t.view.forgetTicks()
		}
	}
	p.restore(from)
	for p.now() < present || !w.Timeline.EndsNetTick(p.tick) {
		p.resimulateTick()
	}
	p.tick.Resimulating = false

	// A predicted spawn that the resimulation did not repeat was mispredicted, unless its action still waits for a tick.
	if len(p.unmatchedSpawns) > 0 {
		lastAction := p.progress().action
		p.untrack(func(t *trackedEntity) bool { return !t.onServer && t.isUndone && t.spawnedAt.action <= lastAction })
	}
	p.noteCorrections(from)
	for i := 0; hasViews && i < len(p.tracked); i++ {
		t := p.tracked[i]
		if t.blend != nil || !w.Directory.Alive(t.entity) {
			continue
		}
		// A teleport that ended elsewhere than predicted is not smoothed either.
		if t.onServer && w.TeleportsOf(t.entity) != t.previousServerMarkers.teleports {
			t.view.snap()
		}
		t.view.afterRollback(p, t.isNew)
	}
	p.schedule.Rebuild()
}

func (p *Predictor) restore(tick int64) {
	w := p.world
	p.restoredTick = tick
	w.Timeline.MoveTo(p.tick, tick)
	p.undoStructure()
	w.Everything.StoreAll(p.restoreEntities, p.restoreValues)
	p.undoTouches()
	p.inputs.Restored()
	p.inputs.Rewind()
	p.markSimulated()
	p.schedule.Rebuild()
	p.record()
}

// undoStructure hides the predicted spawns and brings back the predicted removals. It comes before any value is
// restored, so that references to them resolve.
func (p *Predictor) undoStructure() {
	w := p.world
	p.history.filter = arche.All(p.historyID, w.IDs.Removed)
	if len(p.unmatchedSpawns) == 0 && len(w.Matches(&p.history.filter)) == 0 {
		return
	}
	for _, t := range p.tracked {
		switch {
		case t.blend != nil || !w.Alive(t.entity):
		case !t.onServer:
			t.isUndone = true
			p.history.clearRow(t.row)
			p.hide(t.entity)
		case w.HasUnchecked(t.entity, w.IDs.Removed):
			w.Remove(t.entity, w.IDs.Removed)
			w.Everything.Store(t.entity, t.server)
			w.Directory.ExpireKeys()
		}
	}
}

// putOffRollback returns since which tick a rollback waits, or zero if it is to happen now. It waits for the server to work off more
// of the client's actions, since it would otherwise undo, in front of the player, those that it has no ticks for.
func (p *Predictor) putOffRollback(from, present int64) (since int64) {
	const longestSeconds = 2
	since = cmp.Or(p.owesRollbackSince, from)
	if p.actionsFit == nil || p.actionsFit(from, present) || from-since >= longestSeconds*int64(p.world.TickRate) || p.mustRestore(from, present) {
		return 0
	}
	return since
}

// mustRestore reports whether the world would not hang together without a rollback to a tick.
func (p *Predictor) mustRestore(from, present int64) bool {
	if !p.started || p.isRetimed || from > present || present-from >= p.inputDepth || len(p.touches.contested) > 0 {
		return true
	}
	resources := p.resourceEntity()
	return slices.ContainsFunc(p.tracked, func(t *trackedEntity) bool {
		if t.entity == resources && p.hasStateToCompare(t) {
			// The replicated resources have just been stored, and the reconciled ones may have to match them.
			predicted, _ := t.stateAt(from)
			return !p.reconciled.Agree(predicted, t.server)
		}
		return t.isNew && t.provisionalID == 0
	})
}
