package explain

import (
	"maps"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/ownership"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// Tracer watches the server's predicted entities for changes that no client can foresee, and emits an event for each.
// Its parts are systems: one before the stage "simulate", one after it, and one round each server-only system.
type Tracer[I any] struct {
	sim       *simulation.Simulation
	capture   *replication.Capture
	sessions  *server.Sessions[I]
	ownership *ownership.Table[I]

	hasher     *inputHasher[I]
	reconciled *state.Selection
	// held is each player's held input on the last tick.
	held map[ecs.PlayerID][]uint64
	// acting has an entity of each player who has done something new on this tick.
	acting []ecs.NetID
	// known is each predicted entity as it was at the last scan, and scans counts those.
	known map[ecs.NetID]*tracedEntity
	scans int64
}

type tracedEntity struct {
	state.Value
	lastScan int64
	cause    uint32
}

// NewTracer returns the tracer of a server whose game has these tags on its input.
func NewTracer[I any](sim *simulation.Simulation, capture *replication.Capture, sessions *server.Sessions[I], owners *ownership.Table[I], inputTags map[string]string) *Tracer[I] {
	t := &Tracer[I]{
		sim: sim, capture: capture, sessions: sessions, ownership: owners, hasher: newInputHasher[I](inputTags),
		held: map[ecs.PlayerID][]uint64{}, known: map[ecs.NetID]*tracedEntity{},
		reconciled: sim.World.Select(layout.Exact, func(c *state.Component) bool { return c.Reconciled && c.Audience != mark.Guests }),
	}
	sessions.Hooks.Leave = append(sessions.Hooks.Leave, func(p server.Player, _ error) { delete(t.held, p.ID) })
	return t
}

// BeforeSimulate notes this tick's inputs, and blames what has changed since the last tick on the code between them.
func (t *Tracer[I]) BeforeSimulate(*arche.World) {
	t.acting = t.acting[:0]
	for _, s := range t.sessions.All {
		if !t.sim.World.Timeline.Repeats {
			hash, _ := t.hasher.hash(s.Inputs.Log(), ecs.NetTick(t.sim.Tick))
			s.Link().InputDigest += hash
			s.HasInputDigest = true
		}
		t.traceInput(s)
	}
	var last uint32
	for _, a := range ecs.ActionsOf(t.sim.Commands).All {
		if a.Player != last && a.Player != 0 {
			ecs.Emit(t.sim.Commands, arche.Entity{}, serverChange{Actor: ecs.PlayerID(a.Player)})
		}
		last = a.Player
	}
	t.scan(t.blame(""))
}

// AfterSimulate takes in the changes of the shared systems, which clients foresee.
func (t *Tracer[I]) AfterSimulate(*arche.World) { t.scan(t.blameInputs) }

// blameInputs is told of a change by the shared systems. Every client predicts the resources, but few predict the players who change them.
func (t *Tracer[I]) blameInputs(changed ecs.NetID) {
	w := t.sim.World
	e := w.Directory.Entity(changed)
	if !w.Alive(e) || !w.Has(e, w.IDs.Globals) {
		return
	}
	for _, id := range t.acting {
		ecs.Emit(t.sim.Commands, e, serverChange{ID: id, ByInput: true, InResource: true})
	}
}

// traceInput tells those who predict a player's entities that the player has done something new.
func (t *Tracer[I]) traceInput(s *server.Session[I]) {
	input, w := s.Inputs.Applied(), t.sim.World
	if input.Press.Number == 0 && slices.Equal(input.Held, t.held[s.ID]) {
		return
	}
	t.held[s.ID] = append(t.held[s.ID][:0], input.Held...)
	for i, e := range t.ownership.Owned(s.ID) {
		if i == 0 {
			t.acting = append(t.acting, w.Directory.ID(e))
		}
		if ecs.Has[inputlog.Guess](w.World, e) {
			ecs.Emit(t.sim.Commands, e, serverChange{ID: w.Directory.ID(e), ByInput: true})
		}
	}
}

// blame returns a function that says the named system has changed an entity.
func (t *Tracer[I]) blame(system string) func(ecs.NetID) {
	return func(id ecs.NetID) {
		ecs.Emit(t.sim.Commands, t.sim.World.Directory.Entity(id), serverChange{ID: id, System: system, Cause: t.known[id].cause})
	}
}

// scan calls changed for each predicted entity that has come, gone or changed since the last scan.
func (t *Tracer[I]) scan(changed func(ecs.NetID)) {
	t.scans++
	for id, e := range t.capture.Entities() {
		if !slices.ContainsFunc(t.sessions.All, func(s *server.Session[I]) bool { return t.ownership.Predicts(s.ID, e) }) {
			continue
		}
		known := t.known[id]
		if known == nil {
			known = &tracedEntity{}
			t.known[id] = known
			if origin := ecs.Get[ecs.Origin](t.sim.World.World, e); origin != nil {
				known.cause = origin.Cause
			}
		}
		known.lastScan = t.scans
		if !t.reconciled.Holds(e, known.Value) {
			t.reconciled.Load(&known.Value, e)
			changed(id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.known)) {
		if t.known[id].lastScan != t.scans {
			changed(id)
			delete(t.known, id)
		}
	}
}

// Traced is a server-only system whose changes to predicted entities are blamed on it by name.
type Traced[I any] struct {
	ecs.System
	Tracer *Tracer[I]
	// InSimulate is whether the stage "simulate" runs it, among the shared systems.
	InSimulate bool
	// IsForeseen is true for one of archenet's own that clients run too. Its changes are blamed on nothing.
	IsForeseen bool
}

// SystemName is that of the system inside.
func (s *Traced[I]) SystemName() string { return ecs.Scheduled{System: s.System}.Name() }

func (s *Traced[I]) Update(w *arche.World) {
	t := s.Tracer
	if s.InSimulate {
		t.scan(t.blameInputs)
	} else {
		t.scan(t.blame(""))
	}
	s.System.Update(w)
	if s.IsForeseen {
		t.scan(func(ecs.NetID) {})
		return
	}
	blame := t.blame(s.SystemName())
	t.scan(blame)
	if !s.InSimulate {
		return
	}
	t.sim.Schedule.Commanded(func(e arche.Entity) {
		if id := t.sim.World.Directory.ID(e); t.known[id] != nil {
			blame(id)
		}
	})
}

// Rebuild passes the call on, if the system inside is a [ecs.Rebuilder].
func (s *Traced[I]) Rebuild(w *arche.World) {
	if rebuilder, ok := s.System.(ecs.Rebuilder); ok {
		rebuilder.Rebuild(w)
	}
}
