package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// What a patch does to one entity.
const (
	patchRemove = iota
	patchWhole
	patchDelta
)

// baselines gives the value that a patch codes an entity against. That has no shape if there is none.
type baselines interface {
	Find(id ecs.NetID) state.Value
}

// exactBaselines are those of the changes between ticks. Only a resimulation knows what such a change was made to. So it is
// coded against the last exact value that the recording gave, since its last keyframe, if that has a tail.
type exactBaselines struct {
	values map[ecs.NetID]state.Value
	bytes  int
}

func (b *exactBaselines) Find(id ecs.NetID) state.Value { return b.values[id] }

// restart forgets all but the entities of a keyframe.
func (b *exactBaselines) restart(keyframe List) {
	*b = exactBaselines{values: map[ecs.NetID]state.Value{}}
	for _, e := range keyframe {
		b.note(e.ID, e.Value)
	}
}

func (b *exactBaselines) note(id ecs.NetID, v state.Value) {
	known := b.values[id]
	b.bytes -= known.Bytes()
	if v.Shape == nil || !v.Shape.HasTails {
		delete(b.values, id)
		return
	}
	known.CopyFrom(v)
	b.values[id], b.bytes = known, b.bytes+known.Bytes()
}

// patch writes what differs between two lists. The reader needs the same baselines.
func (w *Writer) patch(world *state.World, before, now List, against baselines) {
	last := ecs.NetID(0)
	Pairs(before, now, func(id ecs.NetID, old, value state.Value) {
		if equalValues(old, value) {
			return
		}
		w.Number(uint64(id - last))
		last = id
		switch base := against.Find(id); {
		case value.Shape == nil:
			w.Number(patchRemove)
		case base.Shape == value.Shape:
			w.Number(patchDelta)
			w.value(value, base.Words, base)
		default:
			w.Number(patchWhole)
			for i := range world.Components {
				w.Bool(value.Shape.Set.Has(i))
			}
			w.Align()
			w.value(value, nil, base)
		}
	})
	w.Number(0)
}

// value writes v's fixed words against fixedBase, in which nil stands for zeros, and its tails against those of base.
func (w *Writer) value(v state.Value, fixedBase []uint64, base state.Value) {
	slots := v.Shape.Slots
	w.Changes(v.Words[:len(slots)], fixedBase, func(i int) uint8 { return slots[i].Bits })
	for piece := range v.Pieces() {
		if piece.Tail == nil {
			continue
		}
		before, _ := base.Piece(piece.Component)
		changed := !slices.Equal(before.Tail, piece.Tail)
		w.Bool(changed)
		if changed {
			w.Align()
			piece.Layout.WriteEdits(&w.Writer, piece.Tail, before.Tail, v.Shape.Form, v.Shape.Ropes)
		}
	}
	w.Align()
}

// readPatch reads the entities that a patch names.
func (c *Cursor) readPatch(against baselines, form layout.Form) (patch List) {
	r, bytes := &c.r, 0
	for id := ecs.NetID(0); ; {
		step := r.Number(uint64(ecs.FirstProvisional - 1 - id))
		if step == 0 {
			return patch
		}
		id += ecs.NetID(step)
		c.edits.Reset(MaxBytes-bytes, ErrTooLarge)
		var value state.Value
		switch base := against.Find(id); r.Number(patchDelta) {
		case patchDelta:
			value = c.readValue(base.Shape, base.Words, base)
		case patchWhole:
			value = c.readValue(c.readShape(form), nil, base)
		}
		patch = append(patch, Entity{id, value})
		bytes += value.Bytes()
		if len(patch) > 2*maxEntities || bytes > MaxBytes {
			r.Fail(ErrTooLarge)
		}
	}
}

func (c *Cursor) readShape(form layout.Form) *state.Shape {
	var set state.Set
	for i := range c.types.World.Components {
		if c.r.Bool() {
			set.Add(i)
		}
	}
	c.r.Align()
	shape, err := c.types.World.CheckedShape(set, form)
	if err != nil {
		c.r.Fail(err)
	}
	return shape
}

func (c *Cursor) readValue(shape *state.Shape, fixedBase []uint64, base state.Value) state.Value {
	r := &c.r
	if shape == nil {
		r.Fail(errors.New("it changes an entity that it never had"))
		return state.Value{}
	}
	words := make([]uint64, len(shape.Slots))
	copy(words, fixedBase)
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
		before, _ := base.Piece(part.Component)
		start := len(words)
		words = c.readTail(append(words, 0), part.Layout, before.Tail, shape)
		words[start] = uint64(len(words) - start - 1)
	}
	r.Align()
	if r.Err() != nil {
		return state.Value{}
	}
	return state.NewValue(shape, words)
}

// readTail appends a tail to dst. before is the baseline's, or nil.
func (c *Cursor) readTail(dst []uint64, l *layout.Layout, before []uint64, shape *state.Shape) []uint64 {
	r := &c.r
	changed := r.Bool()
	if !changed && before != nil {
		return append(dst, before...)
	}
	r.Align()
	if c.version > 1 {
		return c.edits.Read(l, &r.Reader, dst, before, shape.Form, shape.Ropes)
	}
	dst, err := l.ReadTail(&r.Reader, dst, shape.Form)
	if err != nil {
		r.Fail(err)
	}
	return dst
}

// EncodeEntities returns exact entities as a keyframe holds them.
func EncodeEntities(world *state.World, entities List) ([]byte, error) {
	// What cannot be read back must not be written.
	if _, err := List(nil).Patched(entities); err != nil {
		return nil, err
	}
	var w Writer
	w.patch(world, nil, entities, List(nil))
	return w.Bytes(), nil
}

// DecodeEntities reads what [EncodeEntities] wrote.
func DecodeEntities(world *state.World, content []byte) (List, error) {
	c := Cursor{version: Version, types: Types{World: world}}
	c.r.Reset(content)
	entities := c.readPatched(nil, layout.Exact)
	if c.r.BitsLeft() > 0 {
		c.r.Fail(errors.New("bytes after its last entity"))
	}
	return entities, c.r.Err()
}
