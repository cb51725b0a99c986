package rewind

import (
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// past reads one component of one entity from the captures.
type past[T any] struct {
	*Rewinder
	entity arche.Entity
	// component is nil if T is not marked. Every call of at then fails, and says so.
	component *state.Component
}

func pastOf[T any](r *Rewinder, e arche.Entity) past[T] {
	return past[T]{r, e, state.ComponentOf[T](r.World)}
}

// at returns the true value at a tick, which may have a fraction.
func (p past[T]) at(tick float64) (T, error) { return replication.Rewind[T](p.Capture, p.entity, tick) }

// teleportedBetween reports whether the entity's count of teleports differs at two ticks.
func (p past[T]) teleportedBetween(from, to int64) bool {
	// An entity that has never teleported lacks the component, and the error comes with a count of zero.
	before, _ := replication.Rewind[ecs.Teleports](p.Capture, p.entity, float64(from))
	after, _ := replication.Rewind[ecs.Teleports](p.Capture, p.entity, float64(to))
	return before != after
}

// alongLine returns the value at a time, on the line through the true values at the ticks from and to. After to, that is an
// extrapolation. Like a view, it holds the last value if the component is not interpolated, is missing at one end, or teleported.
func (p past[T]) alongLine(from, to int64, at float64) (T, error) {
	first, firstErr := p.at(float64(from))
	second, secondErr := p.at(float64(to))
	value, err := first, firstErr
	if at >= float64(to) {
		value, err = second, secondErr
	}
	if firstErr != nil || secondErr != nil || from == to || !p.component.Interpolate || p.teleportedBetween(from, to) {
		return value, err
	}
	words := p.words(first)
	p.World.MixWords(slices.Index(p.World.Viewed, p.component), words, words, p.words(second), (at-float64(from))/float64(to-from))
	p.store(&value, words)
	return value, nil
}

// words returns the exact fixed words of a value.
func (p past[T]) words(value T) []uint64 {
	words := make([]uint64, len(p.component.Fields))
	p.component.Layout.Load(words, unsafe.Pointer(&value), layout.Exact, p.World.Context)
	return words
}

// store sets a value's fixed fields, and leaves its strings and slices.
func (p past[T]) store(value *T, words []uint64) {
	p.component.Layout.Store(unsafe.Pointer(value), words, layout.Exact, p.World.Context)
}
