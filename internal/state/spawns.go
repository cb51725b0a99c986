package state

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
)

// Spawns resolves the references in actions, which may name a spawn by its cause.
type Spawns struct {
	World *World

	// byCause is filled when it is first needed.
	byCause map[uint32]arche.Entity
	filter  arche.Mask
}

// Expire has the next lookup by cause search the world again.
func (s *Spawns) Expire() { s.byCause = nil }

// Resolve returns the entity that a reference names, or zero.
func (s *Spawns) Resolve(reference uint64) arche.Entity {
	w, cause := s.World, action.CauseIn(reference)
	if cause == 0 {
		return w.Directory.Resolve(reference)
	}
	if s.byCause == nil {
		s.byCause, s.filter = map[uint32]arche.Entity{}, arche.All(w.IDs.Origin)
		for query := w.Query(&s.filter); query.Next(); {
			s.byCause[(*ecs.Origin)(query.Get(w.IDs.Origin)).Cause] = query.Entity()
		}
	}
	return s.byCause[cause]
}
