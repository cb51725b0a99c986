package archenet

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/audit"
	"github.com/archenet/archenet/internal/explain"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/state"
)

// Game describes a game whose players send the input I. The server and every client build the same one.
// A mistake in it is reported when a server or a client is made. One Game may be used for any number of them.
// Each takes the description as it is then, and stops with an error if a type is marked while it runs.
type Game[I any] struct {
	settings
	registry *ecs.Registry
	format   *inputlog.Format[I]
	systems  []systemEntry
	placed   []placedSystem
	blends   bool
	mistake  error
	local    map[reflect.Type]bool
	// lastMarked is the newest type to be marked. Servers and clients watch it from their own goroutines.
	lastMarked *atomic.Pointer[reflect.Type]
}

type settings struct {
	tickRate, snapshotRate   int
	version                  string
	onChange, audit, explain bool
	inputTags                map[string]string
}

// side is a set of the places where a system runs.
type side uint8

const (
	onServer side = 1 << iota
	onClient
	onBoth = onServer | onClient
	// onNeither is the side of a playback, which runs no system.
	onNeither side = 0
)

func (s side) String() string {
	return [...]string{"playback", "server", "client", "server or client"}[s]
}

var errNilFactory = errors.New("a system's factory is nil: give a function that returns a new system")

type systemEntry struct {
	side  side
	build func(*state.World) System
}

// GameOption is a setting of [NewGame].
type GameOption func(*settings)

// TickRate sets the ticks a second, from 1 to 1000. Default: 60.
func TickRate(perSecond int) GameOption { return func(s *settings) { s.tickRate = perSecond } }

// SnapshotRate sets the snapshots a second, rounded to one every whole number of ticks. Default: 30.
func SnapshotRate(perSecond int) GameOption { return func(s *settings) { s.snapshotRate = perSecond } }

// Version names the game's rules and content. A client with another version is refused.
func Version(version string) GameOption { return func(s *settings) { s.version = version } }

// SendOnChange sends input when it changes, with keepalives in between, instead of on every tick.
func SendOnChange() GameOption { return func(s *settings) { s.onChange = true } }

// InputTags is [Tags] for the input type.
func InputTags(tags map[string]string) GameOption { return func(s *settings) { s.inputTags = tags } }

// NewGame starts the description of a game.
func NewGame[I any](options ...GameOption) *Game[I] {
	g := &Game[I]{settings: settings{tickRate: 60, snapshotRate: 30}, registry: ecs.NewRegistry(), local: map[reflect.Type]bool{}, lastMarked: new(atomic.Pointer[reflect.Type])}
	for _, option := range options {
		option(&g.settings)
	}
	if g.tickRate < 1 || g.tickRate > protocol.MaxTickRate {
		g.registry.Fail(fmt.Errorf("TickRate is %d: give 1 to %d", g.tickRate, protocol.MaxTickRate))
	}
	if g.snapshotRate < 1 {
		g.registry.Fail(fmt.Errorf("SnapshotRate is %d: give 1 or more", g.snapshotRate))
	}
	format, err := inputlog.NewFormat[I](g.tickRate, g.onChange, g.inputTags)
	if err != nil {
		g.registry.Fail(err)
	}
	g.format = format
	ecs.Mark[inputlog.Guess](g.registry, mark.Options{Builtin: true, Reconciled: true, Audience: mark.Guests})
	// These are in every game, so that turning a tool on for one side is no mismatch.
	explain.MarkEvents(g.registry)
	ecs.MarkEvent[audit.Dependency](g.registry, mark.Options{Builtin: true, Name: "dependency", NeverStale: true})
	return g
}

// clone returns a description that shares nothing with g that either may change.
func (g *Game[I]) clone() *Game[I] {
	copied, registry := *g, *g.registry
	copied.registry, copied.systems, copied.local = &registry, slices.Clone(g.systems), maps.Clone(g.local)
	copied.placed = slices.Clone(g.placed)
	copied.lastMarked = new(atomic.Pointer[reflect.Type])
	return &copied
}

// With returns a copy of the description that also has the [Audit] or [Explain]. Any other option is a mistake.
// What is later added to the copy or to the original does not reach the other.
func (g *Game[I]) With(tools ...GameOption) *Game[I] {
	copied := g.clone()
	for _, tool := range tools {
		tool(&copied.settings)
	}
	withoutTools := copied.settings
	withoutTools.audit, withoutTools.explain = g.audit, g.explain
	if !reflect.DeepEqual(withoutTools, g.settings) {
		copied.settings, copied.mistake = g.settings, errors.New("archenet: only Audit and Explain can be added by With: give the other options to NewGame")
	}
	return copied
}

// TickLength is the time that one tick stands for.
func (g *Game[I]) TickLength() time.Duration { return time.Second / time.Duration(max(1, g.tickRate)) }

// snapshotInterval is the ticks from one snapshot to the next.
func (g *Game[I]) snapshotInterval() int {
	return max(1, (g.tickRate+g.snapshotRate/2)/g.snapshotRate)
}

// Err returns the mistakes in the description, the first of each type, or nil.
func (g *Game[I]) Err() error { return g.check(onServer) }

// check returns the mistakes that keep the game from running on one side. A server needs the most types.
func (g *Game[I]) check(where side) error {
	err := errors.Join(g.mistake, g.registry.Err())
	if at := slices.IndexFunc(g.registry.Components(), func(t *mark.Type) bool { return t.Blended }); at >= 0 && !g.blends {
		err = errors.Join(err, fmt.Errorf("archenet: %s is Blended, but nothing advances it: call Blend with an Advance function", g.registry.Components()[at].Name))
	}
	if err != nil {
		return err
	}
	scratch := arche.NewWorld(1)
	if err := g.checkTypeCount(&scratch, where); err != nil {
		return err
	}
	// A rate may name a type that is marked later, so only binding them all can check it.
	_, err = state.Bind(&scratch, g.registry, g.tickRate)
	return err
}

// Simulate adds a shared system: it runs on the server, in a client's prediction, and again after a rollback.
// It takes a factory, because a system's filters belong to one world. Systems run in the order that they are added.
func (g *Game[I]) Simulate(factory func() System) { g.addSystem(onBoth, factory) }

// RunOnServer adds a system that only the server runs. It may change the world at once, without [Commands].
// On an entity that has a string, a slice or a pointer of the game's, use [Set], [Unset] and [Remove] for that.
func (g *Game[I]) RunOnServer(factory func() System) { g.addSystem(onServer, factory) }

// RunOnClient adds a system that only clients run, once for each new tick and never in a resimulation.
func (g *Game[I]) RunOnClient(factory func() System) { g.addSystem(onClient, factory) }

func (g *Game[I]) addSystem(where side, factory func() System) {
	if factory == nil {
		g.registry.Fail(errNilFactory)
		return
	}
	g.systems = append(g.systems, systemEntry{where, func(*state.World) System { return factory() }})
}
