package replication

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
	if !c.started || !(at >= float64(max(c.first, c.tick-c.depth+1)) && at <= float64(c.tick)) {
		return value, ErrNotHeld
	}
	id, tick := c.world.Directory.ID(e), int64(math.Floor(at))
	before, found := c.sample(id, component, tick)
	if !found {
		return value, ErrDidNotExist
	}
	n := len(component.Layout.Fields())
	words := make([]uint64, 2*n)
	state.ExactWords(words[:n], before.Piece, before.form)
	if share := at - float64(tick); share > 0 && component.Interpolate {
		if after, found := c.sample(id, component, tick+1); found && after.teleports == before.teleports {
			state.ExactWords(words[n:], after.Piece, after.form)
			c.world.MixWords(slices.Index(c.world.Viewed, component), words[:n], words[:n], words[n:], share)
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

func (c *Capture) sample(id ecs.NetID, component *state.Component, tick int64) (pastPiece, bool) {
	at, found := c.search(blockOf(id))
	if !found {
		return pastPiece{}, false
	}
	b, slot := c.blocks[at], tick%c.depth
	p := b.public.history[slot]
	r := p.find(id)
	if r == nil {
		return pastPiece{}, false
	}
	value := p.value(r)
	teleports := c.world.TeleportsIn(value)
	if c.secret.Has(component) {
		p = b.secret.history[slot]
		value = p.value(p.find(id))
	}
	piece, found := value.Piece(component)
	return pastPiece{piece, value.Shape.Form, teleports}, found
}
