package prediction

import (
	"math"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// History is the component that holds an entity's predicted states. Entities that are corrected by rollback have it.
type History struct{ timeline *timeline }

// Has reports whether the entity's state at tick is held.
func (h History) Has(tick int64) bool {
	value, held := h.timeline.at(tick)
	return held && value.Shape != nil
}

// Blending is the component of a predicted entity that is corrected by blending. It keeps no past.
type Blending struct{ timeline *timeline }

// timeline is all that the predictor keeps about one entity.
type timeline struct {
	entity arche.Entity
	// provisional is the ID of a predicted spawn, cause its key, and bound whether the server has the entity.
	provisional ecs.NetID
	cause       uint32
	bound       bool
	born        int64
	// built is what the spawn's function added.
	built arche.Mask

	states []recorded
	blend  Blender
	// server is the state in the snapshot being reconciled, if it has the entity.
	server state.Value
	fresh  bool
	// seen and settled are the present before and after the last reconcile, if corrected.
	seen, settled state.Value
	corrected     bool

	view view
}

type recorded struct {
	tick int64
	// A value with no shape says that the entity was removed.
	state.Value
}

func (t *timeline) slot(tick int64) *recorded { return &t.states[tick%int64(len(t.states))] }

func (t *timeline) at(tick int64) (state.Value, bool) {
	if t == nil || tick < 0 || t.blend != nil || t.slot(tick).tick != tick {
		return state.Value{}, false
	}
	return t.slot(tick).Value, true
}

func (t *timeline) forget() {
	for i := range t.states {
		t.states[i].tick = -1
	}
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
		p.spare = append(p.spare, &timeline{})
	}
	t := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	*t = timeline{entity: e, blend: blend, fresh: true, states: t.states, seen: t.seen, settled: t.settled, view: t.view}
	t.view.clear()
	p.timelines = append(p.timelines, t)
	if blend != nil {
		ecs.Set(p.world.World, e, Blending{t})
		return t
	}
	if t.states == nil {
		t.states = make([]recorded, p.depth+1)
	}
	t.forget()
	ecs.Set(p.world.World, e, History{t})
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

// record notes every predicted entity's state at the present tick.
func (p *Predictor) record() {
	w, tick := p.world, p.tick.Number
	for _, t := range p.timelines {
		exists := w.Directory.Alive(t.entity)
		if exists && !p.viewed.Empty() {
			t.view.advance(p, t.entity)
		}
		if t.blend != nil {
			continue
		}
		slot := t.slot(tick)
		if slot.tick = tick; exists {
			p.reconciled.Load(&slot.Value, t.entity)
			continue
		}
		if before, _ := t.at(tick - 1); before.Shape != nil && !w.Alive(t.entity) {
			p.Stats.DirectRemovals++
		}
		slot.Shape = nil
		t.view.clear()
	}
}

// At returns e's component as it was predicted for tick.
func At[T any](p *Predictor, e arche.Entity, tick int64) (T, bool) {
	value, _ := p.timelineOf(e).at(tick)
	return state.Read[T](p.world, value)
}

// Correction returns e's component just before and just after the last reconcile. It reports false if that changed nothing.
func Correction[T any](p *Predictor, e arche.Entity) (seen, settled T, corrected bool) {
	t := p.timelineOf(e)
	if t == nil || !t.corrected {
		return seen, settled, false
	}
	seen, hadBefore := state.Read[T](p.world, t.seen)
	settled, hasNow := state.Read[T](p.world, t.settled)
	return seen, settled, hadBefore && hasNow
}

// Moved returns how far the last reconcile moved e, as a distance over the float fields of T.
func Moved[T any](p *Predictor, e arche.Entity) float64 {
	t, c := p.timelineOf(e), state.ComponentOf[T](p.world)
	if t == nil || c == nil || !t.corrected {
		return 0
	}
	seen, hadBefore := t.seen.Piece(c)
	settled, hasNow := t.settled.Piece(c)
	sum := 0.0
	for i := 0; hadBefore && hasNow && i < len(c.Fields); i++ {
		if f := &c.Fields[i]; isFloat(f) {
			gap := gapOf(f, f.Float(seen.Fixed[i], layout.Exact), f.Float(settled.Fixed[i], layout.Exact))
			sum += gap * gap
		}
	}
	return math.Sqrt(sum)
}
