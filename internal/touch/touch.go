// Package touch names what a shared system is about to change, though the client that runs it only watches that.
package touch

import (
	"reflect"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// Target is an entity, a resource, or one cell of either.
type Target struct {
	// Entity is zero for a resource.
	Entity arche.Entity
	// Type is the component or the resource, or nil for the whole entity.
	Type reflect.Type
	// Cell, if set, finds the cell's memory in a value of Type. It returns nil if the value has no such cell.
	Cell func(value unsafe.Pointer) []byte
}

// Listener is an authority that must know of touches. The server's need not, since it may change anything.
type Listener interface{ Touch(Target) }

// Critic is an authority that wants to know when an action's command does nothing, for want of a touch.
type Critic interface{ Untouched() }
