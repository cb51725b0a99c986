package journal

import (
	"errors"
	"iter"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// A recording may hold this many entities at once, with this many bytes of state in all.
const (
	maxEntities = 1 << 20
	MaxBytes    = 512 << 20
)

// ErrTooLarge says that a file goes beyond those limits.
var ErrTooLarge = errors.New("it holds more state than a recording or a save may")

// Entity is one entity's state. In a patch, a value with no shape is a removal.
type Entity struct {
	ID ecs.NetID
	state.Value
}

// List is entities in order of ID.
type List []Entity

// Load overwrites l with the entities' selected state, reusing its memory.
func (l *List) Load(selection *state.Selection, entities iter.Seq2[ecs.NetID, arche.Entity]) {
	*l = (*l)[:0]
	for id, e := range entities {
		*l = slices.Grow(*l, 1)[:len(*l)+1]
		next := &(*l)[len(*l)-1]
		next.ID = id
		selection.Load(&next.Value, e)
	}
}

// Find returns an entity's value, which has no shape if it is not in the list.
func (l List) Find(id ecs.NetID) state.Value {
	if at, found := slices.BinarySearchFunc(l, id, func(e Entity, id ecs.NetID) int { return int(int64(e.ID - id)) }); found {
		return l[at].Value
	}
	return state.Value{}
}

// Pairs walks two lists together. The side that lacks an entity gives a value with no shape.
func Pairs(before, now List, visit func(id ecs.NetID, before, now state.Value)) {
	for len(before) > 0 || len(now) > 0 {
		switch {
		case len(now) == 0 || len(before) > 0 && before[0].ID < now[0].ID:
			visit(before[0].ID, before[0].Value, state.Value{})
			before = before[1:]
		case len(before) == 0 || now[0].ID < before[0].ID:
			visit(now[0].ID, state.Value{}, now[0].Value)
			now = now[1:]
		default:
			visit(now[0].ID, before[0].Value, now[0].Value)
			before, now = before[1:], now[1:]
		}
	}
}

func equalValues(a, b state.Value) bool { return a.Shape == b.Shape && slices.Equal(a.Words, b.Words) }

// Equal reports whether two lists hold the same.
func (l List) Equal(other List) bool {
	return slices.EqualFunc(l, other, func(a, b Entity) bool { return a.ID == b.ID && equalValues(a.Value, b.Value) })
}

// Patched returns the list after a patch. It shares values with both.
func (l List) Patched(patch List) (List, error) {
	var next List
	bytes, at := 0, 0
	Pairs(l, patch, func(id ecs.NetID, value, patched state.Value) {
		if at < len(patch) && patch[at].ID == id {
			value = patched
			at++
		}
		if value.Shape != nil {
			next = append(next, Entity{id, value})
			bytes += value.Bytes()
		}
	})
	if len(next) > maxEntities || bytes > MaxBytes {
		return nil, ErrTooLarge
	}
	return next, nil
}
