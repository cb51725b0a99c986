package codec

import (
	"errors"

	"github.com/archenet/archenet/wire"
)

var errBlockHeader = errors.New("a block's header is malformed")

// BlockCursor is the block number and baselines that the next block is assumed to have. Age is the ticks back to the
// baseline, Gap the ticks from there back to the earlier one, and EarlierGap from there to the earliest. Zero means none.
type BlockCursor struct {
	Number               uint64
	Age, Gap, EarlierGap uint64
}

// WriteJump writes the header of a block that does not follow the one before, or has other baselines.
func (c *BlockCursor) WriteJump(w *wire.Writer, next BlockCursor) {
	w.Bool(false)
	w.Gamma(next.Number - c.Number + 1)
	c.Number = next.Number
	w.Bool(next == *c)
	if next == *c {
		return
	}
	*c = next
	w.Gamma(next.Age)
	if next.Age != 0 {
		w.Gamma(next.Gap)
	}
	if next.Gap != 0 {
		w.Gamma(wire.Zigzag(int64(next.EarlierGap - next.Gap)))
	}
}

// Read returns the next block's header, or false after the last.
func (c *BlockCursor) Read(r *wire.Reader) (BlockCursor, bool) {
	if !r.Bool() {
		step := r.Gamma()
		if step == 0 {
			return *c, false
		}
		c.Number += min(step-1, MaxBlock)
		if !r.Bool() {
			c.readAges(r)
		}
		if !r.Bool() {
			r.Fail(errBlockHeader)
		}
	}
	header := *c
	c.Number++
	return header, r.Err() == nil
}

func (c *BlockCursor) readAges(r *wire.Reader) {
	c.Age, c.Gap, c.EarlierGap = r.Gamma(), 0, 0
	if c.Age != 0 {
		c.Gap = r.Gamma()
	}
	if c.Gap != 0 {
		c.EarlierGap = c.Gap + uint64(wire.Unzigzag(r.Gamma()))
	}
}
