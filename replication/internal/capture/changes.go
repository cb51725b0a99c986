package capture

import (
	"slices"

	"github.com/archenet/archenet/replication/internal/store"
)

// Changes says which of a block's entities differ between two ticks.
type Changes struct {
	// Changed is the entities that differ at all. Turned is those that differ in a steady field, a tail or their
	// shape.
	Changed, Turned uint64
}

// compareRows returns how the page differs from the last one, which may be nil.
func compareRows(p, last *store.Page) (found Changes) {
	for i := range p.Rows {
		r := &p.Rows[i]
		bit, turned := store.BitOf(r.ID), true
		if last != nil && last.Mask&bit != 0 && last.Row(bit).Shape == r.Shape {
			words, before, fixed := p.WordsOf(r), last.WordsOf(last.Row(bit)), len(r.Shape.Slots)
			if slices.Equal(words, before) {
				continue
			}
			turned = r.Shape.Turned(words, before) || !slices.Equal(words[fixed:], before[fixed:])
		}
		found.Changed |= bit
		if turned {
			found.Turned |= bit
		}
	}
	return found
}
