package prediction

// rollBack returns to the server's state at a tick, and simulates from there to the present.
func (p *Predictor) rollBack(from, present int64) {
	w, drawn := p.world, !p.viewed.Empty()
	p.tick.Resimulating = true
	p.past.setAside(p.tick.Number)
	p.past.until = present
	for _, t := range p.timelines {
		if t.corrected = t.blend == nil && !t.fresh; drawn && t.blend == nil {
			t.view.beforeRollback(p)
			t.view.forgetTicks()
		}
	}
	p.restore(from)
	for p.tick.Number < present {
		p.Stats.ResimulatedTicks++
		p.simulate()
	}
	p.tick.Resimulating = false

	// A predicted spawn that did not happen again was a mistake.
	p.drop(func(t *timeline) bool { return !t.bound && t.born < 0 })
	for _, t := range p.timelines {
		if !drawn || t.blend != nil || !w.Directory.Alive(t.entity) {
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
	// Every entity is back before any value is, so that references to it resolve.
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
	for _, t := range p.timelines {
		if t.blend == nil && t.bound && w.Alive(t.entity) {
			w.Everything.Store(t.entity, t.server)
		}
	}
	p.inputs.Restored()
	p.inputs.Rewind()
	p.markSimulated()
	p.schedule.Rebuild()
	p.record()
}
