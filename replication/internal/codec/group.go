package codec

import (
	"math/bits"

	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
)

// offsets has the index of each row's first word, by place.
type offsets [store.BlockSize]uint32

// source is the words of a group's rows in one version.
type source struct {
	words  []uint64
	starts *offsets
	// own is the memory of starts, unless those are the baseline's.
	own offsets
}

// locate points s at those of rows that have the shape in page p, and returns them.
func (s *source) locate(p *store.Page, rows uint64, shape *state.Shape) uint64 {
	s.words, s.starts = p.Words, &s.own
	all, mask := p.Rows, p.Mask
	for rest := rows; rest != 0; rest &= rest - 1 {
		row := &all[bits.OnesCount64(mask&(rest-1)&^rest)]
		s.own[placeOf(rest)] = uint32(row.From)
		if row.Shape != shape {
			rows &^= rest & -rest
		}
	}
	return rows
}

// word returns the word at an index of the row at a place.
func (s *source) word(place, at int) uint64 { return s.words[int(s.starts[place])+at] }

// only points s at one entity's words, as the row at place 0.
func (s *source) only(words []uint64) { s.words, s.starts, s.own[0] = words, &s.own, 0 }

// placeOf returns the place of the first member of a set that is not empty.
func placeOf(set uint64) int { return bits.TrailingZeros64(set) & (store.BlockSize - 1) }

// group is the rows of a block that are coded together, a field at a time. They have one shape in the baseline, and the
// same number of baselines have them with that shape.
type group struct {
	shape *state.Shape
	rows  uint64
	// depth is the number of baselines that have the rows, from 1 to 3. The sources of the others are not set.
	depth                        int
	now, base, earlier, earliest source
	// age, gap and earlierGap are the ticks from now back to base, from there to earlier, and from there to earliest.
	age, gap, earlierGap int64
	// changed and moving have a set of rows for each of the shape's parts. changed is the exceptions in which the component
	// differs from the baseline. moving is the rows in which the baselines show it in motion.
	changed, moving [mark.MaxTypes]uint64
	// exceptional and calm are the current field's two columns.
	exceptional, calm column
	sums              [store.BlockSize]int64
	trends            trends
}

// gather makes g the group of the first of rows, which the baseline must have sent. p is the page of the tick. gather
// returns those of the group's rows that have the group's shape in p too.
func (g *group) gather(p *store.Page, tick int64, against *Baselines, rows uint64) (sameShape uint64) {
	first, base := rows&-rows, against.Base.Page
	g.shape = base.Row(first).Shape
	g.rows, g.depth = g.base.locate(base, rows, g.shape), 1
	g.age, g.gap, g.earlierGap = tick-against.Base.Tick, against.Base.Tick-against.Earlier.Tick, against.Earlier.Tick-against.Earliest.Tick
	if g.shape.HasMotion && g.deepen(&g.earlier, against.Earlier, base) {
		g.deepen(&g.earliest, against.Earliest, base)
	}
	return g.locateLikeBase(&g.now, p, base, g.rows)
}

// deepen cuts the group down to the rows that an older baseline has if it has the first, or else to those that it lacks. It
// reports whether it has the first.
func (g *group) deepen(s *source, older *store.Version, base *store.Page) bool {
	had := g.locateLikeBase(s, older.Page, base, g.rows&older.Sent)
	if had&g.rows&-g.rows == 0 {
		g.rows &^= had
		return false
	}
	g.rows = had
	g.depth++
	return true
}

// locateLikeBase is [source.locate] for rows of the group. Most pages have them where the baseline's page does.
func (g *group) locateLikeBase(s *source, p, base *store.Page, rows uint64) uint64 {
	switch {
	case rows == 0:
		return 0
	case p.SharesRows(base):
		s.words, s.starts = p.Words, g.base.starts
		return rows
	}
	return s.locate(p, rows, g.shape)
}

// gatherEntity makes g the group of one entity, with one baseline that is age ticks old.
func (g *group) gatherEntity(now []uint64, base state.Value, age int64) {
	g.shape, g.rows, g.depth, g.age = base.Shape, 1, 1, age
	g.now.only(now)
	g.base.only(base.Words)
}

// baseline returns the nth baseline, from 1, or the oldest that has the rows.
func (g *group) baseline(n int) *source {
	switch min(n, g.depth) {
	case 1:
		return &g.base
	case 2:
		return &g.earlier
	}
	return &g.earliest
}

// findMoving sets g.moving, among some rows. A component is moving if a field's hinted rate is not zero in the baseline, or
// if another field of motion is not the same there as in the oldest baseline.
func (g *group) findMoving(rows uint64) {
	shape := g.shape
	clear(g.moving[:len(shape.Parts)])
	oldest := g.baseline(g.depth)
	for _, at := range shape.Motion() {
		slot := &shape.Slots[at]
		moving := &g.moving[slot.Part]
		switch rest := rows &^ *moving; {
		case rest == 0:
		case slot.Hint != nil:
			*moving |= rowsOtherThan(&g.base, slot.Hint.At, uint64(shape.Slots[slot.Hint.At].Zero), rest)
		case g.depth > 1:
			*moving |= rowsThatDiffer(&g.base, oldest, at, rest)
		}
	}
}

// rowsThatDiffer returns those of rows whose word at an index is not the same in a and b.
func rowsThatDiffer(a, b *source, at int, rows uint64) (differing uint64) {
	aWords, aStarts, bWords, bStarts := a.words[at:], a.starts, b.words[at:], b.starts
	for ; rows != 0; rows &= rows - 1 {
		place := placeOf(rows)
		differing |= rows & -rows & -uint64(bitset.OneIf(aWords[aStarts[place]] != bWords[bStarts[place]]))
	}
	return differing
}

// rowsOtherThan returns those of rows whose word at an index is not the given one.
func rowsOtherThan(s *source, at int, word, rows uint64) (others uint64) {
	words, starts := s.words[at:], s.starts
	for ; rows != 0; rows &= rows - 1 {
		others |= rows & -rows & -uint64(bitset.OneIf(words[starts[placeOf(rows)]] != word))
	}
	return others
}
