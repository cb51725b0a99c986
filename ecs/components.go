package ecs

import (
	"time"

	"github.com/archenet/archenet/internal/drawn"
)

// NetID names an entity on every side. The server never reuses one. Zero is none.
type NetID uint64

// FirstProvisional is where the IDs of predicted spawns start, until the server gives the real one.
//
// Internal: games do not need this.
const FirstProvisional NetID = 1 << 61

// PlayerID names a player for as long as they stay. Zero is nobody.
type PlayerID uint32

// Networked makes the server send an entity. Add it with a zero ID: the server fills that in.
type Networked struct{ ID NetID }

// Owner names the player who owns an entity. Every client sees it.
type Owner struct{ Player PlayerID }

// Mine marks the entities that the local player owns.
type Mine struct{}

// Simulated marks the entities that shared systems may change: every networked one on the server,
// and the predicted ones on a client. It is kept up to date for you.
type Simulated struct{}

// Frozen takes [Simulated] away on every side, so the entity keeps the server's state.
type Frozen struct{}

// Exact makes an entity travel without quantising to everyone. Put it on what predicted entities collide with.
type Exact struct{}

// Key binds the copies of a level entity that each side loads for itself.
type Key struct{ Value uint32 }

// Origin matches a predicted spawn with the server's entity.
//
// Internal: games do not need this.
type Origin struct{ Cause uint32 }

// Teleports counts an entity's teleports. Views snap when it changes.
//
// Internal: games do not need this. Use archenet.Commands.Teleport.
type Teleports struct{ Count uint8 }

// Removed marks an entity whose removal is predicted but not yet confirmed.
//
// Internal: games do not need this. Use archenet.Commands.Alive.
type Removed struct{}

// Globals marks the one entity that carries the marked resources over the network.
//
// Internal: games do not need this. Use archenet.ReconcileResource and archenet.ReplicateResource.
type Globals struct{}

// Press describes the press that a steered entity's input holds on this tick.
//
// Internal: games do not need this.
type Press struct {
	// Number counts the owner's presses from 1. It is 0 on a tick with no press.
	Number uint32
	// Seen is the tick, with its fraction, at which the owner saw watched entities when they pressed.
	Seen float64
	// Drawn is what else the server needs to make the views that the owner had then.
	Drawn drawn.Times
}

// View holds a component as it should be drawn: interpolated, smoothed, and never read by the simulation.
type View[T any] struct{ Value T }

// Tick is the resource that tells systems which tick they are running.
type Tick struct {
	// Number is the tick being run. Between ticks, it is the newest one run.
	Number int64
	// Length is the time that one tick stands for.
	Length time.Duration
	// Delta is Length in seconds.
	Delta float32
	// Resimulating is true during a rollback, while state is restored and ticks run again.
	Resimulating bool

	// netOffset is the network tick less Number.
	netOffset int64
}

// NetTick returns the network tick that t is in. It differs from Number once the match's speed has been changed.
//
// Internal: games do not need this.
func NetTick(t *Tick) int64 { return t.Number + t.netOffset }

// SetNetTick says which network tick t's present Number is in.
//
// Internal: games do not need this.
func SetNetTick(t *Tick, netTick int64) { t.netOffset = netTick - t.Number }

// Frame is the resource that tells the systems around the stages which frame they are running in.
// A shared system must not read it: a resimulation runs old ticks in a new frame.
type Frame struct {
	// Now is the time that was given to Update.
	Now time.Time
	// ViewTick is the tick, with its fraction, at which a client last drew the entities that it watches.
	ViewTick float64
}
