package codec

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// A private section's entities may have any IDs. So they are coded in batches, which are to it what blocks are to the rest: up
// to 64 rows that follow each other in its baseline. A row's place is its index in its batch.

// batch is some rows of a private section's baseline.
type batch struct {
	page *store.Page
	rows []store.Row
	// claimed has each row's fixed words, with the client's claim laid over them.
	claimed source
	// now has each row in the new section, or nil. Only a writer sets it.
	now [store.BlockSize]*store.Row
}

// open makes b the batch of a page that starts with the row at an index, and returns its places.
func (b *batch) open(p *store.Page, first int, claim *Claim) (places uint64) {
	b.page, b.rows = p, p.Rows[first:min(first+store.BlockSize, len(p.Rows))]
	b.claimed.words, b.claimed.starts = b.claimed.words[:0], &b.claimed.own
	for place := range b.rows {
		row := &b.rows[place]
		b.claimed.own[place] = uint32(len(b.claimed.words))
		b.claimed.words = append(b.claimed.words, p.WordsOf(row)[:len(row.Shape.Slots)]...)
		claim.layOver(row.ID, row.Shape, b.fixedWords(place))
	}
	return bitset.LowBits(len(b.rows))
}

func (b *batch) fixedWords(place int) []uint64 {
	return b.claimed.words[b.claimed.own[place]:][:len(b.rows[place].Shape.Slots)]
}

func (b *batch) value(bit uint64) state.Value { return b.page.Value(&b.rows[placeOf(bit)]) }

// differs reports whether a row's new value is not the one that the client would take it to be.
func (b *batch) differs(place int, now state.Value) bool {
	base, fixed := b.value(1<<place), b.fixedWords(place)
	return now.Shape != base.Shape || !slices.Equal(now.Words[:len(fixed)], fixed) || !slices.Equal(now.Words[len(fixed):], base.Words[len(fixed):])
}

// gatherBatch makes g the group of the first of some rows of a batch, whose baseline is age ticks old. The caller sets g.now.
func (g *group) gatherBatch(b *batch, rows uint64, age int64) {
	g.shape, g.rows, g.depth, g.age = b.rows[placeOf(rows)].Shape, 0, 1, age
	g.base.words, g.base.starts, g.now.starts = b.claimed.words, b.claimed.starts, &g.now.own
	for ; rows != 0; rows &= rows - 1 {
		if b.rows[placeOf(rows)].Shape == g.shape {
			g.rows |= rows & -rows
		}
	}
}

// KeptRow returns the row of a private section that continues another section's, or nil. To switch who predicts an entity drops
// its row, and adds it again whole.
func KeptRow(p *store.Page, other *store.Row) *store.Row {
	if row := p.Find(other.ID); row != nil && row.Predicted == other.Predicted {
		return row
	}
	return nil
}

// WriteBatches writes what has become of each row of a private section's baseline. claim may be nil.
func (rw *RowWriter) WriteBatches(w *wire.Writer, now, base *store.Version, claim *Claim) {
	b := &rw.batch
	for first := 0; first < len(base.Page.Rows); first += store.BlockSize {
		places := b.open(base.Page, first, claim)
		var dropped, changed uint64
		for place := range b.rows {
			b.now[place] = KeptRow(now.Page, &b.rows[place])
			if b.now[place] == nil {
				dropped |= 1 << place
			} else if b.differs(place, now.Page.Value(b.now[place])) {
				changed |= 1 << place
			}
		}
		WriteSubset(w, dropped|changed, places)
		WriteSubset(w, dropped, dropped|changed)
		for ; changed != 0; changed &^= rw.group.rows {
			rw.group.gatherBatch(b, changed, now.Tick-base.Tick)
			rw.writeGroupOfBatch(w, now.Page)
		}
	}
}

func (rw *RowWriter) writeGroupOfBatch(w *wire.Writer, p *store.Page) {
	g, b, reshaped := &rw.group, &rw.batch, uint64(0)
	g.now.words = p.Words
	for rest := g.rows; rest != 0; rest &= rest - 1 {
		row := b.now[placeOf(rest)]
		g.now.own[placeOf(rest)] = uint32(row.From)
		if row.Shape != g.shape {
			reshaped |= rest & -rest
		}
	}
	rw.writeGroup(w, reshaped, store.AllRows, store.AllRows, func(bit uint64) (now, base state.Value) {
		return p.Value(b.now[placeOf(bit)]), b.value(bit)
	})
}

// ReadBatches undoes [RowWriter.WriteBatches], and adds the rows that are kept to the page of a tick.
func (rr *RowReader) ReadBatches(p *store.Page, tick int64, base *store.Version, claim *Claim) {
	b, g, r := &rr.batch, &rr.group, rr.Reader
	for first := 0; first < len(base.Page.Rows) && r.Err() == nil; first += store.BlockSize {
		places := b.open(base.Page, first, claim)
		differing := ReadSubset(r, places)
		dropped := ReadSubset(r, differing)
		kept, firstKept := places&^dropped, len(p.Rows)
		for rest := kept; rest != 0; rest &= rest - 1 {
			before := &b.rows[placeOf(rest)]
			row := p.CopyRow(base.Page, before)
			row.Predicted = before.Predicted
			copy(p.WordsOf(row), b.fixedWords(placeOf(rest)))
		}
		rowOf := func(bit uint64) (*store.Row, state.Value) {
			return &p.Rows[firstKept+bits.OnesCount64(kept&(bit-1))], b.value(bit)
		}
		for changed := differing &^ dropped; changed != 0 && r.Err() == nil; changed &^= g.rows {
			g.gatherBatch(b, changed, tick-base.Tick)
			g.now.words = p.Words
			for rest := g.rows; rest != 0; rest &= rest - 1 {
				row, _ := rowOf(rest & -rest)
				g.now.own[placeOf(rest)] = uint32(row.From)
			}
			rr.readGroup(p, rowOf)
		}
	}
}
