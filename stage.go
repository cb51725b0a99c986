package archenet

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
)

// stage is a game set up in one world: what a server and a client have in common.
type stage[I any] struct {
	// game is a copy of original, made when markedAtStart was its newest type.
	game, original *Game[I]
	markedAtStart  *reflect.Type
	// panicked is whether a panic has left an Update, perhaps in the middle of a tick or a query.
	panicked bool

	world    *state.World
	tick     *Tick
	commands *Commands
	schedule *ecs.Schedule
	steering *inputlog.Steering[I]
	blends   []prediction.Blender
	tenancy  *tenancy
	findings []Finding
	// systemResources are those that systems added as they started.
	systemResources map[reflect.Type]bool

	log    *slog.Logger
	warned map[string]bool
}

// tenancy is the resource that says a server or a client is using the world.
type tenancy struct {
	id   arche.ResID
	live bool
	// clear takes out what a closed client left.
	clear func()
}

func putResource[T any](w *arche.World, resource *T) arche.ResID {
	id := arche.ResourceID[T](w)
	if w.Resources().Has(id) {
		w.Resources().Remove(id)
	}
	w.Resources().Add(id, resource)
	return id
}

// findResource returns the resource, or nil.
func findResource[T any](w *arche.World) *T {
	resource, _ := w.Resources().Get(arche.ResourceID[T](w)).(*T)
	return resource
}

func resourcesIn(w *arche.World) map[reflect.Type]bool {
	present := map[reflect.Type]bool{}
	for _, id := range arche.ResourceIDs(w) {
		if t, _ := arche.ResourceType(w, id); w.Resources().Has(id) {
			present[t] = true
		}
	}
	return present
}

func newStage[I any](g *Game[I], w *arche.World, where side, log *slog.Logger) (stage[I], error) {
	if g == nil || w == nil {
		return stage[I]{}, errors.New("archenet: the game or the world is nil")
	}
	original, g := g, g.clone()
	if err := g.check(where); err != nil {
		return stage[I]{}, err
	}
	if err := g.checkTypeCount(w, where); err != nil {
		return stage[I]{}, err
	}
	if before := findResource[tenancy](w); before != nil && before.live {
		return stage[I]{}, errors.New("archenet: the world already has a live server or client: close it, or give each its own world")
	} else if before != nil && before.clear != nil {
		before.clear()
	}
	world, err := state.Bind(w, g.registry, g.tickRate)
	if err != nil {
		return stage[I]{}, err
	}
	s := stage[I]{
		game: g, original: original, markedAtStart: original.lastMarked.Load(), world: world, steering: inputlog.NewSteering(world, g.format),
		tick:    &Tick{Length: g.TickLength(), Delta: 1 / float32(g.tickRate)},
		tenancy: &tenancy{},
		log:     cmp.Or(log, slog.New(slog.DiscardHandler)), warned: map[string]bool{},
	}
	putResource(w, s.tick)
	s.commands = ecs.NewCommands(world.Directory, g.registry)
	putResource(w, s.commands)
	var systems []ecs.Scheduled
	for i, entry := range g.systems {
		if entry.side&where == 0 {
			continue
		}
		system := entry.build(world)
		if system == nil {
			return stage[I]{}, fmt.Errorf("archenet: the factory of system %d returned nil: return a new system", i+1)
		}
		if blend, isBlend := system.(prediction.Blender); isBlend {
			s.blends = append(s.blends, blend)
		}
		systems = append(systems, ecs.Scheduled{System: system, Shared: entry.side == onBoth})
	}
	before := resourcesIn(w)
	s.schedule = ecs.NewSchedule(s.commands, systems)
	// The systems may have brought types of their own.
	if err := g.checkTypeCount(w, where); err != nil {
		return stage[I]{}, err
	}
	s.systemResources = resourcesIn(w)
	maps.DeleteFunc(s.systemResources, func(t reflect.Type, _ bool) bool { return before[t] })
	s.tenancy.id, s.tenancy.live = putResource(w, s.tenancy), true
	return s, nil
}

// wasReset reports whether the game has reset the world, which takes our resources with it.
func (s *stage[I]) wasReset() bool {
	current, _ := s.world.Resources().Get(s.tenancy.id).(*tenancy)
	return current != s.tenancy
}

// checkMarks returns an error if the game has marked a type since this side was made from it.
func (s *stage[I]) checkMarks() error {
	if t := s.original.lastMarked.Load(); t != s.markedAtStart {
		return fmt.Errorf("archenet: %v was marked after this server or client was made from the game: mark every type first", *t)
	}
	return nil
}

// vacate ends the systems, once, and frees the world for another server or client.
func (s *stage[I]) vacate() {
	wasLive := s.tenancy.live
	s.tenancy.live = false
	if wasLive && !s.wasReset() {
		s.runWhileClosing(s.schedule.Finalize)
	}
}

// runWhileClosing calls the game's code. After one panic, the world may be locked or half changed, so another is
// only logged: it would hide the first from a deferred Close.
func (s *stage[I]) runWhileClosing(code func()) {
	if s.panicked {
		defer func() {
			if cause := recover(); cause != nil {
				s.log.Error("the game panicked again while it was closed", "panic", PlainText(fmt.Sprint(cause)))
			}
		}()
	}
	code()
}

func (s *stage[I]) callWhileAlive(hooks []func(arche.Entity), e arche.Entity) {
	for _, hook := range hooks {
		if s.world.Alive(e) {
			hook(e)
		}
	}
}

// warnOnce logs a mistake that would otherwise repeat on every tick.
func (s *stage[I]) warnOnce(message string, attributes ...any) {
	if !s.warned[message] {
		s.warned[message] = true
		s.log.Warn(message, attributes...)
	}
}

func (s *stage[I]) warnOfClamps() {
	for field := range s.world.Clamped {
		if !s.warned[field] {
			s.warned[field] = true
			s.log.Warn("a value was clamped to its field's range", "field", field)
		}
	}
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
