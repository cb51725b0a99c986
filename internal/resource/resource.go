// Package resource lets a system find one of the world's resources without a lookup by type in every Update.
package resource

import (
	arche "github.com/mlange-42/arche/ecs"
)

// User is embedded by a system that works on the resource T, and gives it Initialize and Finalize.
type User[T any] struct{ id arche.ResID }

// Initialize looks the resource's ID up. The resource itself may be added or replaced later.
func (u *User[T]) Initialize(w *arche.World) { u.id = arche.ResourceID[T](w) }

// Finalize does nothing.
func (*User[T]) Finalize(*arche.World) {}

// Of returns the resource that a system uses, which w must have.
func Of[T any](u *User[T], w *arche.World) *T { return w.Resources().Get(u.id).(*T) }
