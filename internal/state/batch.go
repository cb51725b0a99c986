package state

import (
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// batchSize is how many entities are stored together: enough to share the cost of each field's set-up, and few enough to
// stay in the cache.
const batchSize = 64

// batch is scratch memory for storing many entities one field at a time.
type batch struct {
	pointers [batchSize]unsafe.Pointer
	rows     [batchSize][]uint64
}

// componentPointers returns the address of each entity's component, valid until the next call.
func (w *World) componentPointers(entities []arche.Entity, id arche.ID) []unsafe.Pointer {
	world, pointers := w.World, w.batch.pointers[:len(entities)]
	for k, e := range entities {
		pointers[k] = world.GetUnchecked(e, id)
	}
	return pointers
}

// StoreAll is [Selection.Store] for each of the entities that is alive, with its value. It is faster where neighbours have one shape.
func (s *Selection) StoreAll(entities []arche.Entity, values []Value) {
	for len(entities) > 0 {
		n := s.StoreLeading(entities, values)
		if n == 0 && s.world.Alive(entities[0]) {
			s.Store(entities[0], values[0])
		}
		done := max(1, n)
		entities, values = entities[done:], values[done:]
	}
}

// StoreLeading stores up to batchSize of the first values, and returns how many. It stops before one that has another
// shape, that needs more than its fields written, or whose entity is dead or has a predicted removal.
func (s *Selection) StoreLeading(entities []arche.Entity, values []Value) int {
	w, shape := s.world, values[0].Shape
	n := s.fillBatch(entities, values)
	for i := 0; n > 0 && i < len(shape.Parts); i++ {
		if part := &shape.Parts[i]; part.To > part.From && s.set.Has(part.Index) {
			part.Layout.StoreEach(w.componentPointers(entities[:n], part.ID), w.batch.rows[:n], part.From, shape.Form, w.Context)
		}
	}
	return n
}

// fillBatch puts the leading values in the batch, for as long as they share one fixedOnly shape that their entities
// already have. It returns how many.
func (s *Selection) fillBatch(entities []arche.Entity, values []Value) int {
	world, rows, shape := s.world.World, &s.world.batch.rows, values[0].Shape
	if !shape.fixedOnly {
		return 0
	}
	wanted := shape.mask.And(&s.mask)
	unwanted := s.mask.Xor(&wanted)
	unwanted.Set(s.world.IDs.Removed, true)
	entities = entities[:min(len(entities), batchSize)]
	for k, e := range entities {
		if values[k].Shape != shape || !world.Alive(e) {
			return k
		}
		if mask := world.Mask(e); !mask.Contains(&wanted) || mask.ContainsAny(&unwanted) {
			return k
		}
		rows[k] = values[k].Words
	}
	return len(entities)
}
