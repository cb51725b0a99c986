package archenet

import (
	"fmt"
	"slices"

	"github.com/archenet/archenet/internal/pipeline"
)

// Stage names one step of a server's or a client's Update. Each is a [System].
//
//	Server: receive, ticks [apply input, simulate, capture, send]
//	Client: receive, reconcile, ticks [sample input, simulate, record history], send, update views
//
// Those in brackets run once for each tick, and the others once in each frame. A rollback, which is part of
// "reconcile", runs "simulate" and "record history" again. docs/concepts.md shows what each reads and writes.
type Stage string

const (
	// StageReceive reads packets. A server admits players and buffers their input; a client updates what it watches.
	StageReceive Stage = "receive"
	// StageReconcile compares a client's [History] with the newest snapshot, and rolls back if they differ.
	StageReconcile Stage = "reconcile"
	// StageTicks runs the stages of a tick, once for each that is due.
	StageTicks Stage = "ticks"
	// StageApplyInput puts each player's input for this tick on the server's entities.
	StageApplyInput Stage = "apply input"
	// StageSampleInput logs what a client's player is doing, and puts this tick's input on their entities.
	StageSampleInput Stage = "sample input"
	// StageSimulate runs the systems of [Game.Simulate], [Game.RunOnServer] and [Game.RunOnClient], then their commands.
	StageSimulate Stage = "simulate"
	// StageCapture records the server's marked state, for snapshots and for [Rewind].
	StageCapture Stage = "capture"
	// StageRecordHistory adds a client's reconciled components to each [History].
	StageRecordHistory Stage = "record history"
	// StageSend sends snapshots from a server, and inputs from a client.
	StageSend Stage = "send"
	// StageUpdateViews writes a client's [View] components, and then calls the hooks for entities, events and messages.
	StageUpdateViews Stage = "update views"
)

var stagesOf = map[side][]Stage{
	onServer: {StageReceive, StageTicks, StageApplyInput, StageSimulate, StageCapture, StageSend},
	onClient: {StageReceive, StageReconcile, StageTicks, StageSampleInput, StageSimulate, StageRecordHistory, StageSend, StageUpdateViews},
}

// Placement is a place for a system among the stages.
type Placement struct {
	stage Stage
	after bool
}

// Before places a system just before a stage.
func Before(stage Stage) Placement { return Placement{stage: stage} }

// After places a system just after a stage.
func After(stage Stage) Placement { return Placement{stage: stage, after: true} }

// placedSystem is a system of the game's that is attached to a stage.
type placedSystem struct {
	Placement
	side    side
	factory func() System
}

// RunOnServerAt adds a system that the server runs before or after a stage, as often as that runs. Systems at one place
// run in the order that they are added. Those between "apply input" and "capture" are part of the tick, so [Verify]
// runs them again. [Commands] belong in the stage "simulate": here, change the world at once.
func (g *Game[I]) RunOnServerAt(at Placement, factory func() System) { g.place(onServer, at, factory) }

// RunOnClientAt adds a system that each client runs before or after a stage, as often as that runs. So one at
// "simulate" or "record history" also runs in a rollback, with [Tick].Resimulating set.
func (g *Game[I]) RunOnClientAt(at Placement, factory func() System) { g.place(onClient, at, factory) }

func (g *Game[I]) place(where side, at Placement, factory func() System) {
	switch {
	case factory == nil:
		g.registry.Fail(errNilFactory)
	case !slices.Contains(stagesOf[where], at.stage):
		g.registry.Fail(fmt.Errorf("a %v has no stage %q: place the system at one of %q", where, at.stage, stagesOf[where]))
	default:
		g.placed = append(g.placed, placedSystem{at, where, factory})
	}
}

func newStage(name Stage, system System) *pipeline.Stage {
	return &pipeline.Stage{Name: string(name), System: system}
}
