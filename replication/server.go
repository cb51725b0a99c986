package replication

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/send"
)

var (
	// ErrNotHeld says that a rewind asked for a time outside the captures that are kept.
	ErrNotHeld = capture.ErrNotHeld
	// ErrDidNotExist says that the entity, or its component, was not there at that time.
	ErrDidNotExist = capture.ErrDidNotExist
)

// AlwaysVisible puts an entity in every player's interest, however far away it is.
type AlwaysVisible = interest.AlwaysVisible

// Predictors is the server's component that says who predicts an entity. Without it, the owner does.
// Its field OwnerWatches stops the owner from predicting, and Guests lists the players who predict without owning.
type Predictors = send.Predictors

// PeerStats counts what one client has been sent.
//
//   - SnapshotsSent took SnapshotBytes of payload.
//   - HeldBack counts the times that an entity's change had to wait for the budget.
//   - OverBudget counts the snapshots whose private section alone was more than the budget.
//   - DroppedEvents were emitted for the client and will never be heard, whichever side dropped them.
type PeerStats = send.PeerStats

// Capture numbers the server's networked entities and records them each tick.
//
// Internal: games do not need this. Use archenet.Server.
type Capture = capture.Capture

// NewCapture returns a capture that can rewind by depth ticks.
//
// Internal: games do not need this. Use archenet.NewServer.
func NewCapture(world *state.World, depth int) *Capture { return capture.New(world, depth) }

// Rewind returns e's component as a client drew it at a tick with a fraction. The world is not touched.
//
// Internal: games do not need this. Use archenet.Rewind or archenet.RewindTo.
func Rewind[T any](c *Capture, e arche.Entity, at float64) (T, error) {
	return capture.Rewind[T](c, e, at)
}

// Sender turns each capture into every client's packets.
//
// Internal: games do not need this. Use archenet.Server.
type Sender = send.Sender

// NewSender returns a sender of a snapshot every interval, in datagrams of at most maxDatagram bytes.
//
// Internal: games do not need this. Use archenet.NewServer.
func NewSender(capture *Capture, interval time.Duration, maxDatagram int) *Sender {
	return send.NewSender(capture, interval, maxDatagram)
}

// Peer is a [Sender]'s record of what one client has.
//
// Internal: games do not need this.
type Peer = send.Peer

// LocalPlayer is one more player on a [Peer]'s connection.
//
// Internal: games do not need this. Use archenet.Client.AddLocalPlayer.
type LocalPlayer = send.LocalPlayer

// Delivery follows what changed in one snapshot, until a client has all of it.
//
// Internal: games do not need this.
type Delivery = send.Delivery

// Outlet takes a peer's packets. The bytes are only valid during the call.
//
// Internal: games do not need this.
type Outlet = send.Outlet

// Interest says who sees what. With the zero value, everyone sees everything.
// A player always sees what they own or predict.
//
// Internal: games do not need this. Use archenet.SeeWithin.
type Interest = interest.Interest
