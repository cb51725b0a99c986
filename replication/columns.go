package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
)

// run is neighbouring rows of one shape, whose fields are guessed a column at a time so that each loop is tight.
type run struct {
	shape *state.Shape
	rows  []runRow
	room  [blockSize]runRow
}

// runRow has where a row's words start in the page and in its baselines. earlier is negative for none.
type runRow struct {
	place, at, base, earlier int32
	guess                    uint64
}

// gather starts a run with the first of a set of rows, which have the baseline's shape, and returns those left over.
func (r *run) gather(p *page, against *baselines, set uint64) (rest uint64) {
	base, n := against.base.page, 0
	shape := base.row(set & -set).shape
	for rows, mask := base.rows, base.mask; set != 0; set, n = set&(set-1), n+1 {
		before := &rows[bits.OnesCount64(mask&(set-1)&^set)]
		if before.shape != shape {
			break
		}
		row := &r.room[n%blockSize]
		row.place, row.at, row.base = int32(bits.TrailingZeros64(set)), before.from, before.from
	}
	if r.shape, r.rows = shape, r.room[:n]; !p.sharesRows(base) {
		for i := range r.rows {
			r.rows[i].at = p.row(1 << r.rows[i].place).from
		}
	}
	for i := 0; shape.HasTrend && i < n; i++ {
		row := &r.rows[i]
		if row.earlier = -1; against.earlier.sent>>row.place&1 != 0 {
			if earlier := against.earlier.page.row(1 << row.place); earlier.shape == shape {
				row.earlier = earlier.from
			}
		}
	}
	return set
}

// guess sets each row's guess of one field, as [basis.guess] would.
func (r *run) guess(g *state.Guessed, against *baselines) {
	rows, words, at, limit := r.rows, against.base.page.words, g.At, g.Max
	if g.Rate >= 0 {
		for i := range rows {
			row := &rows[i]
			row.guess = clamp(int64(words[int(row.base)+at])+byRate(paceOf(words[int(row.base)+g.Rate], g), against.age), limit)
		}
		return
	}
	for i := range rows {
		row := &rows[i]
		word := int64(words[int(row.base)+at])
		if row.earlier >= 0 {
			word += byTrend(word-int64(against.earlier.page.words[int(row.earlier)+at]), against.trend)
		}
		row.guess = clamp(word, limit)
	}
}

// compare adds a lane to each row's misses, for how far one field is from its guess.
//
//go:noinline
func (r *run) compare(misses *lanes, words []uint64, at int) {
	rows := r.rows
	for i := range rows {
		row := &rows[i]
		miss := &misses[uint(row.place)%blockSize]
		*miss = *miss<<laneBits + (missOf(words[int(row.at)+at], row.guess)-asGuessed)<<paceBits
	}
}

// fill turns one field of each row, which is a copy of the baseline's, into its guess.
//
//go:noinline
func (r *run) fill(words []uint64, g *state.Guessed, against *baselines) {
	rows, words := r.rows, words[g.At:]
	if g.Rate < 0 {
		r.guess(g, against)
		for i := range rows {
			words[rows[i].at] = rows[i].guess
		}
		return
	}
	rates, age, limit := against.base.page.words[g.Rate:], against.age, g.Max
	for i := range rows {
		word := &words[rows[i].at]
		*word = clamp(int64(*word)+byRate(paceOf(rates[rows[i].base], g), age), limit)
	}
}
