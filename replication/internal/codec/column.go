package codec

import (
	"errors"
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// fewRows is the most rows of a column that cannot pay for naming a code.
const fewRows = 2

var errChoice = errors.New("a field has a guess or a code that it cannot have")

// column is one field of some of a group's rows. It is sent as a choice, and then each row's miss.
type column struct {
	slot *state.Slot
	// at is the index of the slot, and count the number of rows.
	at, count int
	rows      uint64
	isCalm    bool
	// choice starts as the expected one, which is the cheapest to name.
	choice
	// tolerated is the encoder's: the most bits that the misses may have before it looks for a better guess.
	tolerated int
}

// choice is how a column is coded.
type choice struct {
	guess guess
	code  code
}

// eachColumn visits the group's columns in the order of the wire. g.changed and g.moving must be set.
func (g *group) eachColumn(exceptions uint64, visit func(*column)) {
	order := g.shape.CodingOrder
	if exceptions == 0 {
		order = g.shape.Motion()
	}
	g.calm.isCalm = true
	for _, at := range order {
		slot := &g.shape.Slots[at]
		if rows := g.changed[slot.Part] & exceptions; rows != 0 {
			g.exceptional.moveTo(slot, at, rows)
			visit(&g.exceptional)
		}
		if rows := g.moving[slot.Part] &^ exceptions; rows != 0 && slot.IsMotion {
			g.calm.moveTo(slot, at, rows)
			visit(&g.calm)
		}
	}
}

// moveTo makes c the column of the next field. A field that is like the last is expected to be coded as that was.
func (c *column) moveTo(slot *state.Slot, at int, rows uint64) {
	c.slot, c.at, c.rows, c.count = slot, at, rows, bits.OnesCount64(rows)
	switch {
	case !slot.IsLikeLast:
		c.choice = choice{usual, usualCode(slot, c.isCalm)}
	case c.guess >= firstRate:
		c.guess = firstRate + (c.guess-firstRate+1)%guess(len(slot.Rates))
	}
}

// usualCode returns the code of a column that names none.
func usualCode(slot *state.Slot, isCalm bool) code {
	switch {
	case slot.Bits <= 2:
		return code{low: slot.Bits}
	case !slot.IsMotion || slot.Field.IsFloat() && slot.Bits >= 32:
		return code{steps: 1}
	case isCalm:
		return code{steps: 6}
	}
	return code{steps: 1}
}

// namesGuess reports whether a column may have another guess than the expected one.
func (g *group) namesGuess(c *column) bool {
	return c.count > fewRows || c.slot.IsMotion && !c.slot.IsLikeLast && (g.depth > 1 || c.slot.Hint != nil)
}

// writeChoice writes what a column says of its choice, given the expected one.
func (g *group) writeChoice(w *wire.Writer, c *column, expected choice) {
	switch {
	case !g.namesGuess(c):
	case c.count <= fewRows:
		w.Gamma(uint64(c.guess))
	case c.choice == expected:
		w.Bool(false)
	default:
		w.Bool(true)
		w.Gamma(uint64(c.guess))
		c.code.writeName(w)
	}
}

// readChoice undoes writeChoice.
func (g *group) readChoice(r *wire.Reader, c *column) {
	if !g.namesGuess(c) || c.count > fewRows && !r.Bool() {
		return
	}
	named := r.Gamma()
	if named >= uint64(firstRate)+uint64(len(c.slot.Rates)) {
		r.Fail(errChoice)
		return
	}
	c.guess = guess(named)
	if c.count > fewRows {
		c.code = readCodeName(r, c.slot.Bits)
	}
}
