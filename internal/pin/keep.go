package pin

import (
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// A game may move an entity with arche's own calls, which [Before] never sees. So what archenet's components point to
// must also be reachable from outside arche's columns, for as long as a component points to it.

// minSweepCount is the fewest pointers at which the unused ones are looked for.
const minSweepCount = 256

// keptPointers holds the pointers of archenet's own components where the collector sees them.
type keptPointers struct {
	components      []column
	pointers, spare []unsafe.Pointer
	// sweepAt is the number of pointers at which those that are no longer in any column are dropped.
	sweepAt int
	filter  arche.Mask
}

// Keep keeps what e's component points to alive, however its row is moved, until no entity points to it any more.
// Call it whenever a pointer in that component has changed.
func Keep(w *arche.World, e arche.Entity, id arche.ID) {
	k := &pinsOf(w).kept
	k.pointers = k.columnOf(w, id).appendPointers(k.pointers, w.GetUnchecked(e, id))
	if len(k.pointers) >= max(k.sweepAt, minSweepCount) {
		k.sweep(w)
	}
}

// Sweep drops at once each kept pointer that no component has any more.
func Sweep(w *arche.World) { pinsOf(w).kept.sweep(w) }

func (k *keptPointers) columnOf(w *arche.World, id arche.ID) column {
	for _, c := range k.components {
		if c.id == id {
			return c
		}
	}
	info, _ := arche.ComponentInfo(w, id)
	c := column{id, pointersIn(info.Type, 0, nil)}
	k.components = append(k.components, c)
	return c
}

// sweep keeps only the pointers that are in a column now.
func (k *keptPointers) sweep(w *arche.World) {
	inUse := k.spare[:0]
	for _, c := range k.components {
		k.filter = arche.All(c.id)
		for query := w.Query(&k.filter); query.Next(); {
			inUse = c.appendPointers(inUse, query.Get(c.id))
		}
	}
	clear(k.pointers)
	k.pointers, k.spare = inUse, k.pointers
	k.sweepAt = 2 * len(inUse)
}
