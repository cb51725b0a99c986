package ecs

import (
	"reflect"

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
type Scheduled struct {
	System System
	// Shared systems run on both sides, and again in a resimulation. The rest run once per tick, on one side.
	Shared bool
}

// Name is the name of the system's type.
func (s Scheduled) Name() string {
	t := reflect.TypeOf(s.System)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// Schedule runs one side's systems in order.
type Schedule struct {
	// Before and After, if set, are called round each system.
	Before, After func(Scheduled)

	systems  []Scheduled
	commands *Commands
}

// NewSchedule initialises the systems, which will defer their changes to commands.
func NewSchedule(commands *Commands, systems []Scheduled) *Schedule {
	for _, s := range systems {
		s.System.Initialize(commands.world)
	}
	return &Schedule{systems: systems, commands: commands}
}

// Systems returns the systems, in order.
func (s *Schedule) Systems() []Scheduled { return s.systems }

// Update runs one tick's systems, then applies their commands.
func (s *Schedule) Update() {
	c := s.commands
	// Only shared systems are numbered, so that the numbers are the same on both sides.
	shared := uint64(0)
	for _, entry := range s.systems {
		c.system = 0
		if entry.Shared {
			shared++
			c.system = shared
		} else if c.tick.Resimulating {
			continue
		}
		if s.Before != nil {
			s.Before(entry)
		}
		entry.System.Update(c.world)
		if s.After != nil {
			s.After(entry)
		}
	}
	c.system = 0
	c.Apply()
}

// Rebuild calls every [Rebuilder].
func (s *Schedule) Rebuild() {
	for _, entry := range s.systems {
		if r, ok := entry.System.(Rebuilder); ok {
			r.Rebuild(s.commands.world)
		}
	}
}

// Finalize ends every system.
func (s *Schedule) Finalize() {
	for _, entry := range s.systems {
		entry.System.Finalize(s.commands.world)
	}
}
