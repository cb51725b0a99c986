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
	// offset is added to each float of shape, for as long as the teleport count stays the same.
	shape     *state.Shape
	teleports uint64
	offset    []float64
	// drawn is each float as last worked out, before the offset.
	drawn, before []float64
}

func isFloat(f *layout.Field) bool { return f.Kind == layout.Float32 || f.Kind == layout.Float64 }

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

func (v *view) clear() {
	v.forgetTicks()
	v.shape = nil
}

func (v *view) advance(p *Predictor, e arche.Entity) {
	v.previous, v.current = v.current, v.previous
	p.viewed.Load(&v.current, e)
}

func (p *Predictor) teleportsIn(v state.Value) uint64 {
	if piece, found := v.Piece(p.teleports); found {
		return piece.Fixed[0]
	}
	return 0
}

// work sets p.words and v.drawn to the state between the last two ticks. It reports whether the offset still applied.
func (v *view) work(p *Predictor) (continuous bool) {
	shape, teleports := v.current.Shape, p.teleportsIn(v.current)
	width := len(shape.Slots)
	if continuous = shape == v.shape && teleports == v.teleports; !continuous {
		v.shape, v.teleports = shape, teleports
		v.offset, v.drawn = slices.Grow(v.offset[:0], width)[:width], slices.Grow(v.drawn[:0], width)[:width]
		clear(v.offset)
	}
	p.words = append(p.words[:0], v.current.Words[:width]...)
	slides := v.previous.Shape == shape && p.teleportsIn(v.previous) == teleports
	for _, part := range shape.Parts {
		if words := p.words[part.From:part.To]; slides && part.Interpolate {
			p.world.MixWords(slices.Index(p.world.Viewed, part.Component), words, v.previous.Words[part.From:part.To], words, p.between)
		}
	}
	for i := 0; i < width; i++ {
		if f := shape.Slots[i].Field; f.Quaternion == 1 {
			v.drawQuaternion(p.words, i, continuous)
			i += 3
		} else if isFloat(f) {
			v.drawn[i] = f.Float(p.words[i], layout.Exact)
		}
	}
	return continuous
}

// drawQuaternion keeps to the sign last drawn: q and −q are one rotation, but an offset suits only one of them.
func (v *view) drawQuaternion(words []uint64, at int, continuous bool) {
	var q [4]float64
	dot := 0.0
	for i := range q {
		q[i] = v.shape.Slots[at+i].Field.Float(words[at+i], layout.Exact)
		dot += q[i] * v.drawn[at+i]
	}
	for i := range q {
		if v.drawn[at+i] = q[i]; continuous && dot < 0 {
			v.drawn[at+i] = -q[i]
		}
	}
}

func (v *view) beforeRollback(p *Predictor) {
	if v.current.Shape == nil {
		v.shape = nil
		return
	}
	v.work(p)
	v.before = append(v.before[:0], v.drawn...)
}

// afterRollback adds to the offset what the rollback would have made the view jump.
func (v *view) afterRollback(p *Predictor) {
	if v.current.Shape == nil || !v.work(p) {
		return
	}
	for _, part := range v.shape.Parts {
		if !part.Smooth {
			continue
		}
		sum := 0.0
		for i := part.From; i < part.To; i++ {
			if f := v.shape.Slots[i].Field; isFloat(f) {
				v.offset[i] += gapOf(f, v.before[i], v.drawn[i])
				sum += v.offset[i] * v.offset[i]
			}
		}
		if part.SnapBeyond > 0 && sum > part.SnapBeyond*part.SnapBeyond {
			clear(v.offset[part.From:part.To])
		}
	}
}

// Draw sets the views of predicted entities to a share of the way from the previous tick to the present one,
// and forgets some of their corrections for the time elapsed.
func (p *Predictor) Draw(between float64, elapsed time.Duration) {
	p.between = between
	for _, t := range p.timelines {
		v := &t.view
		if v.current.Shape == nil || !p.world.Directory.Alive(t.entity) {
			continue
		}
		v.work(p)
		for _, part := range v.shape.Parts {
			switch {
			case !part.HasView():
			case !part.Reconciled:
				if mask := p.world.Mask(t.entity); mask.Get(part.ID) && mask.Get(part.ViewID) {
					p.world.CopyToView(t.entity, part.Component)
				}
			default:
				if part.Smooth {
					v.applyOffset(p.words, &part, math.Exp2(-elapsed.Seconds()/part.HalfLife.Seconds()))
				}
				p.world.Show(t.entity, part.Component, p.words[part.From:part.To])
			}
		}
	}
}

func (v *view) applyOffset(words []uint64, part *state.Part, keep float64) {
	const negligible = 1e-7
	offsets := v.offset[part.From:part.To]
	if !slices.ContainsFunc(offsets, func(o float64) bool { return math.Abs(o) > negligible }) {
		clear(offsets)
		return
	}
	for i := range offsets {
		offsets[i] *= keep
	}
	scale := 1.0
	for i := part.From; i < part.To; i++ {
		f := v.shape.Slots[i].Field
		if f.Quaternion == 0 {
			scale = 1
		} else if f.Quaternion == 1 {
			sum := 0.0
			for j := i; j < i+4; j++ {
				sum += (v.drawn[j] + v.offset[j]) * (v.drawn[j] + v.offset[j])
			}
			scale = 1 / math.Sqrt(max(sum, negligible))
		}
		if isFloat(f) {
			words[i] = f.Word((v.drawn[i] + v.offset[i]) * scale)
		}
	}
}
