package prediction

import (
	"math"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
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
	// Handovers are snapshots that differed only in which entities the server has this client predict.
	Handovers int64
	// Restarts counts the times that the prediction was given up and begun again from a snapshot, as after a stall.
	Restarts int64
	// Blends counts the corrections of blended entities.
	Blends int64
	// DirectRemovals counts the times that a system called RemoveEntity on a predicted entity instead of Commands.Remove.
	DirectRemovals int64
}

// Inputs is the player's input log, as the predictor needs it.
type Inputs interface {
	// Steer puts tick's input on the entities.
	Steer(tick int64)
	// Restored follows a change of state by the server, which may have changed who owns what.
	Restored()
	// Rewind prepares to steer again from the snapshot's tick.
	Rewind()
	// Hold puts what the player holds now on the entities, with no press.
	Hold()
	// Progress returns the newest press that has been simulated, and the newest that the snapshot has dealt with.
	Progress() (simulated, settled uint32)
}

// Config is what a [Predictor] works with.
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
}

// Predictor simulates a client's predicted entities, and reconciles them with the server's.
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

	reconciled, sentOnly, viewed *state.Selection
	teleports, frozen, origin    *state.Component
	history, blending            arche.ID
	idle                         [2]*arche.MaskFilter
	stopped, blended             arche.Mask

	timelines, spare []*timeline
	// spawned has the predicted spawns that the server has yet to match, by cause.
	spawned     map[uint32]*timeline
	released    []releasedSpawn
	provisional ecs.NetID

	// stepped is whether a tick has been predicted since the last start.
	started, stepped  bool
	oldest            int64
	depth, inputDepth int64

	past   past
	events events
	// between is how far past the present tick the views were last drawn.
	between float64
}

// NewPredictor returns a predictor that waits for its first snapshot.
func NewPredictor(c Config) *Predictor {
	w := c.World
	p := &Predictor{
		world: w, mirror: c.Mirror, roster: c.Roster, schedule: c.Schedule, commands: c.Commands, inputs: c.Inputs, blends: c.Blends, resimulate: c.Resimulate,
		tick:      arche.GetResource[ecs.Tick](w.World),
		teleports: state.ComponentOf[ecs.Teleports](w), frozen: state.ComponentOf[ecs.Frozen](w), origin: state.ComponentOf[ecs.Origin](w),
		history: arche.ComponentID[History](w.World), blending: arche.ComponentID[Blending](w.World),
		spawned: map[uint32]*timeline{}, provisional: ecs.FirstProvisional,
		depth: int64(c.Depth), inputDepth: int64(c.InputDepth),
	}
	p.reconciled = w.Select(layout.Exact, func(c *state.Component) bool { return c.Reconciled })
	p.sentOnly = w.Select(layout.Exact, func(c *state.Component) bool { return !c.Reconciled })
	p.viewed = w.Select(layout.Exact, func(c *state.Component) bool { return c.HasView() || c == p.teleports && len(w.Viewed) > 0 })
	for i, id := range [...]arche.ID{p.history, p.blending} {
		p.idle[i] = &arche.MaskFilter{Include: arche.All(id), Exclude: arche.All(w.IDs.Simulated, w.IDs.Frozen, w.IDs.Removed)}
	}
	p.stopped = arche.All(w.IDs.Networked, w.IDs.Simulated, w.IDs.Frozen)
	p.blended = arche.All(p.blending, w.IDs.Simulated)
	ecs.Attach(c.Commands, authority{p}, c.Seed)
	c.Mirror.Match = p.match
	return p
}

// Started reports whether there has been a snapshot to predict from.
func (p *Predictor) Started() bool { return p.started }

// Restart makes the next snapshot the present, as the first one was.
func (p *Predictor) Restart() { p.started = false }

// Step simulates the next tick for the first time, as [Stages] do with no other system between them.
func (p *Predictor) Step() {
	p.BeginTick()
	p.inputs.Steer(p.tick.Number)
	p.runSystems()
	p.recordHistory()
}

// BeginTick moves the resource Tick on to a new tick, and gives Simulated to the entities that move in it.
func (p *Predictor) BeginTick() {
	p.Stats.PredictedTicks++
	p.stepped = true
	p.introduce()
	p.tick.Number++
	p.markSimulated()
}

// resimulateTick runs the next tick again, with its logged input.
func (p *Predictor) resimulateTick() {
	p.Stats.ResimulatedTicks++
	if isFirst := p.tick.Number == p.oldest; isFirst {
		p.introduce()
	}
	p.tick.Number++
	p.markSimulated()
	p.inputs.Steer(p.tick.Number)
	if p.resimulate != nil {
		p.resimulate.Update(p.world.World)
		return
	}
	p.runSystems()
	p.recordHistory()
}

func (p *Predictor) runSystems() {
	p.schedule.Update()
	p.predictEvents()
}

func (p *Predictor) recordHistory() {
	p.mirror.Undo()
	p.record()
}

// introduce lets the game set up the entities that have appeared, so that no system meets one without its local components.
func (p *Predictor) introduce() {
	resimulating := p.tick.Resimulating
	p.tick.Resimulating = false
	p.world.SyncViews()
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
	toggle(&p.stopped, false)
	toggle(p.idle[0], true)
	// Blended entities are not rolled back, so they sit a resimulation out.
	if p.tick.Resimulating {
		toggle(&p.blended, false)
	} else {
		toggle(p.idle[1], true)
	}
}

// Clear removes the predicted spawns, and stops predicting the rest.
func (p *Predictor) Clear() {
	p.drop(func(*timeline) bool { return true })
	p.expireReleased(math.MaxInt64)
	p.events.cancelAll()
}
