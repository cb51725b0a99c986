package archenet

import (
	"fmt"
	"reflect"

	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
)

// Blending says how entities with the component S move and are corrected. See [Blend].
type Blending[S, I any] struct {
	// Advance moves the state on by dt seconds, at most one tick. It runs on both sides.
	Advance func(state *S, input I, dt float32, context BlendContext)
	// Fraction points to the share of the gap that each snapshot closes, clamped to 0..1.
	// Zero is pure dead reckoning. Default: 0.25.
	Fraction *float64
	// Snap, if set, says when the gap is too large to ease.
	Snap func(seen, projected S) bool
}

// Blend marks the component S, and has the entities with it corrected by dead reckoning instead of rollback.
// Advance takes its place among the shared systems. Mark their other predicted components with [Blended].
func Blend[S, I any](g *Game[I], blending Blending[S, I], options ...Option) {
	if blending.Advance == nil {
		g.registry.Fail(fmt.Errorf("Blend of %v has no Advance function: give the one that moves it", reflect.TypeFor[S]()))
	}
	blend := prediction.Blend[S, I]{Advance: blending.Advance, Fraction: 0.25, Snap: blending.Snap}
	if blending.Fraction != nil {
		blend.Fraction = *blending.Fraction
	}
	markComponent[S](g, mark.Options{Reconciled: true, Blended: true}, options)
	g.blends = true
	g.systems = append(g.systems, systemEntry{onBoth, func(w *state.World) System { return blend.Bind(w) }})
}
