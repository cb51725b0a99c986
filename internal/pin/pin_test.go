package pin

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type marker struct{}

func TestHoldHasEveryPointerOfTheRowAndOfTheLastRow(t *testing.T) {
	type childOf struct{ arche.Relation }
	type mixed struct {
		number int
		boxed  any
		pairs  [2]struct {
			flag bool
			list []int
		}
	}
	w := arche.NewWorld()
	id, relation := arche.ComponentID[mixed](&w), arche.ComponentID[childOf](&w)
	add := func(parent arche.Entity) (arche.Entity, []unsafe.Pointer) {
		e, numbers := w.NewEntity(id, relation), make([]int, 3)
		w.Relations().Set(e, relation, parent)
		m := (*mixed)(w.Get(e, id))
		m.number, m.boxed, m.pairs[0].list, m.pairs[1].list = 1, &numbers[0], numbers[1:], numbers[2:]
		m.pairs[0].flag = true
		return e, []unsafe.Pointer{unsafe.Pointer(&numbers[0]), unsafe.Pointer(&numbers[1]), unsafe.Pointer(&numbers[2])}
	}
	parent := w.NewEntity()
	first, ofFirst := add(parent)
	add(parent)
	_, ofLast := add(parent)
	add(w.NewEntity())
	w.RemoveEntity(parent)

	hold := Before(&w, first)
	Before(&w, first).Release()
	assert.Equal(t, slices.Concat(ofFirst, ofLast), hold.pins.held)
	hold.Release()
	assert.Empty(t, hold.pins.held)
	assert.Zero(t, testing.AllocsPerRun(10, func() { Before(&w, first).Release() }))
}

func TestEntityThatIsItsOwnTargetCanBeRemoved(t *testing.T) {
	type follows struct{ arche.Relation }
	w := arche.NewWorld()
	id := arche.ComponentID[follows](&w)
	e := w.NewEntity(id)
	w.Relations().Set(e, id, e)

	RemoveEntity(&w, e)

	assert.False(t, w.Alive(e))
}

// Without the holds, the runtime dies here with "found pointer to free object", or a value is overwritten.
func TestSlicesSurviveMovesDuringCollections(t *testing.T) {
	type list struct{ items []int }
	w := arche.NewWorld()
	id, flag := arche.ComponentID[list](&w), arche.ComponentID[marker](&w)
	entities := make([]arche.Entity, 20000)
	for i := range entities {
		entities[i] = w.NewEntity(id)
		(*list)(w.Get(entities[i], id)).items = []int{i, i, i, i}
	}
	var collecting sync.WaitGroup
	var done atomic.Bool
	collecting.Go(func() {
		for range 40 {
			runtime.GC()
		}
		done.Store(true)
	})
	defer collecting.Wait()
	for !done.Load() {
		for i, e := range entities {
			hold := Before(&w, e)
			if w.Has(e, flag) {
				w.Remove(e, flag)
			} else {
				w.Add(e, flag)
			}
			hold.Release()
			if got := (*list)(w.Get(e, id)).items[0]; got != i {
				require.Equal(t, i, got)
			}
		}
	}
}
