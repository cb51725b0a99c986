package server

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/resource"
	"github.com/archenet/archenet/replication"
)

// EventHooks is the system that tells the game of the events in the resource [replication.Captured].
type EventHooks struct {
	resource.User[replication.Captured]
	// ByKind has the hooks of each kind of event.
	ByKind [][]func(words []uint64, source arche.Entity)
	// Ran is whether any was called on the last tick.
	Ran bool
}

func (h *EventHooks) Update(w *arche.World) {
	// A hook may emit, which reuses the memory of the captured events.
	var heard []ecs.Emitted
	for _, e := range resource.Of(&h.User, w).Events {
		if len(h.ByKind[e.Kind]) > 0 {
			e.Words = slices.Clone(e.Words)
			heard = append(heard, e)
		}
	}
	h.Ran = len(heard) > 0
	for _, e := range heard {
		for _, hear := range h.ByKind[e.Kind] {
			hear(e.Words, e.Source)
		}
	}
}
