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

// rigTick is the length of a rig's ticks.
const rigTick = 10 * time.Millisecond

// rig is a predictor on an arche world, whose snapshots the test writes itself.
type rig struct {
	*prediction.Predictor
	side
	state    *state.World
	mirror   *replication.Mirror
	snapshot replication.Snapshot
	// held is the input of every entity that has one.
	held    Input
	input   arche.ID
	steered arche.Mask
}

// newRig runs the systems that build returns. Those that are blends correct their entities.
func newRig(t testing.TB, mark func(*ecs.Registry), build func(*state.World) []ecs.System) *rig {
	world, registry := arche.NewWorld(), ecs.NewRegistry()
	mark(registry)
	bound, err := state.Bind(&world, registry, int(time.Second/rigTick))
	require.NoError(t, err)
	arche.AddResource(&world, &ecs.Tick{Length: rigTick, Delta: float32(rigTick.Seconds())})
	arche.AddResource(&world, ecs.NewCommands(bound.Directory, registry))
	r := &rig{side: sideOf(&world), state: bound, input: arche.ComponentID[Input](&world)}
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

func (r *rig) Steer(int64)                           { r.Hold() }
func (r *rig) Restored()                             {}
func (r *rig) Rewind()                               {}
func (r *rig) Progress() (simulated, settled uint32) { return 0, 0 }

func (r *rig) Hold() {
	for query := r.Query(&r.steered); query.Next(); {
		*(*Input)(query.Get(r.input)) = r.held
	}
}

// add makes an entity that the next snapshots will have.
func (r *rig) add() arche.Entity {
	e, id := r.NewEntity(r.state.IDs.Networked), ecs.NetID(len(r.snapshot.Predicted)+1)
	r.state.Directory.Bind(id, e)
	r.snapshot.Predicted = append(r.snapshot.Predicted, replication.Predicted{ID: id, Entity: e})
	return e
}

// write sets the i-th entity's state in the snapshot to what build gives a blank entity.
func (r *rig) write(i int, build func(e arche.Entity)) {
	blank := r.NewEntity()
	build(blank)
	r.state.Everything.Load(&r.snapshot.Predicted[i].Value, blank)
	r.RemoveEntity(blank)
}

// receive reconciles against the snapshot, as one that is age ticks old.
func (r *rig) receive(age int64) {
	r.snapshot.Tick = r.tick.Number - age
	r.Reconcile(&r.snapshot)
	r.state.SyncViews()
}

// say is a snapshot in which the only entity has value, and whatever more adds.
func say[T any](r *rig, age int64, value T, more ...func(w *arche.World, e arche.Entity)) {
	r.write(0, func(e arche.Entity) {
		ecs.Set(r.World, e, value)
		for _, add := range more {
			add(r.World, e)
		}
	})
	r.receive(age)
}

func frozen(w *arche.World, e arche.Entity)     { ecs.Set(w, e, ecs.Frozen{}) }
func teleported(w *arche.World, e arche.Entity) { ecs.Set(w, e, ecs.Teleports{Count: 1}) }

func (r *rig) run(ticks int) {
	for range ticks {
		r.Step()
	}
}
