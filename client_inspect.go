package archenet

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/prediction"
)

// Entity returns the client's entity with this ID, or zero if it has none.
// One that the server no longer sends is found for as long as it is drawn.
func (c *Client[I]) Entity(id NetID) arche.Entity { return c.level.Mirror.Entity(id) }

// Latest returns e's marked component as the server last sent it.
func Latest[T, I any](c *Client[I], e arche.Entity) (T, bool) {
	value, _, found := prediction.Latest[T](c.level.Predictor, e)
	return value, found
}

// PredictedAt returns e's reconciled component as its [History] has it for a tick.
func PredictedAt[T, I any](c *Client[I], e arche.Entity, tick int64) (T, bool) {
	return prediction.At[T](c.level.Predictor, e, tick)
}

// Correction returns e's reconciled component at the present, as seen just before the last reconcile and as settled
// just after. It reports false if that reconcile did not blend e, or left it as it was after a rollback.
func Correction[T, I any](c *Client[I], e arche.Entity) (seen, settled T, corrected bool) {
	return prediction.Correction[T](c.level.Predictor, e)
}

// Moved returns how far the last reconcile moved e, as a distance over the float fields of T.
func Moved[T, I any](c *Client[I], e arche.Entity) float64 {
	return prediction.Moved[T](c.level.Predictor, e)
}

// Project returns what a state becomes after age, as the blended entity e under the input held now. A negative age
// counts as zero. It reports false if [Blend] does not advance e by S. The world is left as it was, and must not be locked.
func Project[S, I any](c *Client[I], e arche.Entity, from S, age time.Duration) (S, bool) {
	return prediction.Project(c.level.Predictor, e, from, age)
}

// predicts reports whether the client predicts e, by rollback or by blending.
func (c *Client[I]) predicts(e arche.Entity) bool {
	return ecs.Has[History](c.sim.World.World, e) || ecs.Has[prediction.Blending](c.sim.World.World, e)
}
