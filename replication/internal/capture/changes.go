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

// changeDepth is how many ticks of changes a block remembers.
const changeDepth = 64

// anyChange says that every entity may have changed. It is never written to.
var anyChange = Changes{store.AllRows, store.AllRows}

// ChangesOf returns the changes over the last so many ticks. It may include entities that did not change.
func (b *Block) ChangesOf(ticks int64) *Changes {
	if uint64(ticks-1) >= changeDepth {
		return &anyChange
	}
	return &b.Changes[ticks-1]
}

// addChanges records the changes of a new tick. If ticks were skipped, anything may have changed in them.
func (b *Block) addChanges(c Changes, skipped bool) {
	if skipped {
		c = anyChange
	}
	if b.Changes[0] == c && b.Changes[changeDepth-1] == c {
		return
	}
	for i := changeDepth - 1; i > 0; i-- {
		sum := &b.Changes[i-1]
		b.Changes[i] = Changes{sum.Changed | c.Changed, sum.Turned | c.Turned}
	}
	b.Changes[0] = c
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
