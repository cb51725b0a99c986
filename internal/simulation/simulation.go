// Package simulation sets a game up in one arche world. A server, a client and the player of a recording each have one.
package simulation

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
)

// ErrWorldReset is exported and documented by the root package.
var ErrWorldReset = errors.New("the world was reset under a live connection: close first, or use ChangeLevel")

// Simulation is a world with a game's types bound to it, and archenet's resources in it.
type Simulation struct {
	World    *state.World
	Tick     *ecs.Tick
	Frame    *ecs.Frame
	Commands *ecs.Commands
	Log      *Log
	// Schedule has the game's systems, and Blends those of them that advance blended entities. [Simulation.Start] sets both.
	Schedule *ecs.Schedule
	Blends   []prediction.Blender
	// SystemResources are the resources that the systems added as they started.
	SystemResources map[reflect.Type]bool
	// Panicked is whether a panic has left an Update, perhaps in the middle of a tick or a query.
	Panicked bool

	claim *WorldClaim
}

// WorldClaim is the resource that says a server or a client is using the world.
type WorldClaim struct {
	id   arche.ResID
	live bool
	// clear, if set, takes out the entities that the claim's holder left behind.
	clear func()
}

// New binds a game's types to w, which no live server or client may be using.
func New(w *arche.World, registry *ecs.Registry, tickRate int, logger *slog.Logger) (*Simulation, error) {
	if previous := FindResource[WorldClaim](w); previous != nil {
		if previous.live {
			return nil, errors.New("archenet: the world already has a live server or client: close it, or give each its own world")
		}
		if previous.clear != nil {
			previous.clear()
		}
	}
	world, err := state.Bind(w, registry, tickRate)
	if err != nil {
		return nil, err
	}
	s := &Simulation{
		World: world, Log: newLog(logger), Frame: &ecs.Frame{}, claim: &WorldClaim{},
		Tick: &ecs.Tick{Length: time.Second / time.Duration(tickRate), Delta: 1 / float32(tickRate)},
	}
	PutResource(w, s.Tick)
	PutResource(w, s.Frame)
	s.Commands = ecs.NewCommands(world.Directory, registry)
	PutResource(w, s.Commands)
	return s, nil
}

// Start initialises the game's systems, and claims the world.
func (s *Simulation) Start(systems []ecs.Scheduled) {
	w := s.World.World
	for _, entry := range systems {
		if blend, isBlend := entry.System.(prediction.Blender); isBlend {
			s.Blends = append(s.Blends, blend)
		}
	}
	before := resourcesIn(w)
	s.Schedule = ecs.NewSchedule(s.Commands, systems)
	s.SystemResources = resourcesIn(w)
	maps.DeleteFunc(s.SystemResources, func(t reflect.Type, _ bool) bool { return before[t] })
	s.claim.id, s.claim.live = PutResource(w, s.claim), true
}

// OnNextClaim has clear called if another server or client takes the world over.
func (s *Simulation) OnNextClaim(clear func()) { s.claim.clear = clear }

// WasReset reports whether the game has reset the world, which takes our resources with it.
func (s *Simulation) WasReset() bool {
	current, _ := s.World.Resources().Get(s.claim.id).(*WorldClaim)
	return current != s.claim
}

// Release frees the world for another server or client. The first call also finalises the game's systems, and the others given.
func (s *Simulation) Release(others ...ecs.System) {
	wasLive := s.claim.live
	s.claim.live = false
	if !wasLive || s.WasReset() {
		return
	}
	s.RunWhileClosing(s.Schedule.Finalize)
	for _, system := range others {
		s.RunWhileClosing(func() { system.Finalize(s.World.World) })
	}
}

// RunWhileClosing calls the game's code. After one panic the world may be locked or half changed, so a second panic is
// only logged: it would hide the first from a deferred Close.
func (s *Simulation) RunWhileClosing(code func()) {
	if s.Panicked {
		defer func() {
			if cause := recover(); cause != nil {
				s.Log.Error("the game panicked again while it was closed", "panic", protocol.PlainText(fmt.Sprint(cause)))
			}
		}()
	}
	code()
}

// CallWhileAlive calls each hook with e, until one of them removes it.
func (s *Simulation) CallWhileAlive(hooks []func(arche.Entity), e arche.Entity) {
	for _, hook := range hooks {
		if s.World.Alive(e) {
			hook(e)
		}
	}
}

// WarnOfClamps logs, once, each field that a value has not fitted.
func (s *Simulation) WarnOfClamps() {
	for field := range s.World.Clamped {
		if s.Log.IsFirst(field) {
			s.Log.Warn("a value was clamped to its field's range, or cut at its maxlen", "field", field)
		}
	}
}
