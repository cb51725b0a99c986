package ecs

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// Emitted is an event as the network carries it.
//
// Internal: games do not need this. Use archenet.OnEmitted.
type Emitted struct {
	// Kind indexes [Registry.Events].
	Kind   int
	Cause  uint32
	Source arche.Entity
	// SourceID and Owner are copied here because the same tick may remove the source.
	SourceID NetID
	Owner    PlayerID
	// Actor is the player whose action it follows, if it does.
	Actor PlayerID
	Words []uint64
}

type eventType struct {
	kind int
	// name is a hash of the type's name, which unlike its kind is the same in every build.
	name    uint64
	layout  *layout.Layout
	context *layout.Context
	// scratch keeps the emitted value from escaping to the heap.
	scratch unsafe.Pointer
}

func eventTypes(registry *Registry, directory *Directory) map[reflect.Type]*eventType {
	context := &layout.Context{ToWord: func(p unsafe.Pointer) uint64 { return directory.Word(*(*arche.Entity)(p)) }}
	types := map[reflect.Type]*eventType{}
	for i, t := range registry.Events() {
		types[t.Type] = &eventType{kind: i, name: 1<<32 | uint64(crc32.ChecksumIEEE([]byte(t.Name))), layout: t.Layout, context: context, scratch: reflect.New(t.Type).UnsafePointer()}
	}
	return types
}

// Emit announces an event about source, or about no entity if source is zero. It panics if E is not a marked event.
//
// Internal: games do not need this. Use archenet.Emit.
func Emit[E any](c *Commands, source arche.Entity, event E) {
	t := c.events[reflect.TypeFor[E]()]
	if t == nil {
		panic(fmt.Sprintf("archenet: %[1]v is emitted but not marked: call archenet.Event[%[1]v](game)", reflect.TypeFor[E]()))
	}
	*(*E)(t.scratch) = event
	start := len(c.emittedWords)
	c.emittedWords = t.layout.Append(c.emittedWords, t.scratch, layout.Quantized, t.context)
	var owner Owner
	if c.world.Alive(source) && c.world.HasUnchecked(source, c.owner) {
		owner = *(*Owner)(c.world.GetUnchecked(source, c.owner))
	}
	c.emitted = append(c.emitted, Emitted{
		Owner:    owner.Player,
		Actor:    c.actor(),
		Kind:     t.kind,
		Cause:    c.nextCause(source, t.name),
		Source:   source,
		SourceID: c.directory.ID(source),
		Words:    c.emittedWords[start:],
	})
}

// TakeEmitted returns the events since the last call, valid until the next [Emit].
//
// Internal: games do not need this. Use archenet.OnEmitted.
func TakeEmitted(c *Commands) []Emitted {
	taken := c.emitted
	c.emitted, c.emittedWords = c.emitted[:0], c.emittedWords[:0]
	return taken
}
