package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/prediction"
)

// These read a client's components with nothing but the world, so any system can call them. What they return differs
// from side to side, so a shared system must not let it affect its result. On a server they report false.

// PredictedValue returns e's reconciled component as its [History] has it for a past tick.
// It reports false if e is not predicted by rollback, lacked T then, or the tick is no longer held.
func PredictedValue[T any](w *arche.World, e arche.Entity, tick int64) (value T, found bool) {
	if predictor := simulation.FindResource[prediction.Predictor](w); predictor != nil {
		return prediction.At[T](predictor, e, tick)
	}
	return value, false
}

// ServerValue returns the server's last word on e's marked component, and the tick that it is from.
// It works for watched entities too, and reports false for a predicted spawn that the server has yet to confirm.
func ServerValue[T any](w *arche.World, e arche.Entity) (value T, tick int64, found bool) {
	if predictor := simulation.FindResource[prediction.Predictor](w); predictor != nil {
		return prediction.Latest[T](predictor, e)
	}
	return value, 0, false
}

// Corrected is what one snapshot did to a predicted component.
type Corrected[T any] struct {
	// Tick is the snapshot's.
	Tick int64
	// Before and After are the component at the client's present, just before and just after.
	Before, After T
}

// LastCorrection returns T's part in the last correction of e, by rollback or by blending, however long ago that was.
// It reports false if e has had none since it has been predicted.
func LastCorrection[T any](w *arche.World, e arche.Entity) (c Corrected[T], found bool) {
	if predictor := simulation.FindResource[prediction.Predictor](w); predictor != nil {
		c.Before, c.After, c.Tick, found = prediction.LastCorrection[T](predictor, e)
	}
	return c, found
}
