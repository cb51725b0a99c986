package prediction

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// Mismatch is one entity that a snapshot disagrees about.
type Mismatch struct {
	Tick   int64
	Entity arche.Entity
	// Differences have the predicted value first, then the server's.
	Differences []layout.Difference
}

// Reconcile compares a snapshot with the history, and rolls back if they disagree.
func (p *Predictor) Reconcile(snapshot *replication.Snapshot) {
	at, present, first := snapshot.Tick, p.tick.Number, !p.started
	p.confirmEvents(snapshot.Events)
	rollsBack := p.enlist(snapshot) || len(p.blends) == 0
	held := !first && at <= present && at >= max(p.oldest, present-p.depth)
	agreed := held && p.agrees(at)
	p.drop(func(t *timeline) bool { return p.isOver(t, at) })
	p.storeSentOnly()

	if first || at > present || present-at >= p.inputDepth {
		// There are no inputs to get from the server's tick to ours, so we start again from there.
		p.started, present = true, at
	}
	if agreed || !rollsBack {
		p.tick.Number = present
		p.inputs.Restored()
		p.schedule.Rebuild()
	} else {
		p.rollBack(at, present)
	}
	p.blendAll(present - at)
	p.markSimulated()
	p.cancelEvents(at)
	if !first {
		p.count(rollsBack, held, agreed)
	}
}

func (p *Predictor) count(rollsBack, held, agreed bool) {
	p.Stats.Snapshots++
	switch {
	case !rollsBack:
	case agreed:
		p.Stats.Confirmed++
	case held:
		p.Stats.Mispredictions++
	default:
		p.Stats.LostHistory++
	}
}

// enlist pairs each timeline with the server's state, and reports whether any is corrected by rollback.
func (p *Predictor) enlist(snapshot *replication.Snapshot) (rollsBack bool) {
	for _, t := range p.timelines {
		t.server, t.fresh, t.corrected = state.Value{}, false, false
		rollsBack = rollsBack || t.blend == nil
	}
	for _, predicted := range snapshot.Predicted {
		// The game's Disappear hook may have removed it. The next snapshot puts it back.
		if !p.world.Alive(predicted.Entity) {
			continue
		}
		t, blend := p.timelineOf(predicted.Entity), p.blenderOf(predicted.Value)
		if t != nil && t.blend != blend {
			p.world.Toggle(t.entity, p.history, false)
			p.world.Toggle(t.entity, p.blending, false)
			t = nil
		}
		if t == nil {
			t = p.follow(predicted.Entity, blend)
		}
		t.server, t.bound = predicted.Value, true
		rollsBack = rollsBack || blend == nil
	}
	return rollsBack
}

func (p *Predictor) agrees(tick int64) bool {
	agreed := true
	for _, t := range p.timelines {
		predicted, _ := t.at(tick)
		if t.blend != nil || p.reconciled.Agree(predicted, t.server) {
			continue
		}
		if agreed = false; p.OnMismatch == nil {
			break
		}
		p.OnMismatch(Mismatch{Tick: tick, Entity: t.entity, Differences: p.differences(predicted, t.server)})
	}
	return agreed
}

func (p *Predictor) differences(predicted, server state.Value) []layout.Difference {
	switch {
	case predicted.Shape == nil:
		return []layout.Difference{{Field: "(entity)", A: "absent", B: "present"}}
	case server.Shape == nil:
		return []layout.Difference{{Field: "(entity)", A: "present", B: "absent"}}
	}
	return p.reconciled.Differences(predicted, server)
}

// isOver reports whether there is nothing left to predict of t, given a snapshot at tick.
func (p *Predictor) isOver(t *timeline, tick int64) bool {
	if t.server.Shape != nil {
		return false
	}
	predicted, _ := t.at(tick)
	return t.bound || !p.world.Alive(t.entity) || t.born <= tick && predicted.Shape == nil
}

// storeSentOnly applies what is sent but not predicted.
func (p *Predictor) storeSentOnly() {
	for _, t := range p.timelines {
		if t.server.Shape != nil && p.world.Directory.Alive(t.entity) {
			p.sentOnly.Store(t.entity, t.server)
		}
	}
}

// rollBack returns to the server's state at a tick, and simulates from there to the present.
func (p *Predictor) rollBack(from, present int64) {
	w := p.world
	p.tick.Resimulating = true
	for _, t := range p.timelines {
		if t.corrected = t.blend == nil && !t.fresh && w.Directory.Alive(t.entity); t.corrected {
			p.reconciled.Load(&t.seen, t.entity)
			t.view.beforeRollback(p)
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
		if t.corrected = t.corrected && w.Directory.Alive(t.entity); t.corrected {
			p.reconciled.Load(&t.settled, t.entity)
			t.view.afterRollback(p)
		}
	}
	p.schedule.Rebuild()
}

func (p *Predictor) restore(tick int64) {
	w := p.world
	p.tick.Number, p.oldest = tick, tick
	for _, t := range p.timelines {
		if t.blend != nil || !w.Alive(t.entity) {
			continue
		}
		t.view.forgetTicks()
		if !t.bound {
			t.born = -1
			t.forget()
			p.hide(t.entity)
			continue
		}
		w.Toggle(t.entity, w.IDs.Removed, false)
		w.Everything.Store(t.entity, t.server)
	}
	p.inputs.Restored()
	p.inputs.Rewind()
	p.markSimulated()
	p.schedule.Rebuild()
	p.record()
}
