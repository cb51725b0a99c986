package prediction_test

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/replication"
)

// Burning is a marker that a game adds with arche's own calls.
type Burning struct{}

// busyMatch has owned, guest-predicted and spawned entities in every world.
func busyMatch(t *testing.T) *match {
	m := newMatch(t, turretGame(), roundTrip100ms)
	for range 4 {
		c := m.join()
		archenet.Set(m.World, m.body(c), archenet.PredictedByAll{})
		press(c, 0)
		c.SetInput(Input{Y: 0.5})
	}
	for i := range 40 {
		archenet.Set(m.World, m.spawnAt(Position{X: float32(i)}), archenet.PredictedByAll{})
	}
	m.play(time.Second)
	require.Len(t, entitiesWith[Turret](m.World), 4)
	return m
}

func (m *match) worlds() []*ecs.World {
	worlds := []*ecs.World{m.World}
	for _, c := range m.Clients {
		worlds = append(worlds, c.World)
	}
	return worlds
}

// libraryOwnedSlices copies what archenet's components point to.
func libraryOwnedSlices(w *ecs.World) (guests [][]archenet.PlayerID, held [][]uint64) {
	for _, e := range entitiesWith[replication.Predictors](w) {
		guests = append(guests, slices.Clone(archenet.Get[replication.Predictors](w, e).Guests))
	}
	for _, e := range entitiesWith[inputlog.Guess](w) {
		held = append(held, slices.Clone(archenet.Get[inputlog.Guess](w, e).Held))
	}
	return guests, held
}

func TestPlainArcheCallsUnderConstantCollectionChangeNothingOfOurs(t *testing.T) {
	m := busyMatch(t)
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var garbage [][]uint32
	for _, w := range m.worlds() {
		guests, held := libraryOwnedSlices(w)
		require.NotEmpty(t, held)
		burning, entities := ecs.ComponentID[Burning](w), entitiesWith[Position](w)
		for range 300 {
			garbage = garbage[:0]
			for _, e := range entities {
				w.Add(e, burning)
				garbage = append(garbage, []uint32{77, 77, 77, 77}, make([]uint32, 8))
			}
			for _, e := range entities {
				w.Remove(e, burning)
			}
		}
		guestsAfter, heldAfter := libraryOwnedSlices(w)
		assert.Equal(t, guests, guestsAfter)
		assert.Equal(t, held, heldAfter)
	}
	m.rest()
	assert.Positive(t, archenet.Get[Position](m.World, m.body(m.Clients[0])).Y)
}

// requireKeptElsewhere takes a pointer out of every T, as a move of its row does for a moment, and collects.
func requireKeptElsewhere[T any](t *testing.T, w *ecs.World, field func(*T) *unsafe.Pointer) {
	entities := entitiesWith[T](w)
	require.NotEmpty(t, entities, "%T", *new(T))
	var taken []weak.Pointer[byte]
	for _, e := range entities {
		pointer := field(archenet.Get[T](w, e))
		taken = append(taken, weak.Make((*byte)(*pointer)))
		*pointer = nil
	}
	runtime.GC()
	for i, e := range entities {
		require.NotNil(t, taken[i].Value(), "only arche's column kept what a %T points to", *new(T))
		*field(archenet.Get[T](w, e)) = unsafe.Pointer(taken[i].Value())
	}
}

func firstWord[T any](component *T) *unsafe.Pointer {
	return (*unsafe.Pointer)(unsafe.Pointer(component))
}

func TestWhatOurComponentsPointToIsReachableWithoutArchesColumns(t *testing.T) {
	m := busyMatch(t)
	requireKeptElsewhere(t, m.World, func(p *replication.Predictors) *unsafe.Pointer { return firstWord(&p.Guests) })
	requireKeptElsewhere(t, m.Clients[0].World, firstWord[archenet.History])
	for _, w := range m.worlds() {
		requireKeptElsewhere(t, w, firstWord[inputlog.Guess])
		requireKeptElsewhere(t, w, firstWord[archenet.Log[Input]])
	}
}
