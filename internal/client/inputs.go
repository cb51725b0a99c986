package client

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
)

// Inputs puts the logged inputs on a client's entities. It is the [prediction.Inputs] of every level's predictor.
type Inputs[I any] struct {
	Actions *Actions
	Locals  *Locals[I]

	sampler    *inputlog.Sampler[I]
	steering   *inputlog.Steering[I]
	world      *state.World
	connection *Connection
	timing     *Timing
	// maxGuess is how long after a snapshot another player's input is assumed to hold.
	maxGuess time.Duration

	owned    arche.Mask
	disowned *arche.MaskFilter
}

// NewInputs returns the inputs of the player on a connection.
func NewInputs[I any](w *state.World, sampler *inputlog.Sampler[I], steering *inputlog.Steering[I], connection *Connection, timing *Timing, maxGuess time.Duration) *Inputs[I] {
	// An owner has no use for input on what they only watch.
	predicted := arche.All(arche.ComponentID[prediction.History](w.World), arche.ComponentID[prediction.Blending](w.World))
	steering.Only = &predicted
	return &Inputs[I]{
		sampler: sampler, steering: steering, world: w, connection: connection, timing: timing, maxGuess: maxGuess,
		owned:    arche.All(w.IDs.Networked, w.IDs.Owner),
		disowned: &arche.MaskFilter{Include: arche.All(w.IDs.Networked, w.IDs.Mine), Exclude: arche.All(w.IDs.Owner)},
	}
}

// Steer puts a tick's logged input on the player's entities, and the guess of other players' on theirs.
func (in *Inputs[I]) Steer(tick int64) {
	in.sampler.Next(tick)
	for _, local := range in.Locals.Playing {
		local.Sampler.Next(tick)
	}
	in.steering.Update()
	in.steering.UpdateGuesses(in.timing.InTime(float64(tick-in.timing.SnapshotTick)) > in.maxGuess)
}

// Hold puts what the player holds now on their entities, with no press.
func (in *Inputs[I]) Hold() {
	in.sampler.Hold()
	for _, local := range in.Locals.Playing {
		local.Sampler.Hold()
	}
	in.steering.Update()
	in.steering.UpdateGuesses(false)
}

// Restored keeps Mine and the input on the entities that the client's players own.
func (in *Inputs[I]) Restored() {
	w, player := in.world, in.connection.Welcome.Player
	for _, e := range w.Matches(in.disowned) {
		w.Remove(e, w.IDs.Mine)
	}
	for _, e := range w.Matches(&in.owned) {
		w.Toggle(e, w.IDs.Mine, in.Locals.Has(w.OwnerOf(e)))
	}
	in.steering.Follow(func(owner ecs.PlayerID) (inputlog.Log[I], bool) {
		if sampler := in.Locals.find(owner); sampler != nil {
			return sampler.Log(), true
		}
		return in.sampler.Log(), owner == player
	})
}

// Detach takes the input off every entity.
func (in *Inputs[I]) Detach() {
	in.steering.Follow(func(ecs.PlayerID) (none inputlog.Log[I], found bool) { return none, false })
}

// Rewind prepares to steer again from the snapshot's tick.
func (in *Inputs[I]) Rewind() {
	in.sampler.Rewind()
	for _, local := range in.Locals.Playing {
		local.Sampler.Rewind()
	}
	in.Actions.rewind()
}

// Progress returns the newest press that has been simulated, and the newest that the server has dealt with.
func (in *Inputs[I]) Progress() (simulated, settled uint32) { return in.sampler.Progress() }
