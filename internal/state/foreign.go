package state

import (
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/rope"
)

// Foreign is a server of another build, whose snapshots a client decodes in that build's types and then converts.
type Foreign interface {
	// Types is the world of the server's types.
	Types() *World
	// Value returns one of the server's values in the client's types, in the same form.
	Value(theirs Value) (ours Value, err error)
	// Event converts an event's words, or reports false if the client lacks its type.
	Event(kind int, words []uint64) (ourKind int, ours []uint64, isKnown bool)
}

// NewEmptyWorld returns a world that has no arche world, and only gives shapes to the values of some types.
func NewEmptyWorld(components, events []*mark.Type, tickRate int) *World {
	w := &World{TickRate: tickRate, Events: events, Context: &layout.Context{Ropes: new(rope.Table)}, shapes: map[shapeKey]*Shape{}}
	for i, t := range components {
		w.Components = append(w.Components, newComponent(t, i))
	}
	return w
}

// DecodeFor makes an empty world fit to decode snapshots of all its types, whose large collections it shares with a client's world.
func (w *World) DecodeFor(client *World) error {
	w.Sent, w.Context.Ropes = w.Components, client.Context.Ropes
	return w.resolveRates()
}
