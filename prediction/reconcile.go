package prediction

import (
	"cmp"
	"slices"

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
	rollsBack := p.enlist(snapshot) || len(p.blends) == 0
	p.markHandovers(snapshot)
	p.confirmEvents(snapshot.Events)
	outcome := lostHistory
	if !first && at <= present && at >= max(p.oldest, present-p.depth) {
		outcome = p.compare(at)
	}
	if !first {
		p.count(outcome)
	}
	if !p.allEnlisted() {
		p.drop(func(t *timeline) bool { return p.isOver(t, at) })
	}
	p.past.rolledBack = rollsBack && outcome != confirmed
	p.storeSentOnly()

	if first || at > present || present-at >= p.inputDepth {
		// There are no inputs to get from the server's tick to ours, so we start again from there.
		if p.stepped {
			p.Stats.Restarts++
		}
		p.started, p.stepped, present = true, false, at
		p.undoEvents(true)
	} else if p.past.rolledBack {
		p.undoEvents(false)
	}
	if p.past.rolledBack {
		p.rollBack(at, present)
	} else {
		p.tick.Number = present
		p.inputs.Restored()
		p.schedule.Rebuild()
	}
	blended := p.blendAll(at)
	if p.markSimulated(); blended {
		p.schedule.Rebuild()
	}
	p.cancelEvents(at)
	p.forgetArrivals(at)
	p.expireReleased(at)
}

// outcome is what a snapshot says of the prediction.
type outcome uint8

const (
	confirmed outcome = iota
	handedOver
	mispredicted
	lostHistory
)

func (p *Predictor) count(result outcome) {
	p.Stats.Snapshots++
	if !slices.ContainsFunc(p.timelines, p.hasStateToCompare) {
		return
	}
	switch result {
	case confirmed:
		p.Stats.Confirmed++
	case handedOver:
		p.Stats.Handovers++
	case mispredicted:
		p.Stats.Mispredictions++
	case lostHistory:
		p.Stats.LostHistory++
	}
}

// hasStateToCompare is false for a blended entity, and for the carrier of resources none of which is reconciled.
func (p *Predictor) hasStateToCompare(t *timeline) bool {
	if t.blend != nil || t.server.Shape == nil || !p.world.Alive(t.entity) || !p.world.HasUnchecked(t.entity, p.world.IDs.Globals) {
		return t.blend == nil
	}
	return slices.ContainsFunc(t.server.Shape.Parts, func(part state.Part) bool { return part.Reconciled })
}

// enlist pairs each timeline with the server's state, and reports whether any is corrected by rollback.
func (p *Predictor) enlist(snapshot *replication.Snapshot) (rollsBack bool) {
	h := &p.past
	same := p.enlistSame(snapshot.Predicted)
	if rollsBack = same > 0; same == len(p.timelines) && same == len(snapshot.Predicted) {
		return rollsBack
	}
	for _, t := range p.timelines[same:] {
		t.server.Shape, t.fresh, t.blended, t.handedOver = nil, false, false, false
		rollsBack = rollsBack || t.blend == nil
	}
	for _, predicted := range snapshot.Predicted[same:] {
		// The game's Disappear hook may have removed it. The next snapshot puts it back.
		if !p.world.Alive(predicted.Entity) {
			continue
		}
		t, blend := p.timelineOf(predicted.Entity), p.blenderOf(predicted.Value)
		switchesModel := t != nil && t.blend != blend
		if switchesModel {
			p.world.Toggle(t.entity, p.history, false)
			p.world.Toggle(t.entity, p.blending, false)
			t = nil
		}
		if t == nil {
			t = p.follow(predicted.Entity, blend)
			t.handedOver = !switchesModel && p.isGranted(predicted)
			t.view.takeOver(p, t.entity)
		}
		t.earlierCuts, t.cuts = t.cuts, p.cutsOf(predicted.Value)
		if t.id == 0 {
			t.earlierCuts = t.cuts
		}
		if t.id == 0 && t.provisional != 0 {
			p.events.rename(t.provisional, predicted.ID)
		}
		t.server, t.bound, t.id = predicted.Value, true, predicted.ID
		if blend == nil {
			h.entities, h.values, rollsBack = append(h.entities, t.entity), append(h.values, t.server), true
		}
	}
	// In the snapshot's order, with the spawns that have no ID last, the next snapshot finds them in place.
	slices.SortStableFunc(p.timelines[same:], func(a, b *timeline) int { return cmp.Compare(a.id-1, b.id-1) })
	return rollsBack
}

// enlistSame is enlist with no lookups, for the leading entities that are in the timelines' order and shaped as before.
// It returns how many those are.
func (p *Predictor) enlistSame(all []replication.Predicted) (n int) {
	h, world, most := &p.past, p.world.World, min(len(all), len(p.timelines))
	entities, values := slices.Grow(h.entities[:0], most)[:most], slices.Grow(h.values[:0], most)[:most]
	for ; n < most; n++ {
		t, predicted := p.timelines[n], &all[n]
		if t.entity != predicted.Entity || t.server.Shape != predicted.Value.Shape || t.blend != nil || !world.Alive(t.entity) {
			break
		}
		t.server.Words, t.fresh, t.handedOver, t.earlierCuts = predicted.Value.Words, false, false, t.cuts
		if predicted.Value.Shape.Set.Has(p.teleports.Index) {
			t.cuts = p.cutsOf(predicted.Value)
		}
		entities[n], values[n] = t.entity, predicted.Value
	}
	h.entities, h.values = entities[:n], values[:n]
	return n
}

// allEnlisted reports whether the snapshot has every predicted entity, and all roll back: the common case, with nothing to sort out.
func (p *Predictor) allEnlisted() bool { return len(p.past.entities) == len(p.timelines) }

// compare checks the server's state at a tick against the history. This is where a misprediction is detected.
func (p *Predictor) compare(tick int64) outcome {
	result := confirmed
	for _, t := range p.timelines {
		predicted, _ := t.at(tick)
		switch {
		case t.blend != nil || p.reconciled.Agree(predicted, t.server):
		case t.handedOver:
			result = max(result, handedOver)
		case p.OnMismatch == nil:
			return mispredicted
		default:
			result = mispredicted
			p.OnMismatch(Mismatch{Tick: tick, Entity: t.entity, Differences: p.differences(predicted, t.server)})
		}
	}
	return result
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
	if !p.world.Alive(t.entity) {
		// If the server still has it, it was the game that removed it.
		if !t.bound || !p.world.Directory.Entity(t.id).IsZero() {
			p.countDirectRemoval(t)
		}
		return true
	}
	// A spawn that has come and gone may yet come again, while the server has not had its press.
	_, existed := t.at(tick)
	_, settled := p.inputs.Progress()
	return t.bound || t.born <= tick && !existed && t.after <= settled
}

// storeSentOnly applies what is sent but not predicted, except where a rollback is about to.
func (p *Predictor) storeSentOnly() {
	if p.past.rolledBack && len(p.blends) == 0 {
		return
	}
	for _, t := range p.timelines {
		if t.server.Shape != nil && p.world.Directory.Alive(t.entity) {
			p.sentOnly.Store(t.entity, t.server)
		}
	}
}
