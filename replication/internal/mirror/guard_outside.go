package mirror

import (
	"bytes"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
)

// mostOutsideBytes bounds the strings and slices of an entity that is guarded. Large collections are quick to store again.
const mostOutsideBytes = 2 << 10

// outside is the memory of one entity's strings and slices, which lies outside its table. While the table's memory is as it was,
// they are still in the same places.
type outside struct {
	live [][]byte
	copy []byte
}

// take copies that of some of e's components, and reports false if it is too much.
func (o *outside) take(w *state.World, e arche.Entity, components []*state.Component) bool {
	clear(o.live)
	o.live, o.copy = o.live[:0], o.copy[:0]
	room := mostOutsideBytes
	for _, c := range components {
		o.live = c.Layout.AppendOutside(o.live, w.GetUnchecked(e, c.ID), &room)
	}
	if room < 0 {
		clear(o.live)
		return false
	}
	for _, block := range o.live {
		o.copy = append(o.copy, block...)
	}
	return true
}

func (o *outside) isSame() bool {
	rest := o.copy
	for _, block := range o.live {
		if !bytes.Equal(block, rest[:len(block)]) {
			return false
		}
		rest = rest[len(block):]
	}
	return true
}
