package audit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/pin"
	"github.com/archenet/archenet/internal/state"
)

// shadow is a second world with its own instances of the shared systems. Each run starts by copying the live world
// into it, handles included.
type shadow struct {
	auditor *Auditor
	world   *state.World
	// reversed shadows hold their entities in the opposite order.
	reversed  bool
	tick      *ecs.Tick
	commands  *ecs.Commands
	schedules []*ecs.Schedule
	names     []string

	reconciled *state.Selection
	// ids has the shadow's ID for each of the live world's component types.
	ids []arche.ID
	// resources stay at one address, since systems keep pointers to them.
	resources map[reflect.Type]any
	spawned   []arche.Entity
	add       []arche.ID
}

func (a *Auditor) newShadow(reversed bool) *shadow {
	w := arche.NewWorld()
	// The live world has bound this registry, so this cannot fail.
	world, _ := state.Bind(&w, a.config.Registry, a.live.TickRate)
	s := &shadow{auditor: a, world: world, reversed: reversed, tick: &ecs.Tick{}, resources: map[reflect.Type]any{}}
	s.reconciled = world.Select(layout.Exact, func(c *state.Component) bool { return c.Reconciled })
	arche.AddResource(&w, s.tick)
	s.commands = ecs.NewCommands(world.Directory, a.config.Registry)
	arche.AddResource(&w, s.commands)
	ecs.Attach(s.commands, s, 1)

	// A system may look for the game's resources as it starts, unless they are the ones that it adds itself.
	s.keepResources()
	s.copyResources(func(t *typeInfo) bool { return !a.config.SystemResources[t.reflected] })
	s.copyEntities()
	for _, system := range a.config.NewSystems(world) {
		entry := ecs.Scheduled{System: system, Shared: true}
		s.schedules, s.names = append(s.schedules, s.start(entry)), append(s.names, entry.Name())
	}
	s.keepResources()
	return s
}

// start initialises a system. If that panics, it wanted a resource from a one-sided system, so it gets all that are missing.
func (s *shadow) start(system ecs.Scheduled) (schedule *ecs.Schedule) {
	defer func() {
		if recover() != nil {
			s.keepResources()
			s.copyResources(func(*typeInfo) bool { return true })
			s.copyEntities()
			schedule = ecs.NewSchedule(s.commands, []ecs.Scheduled{system})
		}
	}()
	return ecs.NewSchedule(s.commands, []ecs.Scheduled{system})
}

func (s *shadow) keepResources() {
	w := s.world.World
	for _, id := range arche.ResourceIDs(w) {
		if t, _ := arche.ResourceType(w, id); w.Resources().Has(id) {
			s.resources[t] = w.Resources().Get(id)
		}
	}
}

func (s *shadow) Controls(e arche.Entity) bool { return s.world.Has(e, s.world.IDs.Simulated) }
func (s *shadow) Remove(e arche.Entity)        { s.world.RemoveEntity(e) }

func (s *shadow) Spawn(spawn ecs.Spawn) {
	if spawn.Cause == 0 || !s.world.Alive(spawn.Source) || !s.Controls(spawn.Source) {
		return
	}
	e := s.world.NewEntity(s.world.IDs.Networked, s.world.IDs.Simulated)
	ecs.Set(s.world.World, e, ecs.Origin{Cause: spawn.Cause})
	s.spawned = append(s.spawned, e)
	spawn.Build(e)
}

func (s *shadow) copyEntities() {
	a, w := s.auditor, s.world
	for _, t := range a.components[len(s.ids):] {
		s.ids = append(s.ids, arche.TypeID(w.World, t.reflected))
	}
	w.Reset()
	for t, resource := range s.resources {
		w.Resources().Add(arche.ResourceTypeID(w.World, t), resource)
	}
	w.LoadEntities(&a.dump)
	for i := range a.entities {
		if s.reversed {
			i = len(a.entities) - 1 - i
		}
		s.copyEntity(a.entities[i])
	}
	for _, e := range a.entities {
		for _, t := range e.types {
			if !t.isRelation {
				continue
			}
			if target := a.live.Relations().Get(e.handle, t.id); w.Alive(target) {
				w.Relations().Set(e.handle, s.ids[t.index], target)
			}
		}
	}
	s.spawned = s.spawned[:0]
	w.Directory.ExpireKeys()
}

// novelTypes returns the components that a system has used here before it has in the live world, with the shadow's IDs.
func (s *shadow) novelTypes() (novel []*typeInfo) {
	copied := arche.All(s.ids...)
	for _, id := range arche.ComponentIDs(s.world.World) {
		if !copied.Get(id) {
			info, _ := arche.ComponentInfo(s.world.World, id)
			novel = append(novel, s.auditor.describe(info.Type, false))
			novel[len(novel)-1].id = id
		}
	}
	return novel
}

func (s *shadow) copyEntity(e liveEntity) {
	live, w := s.auditor.live, s.world
	s.add = s.add[:0]
	for _, t := range e.types {
		s.add = append(s.add, s.ids[t.index])
	}
	w.Add(e.handle, s.add...)
	for _, t := range e.types {
		t.copy(w.Get(e.handle, s.ids[t.index]), live.Get(e.handle, t.id))
	}
	if id := live.Directory.ID(e.handle); id != 0 {
		w.Directory.Bind(id, e.handle)
	}
}

func (s *shadow) copyResources(wanted func(*typeInfo) bool) {
	for _, t := range s.auditor.resources {
		source := s.auditor.liveResource(t)
		if source == nil || !wanted(t) || t.reflected == reflect.TypeFor[pin.Pins]() {
			continue
		}
		if s.resources[t.reflected] == nil {
			s.resources[t.reflected] = reflect.New(t.reflected).Interface()
		}
		if t.reflected != reflect.TypeFor[ecs.Commands]() {
			t.copy(reflect.ValueOf(s.resources[t.reflected]).UnsafePointer(), source)
		}
	}
}

// outcome is the reconciled state after each system of one run.
type outcome struct {
	after [][]entry
	// panicked is what the system after the last of those panicked with, if it did.
	panicked any
}

// entry is one entity's state. Spawns get their handles in any order, so they go by their cause.
type entry struct {
	key   uint64
	value state.Value
}

// run copies the live world, lets prepare change the copy, and runs the tick. after, if set, follows the
// rebuilding of derived state (with -1) and each system.
func (s *shadow) run(prepare func(*shadow), after func(system int)) (result outcome) {
	a := s.auditor
	defer func() {
		if result.panicked = recover(); result.panicked != nil {
			// The world may still be locked.
			a.shadows[btoi(s.reversed)] = nil
		}
	}()
	for _, e := range a.entities {
		defer s.world.Directory.Forget(a.live.Directory.ID(e.handle))
	}
	s.copyResources(func(*typeInfo) bool { return true })
	s.copyEntities()
	if s.tick.Resimulating = true; prepare != nil {
		prepare(s)
	}
	for _, schedule := range s.schedules {
		schedule.Rebuild()
	}
	if after != nil {
		after(-1)
	}
	for i, schedule := range s.schedules {
		schedule.Update()
		ecs.TakeEmitted(s.commands)
		if after != nil {
			after(i)
		}
		result.after = append(result.after, s.record())
	}
	return result
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// record loads the entities that were being simulated, and the spawns.
func (s *shadow) record() []entry {
	if !s.auditor.comparing {
		return nil
	}
	w := s.world
	var entries []entry
	add := func(key uint64, e arche.Entity) {
		if w.Alive(e) && w.Has(e, w.IDs.Simulated) {
			entries = append(entries, entry{key: key})
			s.reconciled.Load(&entries[len(entries)-1].value, e)
		}
	}
	for _, e := range s.auditor.entities {
		add(uint64(e.handle.ID()), e.handle)
	}
	for _, e := range s.spawned {
		if origin := ecs.Get[ecs.Origin](w.World, e); origin != nil {
			add(1<<32|uint64(origin.Cause), e)
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return int(int64(a.key - b.key)) })
	return entries
}

// divergence is the first system after which two runs differ, and in what.
type divergence struct {
	system string
	about  subject
}

// diverge compares another run, perhaps of another shadow, with one of this shadow's.
func (s *shadow) diverge(base, other outcome) (divergence, bool) {
	for i, ours := range base.after {
		if i == len(other.after) {
			return divergence{s.names[i], subject{fmt.Sprintf("result (a panic: %v)", other.panicked), ""}}, true
		}
		theirs := other.after[i]
		if !slices.EqualFunc(ours, theirs, func(a, b entry) bool { return a.key == b.key }) {
			return divergence{s.names[i], subject{"set of entities", ""}}, true
		}
		for j := range ours {
			// Shapes belong to one world.
			value := theirs[j].value
			value.Shape, _ = s.world.CheckedShape(value.Shape.Set, value.Shape.Form)
			if value.Shape == nil || s.reconciled.Agree(ours[j].value, value) {
				continue
			}
			for _, d := range s.reconciled.Differences(ours[j].value, value) {
				return divergence{s.names[i], s.auditor.subjectOf(d.Field)}, true
			}
		}
	}
	return divergence{}, false
}

// subjectOf splits a name such as "Position.X".
func (a *Auditor) subjectOf(name string) subject {
	prefix := ""
	if rest, builtin := strings.CutPrefix(name, "archenet."); builtin {
		prefix, name = "archenet.", rest
	}
	typeName, field, _ := strings.Cut(name, ".")
	return subject{prefix + typeName, field}
}
