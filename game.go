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
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
)

const maxTickRate = 1000

// Game describes a game whose players send the input I. The server and every client build the same one.
// A mistake in it is reported when a server or a client is made. One Game may be used for any number of them.
// Each takes the description as it is then, and stops with an error if a type is marked while it runs.
type Game[I any] struct {
	settings
	registry *ecs.Registry
	format   *inputlog.Format[I]
	systems  []systemEntry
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

type side uint8

const (
	onServer side = 1 << iota
	onClient
	onBoth = onServer | onClient
)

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
	if g.tickRate < 1 || g.tickRate > maxTickRate {
		g.registry.Fail(fmt.Errorf("TickRate is %d: give 1 to %d", g.tickRate, maxTickRate))
	}
	if g.snapshotRate < 1 {
		g.registry.Fail(fmt.Errorf("SnapshotRate is %d: give 1 or more", g.snapshotRate))
	}
	var err error
	if g.format, err = inputlog.NewFormat[I](g.tickRate, g.onChange, g.inputTags); err != nil {
		g.registry.Fail(err)
	}
	ecs.Mark[inputlog.Guess](g.registry, mark.Options{Builtin: true, Reconciled: true, Audience: mark.Guests})
	// These are in every game, so that turning a tool on for one side is no mismatch.
	ecs.MarkEvent[serverChange](g.registry, mark.Options{Builtin: true})
	ecs.MarkEvent[audit.Dependency](g.registry, mark.Options{Builtin: true, Name: "dependency"})
	return g
}

// clone returns a description that shares nothing with g that either may change.
func (g *Game[I]) clone() *Game[I] {
	copied, registry := *g, *g.registry
	copied.registry, copied.systems, copied.local = &registry, slices.Clone(g.systems), maps.Clone(g.local)
	copied.lastMarked = new(atomic.Pointer[reflect.Type])
	return &copied
}

func noteMarked[T, I any](g *Game[I]) {
	t := reflect.TypeFor[T]()
	g.lastMarked.Store(&t)
}

// With returns a copy of the description that also has the [Audit] or [Explain]. Any other option is a mistake.
// What is later added to the copy or to the original does not reach the other.
func (g *Game[I]) With(tools ...GameOption) *Game[I] {
	copied := g.clone()
	for _, tool := range tools {
		tool(&copied.settings)
	}
	rest := copied.settings
	if rest.audit, rest.explain = g.audit, g.explain; !reflect.DeepEqual(rest, g.settings) {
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
		g.registry.Fail(errors.New("a system's factory is nil: give a function that returns a new system"))
		return
	}
	g.systems = append(g.systems, systemEntry{where, func(*state.World) System { return factory() }})
}

// Reconcile marks the component T as predicted state: it is sent, predicted, compared and corrected.
func Reconcile[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Reconciled: true}, options)
}

// Replicate marks the component T as sent only. Shared systems may read it, and must not write it.
func Replicate[T, I any](g *Game[I], options ...Option) { markComponent[T](g, mark.Options{}, options) }

// ReconcileResource is [Reconcile] for the resource T, which every client predicts. A world that lacks it gets the zero value.
func ReconcileResource[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Reconciled: true, Resource: true}, options)
}

// ReplicateResource is [Replicate] for the resource T.
func ReplicateResource[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Resource: true}, options)
}

// Recorded marks the component T as the server's own state: it is never sent, but recordings hold it, so that they can be verified.
func Recorded[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Audience: mark.Nobody}, options)
}

func markComponent[T, I any](g *Game[I], base mark.Options, options []Option) {
	if t := reflect.TypeFor[T](); t == reflect.TypeFor[I]() {
		g.registry.Fail(fmt.Errorf("%v is the game's input, which travels by itself: do not mark it", t))
		return
	}
	ecs.Mark[T](g.registry, resolve(base, options))
	noteMarked[T](g)
}

// Event marks E as a type that systems may [Emit] and clients may hear with [OnEvent].
func Event[E, I any](g *Game[I], options ...Option) {
	ecs.MarkEvent[E](g.registry, resolve(mark.Options{}, options))
	noteMarked[E](g)
}

// Message marks M as a type that either side may send. It is reliable and ordered, unless it is [Unreliable].
func Message[M, I any](g *Game[I], options ...Option) {
	ecs.MarkMessage[M](g.registry, resolve(mark.Options{}, options))
	noteMarked[M](g)
}

// Blending says how entities with the component S move and are corrected. See [Blend].
type Blending[S, I any] struct {
	// Advance moves the state on by dt seconds, at most one tick. It runs on both sides.
	Advance func(state *S, input I, dt float32, context BlendContext)
	// Fraction points to the share of the gap that each snapshot closes, clamped to 0..1.
	// Zero is pure dead reckoning. Default: 0.25.
	Fraction *float64
	// Snap, if set, says when the gap is too large to ease.
	Snap func(seen, projected S) bool
}

// Blend marks the component S, and has the entities with it corrected by dead reckoning instead of rollback.
// Advance takes its place among the shared systems. Mark their other predicted components with [Blended].
func Blend[S, I any](g *Game[I], blending Blending[S, I], options ...Option) {
	if blending.Advance == nil {
		g.registry.Fail(fmt.Errorf("Blend of %v has no Advance function: give the one that moves it", reflect.TypeFor[S]()))
	}
	blend := prediction.Blend[S, I]{Advance: blending.Advance, Fraction: 0.25, Snap: blending.Snap}
	if blending.Fraction != nil {
		blend.Fraction = *blending.Fraction
	}
	markComponent[S](g, mark.Options{Reconciled: true, Blended: true}, options)
	g.blends = true
	g.systems = append(g.systems, systemEntry{onBoth, func(w *state.World) System { return blend.Bind(w) }})
}
