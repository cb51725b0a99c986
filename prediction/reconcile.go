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
//
// Internal: games do not need this. Use archenet.Misprediction.
type Mismatch struct {
	Tick   int64
	Entity arche.Entity
	// Differences have the predicted value first, then the server's.
	Differences []layout.Difference
	// IsTouch is true if it is about a touch, whose differences name no value.
	IsTouch bool
}

// Reconcile compares a snapshot with the history, and rolls back if they disagree.
func (p *Predictor) Reconcile(snapshot *replication.Snapshot) {
	snapshotTick, present, first := snapshot.Tick, p.now(), !p.started
	anyHasHistory := p.pairWithSnapshot(snapshot)
	hadTouches := len(p.touches.pending)+len(p.touches.contested) > 0
	rollsBack := anyHasHistory || len(p.blends) == 0 || hadTouches
	p.markHandovers(snapshot)
	p.confirmEvents(snapshot)
	p.checkTouches(snapshot)
	outcome := lostHistory
	if p.isRetimed {
		// A change of speed is no misprediction either.
		outcome, present = handedOver, max(snapshotTick, min(present, p.latest))
	} else if !first && snapshotTick <= present && snapshotTick >= max(p.restoredTick, present-p.depth) {
		outcome = p.compare(snapshotTick)
	}
	if !first {
		p.countOutcome(outcome, hadTouches)
	}
	if !p.allRestorable() {
		p.untrack(func(t *trackedEntity) bool { return p.shouldUntrack(t, snapshotTick) })
	}
	p.history.rolledBack = false
	if rollsBack && (outcome != confirmed || p.owesRollbackSince != 0) {
		p.owesRollbackSince = p.putOffRollback(snapshotTick, present)
		p.history.rolledBack = p.owesRollbackSince == 0
	}
	p.isRetimed, p.touches.contested = false, nil
	p.storeUnreconciled()

	if first || snapshotTick > present || present-snapshotTick >= p.inputDepth {
		// There are no inputs to get from the server's tick to ours, so we start again from there.
		if p.stepped {
			p.Stats.Restarts++
		}
		p.started, p.stepped = true, false
		present = snapshotTick
		p.undoEvents(true)
	} else if p.history.rolledBack {
		p.undoEvents(false)
	}
	if p.history.rolledBack {
		p.rollBack(snapshotTick, present)
	} else {
		p.world.Timeline.MoveTo(p.tick, present)
		p.layTouches()
		p.inputs.Restored()
		p.schedule.Rebuild()
	}
	blended := p.blendAll(snapshotTick)
	p.markSimulated()
	if blended {
		p.schedule.Rebuild()
	}
	p.cancelEvents(snapshot)
	p.expireReceivedSpawns(snapshotTick)
	p.expireReleased(snapshotTick)
}

// outcome is what a snapshot says of the prediction.
type outcome uint8

const (
	confirmed outcome = iota
	handedOver
	mispredicted
	lostHistory
)

func (p *Predictor) countOutcome(result outcome, hadTouches bool) {
	p.Stats.Snapshots++
	if !hadTouches && !slices.ContainsFunc(p.tracked, p.hasStateToCompare) {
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

// hasStateToCompare is false for a blended entity, and for the entity that holds the resources if none is reconciled.
func (p *Predictor) hasStateToCompare(t *trackedEntity) bool {
	if t.blend != nil || t.server.Shape == nil || !p.world.Alive(t.entity) || !p.world.HasUnchecked(t.entity, p.world.IDs.Globals) {
		return t.blend == nil
	}
	return slices.ContainsFunc(t.server.Shape.Parts, func(part state.Part) bool { return part.Reconciled })
}

// pairWithSnapshot gives each tracked entity its state in the snapshot, and starts to track the new ones. It reports
// whether any is corrected by rollback.
func (p *Predictor) pairWithSnapshot(snapshot *replication.Snapshot) (rollsBack bool) {
	same := p.pairUnchanged(snapshot.Predicted)
	rollsBack = same > 0
	if same == len(p.tracked) && same == len(snapshot.Predicted) {
		return rollsBack
	}
	for _, t := range p.tracked[same:] {
		t.server.Shape, t.isNew, t.blended, t.handedOver = nil, false, false, false
		rollsBack = rollsBack || t.blend == nil
	}
	for _, predicted := range snapshot.Predicted[same:] {
		// The game's Disappear hook may have removed it. The next snapshot puts it back.
		if !p.world.Alive(predicted.Entity) {
			continue
		}
		t, blend := p.trackingOf(predicted.Entity), p.blenderOf(predicted.Value)
		switchesModel := t != nil && t.blend != blend
		if switchesModel {
			p.world.Toggle(t.entity, p.historyID, false)
			p.world.Toggle(t.entity, p.blendingID, false)
			t = nil
		}
		if t == nil {
			t = p.track(predicted.Entity, blend)
			t.handedOver = !switchesModel && p.isGranted(predicted)
			t.view.startFromWatched(p, t.entity)
		}
		t.previousServerMarkers, t.serverMarkers = t.serverMarkers, p.snapMarkersOf(predicted.Value)
		if t.id == 0 {
			t.previousServerMarkers = t.serverMarkers
		}
		if t.id == 0 && t.provisionalID != 0 {
			p.events.replaceSource(t.provisionalID, predicted.ID)
		}
		t.server, t.onServer, t.id = predicted.Value, true, predicted.ID
		if blend == nil {
			p.restoreEntities = append(p.restoreEntities, t.entity)
			p.restoreValues = append(p.restoreValues, t.server)
			rollsBack = true
		}
	}
	// Sort by ID, as snapshots are, so that the next one takes the fast path. Subtracting 1 wraps ID zero round to the end.
	slices.SortStableFunc(p.tracked[same:], func(a, b *trackedEntity) int { return cmp.Compare(a.id-1, b.id-1) })
	return rollsBack
}

// pairUnchanged is the fast path of pairWithSnapshot. It pairs entities by position, for as long as the snapshot has
// them in the tracked order and with the same components as before. It returns how many it paired.
func (p *Predictor) pairUnchanged(all []replication.Predicted) (n int) {
	world, most := p.world.World, min(len(all), len(p.tracked))
	entities, values := slices.Grow(p.restoreEntities[:0], most)[:most], slices.Grow(p.restoreValues[:0], most)[:most]
	for ; n < most; n++ {
		t, predicted := p.tracked[n], &all[n]
		if t.entity != predicted.Entity || t.server.Shape != predicted.Value.Shape || t.blend != nil || !world.Alive(t.entity) {
			break
		}
		t.server.Words = predicted.Value.Words
		t.isNew, t.handedOver = false, false
		t.previousServerMarkers = t.serverMarkers
		if predicted.Value.Shape.Set.Has(p.teleports.Index) {
			t.serverMarkers = p.snapMarkersOf(predicted.Value)
		}
		entities[n], values[n] = t.entity, predicted.Value
	}
	p.restoreEntities, p.restoreValues = entities[:n], values[:n]
	return n
}

// allRestorable reports whether every predicted entity is in the snapshot and is corrected by rollback. That is the
// common case, with nothing to untrack or blend.
func (p *Predictor) allRestorable() bool { return len(p.restoreEntities) == len(p.tracked) }

// compare checks the server's state at a tick against the history. This is where a misprediction is detected.
func (p *Predictor) compare(tick int64) outcome {

	result := confirmed
	if len(p.touches.contested) > 0 {
		result = mispredicted
		if p.OnMismatch != nil {
			p.reportContested(tick)
		}
	}
	for _, t := range p.tracked {
		predicted, _ := t.stateAt(tick)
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

// shouldUntrack reports whether the prediction of t ends, given a snapshot at tick.
func (p *Predictor) shouldUntrack(t *trackedEntity, tick int64) bool {
	if t.server.Shape != nil {
		return false
	}
	if !p.world.Alive(t.entity) {
		// If the server still has it, it was the game that removed it.
		if !t.onServer || !p.world.Directory.Entity(t.id).IsZero() {
			p.countDirectRemoval(t)
		}
		return true
	}
	// Keep a spawn that was predicted and then removed until the server has applied its press or its action: a rollback may
	// spawn it again.
	_, existed := t.stateAt(tick)
	return t.onServer || !existed && p.hasPassed(t.spawnedAt, tick)
}

// storeUnreconciled applies the server's components that are not reconciled, unless a rollback is about to.
func (p *Predictor) storeUnreconciled() {
	if p.history.rolledBack && len(p.blends) == 0 {
		return
	}
	for _, t := range p.tracked {
		if t.server.Shape != nil && p.world.Directory.Alive(t.entity) {
			p.unreconciled.Store(t.entity, t.server)
		}
	}
}
