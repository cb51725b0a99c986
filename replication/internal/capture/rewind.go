package capture

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

var (
	// ErrNotHeld says that a rewind asked for a time outside the captures that are kept.
	ErrNotHeld = errors.New("archenet: that time is not held")
	// ErrDidNotExist says that the entity, or its component, was not there at that time.
	ErrDidNotExist = errors.New("archenet: the entity or its component did not exist then")
)

// Rewind returns e's component as a client drew it at a tick with a fraction. The world is not touched.
func Rewind[T any](c *Capture, e arche.Entity, at float64) (T, error) {
	var value T
	component := state.ComponentOf[T](c.world)
	if component == nil || component.Resource {
		return value, fmt.Errorf("archenet: %T cannot be rewound, as it is not a marked component: use Reconcile or Replicate", value)
	}
	if !c.started || !(at >= float64(max(c.first, c.captured.Tick-c.depth+1)) && at <= float64(c.captured.Tick)) {
		return value, ErrNotHeld
	}
	id, tick := c.world.Directory.ID(e), int64(math.Floor(at))
	before, found := c.pieceAt(id, component, tick)
	if !found {
		return value, ErrDidNotExist
	}
	n := len(component.Layout.Fields())
	words := make([]uint64, 2*n)
	state.ExactWords(words[:n], before.Piece, before.form)
	if fraction := at - float64(tick); fraction > 0 && component.Interpolate {
		if after, found := c.pieceAt(id, component, tick+1); found && after.teleports == before.teleports {
			state.ExactWords(words[n:], after.Piece, after.form)
			c.world.MixWords(slices.Index(c.world.Viewed, component), words[:n], words[:n], words[n:], fraction)
		}
	}
	component.Layout.Store(unsafe.Pointer(&value), words[:n], layout.Exact, c.world.Context)
	if before.Tail != nil {
		component.Layout.StoreTail(unsafe.Pointer(&value), before.Tail, before.form, c.world.Context)
	}
	return value, nil
}

type pastPiece struct {
	state.Piece
	form      layout.Form
	teleports uint64
}

func (c *Capture) pieceAt(id ecs.NetID, component *state.Component, tick int64) (pastPiece, bool) {
	at, found := c.captured.Search(store.BlockOf(id))
	if !found {
		return pastPiece{}, false
	}
	pages := c.captured.Blocks[at].pagesAt(tick)
	p := pages.public
	r := p.Find(id)
	if r == nil {
		return pastPiece{}, false
	}
	value := p.Value(r)
	teleports := c.world.TeleportsIn(value)
	if c.captured.OwnerOnly.Has(component) {
		p = pages.ownerOnly
		value = p.Value(p.Find(id))
	}
	piece, found := value.Piece(component)
	return pastPiece{piece, value.Shape.Form, teleports}, found
}
