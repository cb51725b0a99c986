// Package codec writes and reads the parts of a snapshot packet: block headers, sets of entities, rows, events and
// handovers. docs/snapshot-protocol.md specifies the bits.
//
// A block is coded against up to three baselines, in groups of rows that have one shape (group.go). The baselines show
// which components of a row are moving. A row in which anything else has changed is an exception, and the rest are calm. A
// column is one field of the exceptions that changed its component, or of the calm rows in which that moves (column.go). Each
// column names a guess (guess.go), and a code for its misses, which are the values minus their guesses (code.go). The encoder
// picks both by trial (choose.go). Start reading at [BlockWriter.Write].
package codec

import (
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

const (
	// FrameBytes is the size of a datagram's prefix, sequence and tick. The flags and the end marker take one more byte.
	FrameBytes        = 5
	PacketHeaderBytes = FrameBytes + 1
)

// After its prefix, a stream packet with no sequence says which kind it is. The lowest bit is first.
const (
	SnapshotOnStream = 0b01
	PartOfTransfer   = 0b11
	StreamKindBits   = 2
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

// longNote is the length from which a private section's note has eight more bits of length.
const longNote = 15

// WriteNoteLength writes the bytes that a private section's note has.
func WriteNoteLength(w *wire.Writer, length int) {
	w.Bits(uint64(min(length, longNote)), 4)
	if length >= longNote {
		w.Bits(uint64(length-longNote), 8)
	}
}

// ReadNoteLength reads what [WriteNoteLength] wrote.
func ReadNoteLength(r *wire.Reader) uint64 {
	length := r.Bits(4)
	if length == longNote {
		length += r.Bits(8)
	}
	return length
}
