// Package receive decodes a client's snapshot packets, keeps what they carry as baselines, and writes acks. It never touches
// the entities of the world: package mirror does that, from the receiver's [State].
package receive

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

const (
	// blockBytes is what a block counts against the limit on state, even when it is empty.
	blockBytes = 8 << 10
	// staleSeconds is how far behind the newest a datagram may be. Emptied blocks are remembered for longer.
	staleSeconds = 4
)

var (
	errBlockNumber = errors.New("a block's number is out of range")
	errTrailing    = errors.New("bytes after the end of a snapshot")
	errStreamKind  = errors.New("a packet on the stream is neither a snapshot nor a part of a transfer")
	errTick        = errors.New("a snapshot's tick or sequence is out of range")
)

const (
	// arrivalBytes is about the size of an [arrival]. Those of still blocks may take one part in stillShare of the receiver's limit.
	arrivalBytes, stillShare = 96, 16
)

// ReceiverStats counts what became of the server's packets. A chunk is one packet of a snapshot.
type ReceiverStats struct {
	// StaleChunks were duplicates, too old to use, or had a private section that a newer one had overtaken.
	StaleChunks int64
	// MissingBaselines were dropped because they named a baseline that this client lacks.
	MissingBaselines int64
	// ChunksExpected and ChunksReceived give the loss from the server to the client.
	ChunksExpected, ChunksReceived int64
}

// Receiver decodes snapshots outside the world, and keeps them as baselines.
type Receiver struct {
	Stats ReceiverStats

	// world has the server's types.
	world      *state.World
	received   State
	acks       ackState
	claims     claimLog
	reassembly reassembly
	transfers  map[*state.Component]*resourceTransfers
	// hasTransferable is whether the game has a resource that the server may hold back.
	hasTransferable bool
	// longKeptSince is the oldest tick whose long-kept versions the server may still name.
	longKeptSince int64

	// The rest is scratch.
	reader            wire.Reader
	rows              codec.RowReader
	edits             layout.EditReader
	parsed            []arrival
	parsedStill       []codec.BlockRange
	parsedNote        []byte
	parsedResourceLag int64
	parsedEvents      codec.EventSection
	parsedHandovers   []codec.Handover
	parsedClaim       *codec.Claim
}

// NewReceiver returns a receiver that keeps at most maxBytes of state.
func NewReceiver(world *state.World, maxBytes int) *Receiver {
	c := &Receiver{received: State{World: world}}
	c.rows = codec.RowReader{Reader: &c.reader, MaxBytes: maxBytes, TransferredTail: c.transferredTail}
	c.received.spareLists.Prepare = func(list *versions) { *list = make(versions, 0, store.KeptVersions/2) }
	c.Restart(nil)
	world.ShapesInUse = c.shapesInUse
	return c
}

// shapesInUse walks the shapes in the newest versions, and in the packet that is being decoded.
func (c *Receiver) shapesInUse(yield func(*state.Shape) bool) {
	pages := []*store.Page{c.received.Private.Newest().Page}
	for _, b := range c.received.Blocks {
		pages = append(pages, b.Versions.Newest().Page)
	}
	for _, a := range c.parsed {
		pages = append(pages, a.Page)
	}
	for _, p := range pages {
		for i := 0; p != nil && i < len(p.Rows); i++ {
			if !yield(p.Rows[i].Shape) {
				return
			}
		}
	}
}

// Datagram takes a datagram whose tick is near expected. It returns that tick, and whether it is the first to arrive of
// a snapshot. After an error nothing has changed.
func (c *Receiver) Datagram(data []byte, expected int64, now time.Time) (tick int64, isFirst bool, err error) {
	isFragment, sequence := c.readSequence(data)
	if err := c.reader.Err(); err != nil {
		return 0, false, err
	}
	if !c.acks.datagrams.IsNew(sequence) {
		// Parity that was not needed is no fault of the link.
		if !isFragment {
			c.Stats.StaleChunks++
		}
		return 0, false, nil
	}
	if isFragment {
		data, err = c.reassembly.add(sequence, data)
		if data == nil {
			return 0, false, err
		}
		if again, inner := c.readSequence(data); again || inner != sequence {
			return 0, false, errFragment
		}
	}
	tick = serial.Nearest(c.reader.Bits(serial.TickBits), serial.TickBits, expected)
	if c.reader.Err() == nil && tick < c.received.newestTick-staleSeconds*int64(c.world.TickRate) {
		c.Stats.StaleChunks++
		return 0, false, nil
	}
	if err := c.readPacket(tick, false); errors.Is(err, errNoBaseline) || errors.Is(err, codec.ErrNoTransfer) {
		c.Stats.MissingBaselines++
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	isFirst = len(c.parsed) > 0 && c.parsed[0].IsPrivate
	c.acks.add(sequence, now)
	c.Stats.ChunksExpected, c.Stats.ChunksReceived = c.acks.datagrams.Newest(), c.Stats.ChunksReceived+1
	return tick, isFirst, nil
}

func (c *Receiver) readSequence(data []byte) (isFragment bool, sequence int64) {
	r := &c.reader
	r.Reset(data)
	r.Bits(8)
	isFragment = r.Bool()
	// After a silence the sequence can be far ahead, but it is never far behind.
	sequence = serial.Nearest(r.Bits(codec.SequenceBits), codec.SequenceBits, c.acks.datagrams.Newest()+1<<(codec.SequenceBits-1)-codec.AckWindow)
	if sequence < 1 {
		r.Fail(errTick)
	}
	return isFragment, sequence
}

// Stream takes a packet from the stream that has no sequence. It is never sent again, so after an error the connection must end.
func (c *Receiver) Stream(data []byte) error {
	c.reader.Reset(data)
	c.reader.Bits(8)
	var err error
	switch c.reader.Bits(codec.StreamKindBits) {
	case codec.SnapshotOnStream:
		err = c.readPacket(int64(c.reader.Bits(64-codec.StreamKindBits)), true)
	case codec.PartOfTransfer:
		err = c.readPart(data)
	default:
		err = errStreamKind
	}
	if err == nil {
		c.acks.streamed++
	}
	return err
}

// readPacket decodes all of a packet, and only then keeps any of it.
func (c *Receiver) readPacket(tick int64, isStreamed bool) error {
	r := &c.reader
	if tick < 0 || tick > math.MaxInt64/2 {
		r.Fail(errTick)
	}
	holdsOlder := r.Bool()
	c.parsed = slices.Grow(c.parsed[:0], min(cap(c.received.Blocks), 256))
	hasPrivate := r.Bool()
	if hasPrivate {
		v, baseTick := c.readPrivate(tick)
		c.parsed = append(c.parsed, arrival{Version: v, IsPrivate: true, oldestNeeded: baseTick})
	}
	c.readBlocks(tick)
	// A packet with no private section and no block is one of events.
	isOfEvents := len(c.parsed) == 0 && r.Err() == nil
	if isOfEvents {
		c.parsedEvents.ReadRuns(r, c.world, tick)
		c.readBlocks(tick)
	}
	if holdsOlder {
		c.holdBackTo(tick - codec.ReadOlderAge(r))
	}
	c.parsedStill = codec.ReadStill(r, c.parsedStill[:0])
	if r.BitsLeft() >= 8 {
		r.Fail(errTrailing)
	}
	if r.Err() != nil {
		for _, a := range c.parsed {
			a.Page.Release()
		}
		return r.Err()
	}
	c.received.newestTick = max(c.received.newestTick, tick)
	for _, a := range c.parsed {
		a.Streamed = isStreamed
		c.keep(a)
	}
	for _, still := range c.parsedStill {
		c.received.keepStill(still, tick, c.rows.MaxBytes/stillShare/arrivalBytes)
	}
	if hasPrivate || isOfEvents {
		c.received.Events.add(&c.parsedEvents, tick, c.world)
	}
	return nil
}

func (c *Receiver) readBlocks(tick int64) {
	var cursor codec.BlockCursor
	for {
		header, more := cursor.Read(&c.reader)
		if !more {
			return
		}
		if header.Number >= codec.MaxBlock {
			c.reader.Fail(errBlockNumber)
		}
		if c.received.pages.Bytes+len(c.received.Arrived)*arrivalBytes+len(c.parsed)*blockBytes > c.rows.MaxBytes {
			c.reader.Fail(codec.ErrTooLarge)
		}
		a := arrival{number: header.Number}
		var kept versions
		if at, found := c.received.Search(header.Number); found {
			a.Block, kept = c.received.Blocks[at], c.received.Blocks[at].Versions
		}
		against := c.baselinesAt(kept, tick, header)
		a.Version = c.readBlock(header.Number, kept, tick, &against)
		if header.Age != 0 {
			a.oldestNeeded = tick - int64(header.Age+header.Gap+header.EarlierGap)
		}
		c.parsed = append(c.parsed, a)
	}
}

// holdBackTo notes that later packets may name versions of this one's blocks from as far back as a tick.
func (c *Receiver) holdBackTo(tick int64) {
	for i := range c.parsed {
		if a := &c.parsed[i]; !a.IsPrivate {
			a.oldestNeeded = min(a.oldestNeeded, tick)
		}
	}
}

// keep stores one part of a packet that has been decoded without error.
func (c *Receiver) keep(a arrival) {
	if !a.IsPrivate {
		if a.Block == nil {
			a.Block = c.received.EnsureBlock(a.number)
		}
		c.received.addVersion(a.Block, a.Version, a.oldestNeeded, c.longKeptSince)
		c.received.Arrived = append(c.received.Arrived, a)
		return
	}
	if newest := c.received.Private.Newest(); newest.Serial == 0 || a.Tick > newest.Tick {
		c.longKeptSince = store.LongKeptSince(a.Tick, a.oldestNeeded) - store.LongKeptSpare
		c.received.Note = append(c.received.Note[:0], c.parsedNote...)
		c.received.ResourceLag = c.parsedResourceLag
		c.claims.noteAnswer(c.parsedClaim)
		c.received.Handovers = append(c.received.Handovers[:0], c.parsedHandovers...)
	} else {
		c.Stats.StaleChunks++
	}
	c.received.Private.add(a.Version, a.oldestNeeded, c.longKeptSince)
	c.received.Arrived = append(c.received.Arrived, a)
}

// Note returns the note of the newest private section, and its tick. It is valid until the next packet is received.
func (c *Receiver) Note() (note []byte, tick int64) {
	return c.received.Note, c.received.Private.Newest().Tick
}
