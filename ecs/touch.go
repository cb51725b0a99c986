package ecs

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/touch"
)

// Touch lets this tick change or remove e even on a client that only watches it. Call it first, and then write e's components
// or queue commands about it. The player sees the change at once, and it is undone if the server disagrees.
func (c *Commands) Touch(e arche.Entity) {
	if c.Alive(e) {
		c.touch(touch.Target{Entity: e})
	}
}

func (c *Commands) touch(target touch.Target) {
	if listener, listens := c.authority.(touch.Listener); listens && (c.sharedSystem != 0 || c.applying) {
		listener.Touch(target)
	}
}

// TouchResource is [Commands.Touch] for the resource T, which it returns.
//
// Internal: games do not need this. Use archenet.TouchResource.
func TouchResource[T any](c *Commands) *T {
	resource := markedResource[T](c)
	c.touch(touch.Target{Type: reflect.TypeFor[T]()})
	return resource
}

// TouchCell is [Commands.Touch] for one element of a slice or an array in e's component T, or in the resource T if e is zero.
//
// Internal: games do not need this. Use archenet.TouchCell.
func TouchCell[T, C any](c *Commands, e arche.Entity, cells func(*T) []C, index int) *C {
	if t := reflect.TypeFor[C](); !c.isPlain(t) {
		panic(fmt.Sprintf("archenet: a cell of %v is a %v, which holds a string, a slice or a pointer: touch all of it instead", reflect.TypeFor[T](), t))
	}
	find := func(value *T) *C {
		if value == nil || index < 0 || index >= len(cells(value)) {
			return nil
		}
		return &cells(value)[index]
	}
	var cell *C
	if e.IsZero() {
		cell = find(markedResource[T](c))
	} else if c.Alive(e) {
		cell = find(Get[T](c.world, e))
	}
	if cell != nil {
		c.touch(touch.Target{Entity: e, Type: reflect.TypeFor[T](), Cell: func(value unsafe.Pointer) []byte {
			if cell := find((*T)(value)); cell != nil {
				return unsafe.Slice((*byte)(unsafe.Pointer(cell)), unsafe.Sizeof(*cell))
			}
			return nil
		}})
	}
	return cell
}

func markedResource[T any](c *Commands) *T {
	t := reflect.TypeFor[T]()
	if !slices.ContainsFunc(c.marked, func(marked *mark.Type) bool { return marked.Type == t && marked.Resource }) {
		panic(fmt.Sprintf("archenet: %[1]v is touched as a resource, but is not marked as one: call archenet.ReplicateResource[%[1]v](game)", t))
	}
	return arche.GetResource[T](c.world)
}

// isPlain reports whether a type's memory holds no pointer.
func (c *Commands) isPlain(t reflect.Type) bool {
	isPlain, known := c.plainTypes[t]
	if !known {
		isPlain = !layout.HasPointers(t)
		c.plainTypes[t] = isPlain
	}
	return isPlain
}
