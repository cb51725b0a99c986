package store

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/prefetch"
	"github.com/archenet/archenet/internal/state"
)

// Row is one entity in a page.
type Row struct {
	ID       ecs.NetID
	Shape    *state.Shape
	From, To int32
	// Predicted is only set in the private section.
	Predicted bool
}

// Page is the state of a block, or of a private section, at one or more ticks. It never changes once built.
type Page struct {
	// Mask has a bit for each row of a block.
	Mask  uint64
	Rows  []Row
	Words []uint64
	// Trending has a bit for each row with a field of motion. Only those gain from earlier baselines.
	Trending uint64
	// HasTails is true if a row has a tail, and so may vary in length. HasGaps is true if some of Words belong to
	// no row.
	HasTails, HasGaps bool
	// EventsEnd is the number of the first event after a private section. Only a client sets it.
	EventsEnd int64
	// Converted has the same rows in a client's own types, if its server is of another build. The page has a reference to it.
	Converted *Page

	// kept has the large collections that the rows name.
	kept layout.Kept
	refs int
	// rowOwner is the page whose rows these are, if they are borrowed.
	rowOwner *Page
	pageMemory
}

// Row returns the row of a bit that is in the mask.
func (p *Page) Row(bit uint64) *Row { return &p.Rows[bits.OnesCount64(p.Mask&(bit-1))] }

// WordsOf returns the words of one of the page's rows, without copying them.
func (p *Page) WordsOf(r *Row) []uint64 { return p.Words[r.From:r.To] }

// Value returns the shape and words of one of the page's rows, without copying them.
func (p *Page) Value(r *Row) state.Value { return state.Value{Shape: r.Shape, Words: p.WordsOf(r)} }

// ValueOf returns the value of the entity with a bit that is in the mask, without copying it.
func (p *Page) ValueOf(bit uint64) state.Value { return p.Value(p.Row(bit)) }

// Find returns the row with this ID, or nil.
func (p *Page) Find(id ecs.NetID) *Row {
	if p == nil {
		return nil
	}
	if i, found := slices.BinarySearchFunc(p.Rows, id, compareRow); found {
		return &p.Rows[i]
	}
	return nil
}

func compareRow(r Row, id ecs.NetID) int { return int(int64(r.ID - id)) }

// SortRows orders the rows by ID, as [Page.Row] and [Page.Find] need.
func (p *Page) SortRows() {
	slices.SortFunc(p.Rows, func(a, b Row) int { return compareRow(a, b.ID) })
}

// EndRow adds a row whose words, p.Words[from:], have just been appended.
func (p *Page) EndRow(id ecs.NetID, shape *state.Shape, from int) *Row {
	p.Rows = append(p.Rows, Row{ID: id, Shape: shape, From: int32(from), To: int32(len(p.Words))})
	r := &p.Rows[len(p.Rows)-1]
	p.Summarise(r)
	return r
}

// Summarise updates Trending and HasTails for a row that is new, or whose shape or tails have changed. It keeps the row's
// large collections alive with the page.
func (p *Page) Summarise(r *Row) {
	if r.Shape.HasMotion {
		p.Trending |= BitOf(r.ID)
	}
	if r.Shape.HasTails {
		p.HasTails = true
		p.Value(r).KeepIn(&p.kept)
	}
}

// CopyRow adds a row of another page.
func (p *Page) CopyRow(other *Page, r *Row) *Row {
	from := len(p.Words)
	p.Words = append(p.Words, other.WordsOf(r)...)
	return p.EndRow(r.ID, r.Shape, from)
}

// borrowRows gives an empty page the rows of another, without their words. Most pages have the same rows
// as the one before, and sharing them keeps them in the cache.
func (p *Page) borrowRows(other *Page) {
	p.Rows, p.rowOwner = other.Rows, cmp.Or(other.rowOwner, other).Retain()
	p.Trending, p.HasTails = other.Trending, other.HasTails
}

// SharesRows reports whether two pages use the same slice of rows, and so have each entity's words at the same offset.
func (p *Page) SharesRows(other *Page) bool { return &p.Rows[0] == &other.Rows[0] }

// UnshareRows gives the page its own copy of borrowed rows, so that they may be changed.
func (p *Page) UnshareRows() {
	if p.rowOwner != nil {
		p.Rows = append(p.ownRows, p.Rows...)
		p.rowOwner.Release()
		p.rowOwner = nil
	}
}

// Size returns how many rows and words the page has, which is a good guess at what its successor needs.
func (p *Page) Size() (rows, words int) {
	if p == nil {
		return 0, 0
	}
	return len(p.Rows), len(p.Words)
}

// CopyRows fills an empty page with some of another's rows.
func (p *Page) CopyRows(other *Page, set uint64) {
	if set == other.Mask && !other.HasGaps {
		p.borrowRows(other)
		p.Words, p.kept = append(p.Words, other.Words...), append(p.kept, other.kept...)
		return
	}
	for ; set != 0; set &= set - 1 {
		p.CopyRow(other, other.Row(set&-set))
	}
}

// Prefetch asks the processor to cache the words of some of the page's rows.
func (p *Page) Prefetch(set uint64) {
	for ; set != 0; set &= set - 1 {
		prefetch.Start(p.WordsOf(p.Row(set & -set)))
	}
}
