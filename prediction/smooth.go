package prediction

import (
	"math"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// view is what a predicted entity needs to be drawn: its last two ticks, and the corrections not yet forgotten.
// Nothing here is ever read by the simulation.
type view struct {
	previous, current state.Value
	// teleports is the count as last drawn. The offsets hold for as long as it stays the same.
	teleports uint64
	// layers has one for each of the world's viewed components.
	layers []layer
}

// layer is one component of a view.
type layer struct {
	// shown is whether the entity has the component, and continuous whether it had it before, with no cut between.
	shown, continuous bool
	words             []uint64
	// drawn is each float as last worked out, to which offset is added. before is drawn ahead of a rollback.
	drawn, offset, before []float64
}

// gapOf is a − b, the short way round for an angle, and zero if it is not a number.
func gapOf(f *layout.Field, a, b float64) float64 {
	gap := a - b
	switch {
	case math.IsNaN(gap) || math.IsInf(gap, 0):
		return 0
	case f.Angle != 0:
		return math.Remainder(gap, f.Angle)
	}
	return gap
}

func (v *view) forgetTicks() { v.previous.Shape, v.current.Shape = nil, nil }

// cut forgets what was drawn, so that nothing eases from there.
func (v *view) cut() {
	for i := range v.layers {
		v.layers[i].shown = false
	}
}

func (v *view) clear() {
	v.forgetTicks()
	v.cut()
}

func (v *view) advance(p *Predictor, e arche.Entity) {
	v.previous, v.current = v.current, v.previous
	p.viewed.Load(&v.current, e)
}

// layer returns the layer of the world's i-th viewed component, with its memory.
func (v *view) layer(p *Predictor, i int) *layer {
	if v.layers == nil {
		v.layers = make([]layer, len(p.world.Viewed))
	}
	l := &v.layers[i]
	if l.words == nil {
		n := len(p.world.Viewed[i].Fields)
		floats := make([]float64, 3*n)
		l.words, l.drawn, l.offset, l.before = make([]uint64, n), floats[:n], floats[n:2*n], floats[2*n:]
	}
	return l
}

// work sets the layers to the state between the last two ticks.
func (v *view) work(p *Predictor) {
	teleports := p.world.TeleportsIn(v.current)
	if teleports != v.teleports {
		v.teleports = teleports
		v.cut()
	}
	slides := p.world.TeleportsIn(v.previous) == teleports
	for i, c := range p.world.Viewed {
		now, found := v.current.Piece(c)
		if !found {
			if v.layers != nil {
				v.layers[i].shown, v.layers[i].continuous = false, false
			}
			continue
		}
		l := v.layer(p, i)
		if before, had := v.previous.Piece(c); had && slides && c.Interpolate {
			p.world.MixWords(i, l.words, before.Fixed, now.Fixed, p.between)
		} else {
			copy(l.words, now.Fixed)
		}
		l.take(c.Fields)
	}
}

// take reads the floats out of the layer's words.
func (l *layer) take(fields []layout.Field) {
	if l.continuous, l.shown = l.shown, true; !l.continuous {
		clear(l.offset)
	}
	for i := 0; i < len(fields); i++ {
		if f := &fields[i]; f.Quaternion == 1 {
			l.takeQuaternion(f, i)
			i += 3
		} else if f.IsFloat() {
			l.drawn[i] = f.Float(l.words[i], layout.Exact)
		}
	}
}

// takeQuaternion keeps to the sign last drawn: q and −q are one rotation, but an offset suits only one of them.
func (l *layer) takeQuaternion(f *layout.Field, at int) {
	var q [4]float64
	dot := 0.0
	for i := range q {
		q[i] = f.Float(l.words[at+i], layout.Exact)
		dot += q[i] * l.drawn[at+i]
	}
	for i := range q {
		if l.drawn[at+i] = q[i]; l.continuous && dot < 0 {
			l.drawn[at+i] = -q[i]
		}
	}
}

// takeOver starts from the views that e had while it was watched, so that it eases from the past to the present.
func (v *view) takeOver(p *Predictor, e arche.Entity) {
	w := p.world
	v.teleports = uint64(w.TeleportsOf(e))
	for i, c := range w.Viewed {
		if shown := w.GetUnchecked(e, c.ViewID); shown != nil && c.Smooth {
			l := v.layer(p, i)
			c.Layout.Load(l.words, shown, layout.Exact, w.Context)
			l.take(c.Fields)
		}
	}
}

func (v *view) beforeRollback(p *Predictor) {
	if v.current.Shape != nil {
		v.work(p)
	}
	for i := range v.layers {
		copy(v.layers[i].before, v.layers[i].drawn)
	}
}

// afterRollback adds to the offsets what the rollback would have made the view jump.
func (v *view) afterRollback(p *Predictor) {
	if v.current.Shape == nil {
		return
	}
	v.work(p)
	for i := range v.layers {
		l, c := &v.layers[i], p.world.Viewed[i]
		if !l.continuous || !c.Smooth {
			continue
		}
		sum := 0.0
		for j := range c.Fields {
			if f := &c.Fields[j]; f.IsFloat() {
				l.offset[j] += gapOf(f, l.before[j], l.drawn[j])
				sum += l.offset[j] * l.offset[j]
			}
		}
		if c.SnapBeyond > 0 && sum > c.SnapBeyond*c.SnapBeyond {
			clear(l.offset)
		}
	}
}

// Draw sets the views of predicted entities to a share of the way from the previous tick to the present one,
// and forgets some of their corrections for the time elapsed.
func (p *Predictor) Draw(between float64, elapsed time.Duration) {
	w := p.world
	p.between = between
	for _, t := range p.timelines {
		v := &t.view
		if v.current.Shape == nil || !w.Directory.Alive(t.entity) {
			continue
		}
		v.work(p)
		for i := range v.layers {
			switch l, c := &v.layers[i], w.Viewed[i]; {
			case !l.shown:
			case c.Reconciled:
				l.applyOffset(c, elapsed)
				w.Show(t.entity, c, l.words)
			case w.HasUnchecked(t.entity, c.ID) && w.HasUnchecked(t.entity, c.ViewID):
				w.CopyToView(t.entity, c)
			}
		}
	}
}

func (l *layer) applyOffset(c *state.Component, elapsed time.Duration) {
	const negligible = 1e-7
	if !slices.ContainsFunc(l.offset, func(o float64) bool { return math.Abs(o) > negligible }) {
		clear(l.offset)
		return
	}
	keep := math.Exp2(-elapsed.Seconds() / c.HalfLife.Seconds())
	for i := range l.offset {
		l.offset[i] *= keep
	}
	scale := 1.0
	for i := range c.Fields {
		f := &c.Fields[i]
		if f.Quaternion == 0 {
			scale = 1
		} else if f.Quaternion == 1 {
			sum := 0.0
			for j := i; j < i+4; j++ {
				sum += (l.drawn[j] + l.offset[j]) * (l.drawn[j] + l.offset[j])
			}
			scale = 1 / math.Sqrt(max(sum, negligible))
		}
		if f.IsFloat() {
			l.words[i] = f.Word((l.drawn[i] + l.offset[i]) * scale)
		}
	}
}
