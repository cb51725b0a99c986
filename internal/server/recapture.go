package server

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// Recapture keeps a snapshot true when the game's own code, between the stages "capture" and "send", makes or removes
// an entity. The sender reads both the capture and the world, so they must have the same entities.
type Recapture struct {
	World   *state.World
	Capture *replication.Capture
	Tick    *ecs.Tick
	// GameCodeRan reports whether any did, on this tick.
	GameCodeRan func() bool

	networked arche.Mask
	// count and lastID are those of the entities that were captured.
	count  int
	lastID ecs.NetID
}

// AfterCapture is the system that notes which entities were captured.
func (r *Recapture) AfterCapture(*arche.World) {
	r.count, r.lastID = r.countNetworked(), r.Capture.LastID()
}

// BeforeSend is the system that captures the tick again if they have changed.
func (r *Recapture) BeforeSend(*arche.World) {
	if !r.GameCodeRan() {
		return
	}
	stillThere := 0
	for range r.Capture.Entities() {
		stillThere++
	}
	if stillThere != r.count || r.countNetworked() != r.count || r.Capture.LastID() != r.lastID {
		r.Capture.Update(ecs.NetTick(r.Tick))
	}
}

func (r *Recapture) countNetworked() int {
	r.networked = arche.All(r.World.IDs.Networked)
	query := r.World.Query(&r.networked)
	defer query.Close()
	return query.Count()
}
