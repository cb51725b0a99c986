package prediction_test

import (
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

// fixtureTick is the length of a fixture's ticks.
const fixtureTick = 10 * time.Millisecond

// fixture is a predictor on an arche world, whose snapshots the test writes itself.
type fixture struct {
	*prediction.Predictor
	systemContext
	state    *state.World
	mirror   *replication.Mirror
	snapshot replication.Snapshot
	// held is the input of every entity that has one.
	held    Input
	input   arche.ID
	steered arche.Mask
}

// newFixture runs the systems that build returns. Those that are blends correct their entities.
func newFixture(t testing.TB, mark func(*ecs.Registry), build func(*state.World) []ecs.System) *fixture {
	world, registry := arche.NewWorld(), ecs.NewRegistry()
	mark(registry)
	bound, err := state.Bind(&world, registry, int(time.Second/fixtureTick))
	require.NoError(t, err)
	arche.AddResource(&world, &ecs.Tick{Length: fixtureTick, Delta: float32(fixtureTick.Seconds())})
	arche.AddResource(&world, ecs.NewCommands(bound.Directory, registry))
	r := &fixture{systemContext: contextOf(&world), state: bound, input: arche.ComponentID[Input](&world)}
	r.steered = arche.All(r.input)

	roster := replication.NewRoster(bound)
	r.mirror = replication.NewMirror(replication.NewReceiver(bound, 1<<20), roster)
	config := prediction.Config{
		World: bound, Roster: roster, Mirror: r.mirror,
		Commands: r.Commands, Inputs: r, Depth: 100, InputDepth: 200,
	}
	var systems []ecs.Scheduled
	for _, s := range build(bound) {
		if blend, isBlend := s.(prediction.Blender); isBlend {
			config.Blends = append(config.Blends, blend)
		}
		systems = append(systems, ecs.Scheduled{System: s, Shared: true})
	}
	config.Schedule = ecs.NewSchedule(r.Commands, systems)
	r.Predictor = prediction.NewPredictor(config)
	return r
}

func (r *fixture) Steer(int64)                           { r.Hold() }
func (r *fixture) Restored()                             {}
func (r *fixture) Rewind()                               {}
func (r *fixture) Progress() (simulated, settled uint32) { return 0, 0 }

func (r *fixture) Hold() {
	for query := r.Query(&r.steered); query.Next(); {
		*(*Input)(query.Get(r.input)) = r.held
	}
}

// add makes an entity that the next snapshots will have.
func (r *fixture) add() arche.Entity {
	e, id := r.NewEntity(r.state.IDs.Networked), ecs.NetID(len(r.snapshot.Predicted)+1)
	r.state.Directory.Bind(id, e)
	r.snapshot.Predicted = append(r.snapshot.Predicted, replication.Predicted{ID: id, Entity: e})
	return e
}

// writeSnapshotEntity sets the i-th entity's state in the snapshot to what build gives a blank entity.
func (r *fixture) writeSnapshotEntity(i int, build func(e arche.Entity)) {
	blank := r.NewEntity()
	build(blank)
	r.state.Everything.Load(&r.snapshot.Predicted[i].Value, blank)
	r.RemoveEntity(blank)
}

// receive reconciles against the snapshot, as one that is age ticks old.
func (r *fixture) receive(age int64) {
	r.snapshot.Tick = r.tick.Number - age
	r.Reconcile(&r.snapshot)
	r.state.SyncViews()
}

// receiveValue reconciles against a snapshot in which the only entity has value, and whatever more adds.
func receiveValue[T any](r *fixture, age int64, value T, more ...func(w *arche.World, e arche.Entity)) {
	r.writeSnapshotEntity(0, func(e arche.Entity) {
		ecs.Set(r.World, e, value)
		for _, add := range more {
			add(r.World, e)
		}
	})
	r.receive(age)
}

func frozen(w *arche.World, e arche.Entity)     { ecs.Set(w, e, ecs.Frozen{}) }
func teleported(w *arche.World, e arche.Entity) { ecs.Set(w, e, ecs.Teleports{Count: 1}) }

func (r *fixture) run(ticks int) {
	for range ticks {
		r.Step()
	}
}
