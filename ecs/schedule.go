package ecs

import (
	"path"
	"reflect"
	"runtime"
	"strings"

	arche "github.com/mlange-42/arche/ecs"
)

// System has the same methods as arche-model's.
type System interface {
	Initialize(w *arche.World)
	Update(w *arche.World)
	Finalize(w *arche.World)
}

// Rebuilder is a [System] that keeps derived state, such as a spatial hash. On a client, Rebuild is called
// after every snapshot and restore, before any system runs.
type Rebuilder interface {
	Rebuild(w *arche.World)
}

// Scheduled is one system in a [Schedule].
//
// Internal: games do not need this.
type Scheduled struct {
	System System
	// Shared systems run on both sides, and again in a resimulation. The rest run once per tick, on one side.
	Shared bool
}

// Name is the name of the system's type or, if the system is a function, of that.
func (s Scheduled) Name() string {
	if named, ok := s.System.(interface{ SystemName() string }); ok {
		return named.SystemName()
	}
	t := reflect.TypeOf(s.System)
	if t.Kind() == reflect.Func {
		_, name, _ := strings.Cut(path.Base(runtime.FuncForPC(reflect.ValueOf(s.System).Pointer()).Name()), ".")
		return name
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// Schedule runs one side's systems in order.
//
// Internal: games do not need this. Use archenet.Game's Simulate, RunOnServer and RunOnClient.
type Schedule struct {
	// Begin, if set, is called before each tick, and Before and After round each system.
	//
	// Deprecated: attach a system to a stage with archenet.Game.RunOnServerAt or RunOnClientAt.
	Begin func()
	// Deprecated: as for Begin.
	Before, After func(Scheduled)

	systems    []Scheduled
	commands   *Commands
	rebuilders []Rebuilder
	// queuedBeforeSystem is how many commands there were when the running system began.
	queuedBeforeSystem int
}

// NewSchedule initialises the systems, which will defer their changes to commands.
//
// Internal: games do not need this.
func NewSchedule(commands *Commands, systems []Scheduled) *Schedule {
	var rebuilders []Rebuilder
	for _, s := range systems {
		s.System.Initialize(commands.world)
		if r, ok := s.System.(Rebuilder); ok {
			rebuilders = append(rebuilders, r)
		}
	}
	return &Schedule{systems: systems, commands: commands, rebuilders: rebuilders}
}

// Systems returns the systems, in order.
func (s *Schedule) Systems() []Scheduled { return s.systems }

// Update runs one tick's systems, then applies their commands.
func (s *Schedule) Update() {
	c := s.commands
	if s.Begin != nil {
		s.Begin()
	}
	// Shared systems are numbered apart from the rest, so that their numbers are the same on both sides.
	var shared, unshared uint64
	for _, entry := range s.systems {
		switch {
		case entry.Shared:
			shared++
			c.sharedSystem, c.stream = shared, shared
		case c.tick.Resimulating:
			continue
		default:
			unshared++
			c.sharedSystem, c.stream = 0, unsharedStreams|unshared
		}
		s.queuedBeforeSystem = len(c.queue)
		if s.Before != nil {
			s.Before(entry)
		}
		entry.System.Update(c.world)
		if s.After != nil {
			s.After(entry)
		}
	}
	c.sharedSystem, c.stream = 0, 0
	c.apply()
}

// Commanded visits each entity that the running system has queued a change or a removal for.
func (s *Schedule) Commanded(visit func(e arche.Entity)) {
	for _, cmd := range s.commands.queue[s.queuedBeforeSystem:] {
		if cmd.kind != spawnCommand {
			visit(cmd.entity)
		}
	}
}

// Rebuild calls every [Rebuilder].
func (s *Schedule) Rebuild() {
	for _, r := range s.rebuilders {
		r.Rebuild(s.commands.world)
	}
}

// Finalize ends every system.
func (s *Schedule) Finalize() {
	for _, entry := range s.systems {
		entry.System.Finalize(s.commands.world)
	}
}
