package prediction

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// History is the component that holds an entity's predicted states. Entities that are corrected by rollback have it.
type History struct {
	timeline *timeline
	// row is the timeline's, at hand for recording.
	row int32
}

// Has reports whether the entity's state at tick is held.
func (h History) Has(tick int64) bool {
	_, held := h.timeline.at(tick)
	return held
}

// Blending is the component of a predicted entity that is corrected by blending. It keeps no past.
type Blending struct{ timeline *timeline }

// timeline is all that the predictor keeps about one entity.
type timeline struct {
	entity arche.Entity
	// server is the state in the snapshot being reconciled, if it has the entity.
	server state.Value
	blend  Blender
	// cuts are those of this snapshot, and earlierCuts those of the one before.
	cuts, earlierCuts cuts
	// bound is whether the server has the entity, as id. fresh is whether this snapshot is the first to have it predicted.
	bound, fresh bool
	// handedOver is whether this snapshot starts or ends its prediction because the server chose so.
	handedOver bool
	// blended is whether the last reconcile blended it, and lost whether the game has removed it directly.
	blended, lost bool
	id            ecs.NetID
	// row is the entity's place in each frame of the past.
	past *past
	row  int32

	// provisional is the ID of a predicted spawn, cause its key, born its tick, and built what its function added.
	provisional ecs.NetID
	cause       uint32
	born        int64
	built       arche.Mask
	// after is the newest press that had been simulated by then.
	after uint32

	// structure is a blended entity's as last noted, and restructured the first tick since
	// its last blend on which a command changed that.
	structure    structure
	restructured int64

	// seen and settled are the present before and after the last correction.
	seen, settled  state.Value
	lastCorrection correction
	view           view
}

// cuts is the part of a state that is never eased.
type cuts struct {
	teleports uint8
	frozen    bool
}

func (p *Predictor) cutsOf(v state.Value) cuts {
	return cuts{uint8(p.world.TeleportsIn(v)), v.Shape.Set.Has(p.frozen.Index)}
}

// at returns the state at a tick, valid until the next call on any timeline.
// It reports false if the entity did not exist then, or the tick is not held.
func (t *timeline) at(tick int64) (state.Value, bool) {
	if t == nil {
		return state.Value{}, false
	}
	recalled := &t.past.recalled
	t.past.read(recalled, t.row, tick)
	return *recalled, recalled.Shape != nil
}

func (p *Predictor) timelineOf(e arche.Entity) *timeline {
	if !p.world.Alive(e) {
		return nil
	}
	if h := (*History)(p.world.GetUnchecked(e, p.history)); h != nil {
		return h.timeline
	}
	if b := (*Blending)(p.world.GetUnchecked(e, p.blending)); b != nil {
		return b.timeline
	}
	return nil
}

// follow starts to predict e.
func (p *Predictor) follow(e arche.Entity, blend Blender) *timeline {
	if len(p.spare) == 0 {
		p.spare = append(p.spare, &timeline{row: p.past.width})
		p.past.width++
	}
	t := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	*t = timeline{entity: e, blend: blend, fresh: true, past: &p.past, row: t.row, seen: t.seen, settled: t.settled, lastCorrection: t.lastCorrection, view: t.view}
	t.lastCorrection.clear()
	t.view.clear()
	p.past.forget(t.row)
	p.timelines = append(p.timelines, t)
	if blend != nil {
		ecs.Set(p.world.World, e, Blending{t})
	} else {
		ecs.Set(p.world.World, e, History{t, t.row})
	}
	return t
}

// drop stops predicting the timelines that done accepts. An entity that the server does not have is removed.
func (p *Predictor) drop(done func(*timeline) bool) {
	w, kept := p.world, p.timelines[:0]
	for _, t := range p.timelines {
		if !done(t) {
			kept = append(kept, t)
			continue
		}
		if w.Directory.Forget(t.provisional); !t.bound {
			delete(p.spawned, t.cause)
			p.roster.Remove(t.entity)
		} else if p.timelineOf(t.entity) == t {
			for _, id := range [...]arche.ID{p.history, p.blending, w.IDs.Simulated} {
				w.Toggle(t.entity, id, false)
			}
		}
		p.spare = append(p.spare, t)
	}
	p.timelines = kept
}

// At returns e's component as it was predicted for tick.
func At[T any](p *Predictor, e arche.Entity, tick int64) (T, bool) {
	value, _ := p.timelineOf(e).at(tick)
	return state.Read[T](p.world, value)
}
