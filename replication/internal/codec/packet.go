// Package codec writes and reads the parts of a snapshot packet: block headers, sets of entities, rows, events and
// handovers. docs/snapshot-protocol.md specifies the bits.
//
// A row is coded against a guess, which both sides compute from the baseline: by a field's rate, by its trend between two
// baselines, or as unchanged. A miss is a field's value minus its guess. A nudge is the short code for a row whose only
// misses are of one step, in guessed fields.
package codec

import (
	"errors"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

const (
	// FrameBytes is the size of a datagram's prefix, sequence and tick. The flags and the end marker take one more byte.
	FrameBytes          = 5
	PacketHeaderBytes   = FrameBytes + 1
	FragmentHeaderBytes = 4
	// MaxFragments bounds the datagrams of one packet. A larger one would seldom arrive whole, so it takes the stream.
	MaxFragments = 8
)

const (
	SequenceBits = 15
	// AckWindow is how many datagrams back a client remembers, and an ack can reach.
	AckWindow    = serial.WindowSize
	MaxAckRuns   = 48
	AckDelayUnit = 2 * time.Millisecond
)

// MaxAge bounds the age of a baseline or an event, in ticks, so that sums of ages cannot overflow.
const MaxAge = 1 << 40

// MaxBlock is the first block number that is out of range.
const MaxBlock = uint64(ecs.FirstProvisional) >> store.BlockBits

var errBlockHeader = errors.New("a block's header is malformed")

// BlockCursor is the block number and baselines that the next block is assumed to have. Age is the ticks back to the
// baseline, and Gap the ticks from there back to the second baseline. Zero means none.
type BlockCursor struct {
	Number   uint64
	Age, Gap uint64
}

// WriteJump writes the header of a block that does not follow the one before, or has other baselines.
func (c *BlockCursor) WriteJump(w *wire.Writer, next BlockCursor) {
	w.Bool(false)
	w.Gamma(next.Number - c.Number + 1)
	sameAges := next.Age == c.Age && next.Gap == c.Gap
	w.Bool(sameAges)
	if !sameAges {
		w.Gamma(next.Age)
		w.Gamma(next.Gap)
	}
	*c = next
}

// Read returns the next block's header, or false after the last.
func (c *BlockCursor) Read(r *wire.Reader) (BlockCursor, bool) {
	next := *c
	if !r.Bool() {
		step := r.Gamma()
		if step == 0 {
			return next, false
		}
		next.Number += min(step-1, MaxBlock)
		if !r.Bool() {
			next.Age, next.Gap = r.Gamma(), r.Gamma()
		}
		if !r.Bool() || next.Age == 0 && next.Gap != 0 {
			r.Fail(errBlockHeader)
		}
	}
	*c = next
	c.Number++
	return next, r.Err() == nil
}
