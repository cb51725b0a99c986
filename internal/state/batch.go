package state

import (
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// batchSize is how many entities are moved together: enough to pay for the setting up, and few enough to stay in the cache.
const batchSize = 64

// batch is the scratch for moving many entities a field at a time.
type batch struct {
	pointers [batchSize]unsafe.Pointer
	rows     [batchSize][]uint64
}

func (w *World) gather(entities []arche.Entity, id arche.ID) []unsafe.Pointer {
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
		entities, values = entities[max(1, n):], values[max(1, n):]
	}
}

// StoreLeading stores some of the first values, up to one that needs more than its fields written or whose entity is
// dead or hidden. It returns how many.
func (s *Selection) StoreLeading(entities []arche.Entity, values []Value) int {
	w, shape, n := s.world, values[0].Shape, s.ready(entities, values)
	for i := 0; n > 0 && i < len(shape.Parts); i++ {
		if part := &shape.Parts[i]; part.To > part.From && s.set.Has(part.Index) {
			part.Layout.StoreEach(w.gather(entities[:n], part.ID), w.batch.rows[:n], part.From, shape.Form, w.Context)
		}
	}
	return n
}

// ready puts in the batch the leading values that have one plain shape, which their entities have already. It returns how many.
func (s *Selection) ready(entities []arche.Entity, values []Value) int {
	world, rows, shape := s.world.World, &s.world.batch.rows, values[0].Shape
	if !shape.plain {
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
