package simulation

import (
	"reflect"

	arche "github.com/mlange-42/arche/ecs"
)

// PutResource adds a resource, in place of any other of its type.
func PutResource[T any](w *arche.World, resource *T) arche.ResID {
	id := arche.ResourceID[T](w)
	if w.Resources().Has(id) {
		w.Resources().Remove(id)
	}
	w.Resources().Add(id, resource)
	return id
}

// FindResource returns the resource, or nil.
func FindResource[T any](w *arche.World) *T {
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
