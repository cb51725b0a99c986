package prediction

import arche "github.com/mlange-42/arche/ecs"

// Status says why the game is hearing of an event.
type Status uint8

const (
	// Predicted is the first news of an event that this client's own systems emitted. Confirmed or Cancelled follows.
	Predicted Status = iota
	// Confirmed says that the server emitted a predicted event too.
	Confirmed
	// Cancelled says that the server did not.
	Cancelled
	// Received is the only news of an event that this client did not predict.
	Received
)

func (s Status) String() string {
	return [...]string{"predicted", "confirmed", "cancelled", "received"}[s]
}

// New reports whether this is the first news of the event: the time to play its sound.
func (s Status) New() bool { return s == Predicted || s == Received }

// Heard is news of an event.
type Heard struct {
	Status Status
	// ID numbers the events that this client has heard in this level. A predicted event keeps its ID when it is confirmed or cancelled.
	ID   uint32
	Tick int64
	// Source is zero if there is none, or it is gone or out of sight.
	Source arche.Entity
}
