package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/prediction"
)

// clientInputs is the input log as the predictor sees it.
type clientInputs[I any] struct {
	*Client[I]
	owned    arche.Mask
	disowned *arche.MaskFilter
}

func newClientInputs[I any](c *Client[I]) *clientInputs[I] {
	ids := &c.world.IDs
	// An owner has no use for input on what they only watch.
	predicted := arche.All(arche.ComponentID[History](c.world.World), arche.ComponentID[prediction.Blending](c.world.World))
	c.steering.Only = &predicted
	return &clientInputs[I]{
		Client: c, owned: arche.All(ids.Networked, ids.Owner),
		disowned: &arche.MaskFilter{Include: arche.All(ids.Networked, ids.Mine), Exclude: arche.All(ids.Owner)},
	}
}

func (c *clientInputs[I]) Steer(tick int64) {
	c.sampler.Next(tick)
	c.steering.Update()
	c.steering.UpdateGuesses(c.inTime(float64(tick-c.snapshotTick)) > c.config.MaxGuess)
}

func (c *clientInputs[I]) Hold() {
	c.sampler.Hold()
	c.steering.Update()
	c.steering.UpdateGuesses(false)
}

// Restored keeps [Mine] and the input on the entities that the player owns.
func (c *clientInputs[I]) Restored() {
	w := c.world
	for _, e := range w.Matches(c.disowned) {
		w.Remove(e, w.IDs.Mine)
	}
	for _, e := range w.Matches(&c.owned) {
		w.Toggle(e, w.IDs.Mine, w.OwnerOf(e) == c.welcome.Player)
	}
	c.steering.Follow(func(owner PlayerID) (Log[I], bool) { return c.sampler.Log(), owner == c.welcome.Player })
}

func (c *clientInputs[I]) Rewind() { c.sampler.Rewind() }

func (c *clientInputs[I]) Progress() (simulated, settled uint32) { return c.sampler.Progress() }
