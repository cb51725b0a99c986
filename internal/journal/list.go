package journal

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// A recording may hold this many entities at once, with this many words in all.
const (
	maxEntities = 1 << 20
	maxWords    = 1 << 26
)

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
	words, at := 0, 0
	Pairs(l, patch, func(id ecs.NetID, value, patched state.Value) {
		if at < len(patch) && patch[at].ID == id {
			value = patched
			at++
		}
		if value.Shape != nil {
			next = append(next, Entity{id, value})
			words += len(value.Words)
		}
	})
	if len(next) > maxEntities || words > maxWords {
		return nil, errTooLarge
	}
	return next, nil
}

// What a patch does to one entity.
const (
	patchRemove = iota
	patchWhole
	patchDelta
)

var errTooLarge = errors.New("it holds more state than a recording may")

// Patch writes what differs between two lists. If deltas is set, the reader needs before too.
func (w *Writer) Patch(world *state.World, before, now List, deltas bool) {
	last := ecs.NetID(0)
	Pairs(before, now, func(id ecs.NetID, old, value state.Value) {
		if equalValues(old, value) {
			return
		}
		w.Number(uint64(id - last))
		last = id
		switch {
		case value.Shape == nil:
			w.Number(patchRemove)
		case deltas && old.Shape == value.Shape:
			w.Number(patchDelta)
			w.value(value, old)
		default:
			w.Number(patchWhole)
			for i := range world.Components {
				w.Bool(value.Shape.Set.Has(i))
			}
			w.Align()
			w.value(value, state.Value{})
		}
	})
	w.Number(0)
}

func (w *Writer) value(v, old state.Value) {
	slots := v.Shape.Slots
	w.Changes(v.Words[:len(slots)], old.Words, func(i int) uint8 { return slots[i].Bits })
	for piece := range v.Pieces() {
		if piece.Tail == nil {
			continue
		}
		before, had := old.Piece(piece.Component)
		changed := !had || !slices.Equal(before.Tail, piece.Tail)
		w.Bool(changed)
		if changed {
			w.Align()
			piece.Layout.WriteTail(&w.Writer, piece.Tail, v.Shape.Form)
		}
	}
	w.Align()
}

// Patch reads the entities that a patch names, given the list that its deltas are against.
func (r *Reader) Patch(world *state.World, before List, form layout.Form) (patch List) {
	words := 0
	for id := ecs.NetID(0); ; {
		step := r.Number(uint64(ecs.FirstProvisional - 1 - id))
		if step == 0 {
			return patch
		}
		id += ecs.NetID(step)
		var value state.Value
		switch r.Number(patchDelta) {
		case patchDelta:
			old := before.Find(id)
			value = r.value(old.Shape, old)
		case patchWhole:
			value = r.value(r.shape(world, form), state.Value{})
		}
		patch = append(patch, Entity{id, value})
		words += len(value.Words)
		if len(patch) > 2*maxEntities || words > maxWords {
			r.Fail(errTooLarge)
		}
	}
}

func (r *Reader) shape(world *state.World, form layout.Form) *state.Shape {
	var set state.Set
	for i := range world.Components {
		if r.Bool() {
			set.Add(i)
		}
	}
	r.Align()
	shape, err := world.CheckedShape(set, form)
	if err != nil {
		r.Fail(err)
	}
	return shape
}

func (r *Reader) value(shape *state.Shape, old state.Value) state.Value {
	if shape == nil {
		r.Fail(errors.New("it changes an entity that it never had"))
		return state.Value{}
	}
	words := make([]uint64, len(shape.Slots))
	copy(words, old.Words)
	r.Changes(words, func(i int) uint8 { return shape.Slots[i].Bits })
	for i, slot := range shape.Slots {
		if words[i] > slot.Max {
			r.Fail(fmt.Errorf("%s is out of range", slot.Field.Name))
		}
	}
	for _, part := range shape.Parts {
		if !part.HasTail {
			continue
		}
		before, had := old.Piece(part.Component)
		tail := before.Tail
		if r.Bool() || !had {
			r.Align()
			var err error
			tail, err = part.Layout.ReadTail(&r.Reader, nil, shape.Form)
			if err != nil {
				r.Fail(err)
				return state.Value{}
			}
		}
		words = append(append(words, uint64(len(tail))), tail...)
	}
	r.Align()
	return state.Value{Shape: shape, Words: words}
}
