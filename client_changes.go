package archenet

import (
	"fmt"
	"iter"
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/client"
	"github.com/archenet/archenet/internal/state"
)

// Change says that a marked component or resource differs from what an [OnChange] hook last heard of it.
type Change[T any] struct {
	// Entity has the component. It is zero for a resource.
	Entity arche.Entity
	// Value is the T in the client's world, or nil if the entity has lost it or is about to disappear.
	// It is valid until the hook returns or changes the world's structure.
	Value *T
	// Added is true for the first that the hook hears of this T, and again if it comes back after a nil Value.
	Added bool

	change client.Change
}

// Ranges walks, in order, the ranges [from, to) of the indexes at which a slice or an array in Value differs from what the
// hook last heard. path is the field's, such as "Cells" or "Layers[2].Heights", or "" if T itself is the slice.
//
// Elements are compared by index, so an insertion changes all that it moves. The ranges lie within the present length. They
// cover all of it if Added is true, and there are none if Value is nil. Call Ranges before the hook returns. It panics if
// T sends no such slice or array.
func (c Change[T]) Ranges(path string) iter.Seq2[int, int] { return c.change.Ranges(path) }

// OnChange has changed called for each networked entity whose T has come, changed or gone, so that a game rebuilds only
// what it made from those. T may be a resource too. It covers what the client watches and what it predicts.
//
// It runs in [StageUpdateViews], after OnAppear and with the world unlocked, at most once a frame for an entity. So a
// rollback that ends at the same value is no change. An entity's last change is just before its OnDisappear.
// It panics if T was not marked.
func OnChange[T, I any](c *Client[I], changed func(Change[T])) {
	component := state.ComponentOf[T](c.sim.World)
	if component == nil {
		panic(fmt.Sprintf("archenet: %v is not marked: call archenet.Replicate[%[1]v](game) before a client is made from the game", reflect.TypeFor[T]()))
	}
	c.views.Changes.Listen(component, func(change client.Change) {
		changed(Change[T]{Entity: change.Entity, Value: (*T)(change.Value), Added: change.Added, change: change})
	})
}
