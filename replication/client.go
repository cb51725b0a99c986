package replication

import (
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/mirror"
	"github.com/archenet/archenet/replication/internal/receive"
)

// ErrTooLarge says that the server sent more state than the receiver may keep.
var ErrTooLarge = codec.ErrTooLarge

// ReceiverStats counts what became of the server's packets.
//
//   - StaleChunks were duplicates, too old to use, or had a private section that a newer one had overtaken.
//   - MissingBaselines were dropped because they named a baseline that this client lacks.
//   - ChunksExpected and ChunksReceived give the loss from the server to the client.
type ReceiverStats = receive.ReceiverStats

// Receiver decodes snapshots outside the world, and keeps them as baselines.
//
// Internal: games do not need this. Use archenet.Client.
type Receiver = receive.Receiver

// NewReceiver returns a receiver that keeps at most maxBytes of state.
//
// Internal: games do not need this. Use archenet.NewClient.
func NewReceiver(world *state.World, maxBytes int) *Receiver {
	return receive.NewReceiver(world, maxBytes)
}

// Mirror keeps a client's world equal to what its [Receiver] has decoded. It leaves predicted state alone.
//
// Internal: games do not need this. Use archenet.Client.
type Mirror = mirror.Mirror

// NewMirror returns the mirror of a receiver.
//
// Internal: games do not need this. Use archenet.NewClient.
func NewMirror(receiver *Receiver, roster *Roster) *Mirror { return mirror.New(receiver, roster) }

// Roster tells the game about each networked entity of a client exactly twice: when it appears, and when it goes.
//
// Internal: games do not need this. Use archenet.Client's OnAppear and OnDisappear.
type Roster = mirror.Roster

// NewRoster returns an empty roster.
//
// Internal: games do not need this.
func NewRoster(world *state.World) *Roster { return mirror.NewRoster(world) }

// Snapshot is the newest whole private section. It is valid until the next packet is received.
//
// Internal: games do not need this.
type Snapshot = mirror.Snapshot

// Predicted is an entity that this client predicts, as the server had it.
//
// Internal: games do not need this.
type Predicted = mirror.Predicted

// Handover says that the server has started or ended a client's prediction of an entity on purpose.
//
// Internal: games do not need this.
type Handover = codec.Handover

// Event is an event that the server emitted.
//
// Internal: games do not need this. Use archenet.Emit and archenet.OnEvent.
type Event = codec.Event

// Events is a list that reuses the words of the events that leave it.
//
// Internal: games do not need this.
type Events = codec.Events

// MaxEvents bounds the events of one packet.
//
// Internal: games do not need this.
const MaxEvents = codec.MaxEvents
