// Package pipeline runs a server's or a client's stages in order, with other systems before and after each.
package pipeline

import (
	"fmt"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// Func is a system that needs no setting up.
type Func func(w *arche.World)

func (Func) Initialize(*arche.World) {}
func (f Func) Update(w *arche.World) { f(w) }
func (Func) Finalize(*arche.World)   {}

// Stateless gives a system that needs no setting up its Initialize and Finalize, by embedding.
type Stateless struct{}

func (Stateless) Initialize(*arche.World) {}
func (Stateless) Finalize(*arche.World)   {}

// Sequence is a system that runs others in order.
type Sequence []ecs.System

func (s Sequence) Initialize(w *arche.World) {
	for _, system := range s {
		system.Initialize(w)
	}
}

func (s Sequence) Update(w *arche.World) {
	for _, system := range s {
		system.Update(w)
	}
}

func (s Sequence) Finalize(w *arche.World) {
	for _, system := range s {
		system.Finalize(w)
	}
}

// Loop is the system that runs the stages of a tick once for each tick that is due.
type Loop struct {
	// BeginTick starts the next tick, or reports false if none is due.
	BeginTick func() bool
	Sequence
}

func (l *Loop) Update(w *arche.World) {
	for l.BeginTick() {
		l.Sequence.Update(w)
	}
}

// Stage is a named system, with those that are attached to it.
type Stage struct {
	Name          string
	System        ecs.System
	Before, After Sequence
}

func (s *Stage) Initialize(w *arche.World) { Sequence{s.Before, s.System, s.After}.Initialize(w) }
func (s *Stage) Finalize(w *arche.World)   { Sequence{s.Before, s.System, s.After}.Finalize(w) }

func (s *Stage) Update(w *arche.World) {
	s.Before.Update(w)
	s.System.Update(w)
	s.After.Update(w)
}

// Pipeline is one side's outer stages, which run once in each frame.
type Pipeline struct {
	Stages []*Stage
	// due indexes the stage that must run next.
	due int
}

// All returns the outer stages as one system.
func (p *Pipeline) All() (all Sequence) {
	for _, stage := range p.Stages {
		all = append(all, stage)
	}
	return all
}

// Find returns the stage with this name, outer or in a [Loop]. It must exist.
func (p *Pipeline) Find(name string) *Stage {
	for _, outer := range p.Stages {
		if outer.Name == name {
			return outer
		}
		if loop, isLoop := outer.System.(*Loop); isLoop {
			for _, system := range loop.Sequence {
				if inner := system.(*Stage); inner.Name == name {
					return inner
				}
			}
		}
	}
	panic("archenet: no stage is named " + name)
}

// Begin notes that the stage at an index is about to run. It returns an error if another is due.
func (p *Pipeline) Begin(index int) error {
	if index != p.due {
		names := make([]string, len(p.Stages))
		for i, stage := range p.Stages {
			names[i] = stage.Name
		}
		return fmt.Errorf("archenet: the stage %q ran when %q was due: run each of these once a frame, in order: %s",
			names[index], names[p.due], strings.Join(names, ", "))
	}
	p.due = (index + 1) % len(p.Stages)
	return nil
}

// InFrame reports whether some of a frame's stages have begun, and others have not.
func (p *Pipeline) InFrame() bool { return p.due != 0 }

// AbandonFrame makes the first stage due again.
func (p *Pipeline) AbandonFrame() { p.due = 0 }
