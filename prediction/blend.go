package prediction

import (
	"math"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// Context is what an advance function may know of the world beyond its state, such as the current that it stands in.
type Context struct {
	// World may be locked. Other components of Entity that the function changes must be marked as blended.
	World  *arche.World
	Entity arche.Entity
	// Projecting is true while a snapshot is carried forward. Commands and events are then thrown away.
	Projecting bool
}

// Blend corrects entities that have the component S by dead reckoning, with no history and no resimulation.
//
// Internal: games do not need this. Use archenet.Blend.
type Blend[S, I any] struct {
	// Advance moves the state on by dt seconds, at most one tick. It runs on both sides.
	Advance func(state *S, input I, dt float32, context Context)
	// Fraction is the share of the gap that each snapshot closes. It is clamped to 0..1.
	Fraction float64
	// Snap, if set, says when the gap is too large to ease.
	Snap func(seen, projected S) bool
}

// Blender is a [Blend] bound to one world. It is the system that advances the entities each tick.
//
// Internal: games do not need this.
type Blender interface {
	ecs.System
	// State is the component that makes an entity blended.
	State() *state.Component
	project(e arche.Entity, age time.Duration)
	snaps(seen, projected state.Value) bool
	fraction() float64
}

// Bind returns the blend's system for a world in which S is marked.
func (b Blend[S, I]) Bind(w *state.World) Blender {
	component := state.ComponentOf[S](w)
	return &blendSystem[S, I]{
		Blend: b, world: w, component: component, tick: arche.GetResource[ecs.Tick](w.World),
		input: arche.ComponentID[I](w.World), moving: arche.All(component.ID, w.IDs.Simulated),
	}
}

type blendSystem[S, I any] struct {
	Blend[S, I]
	world     *state.World
	component *state.Component
	tick      *ecs.Tick
	input     arche.ID
	moving    arche.Mask
}

func (a *blendSystem[S, I]) Initialize(*arche.World) {}
func (a *blendSystem[S, I]) Finalize(*arche.World)   {}
func (a *blendSystem[S, I]) State() *state.Component { return a.component }

// SystemName is what findings call the system.
func (a *blendSystem[S, I]) SystemName() string { return "Advance of " + a.component.Name }

func (a *blendSystem[S, I]) Update(w *arche.World) {
	for query := w.Query(&a.moving); query.Next(); {
		a.step(query.Entity(), a.tick.Delta, false)
	}
}

func (a *blendSystem[S, I]) step(e arche.Entity, dt float32, projecting bool) {
	var input I
	if held := (*I)(a.world.GetUnchecked(e, a.input)); held != nil {
		input = *held
	}
	if s := (*S)(a.world.GetUnchecked(e, a.component.ID)); s != nil {
		a.Advance(s, input, dt, Context{World: a.world.World, Entity: e, Projecting: projecting})
	}
}

func (a *blendSystem[S, I]) project(e arche.Entity, age time.Duration) {
	for ; age >= a.tick.Length; age -= a.tick.Length {
		a.step(e, a.tick.Delta, true)
	}
	if age > 0 {
		a.step(e, float32(age.Seconds()), true)
	}
}

func (a *blendSystem[S, I]) snaps(seen, projected state.Value) bool {
	if a.Snap == nil {
		return false
	}
	before, _ := state.Read[S](a.world, seen)
	after, _ := state.Read[S](a.world, projected)
	return a.Snap(before, after)
}

func (a *blendSystem[S, I]) fraction() float64 {
	if !(a.Fraction > 0) {
		return 0
	}
	return min(1, a.Fraction)
}

func (p *Predictor) blenderOf(v state.Value) Blender {
	for _, b := range p.blends {
		if v.Shape.Set.Has(b.State().Index) {
			return b
		}
	}
	return nil
}

// structure is what commands can change of a blended entity.
type structure struct {
	shape     *state.Shape
	teleports uint8
}

// noteStructure reports whether t's structure has changed since the last call.
func (p *Predictor) noteStructure(t *trackedEntity) (changed bool) {
	mask, before := p.world.Mask(t.entity), t.structure
	t.structure = structure{p.reconciled.ShapeOf(&mask), p.world.TeleportsOf(t.entity)}
	return t.structure != before
}

// blendAll corrects each blended entity toward the server's state at a tick, and reports whether there was any.
func (p *Predictor) blendAll(tick int64) (blended bool) {
	if p.allRestorable() {
		return false
	}
	isSettled := p.isSettled(p.progress())
	for _, t := range p.tracked {
		if t.blend == nil || !p.world.Alive(t.entity) {
			continue
		}
		local := snapMarkers{p.world.TeleportsOf(t.entity), p.world.HasUnchecked(t.entity, p.world.IDs.Frozen)}
		urgent := t.isNew || t.serverMarkers != local && t.serverMarkers != t.previousServerMarkers || t.serverMarkers.frozen && local.frozen
		// Blending toward a snapshot from before a press or a command would undo its effect.
		tooOld := !isSettled && p.world.HasUnchecked(t.entity, p.world.IDs.Mine) || tick < t.structureChangedAt && t.structureChangedAt <= p.now()
		if urgent || !tooOld {
			p.reconciled.Load(&t.beforeCorrection, t.entity)
			if !t.isNew {
				t.lastCorrection.snapshotTick = tick
			}
			p.blendOne(t, p.tick.Number-p.world.Timeline.TickAt(tick), t.isNew || t.serverMarkers.frozen || t.serverMarkers != local)
			blended = true
		}
	}
	return blended
}

// blendOne projects the server's state forward by its age in ticks, and closes a share of the gap to it. If snap is set,
// it closes the whole gap.
func (p *Predictor) blendOne(t *trackedEntity, age int64, snap bool) {
	p.reconciled.Store(t.entity, t.server)
	if !t.serverMarkers.frozen {
		p.project(t, time.Duration(age)*p.tick.Length)
	}
	p.reconciled.Load(&t.afterCorrection, t.entity)
	snap = snap || t.blend.snaps(t.beforeCorrection, t.afterCorrection)
	if snap {
		t.view.forgetTicks()
	} else {
		p.closeGap(t, t.blend.fraction())
	}
	t.blended = !t.isNew
	if t.blended {
		p.Stats.Blends++
	}
	p.noteStructure(t)
	t.structureChangedAt = 0
	p.viewed.Load(&t.view.current, t.entity)
	if t.isNew && !p.viewed.Empty() {
		t.view.afterRollback(p, true)
	}
}

func (p *Predictor) project(t *trackedEntity, age time.Duration) {
	p.inputs.Hold()
	t.blend.project(t.entity, age)
	ecs.Discard(p.commands)
	ecs.TakeEmitted(p.commands)
}

// closeGap moves t.afterCorrection, which holds the projection, back toward t.beforeCorrection, and stores it.
func (p *Predictor) closeGap(t *trackedEntity, fraction float64) {
	// Keep the weight below 1, so that Mix takes the fields that it cannot blend from the projection.
	back := min(1-fraction, math.Nextafter(1, 0))
	for piece := range t.afterCorrection.Pieces() {
		if seen, found := t.beforeCorrection.Piece(piece.Component); found && piece.Blended {
			n := len(piece.Layout.Fields())
			piece.Layout.Mix(piece.Fixed[:n], piece.Fixed[:n], seen.Fixed[:n], back)
		}
	}
	p.reconciled.Store(t.entity, t.afterCorrection)
}

// Project returns what from becomes after age, under the input held now, as the blended entity e. A negative age counts
// as zero. It reports false if e is not blended by S. The world is left as it was.
//
// Internal: games do not need this. Use archenet.Project.
func Project[S any](p *Predictor, e arche.Entity, from S, age time.Duration) (S, bool) {
	t := p.trackingOf(e)
	if t == nil || t.blend == nil || t.blend.State() != state.ComponentOf[S](p.world) || !ecs.Has[S](p.world.World, e) {
		return from, false
	}
	var saved, projected state.Value
	p.reconciled.Load(&saved, e)
	ecs.Set(p.world.World, e, from)
	p.project(t, age)
	p.reconciled.Load(&projected, e)
	p.reconciled.Store(e, saved)
	return state.Read[S](p.world, projected)
}
