package ecs

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/pin"
)

// Get returns e's component, or nil if e is dead or lacks it. The pointer is valid until the next structural change.
//
// Internal: games do not need this. Use archenet.Get.
func Get[T any](w *arche.World, e arche.Entity) *T {
	if id, known := idOf[T](w); known && w.Alive(e) {
		return (*T)(w.GetUnchecked(e, id))
	}
	return nil
}

// Has reports whether e is alive and has the component.
//
// Internal: games do not need this. Use archenet.Get.
func Has[T any](w *arche.World, e arche.Entity) bool {
	id, known := idOf[T](w)
	return known && w.Alive(e) && w.HasUnchecked(e, id)
}

// idOf is arche's ComponentID, but reports false where that would panic: for a type that is first seen during a query.
// No entity can have such a type.
func idOf[T any](w *arche.World) (id arche.ID, known bool) {
	if w.IsLocked() {
		defer func() { _ = recover() }()
	}
	return arche.ComponentID[T](w), true
}

// Ensure returns e's component, adding it first if need be. It panics if e is dead, or if it must add while the world is locked.
//
// Internal: games do not need this. Use archenet.Get and archenet.Set.
func Ensure[T any](w *arche.World, e arche.Entity) *T {
	id := arche.ComponentID[T](w)
	if !w.Has(e, id) {
		defer pin.Before(w, e).Release()
		w.Add(e, id)
	}
	return (*T)(w.GetUnchecked(e, id))
}

// Set adds or overwrites e's component. It panics when [Ensure] does.
//
// Internal: games do not need this. Use archenet.Set.
func Set[T any](w *arche.World, e arche.Entity, value T) { *Ensure[T](w, e) = value }

// Unset removes e's component, if it has one. It panics if it must remove while the world is locked.
//
// Internal: games do not need this. Use archenet.Unset.
func Unset[T any](w *arche.World, e arche.Entity) {
	if Has[T](w, e) {
		defer pin.Before(w, e).Release()
		w.Remove(e, arche.ComponentID[T](w))
	}
}

// Remove removes e, if it is alive. It panics if it must remove while the world is locked.
//
// Internal: games do not need this. Use archenet.Remove.
func Remove(w *arche.World, e arche.Entity) {
	if w.Alive(e) {
		pin.RemoveEntity(w, e)
	}
}

// Relate points e's relation T at target, adding T first if need be. It panics if e or a nonzero target is dead,
// or if the world is locked.
//
// Internal: games do not need this. Use archenet.Relate.
func Relate[T any](w *arche.World, e, target arche.Entity) {
	Ensure[T](w, e)
	defer pin.Before(w, e).Release()
	w.Relations().Set(e, arche.ComponentID[T](w), target)
}
