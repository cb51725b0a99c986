package audit

import (
	"cmp"
	"fmt"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// runOptions says how a run differs from simply running one tick on a copy of the live world.
type runOptions struct {
	// isBase is true for a tick's base run, which also checks whether the shadow's large copies are up to date.
	isBase bool
	// prepare changes the copy before anything runs.
	prepare func(*shadow)
	// afterSystem is called with afterRebuild once the rebuilders have run, and then with each system's index.
	afterSystem func(system int)
	// extraTicks follow the first tick, with the same input. The systems in rebuildBetweenTicks are rebuilt before each.
	extraTicks          int
	rebuildBetweenTicks []int
}

const afterRebuild = -1

// result is what one run produced.
type result struct {
	shadow  *shadow
	options runOptions
	// steps has the reconciled state after each system of each tick.
	steps [][]entityState
	// panicked is what the system after the last step panicked with, or nil.
	panicked any
}

// entityState is one entity's reconciled components.
type entityState struct {
	// key is the entity's index or, for one that the run spawned, its cause: spawns get their handles in any order.
	key   uint64
	value state.Value
}

// run makes the shadow a copy of the live world, and runs the shared systems on it.
func (s *shadow) run(options runOptions) (r result) {
	r.shadow, r.options = s, options
	defer func() {
		r.panicked = recover()
		if r.panicked != nil {
			// The world may still be locked, so the next run gets a new one.
			s.auditor.shadows[s.order] = nil
		}
	}()
	s.load(options.isBase, everyType)
	s.tick.Resimulating = true
	if options.prepare != nil {
		options.prepare(s)
	}
	for _, system := range s.rebuilders {
		s.schedules[system].Rebuild()
	}
	if options.afterSystem != nil {
		options.afterSystem(afterRebuild)
	}
	r.steps = make([][]entityState, 0, len(s.schedules)*(1+options.extraTicks))
	s.runTick(&r, options.afterSystem)
	for range options.extraTicks {
		for _, system := range options.rebuildBetweenTicks {
			s.schedules[system].Rebuild()
		}
		s.tick.Number++
		ecs.ActionsOf(s.commands).Clear()
		s.runTick(&r, options.afterSystem)
	}
	return r
}

func (s *shadow) runTick(r *result, afterSystem func(system int)) {
	for i, schedule := range s.schedules {
		schedule.Update()
		ecs.TakeEmitted(s.commands)
		if afterSystem != nil {
			afterSystem(i)
		}
		r.steps = append(r.steps, s.captureState())
	}
}

// captureState returns the state of the simulated entities, spawns included, in the order of their keys.
func (s *shadow) captureState() []entityState {
	if !s.auditor.comparing {
		return nil
	}
	w, networked := s.world, s.auditor.tables.networked
	states := make([]entityState, 0, len(networked)+len(s.spawned))
	add := func(key uint64, e arche.Entity) {
		if w.Alive(e) && w.Has(e, w.IDs.Simulated) {
			states = append(states, entityState{key: key})
			s.reconciled.Load(&states[len(states)-1].value, e)
		}
	}
	for _, e := range networked {
		add(uint64(e.ID()), e)
	}
	for _, e := range s.spawned {
		if origin := ecs.Get[ecs.Origin](w.World, e); origin != nil {
			add(1<<32|uint64(origin.Cause), e)
		}
	}
	slices.SortFunc(states, func(a, b entityState) int { return cmp.Compare(a.key, b.key) })
	return states
}

// systemAt returns the name of the system that a step follows.
func (r result) systemAt(step int) string { return r.shadow.names[step%len(r.shadow.names)] }

// divergence is the first system after which two runs differ, and what differs.
type divergence struct {
	system string
	about  subject
}

// divergence compares r with another run, which may be of another shadow.
func (r result) divergence(other result) (divergence, bool) {
	s := r.shadow
	for step, ours := range r.steps {
		system := r.systemAt(step)
		if step == len(other.steps) {
			return divergence{system, subject{fmt.Sprintf("result (a panic: %v)", other.panicked), ""}}, true
		}
		theirs := other.steps[step]
		if !slices.EqualFunc(ours, theirs, func(a, b entityState) bool { return a.key == b.key }) {
			return divergence{system, subject{"set of entities", ""}}, true
		}
		for i := range ours {
			value := theirs[i].value
			if other.shadow != s {
				// A shape belongs to one world, so the other's is replaced with the same one of this world.
				value.Shape, _ = s.world.CheckedShape(value.Shape.Set, value.Shape.Form)
			}
			if value.Shape == nil || s.reconciled.Agree(ours[i].value, value) {
				continue
			}
			if differences := s.reconciled.Differences(ours[i].value, value); len(differences) > 0 {
				return divergence{system, parseSubject(differences[0].Field)}, true
			}
		}
	}
	return divergence{}, false
}
