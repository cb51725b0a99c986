package codec

import (
	"errors"

	"github.com/archenet/archenet/wire"
)

// A packet ends by saying which of the blocks that it does not carry are still: at its tick, each is the same as the
// client's newest version of it.

// NoneStillBits is the size of a list of no ranges.
const NoneStillBits = 2

// maxStillRanges bounds the ranges of one packet.
const maxStillRanges = 64

var errStill = errors.New("the ranges of still blocks are too many, or out of range")

// BlockRange is the blocks with the numbers from First to Last.
type BlockRange struct{ First, Last uint64 }

// WriteAllStill says that all the blocks that a packet does not carry are still.
func WriteAllStill(w *wire.Writer) { w.Bool(true) }

// WriteStill writes as many of the ranges, which are in order, as add at most room bits to [NoneStillBits].
func WriteStill(w *wire.Writer, ranges []BlockRange, room int) {
	w.Bool(false)
	next := uint64(0)
	for _, r := range ranges {
		room -= 1 + GammaBits(int64(r.First-next)) + GammaBits(int64(r.Last-r.First))
		if room < 0 {
			break
		}
		w.Bool(true)
		w.Gamma(r.First - next)
		w.Gamma(r.Last - r.First)
		next = r.Last + 1
	}
	w.Bool(false)
}

// ReadStill appends the ranges of a packet's still blocks, in order.
func ReadStill(r *wire.Reader, ranges []BlockRange) []BlockRange {
	if r.Bool() {
		return append(ranges, BlockRange{0, MaxBlock - 1})
	}
	for next, count := uint64(0), 1; r.Bool(); count++ {
		first := next + min(r.Gamma(), MaxBlock)
		last := first + min(r.Gamma(), MaxBlock)
		if last >= MaxBlock || count > maxStillRanges {
			r.Fail(errStill)
			break
		}
		ranges, next = append(ranges, BlockRange{first, last}), last+1
	}
	return ranges
}
