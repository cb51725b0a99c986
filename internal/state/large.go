package state

import (
	"slices"

	"github.com/archenet/archenet/internal/layout"
)

// A large collection is not in a value's words, which only name the rope that has it. [NewValue], [Selection.Load] and
// [Value.CopyFrom] keep those ropes alive with the value. Whoever else holds words beyond the next load must call [Value.KeepIn].

// NewValue returns a value that takes over these words, and keeps the ropes that they name.
func NewValue(shape *Shape, words []uint64) Value {
	v := Value{Shape: shape, Words: words}
	v.keepOwn()
	return v
}

// KeepIn adds the ropes that v names to kept.
func (v Value) KeepIn(kept *layout.Kept) {
	if !v.Shape.HasLarge {
		return
	}
	for piece := range v.Pieces() {
		piece.Layout.Keep(kept, piece.Tail, v.Shape.Ropes)
	}
}

// keepOwn makes v keep the ropes that its words name now, and no others.
func (v *Value) keepOwn() {
	if v.kept != nil {
		v.kept.Reset()
	}
	if v.Shape == nil || !v.Shape.HasLarge {
		return
	}
	if v.kept == nil {
		v.kept = new(layout.Kept)
	}
	v.KeepIn(v.kept)
}

// Bytes returns the size of a value that has memory of its own, with its large collections as if it shared them with no other.
func (v Value) Bytes() int {
	if v.kept == nil {
		return 8 * len(v.Words)
	}
	return 8*len(v.Words) + v.kept.Bytes()
}

// Flatten puts the elements of each large collection in v's words, in place of the rope's name.
func (v *Value) Flatten() {
	if !v.Shape.HasLarge {
		return
	}
	flat := slices.Clone(v.Words[:len(v.Shape.Slots)])
	for piece := range v.Pieces() {
		if piece.Tail != nil {
			at := len(flat)
			flat = piece.Layout.Flatten(append(flat, 0), piece.Tail, v.Shape.Form, v.Shape.Ropes)
			flat[at] = uint64(len(flat) - at - 1)
		}
	}
	v.Words = flat
}
