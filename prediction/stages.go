package prediction

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/resource"
	"github.com/archenet/archenet/replication"
)

// Stages are a client's stages that work on the resource [Predictor].
//
// Internal: games do not need this. Use archenet.Client.Stages, and the archenet.Stage constants.
type Stages struct {
	// Reconcile reads the resource [replication.Received], compares its snapshot with each [History], and rolls back if they differ.
	Reconcile ecs.System
	// Simulate runs the game's systems, and applies their commands.
	Simulate ecs.System
	// RecordHistory adds the reconciled components to each [History], and undoes any write to a watched entity.
	RecordHistory ecs.System
}

// NewStages returns the stages for one world.
//
// Internal: games do not need this.
func NewStages() Stages {
	return Stages{
		Reconcile:     &reconcileSystem{},
		Simulate:      &predictorSystem{update: (*Predictor).runSystems},
		RecordHistory: &predictorSystem{update: (*Predictor).recordHistory},
	}
}

// predictorSystem runs one step of the world's predictor, which a change of level replaces.
type predictorSystem struct {
	resource.User[Predictor]
	update func(*Predictor)
}

func (s *predictorSystem) Update(w *arche.World) { s.update(resource.Of(&s.User, w)) }

type reconcileSystem struct {
	resource.User[Predictor]
	received resource.User[replication.Received]
}

func (s *reconcileSystem) Initialize(w *arche.World) {
	s.User.Initialize(w)
	s.received.Initialize(w)
}

func (s *reconcileSystem) Update(w *arche.World) {
	p, received := resource.Of(&s.User, w), resource.Of(&s.received, w)
	switch {
	case received.Snapshot != nil:
		p.Reconcile(received.Snapshot)
	case received.Changed:
		// Only watched entities have changed.
		p.checkTouches(nil)
		p.layTouches()
		p.inputs.Restored()
		p.schedule.Rebuild()
	}
}
