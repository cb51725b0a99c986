package audit

import (
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/pin"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/touch"
)

// rowOrder is the order in which a shadow holds its entities. An auditor has one shadow for each.
type rowOrder int

const (
	liveOrder rowOrder = iota
	reverseOrder
	rowOrders
)

// shadow is a second world with its own instances of the shared systems. Each run starts by making it a copy of the
// live world, entity handles included. It is the [ecs.Authority] that carries out those systems' commands.
type shadow struct {
	auditor  *Auditor
	order    rowOrder
	world    *state.World
	tick     *ecs.Tick
	commands *ecs.Commands
	// Each system has a schedule of its own, so that its commands apply before the world is inspected.
	schedules []*ecs.Schedule
	names     []string
	// rebuilders has the indexes of the systems that are an [ecs.Rebuilder].
	rebuilders []int

	reconciled *state.Selection
	// ids has the shadow's ID for each of Auditor.components.
	ids []arche.ID
	// resources stay at one address, since systems keep pointers to them.
	resources map[reflect.Type]any
	// boundIDs are the IDs in the shadow's directory, and spawned the entities that this run has spawned.
	boundIDs []ecs.NetID
	spawned  []arche.Entity
	// touched has what this run has touched.
	touched map[touchedThing]bool
	// finder is set during a base run. networkedGain is how many more entities this run has spawned than removed.
	finder        *writeFinder
	networkedGain int
	// pool is the live entity pool that the shadow's is a copy of. It is nil after a spawn or a removal.
	pool *arche.EntityDump
	// scans counts the calls of findMovedTables. The rest is memory that placement.go reuses.
	scans                        int64
	query                        arche.Query
	misplaced, missing, freePool []arche.Entity
}

func (a *Auditor) newShadow(order rowOrder) *shadow {
	// arche reserves this many rows in every archetype, and a single component may be a whole map.
	const initialRows = 1
	w := arche.NewWorld(initialRows)
	// The live world has bound this registry, so this cannot fail.
	world, _ := state.Bind(&w, a.config.Registry, a.live.TickRate)
	// Values from different shadows are compared, so they must name their large collections alike.
	world.Context.Ropes = a.live.Context.Ropes
	s := &shadow{auditor: a, world: world, order: order, tick: &ecs.Tick{}, resources: map[reflect.Type]any{}, touched: map[touchedThing]bool{}}
	s.reconciled = world.Select(layout.Exact, func(c *state.Component) bool { return c.Reconciled })
	arche.AddResource(&w, s.tick)
	arche.AddResource(&w, &pin.Pins{})
	s.commands = ecs.NewCommands(world.Directory, a.config.Registry)
	arche.AddResource(&w, s.commands)
	ecs.Attach(s.commands, s, 1)

	// A system may look for the game's resources as it starts, but must not find the ones that it adds itself.
	s.loadForStart(func(t *typeInfo) bool { return !a.config.SystemResources[t.reflected] })
	for i, system := range a.config.NewSystems(world) {
		entry := ecs.Scheduled{System: system, Shared: true}
		s.schedules, s.names = append(s.schedules, s.startSystem(entry)), append(s.names, entry.Name())
		if _, ok := system.(ecs.Rebuilder); ok {
			s.rebuilders = append(s.rebuilders, i)
		}
	}
	s.adoptResources()
	s.forgetCopies()
	return s
}

// startSystem initialises a system. If that panics, the system probably wanted a resource that a server-only or
// client-only system adds, so it is initialised again with every resource of the live world.
func (s *shadow) startSystem(system ecs.Scheduled) (schedule *ecs.Schedule) {
	defer func() {
		if recover() != nil {
			s.loadForStart(everyType)
			schedule = ecs.NewSchedule(s.commands, []ecs.Scheduled{system})
		}
	}()
	return ecs.NewSchedule(s.commands, []ecs.Scheduled{system})
}

func everyType(*typeInfo) bool { return true }

func (s *shadow) loadForStart(wantedResources func(*typeInfo) bool) {
	s.adoptResources()
	s.forgetCopies()
	s.load(false, wantedResources)
}

// adoptResources notes the resources that are in the shadow's world now, so that every run starts with them.
func (s *shadow) adoptResources() {
	w := s.world.World
	for _, id := range arche.ResourceIDs(w) {
		if w.Resources().Has(id) {
			t, _ := arche.ResourceType(w, id)
			s.resources[t] = w.Resources().Get(id)
		}
	}
}

// forgetCopies makes the next load copy everything.
func (s *shadow) forgetCopies() {
	s.pool = nil
	for _, b := range s.auditor.resourceBlocks {
		b.copies[s.order] = blockCopy{}
	}
	for _, t := range s.auditor.tables.all {
		t.placements[s.order] = placement{}
		for _, b := range t.columns {
			b.copies[s.order] = blockCopy{}
		}
	}
}

// load makes the shadow a copy of the live world.
func (s *shadow) load(isBase bool, wantedResources func(*typeInfo) bool) {
	s.placeEntities()
	s.copyColumns(isBase)
	s.copyResources(isBase, wantedResources)
	s.resetResources()
	s.bindIDs()
	s.world.ExpireMemos()
	s.spawned, s.networkedGain = s.spawned[:0], 0
	clear(s.touched)
	actions := ecs.ActionsOf(s.commands)
	actions.Clear()
	if s.auditor.config.Actions != nil {
		actions.All = append(actions.All, s.auditor.config.Actions.All...)
	}
}

// resetResources makes s.resources the world's resources, whatever the last run added or removed.
func (s *shadow) resetResources() {
	w, unchanged := s.world.World, 0
	for _, id := range arche.ResourceIDs(w) {
		t, _ := arche.ResourceType(w, id)
		switch resource := w.Resources().Get(id); {
		case resource == nil:
		case reflect.TypeOf(resource).Kind() == reflect.Pointer && resource == s.resources[t]:
			unchanged++
		default:
			w.Resources().Remove(id)
		}
	}
	if unchanged == len(s.resources) {
		return
	}
	for t, resource := range s.resources {
		if id := arche.ResourceTypeID(w, t); !w.Resources().Has(id) {
			w.Resources().Add(id, resource)
		}
	}
}

// bindIDs makes the shadow's directory find the entities by their network IDs.
func (s *shadow) bindIDs() {
	a, directory := s.auditor, s.world.Directory
	for _, id := range s.boundIDs {
		directory.Forget(id)
	}
	s.boundIDs = s.boundIDs[:0]
	for _, e := range a.tables.networked {
		if id := a.live.Directory.ID(e); id != 0 {
			directory.Bind(id, e)
			s.boundIDs = append(s.boundIDs, id)
		}
	}
	directory.ExpireKeys()
}

// shadowOnlyTypes returns the components that a system has used here before it has in the live world.
// Their id is the shadow's.
func (s *shadow) shadowOnlyTypes() (types []*typeInfo) {
	known := arche.All(s.ids...)
	for _, id := range arche.ComponentIDs(s.world.World) {
		if !known.Get(id) {
			info, _ := arche.ComponentInfo(s.world.World, id)
			t := s.auditor.newTypeInfo(info.Type, false)
			t.id = id
			types = append(types, t)
		}
	}
	return types
}

// touchedThing is a component or a resource, or with no type a whole entity.
type touchedThing struct {
	entity    arche.Entity
	reflected reflect.Type
}

func (s *shadow) Untouched() {
	if s.finder != nil && s.auditor.config.Predicted != nil {
		s.auditor.reportIgnoredCommand(s.finder.running())
	}
}

func (s *shadow) Touch(target touch.Target) {
	if s.finder != nil {
		s.finder.beforeTouch(target)
	}
	s.touched[touchedThing{target.Entity, target.Type}] = true
}

// hasTouched reports whether the run may write the marked type t on e, or the resource t, wherever it is watched.
func (s *shadow) hasTouched(e arche.Entity, t *typeInfo) bool {
	return t.marked != nil && (s.touched[touchedThing{e, t.reflected}] || s.touched[touchedThing{entity: e}])
}

func (s *shadow) Controls(e arche.Entity) bool {
	return s.world.Has(e, s.world.IDs.Simulated) || s.touched[touchedThing{entity: e}]
}

func (s *shadow) Remove(e arche.Entity) {
	s.pool = nil
	if s.world.Has(e, s.world.IDs.Networked) {
		s.networkedGain--
	}
	s.world.RemoveEntity(e)
}

func (s *shadow) Spawn(spawn ecs.Spawn) {
	if spawn.Cause == 0 || spawn.Actor == 0 && (!s.world.Alive(spawn.Source) || !s.world.Has(spawn.Source, s.world.IDs.Simulated)) {
		return
	}
	s.pool = nil
	e := s.world.NewEntity(s.world.IDs.Networked, s.world.IDs.Simulated)
	ecs.Set(s.world.World, e, ecs.Origin{Cause: spawn.Cause})
	s.spawned, s.networkedGain = append(s.spawned, e), s.networkedGain+1
	spawn.Build(e)
}
