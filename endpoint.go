package archenet

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/simulation"
)

// gameWorld is a game that has been set up in one world, for a server, a client or a playback.
type gameWorld[I any] struct {
	// game is a copy of original, made when markedAtStart was its newest type.
	game, original *Game[I]
	markedAtStart  *reflect.Type
	side           side
	sim            *simulation.Simulation
	steering       *inputlog.Steering[I]
}

// newGameWorld binds the game's types to w. None of its systems exists yet.
func newGameWorld[I any](original *Game[I], w *arche.World, where side, log *slog.Logger) (gameWorld[I], error) {
	if original == nil || w == nil {
		return gameWorld[I]{}, errors.New("archenet: the game or the world is nil")
	}
	g := original.clone()
	if err := g.check(where); err != nil {
		return gameWorld[I]{}, err
	}
	if err := g.checkTypeCount(w, where); err != nil {
		return gameWorld[I]{}, err
	}
	sim, err := simulation.New(w, g.registry, g.tickRate, log)
	if err != nil {
		return gameWorld[I]{}, err
	}
	return gameWorld[I]{
		game: g, original: original, markedAtStart: original.lastMarked.Load(),
		side: where, sim: sim, steering: inputlog.NewSteering(sim.World, g.format),
	}, nil
}

// buildSystems makes this side's systems for the stage "simulate".
func (g *gameWorld[I]) buildSystems() (systems []ecs.Scheduled, err error) {
	for i, entry := range g.game.systems {
		if entry.side&g.side == 0 {
			continue
		}
		system := entry.build(g.sim.World)
		if system == nil {
			return nil, fmt.Errorf("archenet: the factory of system %d returned nil: return a new system", i+1)
		}
		systems = append(systems, ecs.Scheduled{System: system, Shared: entry.side == onBoth})
	}
	return systems, nil
}

func (g *gameWorld[I]) journalTypes() journal.Types {
	return journal.Types{World: g.sim.World, Messages: g.game.registry.Messages(), Actions: g.game.registry.Actions(), InputWords: g.game.format.Words()}
}

// lifecycle is how an [endpoint] stops its server or client.
type lifecycle interface {
	// Err is why it has stopped, or nil.
	Err() error
	// stop sets that error, unless it is set.
	stop(err error)
	// shutDown frees all that it holds. It is called once.
	shutDown() error
}

// endpoint is what a server and a client have in common: a game in a world, and the stages that run it.
type endpoint[I any] struct {
	gameWorld[I]
	lifecycle lifecycle
	stages    pipeline.Pipeline
	findings  []Finding
	// running is true inside a stage, where a Close must wait for the frame's last stage.
	running, closed bool
}

// attach adds one of archenet's own systems to a stage. These run closer to the stage than the game's do.
func (e *endpoint[I]) attach(at Placement, system System) {
	stage := e.stages.Find(string(at.stage))
	if at.after {
		stage.After = append(stage.After, system)
	} else {
		stage.Before = append(stage.Before, system)
	}
}

// placeGameSystems makes the systems that the game has attached to stages, passing each through wrap.
func (e *endpoint[I]) placeGameSystems(wrap func(System) System) error {
	placedBefore := map[Stage]int{}
	for _, placed := range e.game.placed {
		if placed.side != e.side {
			continue
		}
		system := placed.factory()
		if system == nil {
			return fmt.Errorf("archenet: the factory of a system at the stage %q returned nil: return a new system", placed.stage)
		}
		stage := e.stages.Find(string(placed.stage))
		system = wrap(system)
		if !slices.Contains(e.stages.Stages, stage) {
			system = e.unlessIdle(system)
		}
		if placed.after {
			stage.After = append(stage.After, system)
		} else {
			stage.Before = slices.Insert(stage.Before, placedBefore[placed.stage], system)
			placedBefore[placed.stage]++
		}
	}
	return nil
}

// initializeStages initialises every stage, with what is attached to it.
func (e *endpoint[I]) initializeStages() error {
	w := e.sim.World.World
	e.stages.All().Initialize(w)
	// The game's systems may have brought types of their own.
	return e.game.checkTypeCount(w, e.side)
}

// runFrame runs every outer stage, in order.
func (e *endpoint[I]) runFrame() error {
	for i := range e.stages.Stages {
		e.runStage(i)
	}
	return e.lifecycle.Err()
}

// runStage runs one outer stage, if it is the one that is due. After the last, an endpoint that has stopped shuts down.
func (e *endpoint[I]) runStage(index int) {
	if e.closed {
		return
	}
	if err := e.stages.Begin(index); err != nil {
		e.stopNow(err)
		return
	}
	if index == 0 && e.lifecycle.Err() != nil {
		e.stopNow(nil)
		return
	}
	e.guard(e.stages.Stages[index])
}

// guard runs a system that may call the game's code, whatever that does to the world.
func (e *endpoint[I]) guard(system System) {
	if err := e.checkWorld(); err != nil {
		e.stopNow(err)
		return
	}
	defer func() {
		if panicking := e.running; panicking {
			e.sim.Panicked, e.running = true, false
			e.stages.AbandonFrame()
		}
		// A hook or a system may reset the world, after which our handles make arche panic.
		if e.sim.WasReset() {
			_ = recover()
			e.stopNow(ErrWorldReset)
		}
	}()
	e.running = true
	system.Update(e.sim.World.World)
	e.running = false
	if e.lifecycle.Err() != nil && !e.stages.InFrame() {
		e.stopNow(nil)
	}
}

// checkWorld returns an error if the game has reset the world or marked a type since the endpoint was made.
func (e *endpoint[I]) checkWorld() error {
	if e.sim.WasReset() {
		return ErrWorldReset
	}
	if t := e.original.lastMarked.Load(); t != e.markedAtStart {
		return fmt.Errorf("archenet: %v was marked after this %v was made from the game: mark every type first", *t, e.side)
	}
	return nil
}

// stopNow shuts down at once. reason is nil for an endpoint that has already stopped.
func (e *endpoint[I]) stopNow(reason error) {
	if reason != nil {
		e.lifecycle.stop(reason)
	}
	_ = e.shutDownOnce()
}

func (e *endpoint[I]) shutDownOnce() error {
	if e.closed {
		return nil
	}
	e.closed = true
	return e.lifecycle.shutDown()
}

// only returns the one optional configuration, or the default.
func only[C any](configs []C) (config C, err error) {
	if len(configs) > 1 {
		return config, fmt.Errorf("archenet: %d values of %T were given: give one at most", len(configs), config)
	}
	if len(configs) == 1 {
		config = configs[0]
	}
	return config, nil
}
