package prediction

import (
	"math"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// Stats counts a client's predictions and what became of them.
type Stats struct {
	// PredictedTicks were simulated for the first time, and ResimulatedTicks again.
	PredictedTicks, ResimulatedTicks int64
	// Snapshots were reconciled against. While the client predicts anything by rollback, each is also counted once
	// as Confirmed, a misprediction, outside the history, or a handover.
	Snapshots, Confirmed, Mispredictions, LostHistory int64
	// Handovers are snapshots that differed only in which entities the server has this client predict, or in the
	// match's speed.
	Handovers int64
	// Restarts counts the times that the prediction was given up and begun again from a snapshot, as after a stall.
	Restarts int64
	// Blends counts the corrections of blended entities.
	Blends int64
	// DirectRemovals counts the times that a system called RemoveEntity on a predicted entity instead of Commands.Remove.
	DirectRemovals int64
	// MissedEvents counts the events that this client knows were sent to it, and that it will never hear.
	MissedEvents int64
}

// Inputs is the player's input log, as the predictor needs it.
//
// Internal: games do not need this.
type Inputs interface {
	// Steer puts tick's input on the entities.
	Steer(tick int64)
	// Restored is called after the server's state has been applied, which may have changed who owns what.
	Restored()
	// Rewind prepares to steer again from the snapshot's tick.
	Rewind()
	// Hold puts what the player holds now on the entities, with no press.
	Hold()
	// Progress returns the newest press that has been simulated, and the newest that the snapshot has dealt with.
	Progress() (simulated, settled uint32)
}

// Config is what a [Predictor] works with.
//
// Internal: games do not need this. Use archenet.ClientConfig.
type Config struct {
	World    *state.World
	Mirror   *replication.Mirror
	Roster   *replication.Roster
	Schedule *ecs.Schedule
	Commands *ecs.Commands
	Inputs   Inputs
	Blends   []Blender
	Seed     uint64
	// Resimulate runs the stages "simulate" and "record history" in a rollback. Default: those with nothing attached.
	Resimulate ecs.System
	// Depth is how many ticks of history are kept, and InputDepth how many of input.
	Depth, InputDepth int
	// Actions, if set, returns the newest action that has been simulated, and the newest that the snapshot has dealt with.
	Actions func() (simulated, settled uint64)
	// ActionsFit, if set, reports whether a rollback between two ticks has room for all the actions that have been simulated.
	ActionsFit func(from, to int64) bool
	// OldestLocalPress, if set, returns the tick of the oldest press that the snapshot has yet to deal with, of the client's
	// players other than the first.
	OldestLocalPress func() int64
}

// Predictor simulates a client's predicted entities, and reconciles them with the server's.
//
// Internal: games do not need this. Use archenet.Client.
type Predictor struct {
	Stats Stats
	// OnMismatch, if set, is told of each entity that a snapshot disagrees about, before the rollback.
	OnMismatch func(Mismatch)

	world      *state.World
	mirror     *replication.Mirror
	roster     *replication.Roster
	schedule   *ecs.Schedule
	commands   *ecs.Commands
	inputs     Inputs
	blends     []Blender
	tick       *ecs.Tick
	resimulate ecs.System
	// These are those of the Config.
	actionsFit       func(from, to int64) bool
	actions          func() (simulated, settled uint64)
	oldestLocalPress func() int64

	// These select the components that are rolled back, those that are only replicated, and those that have a View.
	reconciled, unreconciled, viewed *state.Selection
	teleports, frozen, origin        *state.Component
	historyID, blendingID            arche.ID
	// These match predicted entities that lack Simulated, though they are neither frozen nor removed.
	idleWithHistory, idleBlended *arche.MaskFilter
	// These match entities that have Simulated, and are frozen or blended.
	simulatedFrozen, simulatedBlended arche.Mask

	// tracked has every predicted entity, and spare the structs that are free for reuse.
	tracked, spare []*trackedEntity
	// unmatchedSpawns has the predicted spawns that the server has yet to match, by cause.
	unmatchedSpawns   map[uint32]*trackedEntity
	released          []releasedSpawn
	lastProvisionalID ecs.NetID

	// stepped is whether a tick has been predicted since the last start.
	started, stepped bool
	// restoredTick is the tick that the last rollback started from. The history before it is out of date.
	restoredTick      int64
	depth, inputDepth int64
	// owesRollbackSince is the tick of the first snapshot whose rollback was put off, or zero.
	owesRollbackSince int64
	// isRetimed and latest are set by Retime.
	isRetimed bool
	latest    int64

	// receivedSpawns are the server's spawns that may be newer than the snapshot being reconciled.
	receivedSpawns []receivedSpawn
	// A rollback to the snapshot being reconciled would set restoreEntities to restoreValues.
	restoreEntities []arche.Entity
	restoreValues   []state.Value

	ledgerID arche.ResID
	rounder  *state.Rounder
	history  historyBuffer
	events   eventTracker
	touches  touches
	// tickFraction is how far the views were last drawn between the previous tick and the present one, from 0 to 1.
	tickFraction float64
}

// NewPredictor returns a predictor that waits for its first snapshot.
//
// Internal: games do not need this. Use archenet.NewClient.
func NewPredictor(c Config) *Predictor {
	w := c.World
	p := &Predictor{
		world: w, mirror: c.Mirror, roster: c.Roster, schedule: c.Schedule, commands: c.Commands, inputs: c.Inputs, blends: c.Blends, resimulate: c.Resimulate,
		tick:      arche.GetResource[ecs.Tick](w.World),
		teleports: state.ComponentOf[ecs.Teleports](w), frozen: state.ComponentOf[ecs.Frozen](w), origin: state.ComponentOf[ecs.Origin](w),
		historyID: arche.ComponentID[History](w.World), blendingID: arche.ComponentID[Blending](w.World),
		unmatchedSpawns: map[uint32]*trackedEntity{}, lastProvisionalID: ecs.FirstProvisional,
		ledgerID: arche.ResourceID[drawn.Ledger](w.World),
		history:  historyBuffer{timeline: w.Timeline}, actions: c.Actions, actionsFit: c.ActionsFit, oldestLocalPress: c.OldestLocalPress,
		touches: touches{opened: map[thing]bool{}, only: map[*state.Component]*state.Selection{}, expected: map[place]expectation{}},
		depth:   int64(c.Depth), inputDepth: int64(c.InputDepth),
	}
	p.rounder = w.NewRounder(p.historyID)
	p.reconciled = w.Select(layout.Exact, func(c *state.Component) bool { return c.Reconciled })
	p.unreconciled = w.Select(layout.Exact, func(c *state.Component) bool { return !c.Reconciled })
	p.viewed = w.Select(layout.Exact, func(c *state.Component) bool { return c.HasView() || c == p.teleports && len(w.Viewed) > 0 })
	notIdle := arche.All(w.IDs.Simulated, w.IDs.Frozen, w.IDs.Removed)
	p.idleWithHistory = &arche.MaskFilter{Include: arche.All(p.historyID), Exclude: notIdle}
	p.idleBlended = &arche.MaskFilter{Include: arche.All(p.blendingID), Exclude: notIdle}
	p.simulatedFrozen = arche.All(w.IDs.Networked, w.IDs.Simulated, w.IDs.Frozen)
	p.simulatedBlended = arche.All(p.blendingID, w.IDs.Simulated)
	ecs.Attach(c.Commands, authority{p}, c.Seed)
	c.Mirror.Match = p.matchSpawn
	return p
}

// now is the network tick that is being run. Every tick in this package is a network tick, unless a game is given it.
func (p *Predictor) now() int64 { return ecs.NetTick(p.tick) }

// Retime says that the match's speed has changed. The next snapshot rolls back, and simulates no further than latest.
//
// Internal: games do not need this.
func (p *Predictor) Retime(latest int64) { p.isRetimed, p.latest = true, latest }

// Started reports whether there has been a snapshot to predict from.
func (p *Predictor) Started() bool { return p.started }

// Deepen raises [Config.Depth] and [Config.InputDepth], and keeps the history so far.
//
// Internal: games do not need this.
func (p *Predictor) Deepen(depth, inputDepth int) {
	p.inputDepth = max(p.inputDepth, int64(inputDepth))
	if int64(depth) <= p.depth {
		return
	}
	// The ticks that have been overwritten do not come back.
	p.restoredTick = max(p.restoredTick, p.now()-p.depth)
	p.depth = int64(depth)
	p.history.deepen(p.depth)
}

// Restart makes the next snapshot the present, as the first one was.
func (p *Predictor) Restart() { p.started = false }

// Step simulates the next tick for the first time, as [Stages] do with no other system between them.
func (p *Predictor) Step() {
	p.BeginTick()
	p.inputs.Steer(p.now())
	p.runSystems()
	p.recordHistory()
}

// BeginTick moves the resource Tick on to a new tick, and gives Simulated to the entities that move in it.
func (p *Predictor) BeginTick() {
	p.stepped = true
	p.announceNewEntities()
	p.advance(&p.Stats.PredictedTicks)
	p.markSimulated()
}

// resimulateTick runs the next tick again, with its logged input.
func (p *Predictor) resimulateTick() {
	if isFirst := p.now() == p.restoredTick; isFirst {
		p.announceNewEntities()
	}
	p.advance(&p.Stats.ResimulatedTicks)
	p.markSimulated()
	p.inputs.Steer(p.now())
	if p.resimulate != nil {
		p.resimulate.Update(p.world.World)
		return
	}
	p.runSystems()
	p.recordHistory()
}

// advance moves on, and counts the tick unless the match is paused.
func (p *Predictor) advance(count *int64) {
	p.world.Timeline.Advance(p.tick)
	if !p.world.Timeline.Idle {
		*count++
	}
}

func (p *Predictor) runSystems() {
	if p.world.Timeline.Idle {
		return
	}
	p.schedule.Update()
	p.predictEvents()
	p.closeTouches()
}

func (p *Predictor) recordHistory() {
	p.mirror.Undo()
	p.layTouches()
	p.rounder.Round()
	if p.world.Timeline.EndsNetTick(p.tick) {
		p.record()
	}
}

// announceNewEntities runs the game's OnAppear hooks, so that no system meets an entity without its local components.
func (p *Predictor) announceNewEntities() {
	resimulating := p.tick.Resimulating
	p.tick.Resimulating = false
	p.syncViews()
	p.roster.Announce()
	p.tick.Resimulating = resimulating
}

// markSimulated gives [ecs.Simulated] to the predicted entities that should move now.
func (p *Predictor) markSimulated() {
	w := p.world
	toggle := func(filter arche.Filter, present bool) {
		for _, e := range w.Matches(filter) {
			w.Toggle(e, w.IDs.Simulated, present)
		}
	}
	toggle(&p.simulatedFrozen, false)
	toggle(p.idleWithHistory, true)
	// Blended entities are not rolled back, so they are not resimulated.
	if p.tick.Resimulating {
		toggle(&p.simulatedBlended, false)
	} else {
		toggle(p.idleBlended, true)
	}
}

// Clear removes the predicted spawns, and stops predicting the rest.
func (p *Predictor) Clear() {
	p.liftTouches()
	p.touches.pending, p.touches.drawn = nil, nil
	p.untrack(func(*trackedEntity) bool { return true })
	p.expireReleased(math.MaxInt64)
	p.cancelAllEvents()
}
