package receive

import (
	"errors"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
)

var (
	errNoFirstPart     = errors.New("a transfer has no first part")
	errTransferAgainst = errors.New("a transfer is against a tail that this client lacks")
)

// resourceTransfers is what a client has of one resource's transfers.
type resourceTransfers struct {
	// first is the header of the first part of the one that is coming, if there is one, and edits is its bytes so far.
	first codec.PartHeader
	edits []byte
	// arrived and expected are the bytes of the newest transfer, finished or not.
	arrived, expected float64
	// finished has the newest that has come, and the one before it. The server names that until it hears of the newest.
	finished [2]finishedTransfer
}

type finishedTransfer struct {
	number uint64
	tail   []uint64
	kept   layout.Kept
}

// find returns a finished transfer, which has no tail if it is not held.
func (t *resourceTransfers) find(number uint64) finishedTransfer {
	for _, f := range t.finished {
		if f.number == number {
			return f
		}
	}
	return finishedTransfer{}
}

func (t *resourceTransfers) bytes() int {
	size := len(t.edits)
	for _, f := range t.finished {
		size += 8*len(f.tail) + f.kept.Bytes()
	}
	return size
}

// transferredTail returns the tail that one of a resource's transfers gave it, or nil if that is not held.
func (c *Receiver) transferredTail(resource *state.Component, number uint64) []uint64 {
	if t := c.transfers[resource]; t != nil {
		return t.find(number).tail
	}
	return nil
}

// TransferProgress returns the share of the bytes that have come, over the newest transfer of each resource.
//
// Internal: games do not need this. Use archenet.Client.SyncProgress.
func (c *Receiver) TransferProgress() float64 {
	// A small transfer must not fill the figure just before a large one begins.
	const leastExpected = 64 << 10
	var arrived, expected float64
	for _, t := range c.transfers {
		arrived, expected = arrived+t.arrived, expected+t.expected
	}
	return arrived / max(leastExpected, expected)
}

// readPart takes the rest of a packet that is a part of a transfer.
func (c *Receiver) readPart(packet []byte) error {
	header := codec.ReadPartHeader(&c.reader, c.world)
	if err := c.reader.Err(); err != nil {
		return err
	}
	resource, part := c.world.Sent[header.Resource], packet[len(packet)-c.reader.BitsLeft()/8:]
	if c.transfers[resource] == nil {
		c.transfers[resource] = new(resourceTransfers)
	}
	t, pages := c.transfers[resource], &c.received.pages
	if pages.Bytes+len(part) > c.rows.MaxBytes {
		return codec.ErrTooLarge
	}
	before := t.bytes()
	defer func() { pages.Bytes += t.bytes() - before }()
	if header.IsFirst {
		t.first, t.edits, t.expected = header, nil, float64(header.Size)
	}
	if !t.first.IsFirst {
		return errNoFirstPart
	}
	t.edits = append(t.edits, part...)
	t.arrived = min(float64(len(t.edits)), t.expected)
	if !header.IsLast {
		return nil
	}
	return c.finishTransfer(resource, t)
}

// finishTransfer decodes a transfer whose parts have all come.
func (c *Receiver) finishTransfer(resource *state.Component, t *resourceTransfers) error {
	first, r, ropes := t.first, &c.reader, c.world.Context.Ropes
	r.Reset(t.edits)
	t.first, t.edits = codec.PartHeader{}, nil
	previous := t.find(first.Previous)
	against := previous.tail
	if first.AgainstPrivate {
		against = c.newestTail(resource)
	}
	if against == nil && (first.AgainstPrivate || first.Previous != 0) {
		return errTransferAgainst
	}
	c.edits.Reset(c.rows.MaxBytes-c.received.pages.Bytes, codec.ErrTooLarge)
	tail := c.edits.Read(resource.Layout, r, nil, against, layout.Exact, ropes)
	if r.BitsLeft() >= 8 {
		r.Fail(errTrailing)
	}
	if r.Err() != nil {
		return r.Err()
	}
	newest := finishedTransfer{number: first.Previous + 1, tail: tail}
	resource.Layout.Keep(&newest.kept, tail, ropes)
	t.finished = [2]finishedTransfer{newest, previous}
	return nil
}

// newestTail returns a resource's tail in the newest private section, or nil.
func (c *Receiver) newestTail(resource *state.Component) []uint64 {
	p := c.received.Private.Newest().Page
	for i := 0; p != nil && i < len(p.Rows); i++ {
		if piece, found := p.Value(&p.Rows[i]).Piece(resource); found {
			return piece.Tail
		}
	}
	return nil
}
