package prediction

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// History is the component that holds an entity's predicted states. Entities that are corrected by rollback have it.
type History struct {
	tracked *trackedEntity
	// row is a copy of tracked.row, which saves following the pointer on every tick.
	row int32
}

// Has reports whether the entity's state at tick is held.
func (h History) Has(tick int64) bool {
	_, held := h.tracked.stateAfter(tick)
	return held
}

// Blending is the component of a predicted entity that is corrected by blending. Such an entity has no history.
//
// Internal: games do not need this. Use archenet.Blend.
type Blending struct{ tracked *trackedEntity }

// trackedEntity is all that the predictor keeps about one entity.
type trackedEntity struct {
	entity arche.Entity
	// server is the state in the snapshot being reconciled, if it has the entity.
	server state.Value
	blend  Blender
	// serverMarkers are from the snapshot being reconciled, and previousServerMarkers from the one before.
	serverMarkers, previousServerMarkers snapMarkers
	// onServer is whether the server has the entity, under id. isNew is whether its prediction starts with this snapshot.
	onServer, isNew bool
	// handedOver is whether this snapshot starts or ends its prediction because the server asked for that.
	handedOver bool
	// blended is whether the last reconcile blended it, and removedDirectly whether the game has removed it without Commands.
	blended, removedDirectly bool
	id                       ecs.NetID
	// row is the entity's place in each frame of the history.
	history *historyBuffer
	row     int32

	// These describe a predicted spawn: the ID that it has until the server gives it one, the cause that matches it with the
	// server's entity, when it was spawned, and the components that its build function added. isUndone is true if a
	// rollback has undone the spawn.
	provisionalID ecs.NetID
	cause         uint32
	spawnedAt     progress
	built         arche.Mask
	isUndone      bool

	// structure is a blended entity's, as last noted. structureChangedAt is the first tick since its last blend on which a
	// command changed that, or zero.
	structure          structure
	structureChangedAt int64

	// beforeCorrection and afterCorrection are the entity's state at the present tick, on each side of the last correction.
	beforeCorrection, afterCorrection state.Value
	lastCorrection                    correction
	view                              smoothedView
}

// snapMarkers is the part of a state whose change makes the entity snap to its new place, with no smoothing.
type snapMarkers struct {
	teleports uint8
	frozen    bool
}

func (p *Predictor) snapMarkersOf(v state.Value) snapMarkers {
	return snapMarkers{uint8(p.world.TeleportsIn(v)), v.Shape.Set.Has(p.frozen.Index)}
}

// stateAt returns the state at a tick, valid until the next call for any entity. It reports false if the entity did not
// exist then, or the history no longer has that tick.
func (t *trackedEntity) stateAt(tick int64) (state.Value, bool) {
	if t == nil {
		return state.Value{}, false
	}
	lastRead := &t.history.lastRead
	t.history.read(lastRead, t.row, tick)
	return *lastRead, lastRead.Shape != nil
}

// stateAfter is stateAt for one of the game's ticks. Of those that share a network tick, the history has only the last.
func (t *trackedEntity) stateAfter(tick int64) (state.Value, bool) {
	if t == nil {
		return state.Value{}, false
	}
	netTick := t.history.timeline.NetTickOf(tick)
	if t.history.timeline.TickAt(netTick) != tick {
		return state.Value{}, false
	}
	return t.stateAt(netTick)
}

// trackingOf returns nil if e is not predicted.
func (p *Predictor) trackingOf(e arche.Entity) *trackedEntity {
	if !p.world.Alive(e) {
		return nil
	}
	if h := (*History)(p.world.GetUnchecked(e, p.historyID)); h != nil {
		return h.tracked
	}
	if b := (*Blending)(p.world.GetUnchecked(e, p.blendingID)); b != nil {
		return b.tracked
	}
	return nil
}

// track starts to predict e.
func (p *Predictor) track(e arche.Entity, blend Blender) *trackedEntity {
	if len(p.spare) == 0 {
		p.spare = append(p.spare, &trackedEntity{row: p.history.rowCount})
		p.history.rowCount++
	}
	t := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	*t = trackedEntity{entity: e, blend: blend, isNew: true, history: &p.history, row: t.row, beforeCorrection: t.beforeCorrection, afterCorrection: t.afterCorrection, lastCorrection: t.lastCorrection, view: t.view}
	t.lastCorrection.clear()
	t.view.clear()
	p.history.clearRow(t.row)
	p.tracked = append(p.tracked, t)
	if blend != nil {
		ecs.Set(p.world.World, e, Blending{t})
	} else {
		ecs.Set(p.world.World, e, History{t, t.row})
	}
	return t
}

// untrack stops predicting the entities for which done is true, and removes those that the server does not have.
func (p *Predictor) untrack(done func(*trackedEntity) bool) {
	w, kept := p.world, p.tracked[:0]
	for _, t := range p.tracked {
		if !done(t) {
			kept = append(kept, t)
			continue
		}
		w.Directory.Forget(t.provisionalID)
		if !t.onServer {
			delete(p.unmatchedSpawns, t.cause)
			p.roster.Remove(t.entity)
		} else if p.trackingOf(t.entity) == t {
			for _, id := range [...]arche.ID{p.historyID, p.blendingID, w.IDs.Simulated} {
				w.Toggle(t.entity, id, false)
			}
		}
		p.spare = append(p.spare, t)
	}
	p.tracked = kept
}

// At returns e's component as it was predicted for tick.
//
// Internal: games do not need this. Use archenet.PredictedValue.
func At[T any](p *Predictor, e arche.Entity, tick int64) (T, bool) {
	value, _ := p.trackingOf(e).stateAfter(tick)
	return state.Read[T](p.world, value)
}
