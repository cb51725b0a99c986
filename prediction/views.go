package prediction

import (
	"cmp"
	"math"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// smoothedView is what a predicted entity needs to be drawn: its last two ticks, and the offsets that hide its
// corrections while they decay. The simulation never reads it.
type smoothedView struct {
	previous, current state.Value
	// teleports is the count as last drawn. The offsets hold for as long as it stays the same.
	teleports uint64
	// components has one for each of the world's viewed components.
	components []componentView
}

// componentView is one component of a smoothedView.
type componentView struct {
	// shown is whether the entity has the component, and continuous whether it had it before, with no snap between.
	shown, continuous bool
	words             []uint64
	// interpolated is each float between the last two ticks, and offset is added to it for drawing. beforeRollback is a copy
	// of interpolated from just before a rollback.
	interpolated, offset, beforeRollback []float64
}

func (v *smoothedView) forgetTicks() { v.previous.Shape, v.current.Shape = nil, nil }

// snap forgets what was drawn, so that the next frame is not smoothed from there.
func (v *smoothedView) snap() {
	for i := range v.components {
		v.components[i].shown = false
	}
}

func (v *smoothedView) clear() {
	v.forgetTicks()
	v.snap()
}

func (v *smoothedView) recordTick(p *Predictor, e arche.Entity) {
	v.previous, v.current = v.current, v.previous
	p.viewed.Load(&v.current, e)
}

// component returns the view of the world's i-th viewed component, and allocates it on first use.
func (v *smoothedView) component(p *Predictor, i int) *componentView {
	if v.components == nil {
		v.components = make([]componentView, len(p.world.Viewed))
	}
	view := &v.components[i]
	if view.words == nil {
		n := len(p.world.Viewed[i].Fields)
		floats := make([]float64, 3*n)
		view.words, view.interpolated, view.offset, view.beforeRollback = make([]uint64, n), floats[:n], floats[n:2*n], floats[2*n:]
	}
	return view
}

// interpolate sets each component to the state between the last two ticks.
func (v *smoothedView) interpolate(p *Predictor) {
	teleports := p.world.TeleportsIn(v.current)
	if teleports != v.teleports {
		v.teleports = teleports
		v.snap()
	}
	slides := p.world.TeleportsIn(v.previous) == teleports
	for i, c := range p.world.Viewed {
		now, found := v.current.Piece(c)
		if !found {
			if v.components != nil {
				v.components[i].shown, v.components[i].continuous = false, false
			}
			continue
		}
		view := v.component(p, i)
		if before, had := v.previous.Piece(c); had && slides && c.Interpolate {
			p.world.MixWords(i, view.words, before.Fixed, now.Fixed, p.tickFraction)
		} else {
			copy(view.words, now.Fixed)
		}
		view.readFloats(c.Fields)
	}
}

// readFloats decodes the floats in words into interpolated.
func (view *componentView) readFloats(fields []layout.Field) {
	view.continuous, view.shown = view.shown, true
	if !view.continuous {
		clear(view.offset)
	}
	for i := 0; i < len(fields); i++ {
		if f := &fields[i]; f.Quaternion == 1 {
			view.readQuaternion(f, i)
			i += 3
		} else if f.IsFloat() {
			view.interpolated[i] = f.Float(view.words[i], layout.Exact)
		}
	}
}

// readQuaternion keeps to the sign last drawn: q and −q are one rotation, but an offset suits only one of them.
func (view *componentView) readQuaternion(f *layout.Field, at int) {
	var q [4]float64
	dot := 0.0
	for i := range q {
		q[i] = f.Float(view.words[at+i], layout.Exact)
		dot += q[i] * view.interpolated[at+i]
	}
	for i := range q {
		view.interpolated[at+i] = q[i]
		if view.continuous && dot < 0 {
			view.interpolated[at+i] = -q[i]
		}
	}
}

// startFromWatched starts from the views that e had while it was watched, so that it eases from there to its prediction.
func (v *smoothedView) startFromWatched(p *Predictor, e arche.Entity) {
	w := p.world
	v.teleports = uint64(w.TeleportsOf(e))
	for i, c := range w.Viewed {
		if shown := w.GetUnchecked(e, c.ViewID); shown != nil && c.Reconciled {
			view := v.component(p, i)
			c.Layout.Load(view.words, shown, layout.Exact, w.Context)
			view.readFloats(c.Fields)
			copy(view.beforeRollback, view.interpolated)
		}
	}
}

func (v *smoothedView) beforeRollback(p *Predictor) {
	if v.current.Shape != nil {
		v.interpolate(p)
	}
	for i := range v.components {
		copy(v.components[i].beforeRollback, v.components[i].interpolated)
	}
}

// afterRollback adds to the offsets what the rollback would have made the view jump.
// A component without Smooth shows that at once, unless the entity has just been handed over.
func (v *smoothedView) afterRollback(p *Predictor, isHandover bool) {
	if v.current.Shape == nil {
		return
	}
	v.interpolate(p)
	for i := range v.components {
		view, c := &v.components[i], p.world.Viewed[i]
		if !view.continuous || !c.Smooth && !isHandover {
			continue
		}
		sum := 0.0
		for j := range c.Fields {
			if f := &c.Fields[j]; f.IsFloat() {
				view.offset[j] += f.Gap(view.beforeRollback[j], view.interpolated[j])
				sum += view.offset[j] * view.offset[j]
			}
		}
		if c.SnapBeyond > 0 && sum > c.SnapBeyond*c.SnapBeyond {
			clear(view.offset)
		}
	}
}

// handoverHalfLife is how fast a component without Smooth eases from where it was watched to its prediction.
const handoverHalfLife = 80 * time.Millisecond

// syncViews gives each predicted entity a view for each viewed component that it has, and no other.
func (p *Predictor) syncViews() {
	if len(p.world.Viewed) == 0 || p.world.IsLocked() {
		return
	}
	for _, t := range p.tracked {
		if p.world.Alive(t.entity) {
			p.world.SyncViewsOf(t.entity)
		}
	}
}

// Draw sets the views of predicted entities to a share of the way from the previous tick to the present one,
// and decays their correction offsets by the time elapsed.
func (p *Predictor) Draw(between float64, elapsed time.Duration) {
	w := p.world
	p.tickFraction = between
	p.syncViews()
	ledger := drawn.LedgerOf(w.World, p.ledgerID)
	for _, t := range p.tracked {
		v := &t.view
		if v.current.Shape == nil || !w.Directory.Alive(t.entity) {
			continue
		}
		v.interpolate(p)
		for i := range v.components {
			switch view, c := &v.components[i], w.Viewed[i]; {
			case !view.shown:
			case c.Reconciled:
				view.applyOffset(c, elapsed)
				w.Show(t.entity, c, view.words)
			case w.HasUnchecked(t.entity, c.ID) && w.HasUnchecked(t.entity, c.ViewID):
				w.CopyToView(t.entity, c)
			}
		}
		if ledger != nil {
			ledger[t.entity] = drawn.Claim{Predicted: true, Tick: float64(p.now()-1) + between, Ease: v.ease(t)}
		}
	}
}

// DrawTouches has the views of watched entities show what has been touched. Call it after they have been interpolated.
//
// Internal: games do not need this.
func (p *Predictor) DrawTouches(viewTick float64) {
	if len(p.touches.pending)+len(p.touches.drawn) > 0 {
		p.drawTouches(viewTick, drawn.LedgerOf(p.world.World, p.ledgerID))
	}
}

// ease says why the views of t are off its predicted path, if they are.
func (v *smoothedView) ease(t *trackedEntity) drawn.Ease {
	isOffset := func(view componentView) bool {
		return slices.ContainsFunc(view.offset, func(o float64) bool { return o != 0 })
	}
	if t.blend != nil || slices.ContainsFunc(v.components, isOffset) {
		return drawn.Correction
	}
	return drawn.NotEased
}

func (view *componentView) applyOffset(c *state.Component, elapsed time.Duration) {
	const negligible = 1e-7
	if !slices.ContainsFunc(view.offset, func(o float64) bool { return math.Abs(o) > negligible }) {
		clear(view.offset)
		return
	}
	keep := math.Exp2(-elapsed.Seconds() / cmp.Or(c.HalfLife, handoverHalfLife).Seconds())
	for i := range view.offset {
		view.offset[i] *= keep
	}
	scale := 1.0
	for i := range c.Fields {
		f := &c.Fields[i]
		if f.Quaternion == 0 {
			scale = 1
		} else if f.Quaternion == 1 {
			sum := 0.0
			for j := i; j < i+4; j++ {
				sum += (view.interpolated[j] + view.offset[j]) * (view.interpolated[j] + view.offset[j])
			}
			scale = 1 / math.Sqrt(max(sum, negligible))
		}
		if f.IsFloat() {
			view.words[i] = f.Word((view.interpolated[i] + view.offset[i]) * scale)
		}
	}
}
