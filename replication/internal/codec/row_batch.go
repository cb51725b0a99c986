package codec

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// RowBatch is neighbouring rows of one shape, whose fields are guessed a column at a time so that each loop is tight.
type RowBatch struct {
	Shape   *state.Shape
	Rows    []batchRow
	storage [store.BlockSize]batchRow
}

// batchRow has where a row's words start in the page and in its baselines. earlier is negative for none.
type batchRow struct {
	Place, at, base, earlier int32
	guess                    uint64
}

// Gather fills the batch with the lowest rows of set that share a shape, and returns the rest. Each row must have the same
// shape in p as in the baseline.
func (b *RowBatch) Gather(p *store.Page, against *Baselines, set uint64) (rest uint64) {
	base, n := against.Base.Page, 0
	shape := base.Row(set & -set).Shape
	for rows, mask := base.Rows, base.Mask; set != 0; set, n = set&(set-1), n+1 {
		before := &rows[bits.OnesCount64(mask&(set-1)&^set)]
		if before.Shape != shape {
			break
		}
		row := &b.storage[n%store.BlockSize]
		row.Place, row.at, row.base = int32(bits.TrailingZeros64(set)), before.From, before.From
	}
	b.Shape, b.Rows = shape, b.storage[:n]
	if !p.SharesRows(base) {
		for i := range b.Rows {
			b.Rows[i].at = p.Row(1 << b.Rows[i].Place).From
		}
	}
	for i := 0; shape.HasTrend && i < n; i++ {
		row := &b.Rows[i]
		row.earlier = -1
		if against.Earlier.Sent>>row.Place&1 != 0 {
			if earlier := against.Earlier.Page.Row(1 << row.Place); earlier.Shape == shape {
				row.earlier = earlier.From
			}
		}
	}
	return set
}

// Guess sets each row's guess of one field, as [RowBaseline.guess] would.
func (b *RowBatch) Guess(g *state.Guessed, against *Baselines) {
	rows, words, at, limit := b.Rows, against.Base.Page.Words, g.At, g.Max
	if g.Rate >= 0 {
		for i := range rows {
			row := &rows[i]
			row.guess = clamp(int64(words[int(row.base)+at])+byRate(VelocityOf(words[int(row.base)+g.Rate], g), against.Age), limit)
		}
		return
	}
	for i := range rows {
		row := &rows[i]
		word := int64(words[int(row.base)+at])
		if row.earlier >= 0 {
			word += byTrend(word-int64(against.Earlier.Page.Words[int(row.earlier)+at]), against.trend)
		}
		row.guess = clamp(word, limit)
	}
}

// Compare shifts a new lane into each row's misses: the field at index at, minus its guess.
//
//go:noinline
func (b *RowBatch) Compare(misses *Lanes, words []uint64, at int) {
	rows := b.Rows
	for i := range rows {
		row := &rows[i]
		miss := &misses[uint(row.Place)%store.BlockSize]
		*miss = *miss<<LaneBits + (missOf(words[int(row.at)+at], row.guess)-asGuessed)<<VelocityBits
	}
}

// fill sets one field of each row to its guess. words starts as a copy of the baseline's.
//
//go:noinline
func (b *RowBatch) fill(words []uint64, g *state.Guessed, against *Baselines) {
	rows, words := b.Rows, words[g.At:]
	if g.Rate < 0 {
		b.Guess(g, against)
		for i := range rows {
			words[rows[i].at] = rows[i].guess
		}
		return
	}
	rates, age, limit := against.Base.Page.Words[g.Rate:], against.Age, g.Max
	for i := range rows {
		word := &words[rows[i].at]
		*word = clamp(int64(*word)+byRate(VelocityOf(rates[rows[i].base], g), age), limit)
	}
}
