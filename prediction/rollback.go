package prediction

import arche "github.com/mlange-42/arche/ecs"

// rollBack returns to the server's state at a tick, and simulates from there to the present.
func (p *Predictor) rollBack(from, present int64) {
	w, drawn := p.world, !p.viewed.Empty()
	p.tick.Resimulating = true
	p.past.setAside(p.tick.Number)
	p.past.until = present
	for i := 0; drawn && i < len(p.timelines); i++ {
		if t := p.timelines[i]; t.blend == nil {
			t.view.beforeRollback(p)
			t.view.forgetTicks()
		}
	}
	p.restore(from)
	for p.tick.Number < present {
		p.resimulateTick()
	}
	p.tick.Resimulating = false

	// A predicted spawn that did not happen again was a mistake.
	if len(p.spawned) > 0 {
		p.drop(func(t *timeline) bool { return !t.bound && t.born < 0 })
	}
	p.noteCorrections(from)
	for i := 0; drawn && i < len(p.timelines); i++ {
		t := p.timelines[i]
		if t.blend != nil || !w.Directory.Alive(t.entity) {
			continue
		}
		// A teleport that went elsewhere than predicted is a cut too.
		if t.bound && w.TeleportsOf(t.entity) != t.earlierCuts.teleports {
			t.view.cut()
		}
		t.view.afterRollback(p)
	}
	p.schedule.Rebuild()
}

func (p *Predictor) restore(tick int64) {
	w := p.world
	p.tick.Number, p.oldest = tick, tick
	p.undoStructure()
	w.Everything.StoreAll(p.past.entities, p.past.values)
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
	p.past.filter = arche.All(p.history, w.IDs.Removed)
	if len(p.spawned) == 0 && len(w.Matches(&p.past.filter)) == 0 {
		return
	}
	for _, t := range p.timelines {
		switch {
		case t.blend != nil || !w.Alive(t.entity):
		case !t.bound:
			t.born = -1
			p.past.forget(t.row)
			p.hide(t.entity)
		case w.HasUnchecked(t.entity, w.IDs.Removed):
			w.Remove(t.entity, w.IDs.Removed)
			w.Everything.Store(t.entity, t.server)
			w.Directory.ExpireKeys()
		}
	}
}
