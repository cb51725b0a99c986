package replication

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

const (
	maxBlock = uint64(ecs.FirstProvisional) >> blockBits
	// blockBytes is what a block counts against the limit on state, even when it is empty.
	blockBytes = 8 << 10
	// staleSeconds is how far behind the newest a datagram may be. Emptied blocks are remembered for longer.
	staleSeconds = 4
)

var (
	errBlockNumber = errors.New("a block's number is out of range")
	errBlockHeader = errors.New("a block's header is malformed")
	errTrailing    = errors.New("bytes after the end of a snapshot")
	errTick        = errors.New("a snapshot's tick or sequence is out of range")
)

// ReceiverStats counts what became of the server's packets.
type ReceiverStats struct {
	// StaleChunks were duplicates, or too old to use.
	StaleChunks int64
	// MissingBaselines were dropped because they named a baseline that this client lacks.
	MissingBaselines int64
	// ChunksExpected and ChunksReceived give the loss on the way down.
	ChunksExpected, ChunksReceived int64
}

// Receiver decodes snapshots outside the world, and keeps them as baselines.
type Receiver struct {
	Stats ReceiverStats

	world       *state.World
	pool        pagePool
	blocks      []*heldBlock
	spareBlocks pool[heldBlock]
	private     versions
	receipts    receipts
	reassembly  reassembly
	newest      int64

	// What has come since the mirror last applied.
	arrived   []arrival
	events    Events
	note      []byte
	handovers []Handover

	// The rest is scratch.
	reader          wire.Reader
	rows            rowReader
	parsed          []arrival
	parsedNote      []byte
	parsedEvents    Events
	parsedHandovers []Handover
}

// heldBlock is 64 consecutive IDs on a client.
type heldBlock struct {
	number   uint64
	versions versions
	// mirrored entities have a replica. Of those, the returned ones were last said to have been out of sight.
	mirrored, returned uint64
	replicas           [blockSize]*replica
}

// arrival is a decoded version of a block, or with no block, of the private section. It holds its page.
type arrival struct {
	version
	isPrivate    bool
	number       uint64
	block        *heldBlock
	oldestNeeded int64
}

// NewReceiver returns a receiver that keeps at most maxBytes of state.
func NewReceiver(world *state.World, maxBytes int) *Receiver {
	c := &Receiver{world: world}
	c.rows = rowReader{world: world, r: &c.reader, maxBytes: maxBytes}
	c.spareBlocks.prepare, c.spareBlocks.batch = c.prepareBlocks, 64
	world.ShapesInUse = c.shapesInUse
	return c
}

// shapesInUse walks the shapes in the newest versions, and in the packet that is being decoded.
func (c *Receiver) shapesInUse(yield func(*state.Shape) bool) {
	pages := []*page{c.private.newest().page}
	for _, b := range c.blocks {
		pages = append(pages, b.versions.newest().page)
	}
	for _, a := range c.parsed {
		pages = append(pages, a.page)
	}
	for _, p := range pages {
		for i := 0; p != nil && i < len(p.rows); i++ {
			if !yield(p.rows[i].shape) {
				return
			}
		}
	}
}

func (c *Receiver) prepareBlocks(fresh []heldBlock) {
	const room = keptVersions / 2
	slab := make(versions, room*len(fresh))
	for i := range fresh {
		fresh[i].versions = slab[i*room:][:0:room]
	}
	made := c.spareBlocks.made + len(fresh)
	c.blocks, c.arrived, c.parsed = slices.Grow(c.blocks, made), slices.Grow(c.arrived, made), slices.Grow(c.parsed, made)
}

func (c *Receiver) search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(c.blocks, number, func(b *heldBlock, n uint64) int { return cmp.Compare(b.number, n) })
}

func (c *Receiver) block(number uint64) *heldBlock {
	at, found := c.search(number)
	if !found {
		b := c.spareBlocks.take()
		b.number, c.blocks = number, slices.Insert(c.blocks, at, b)
		c.pool.bytes += blockBytes
	}
	return c.blocks[at]
}

// Datagram takes a datagram whose tick is near expected. It returns that tick, and whether it is the first to arrive of
// a snapshot. After an error nothing has changed.
func (c *Receiver) Datagram(data []byte, expected int64, now time.Time) (tick int64, isFirst bool, err error) {
	isFragment, sequence := c.readSequence(data)
	if err := c.reader.Err(); err != nil {
		return 0, false, err
	}
	if sequence <= c.receipts.newest-ackWindow || c.receipts.has(sequence) {
		c.Stats.StaleChunks++
		return 0, false, nil
	}
	if isFragment {
		if data, err = c.reassembly.add(sequence, data); data == nil {
			return 0, false, err
		}
		if again, inner := c.readSequence(data); again || inner != sequence {
			return 0, false, errFragment
		}
	}
	tick = serial.Nearest(c.reader.Bits(serial.TickBits), serial.TickBits, expected)
	if c.reader.Err() == nil && tick < c.newest-staleSeconds*int64(c.world.TickRate) {
		c.Stats.StaleChunks++
		return 0, false, nil
	}
	if err := c.readPacket(tick); errors.Is(err, errNoBaseline) {
		c.Stats.MissingBaselines++
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	isFirst = len(c.parsed) > 0 && c.parsed[0].isPrivate
	c.receipts.add(sequence, now)
	c.Stats.ChunksExpected, c.Stats.ChunksReceived = c.receipts.newest, c.Stats.ChunksReceived+1
	return tick, isFirst, nil
}

func (c *Receiver) readSequence(data []byte) (isFragment bool, sequence int64) {
	r := &c.reader
	r.Reset(data)
	r.Bits(8)
	isFragment = r.Bool()
	// After a silence the sequence can be far ahead, but it is never far behind.
	sequence = serial.Nearest(r.Bits(sequenceBits), sequenceBits, c.receipts.newest+1<<(sequenceBits-1)-ackWindow)
	if sequence < 1 {
		r.Fail(errTick)
	}
	return isFragment, sequence
}

// Stream takes a packet from the stream. After an error the server's account of this client is wrong for good.
func (c *Receiver) Stream(data []byte) error {
	c.reader.Reset(data)
	c.reader.Bits(8)
	if err := c.readPacket(int64(c.reader.Bits(64))); err != nil {
		return err
	}
	c.receipts.streamed++
	return nil
}

// readPacket decodes all of a packet, and only then keeps any of it.
func (c *Receiver) readPacket(tick int64) error {
	r := &c.reader
	if tick < 0 || tick > math.MaxInt64/2 {
		r.Fail(errTick)
	}
	holdsOlder := r.Bool()
	c.parsed = c.parsed[:0]
	if r.Bool() {
		v, baseTick := c.readPrivate(tick)
		c.parsed = append(c.parsed, arrival{version: v, isPrivate: true, oldestNeeded: baseTick})
	}
	c.readBlocks(tick, holdsOlder)
	if r.BitsLeft() >= 8 {
		r.Fail(errTrailing)
	}
	if r.Err() != nil {
		for _, a := range c.parsed {
			a.page.release()
		}
		return r.Err()
	}
	c.newest = max(c.newest, tick)
	for _, a := range c.parsed {
		c.keep(a)
	}
	return nil
}

func (c *Receiver) readBlocks(tick int64, holdsOlder bool) {
	var cursor blockCursor
	for {
		header, more := cursor.read(&c.reader)
		if !more {
			return
		}
		if header.number >= maxBlock {
			c.reader.Fail(errBlockNumber)
		}
		if c.pool.bytes+len(c.parsed)*blockBytes > c.rows.maxBytes {
			c.reader.Fail(ErrTooLarge)
		}
		a := arrival{number: header.number}
		var held versions
		if at, found := c.search(header.number); found {
			a.block, held = c.blocks[at], c.blocks[at].versions
			c.fetchBaseline(at+1, tick-int64(header.age))
		}
		against := c.baselinesAt(held, tick, header.age, header.gap)
		a.version = c.readBlock(header.number, held, tick, &against)
		if !holdsOlder && header.age != 0 {
			a.oldestNeeded = tick - int64(header.age+header.gap)
		}
		c.parsed = append(c.parsed, a)
	}
}

func (c *Receiver) keep(a arrival) {
	if !a.isPrivate {
		if a.block == nil {
			a.block = c.block(a.number)
		}
		a.block.versions.add(a.version, a.oldestNeeded)
		c.arrived = append(c.arrived, a)
		return
	}
	if newest := c.private.newest(); newest.serial == 0 || a.tick > newest.tick {
		c.note = append(c.note[:0], c.parsedNote...)
		c.handovers = append(c.handovers[:0], c.parsedHandovers...)
		for _, e := range c.parsedEvents {
			// The server repeats events until they are acknowledged.
			if (newest.serial == 0 || e.Tick > newest.tick) && len(c.events) < 4*MaxEvents {
				c.events.Push(e)
			}
		}
	} else {
		c.Stats.StaleChunks++
	}
	c.private.add(a.version, a.oldestNeeded)
	c.arrived = append(c.arrived, a)
}

// forgetEmptyBlocks drops the blocks that no late packet can bring back to life.
func (c *Receiver) forgetEmptyBlocks() {
	horizon := c.newest - 2*staleSeconds*int64(c.world.TickRate)
	c.blocks = slices.DeleteFunc(c.blocks, func(b *heldBlock) bool {
		if b.mirrored != 0 {
			return false
		}
		if newest := b.versions.newest(); newest.present != 0 || newest.tick > horizon {
			return false
		}
		b.versions.clear()
		c.pool.bytes -= blockBytes
		c.spareBlocks.put(b)
		return true
	})
}
