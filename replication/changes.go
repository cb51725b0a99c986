package replication

import "slices"

// changes says which of a block's entities differ between two ticks.
type changes struct {
	// turned are those of changed that differ in more than their guessed fields.
	changed, turned uint64
	// offCourse are all but those that have kept to a course.
	offCourse uint64
}

// changeDepth is how many ticks of changes a block remembers.
const changeDepth = 64

// anyChange is never written to.
var anyChange = changes{everyRow, everyRow, everyRow}

// changesOf includes all that changed in so many of the newest ticks.
func (b *block) changesOf(ticks int64) *changes {
	if uint64(ticks-1) >= changeDepth {
		return &anyChange
	}
	return &b.changes[ticks-1]
}

// addChanges takes those of a new tick. If ticks were skipped, anything may have changed in them.
func (b *block) addChanges(c changes, skipped bool) {
	if skipped {
		c = anyChange
	}
	if b.changes[0] == c && b.changes[changeDepth-1] == c {
		return
	}
	for i := changeDepth - 1; i > 0; i-- {
		sum := &b.changes[i-1]
		b.changes[i] = changes{sum.changed | c.changed, sum.turned | c.turned, sum.offCourse | c.offCourse}
	}
	b.changes[0] = c
}

// compareRows returns how the page differs from the last one, which may be nil.
func (p *page) compareRows(last *page) (found changes) {
	for i := range p.rows {
		r := &p.rows[i]
		bit, turned := bitOf(r.id), true
		if last != nil && last.mask&bit != 0 && last.row(bit).shape == r.shape {
			words, before, fixed := p.wordsOf(r), last.wordsOf(last.row(bit)), len(r.shape.Slots)
			if slices.Equal(words, before) {
				continue
			}
			turned = r.shape.Turned(words, before) || !slices.Equal(words[fixed:], before[fixed:])
		}
		if found.changed |= bit; turned {
			found.turned |= bit
		}
	}
	return found
}
