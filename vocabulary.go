package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

type (
	// System has arche-model's three methods: Initialize, Update and Finalize.
	System = ecs.System
	// Rebuilder is a system that keeps derived state, and is called to rebuild it after every snapshot and restore.
	Rebuilder = ecs.Rebuilder
	// Tick is the resource that holds the running tick's number and length, and whether it is being resimulated.
	Tick = ecs.Tick
	// Frame is the resource that holds Now, the time given to Update, and ViewTick, at which a client last drew what it
	// watches. It is for systems at a [Stage]: a shared system must not read it.
	Frame = ecs.Frame
	// Commands is the resource through which shared systems spawn, remove, teleport, freeze and draw random numbers.
	Commands = ecs.Commands
	// Random is a stream of numbers that is the same on every side.
	Random = ecs.Random
	// Ordered lists entities in the same order on every side.
	Ordered = ecs.Ordered

	// NetID names an entity on every side.
	NetID = ecs.NetID
	// PlayerID names a player. Zero is nobody.
	PlayerID = ecs.PlayerID

	// Networked makes the server send an entity. Add it with a zero ID.
	Networked = ecs.Networked
	// Owner names the player who owns an entity.
	Owner = ecs.Owner
	// Mine marks the entities that the local player owns.
	Mine = ecs.Mine
	// Simulated marks the entities that shared systems may change.
	Simulated = ecs.Simulated
	// Frozen takes Simulated away on every side.
	Frozen = ecs.Frozen
	// Exact makes an entity travel without quantising to everyone.
	Exact = ecs.Exact
	// Key binds the copies of a level entity that each side loads for itself.
	Key = ecs.Key
	// AlwaysVisible puts an entity in every player's interest.
	AlwaysVisible = replication.AlwaysVisible
	// View holds a component as it should be drawn.
	View[T any] = ecs.View[T]
	// Log holds the inputs of a steered entity: At gives a past tick's, and Held what its owner holds now.
	Log[I any] = inputlog.Log[I]
	// History holds the predicted states of an entity that is corrected by rollback. Read them with [PredictedValue].
	History = prediction.History

	// BlendContext is what an advance function may know beyond its state.
	BlendContext = prediction.Context
	// Heard is news of an event.
	Heard = prediction.Heard
	// EventStatus says why the game is hearing of an event. Its New method is true exactly once for each.
	EventStatus = prediction.Status
)

const (
	// Predicted is the first news of an event that this client emitted itself. Confirmed or Cancelled follows.
	Predicted = prediction.Predicted
	// Confirmed says that the server emitted a predicted event too.
	Confirmed = prediction.Confirmed
	// Cancelled says that it did not.
	Cancelled = prediction.Cancelled
	// Received is the only news of an event that this client did not predict.
	Received = prediction.Received
)

// Add gives e the component at the end of the tick, or overwrites the one that it has.
func Add[T any](c *Commands, e arche.Entity, value T) { ecs.Add(c, e, value) }

// Drop takes the component from e at the end of the tick.
func Drop[T any](c *Commands, e arche.Entity) { ecs.Drop[T](c, e) }

// Emit announces an event about source, which may be zero. It panics if E was not marked with [Event].
func Emit[E any](c *Commands, source arche.Entity, event E) { ecs.Emit(c, source, event) }

// SetRelation points e's relation T at target at the end of the tick, in place of any relation that e has. A zero target is
// none. It returns an error, and queues nothing, if either entity is dead or a [Parent] relation would make a cycle.
// It panics if T is not a marked relation.
func SetRelation[T any](c *Commands, e, target arche.Entity) error {
	return ecs.SetRelation[T](c, e, target)
}

// TouchResource is Commands.Touch for the resource T, which it returns. It panics if T was not marked as a resource.
func TouchResource[T any](c *Commands) *T { return ecs.TouchResource[T](c) }

// TouchCell is Commands.Touch for one element of a slice or an array, so that other players' changes to the rest contest nothing.
// cells finds the elements in e's component T or, if e is zero, in the resource T. It returns the element at index, for the
// system to read and change, or nil if there is none. It panics if the element holds a string, a slice or a pointer.
func TouchCell[T, C any](c *Commands, e arche.Entity, cells func(*T) []C, index int) *C {
	return ecs.TouchCell(c, e, cells, index)
}

// Get returns e's component, or nil if e is dead or lacks it. In a hot loop, use arche's generic.Map.
func Get[T any](w *arche.World, e arche.Entity) *T { return ecs.Get[T](w, e) }

// Set adds or overwrites e's component at once. It panics if e is dead, or if it must add while the world is locked.
func Set[T any](w *arche.World, e arche.Entity, value T) { ecs.Set(w, e, value) }

// Unset removes e's component at once, if it has one. It panics if it must remove while the world is locked.
func Unset[T any](w *arche.World, e arche.Entity) { ecs.Unset[T](w, e) }

// Remove removes e at once, if it is alive. In a shared system, use Commands.Remove.
func Remove(w *arche.World, e arche.Entity) { ecs.Remove(w, e) }

// Relate points e's relation T at target at once, adding T first if need be.
func Relate[T any](w *arche.World, e, target arche.Entity) { ecs.Relate[T](w, e, target) }

// SystemFunc is a [System] that needs no setting up.
type SystemFunc func(w *arche.World)

// Initialize does nothing.
func (SystemFunc) Initialize(*arche.World) {}

// Update calls f.
func (f SystemFunc) Update(w *arche.World) { f(w) }

// Finalize does nothing.
func (SystemFunc) Finalize(*arche.World) {}
