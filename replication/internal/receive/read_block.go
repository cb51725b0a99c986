package receive

import (
	"errors"
	"math/bits"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

var (
	errNoBaseline = errors.New("a baseline that this client lacks")
	errMasks      = errors.New("an entity is held back but not present")
)

// versionBefore finds the version that a packet names by its age at a tick. An age of zero is none.
func (c *Receiver) versionBefore(kept versions, tick int64, age uint64) *store.Version {
	if age == 0 {
		return &store.NoVersion
	}
	found := kept.at(tick - int64(min(age, codec.MaxAge)))
	if found == nil {
		c.reader.Fail(errNoBaseline)
		return &store.NoVersion
	}
	return found
}

// baselinesAt finds the versions that a block's header names.
func (c *Receiver) baselinesAt(kept versions, tick int64, header codec.BlockCursor) (b codec.Baselines) {
	b.Base = c.versionBefore(kept, tick, header.Age)
	b.Earlier = c.versionBefore(kept, b.Base.Tick, header.Gap)
	b.Earliest = c.versionBefore(kept, b.Earlier.Tick, header.EarlierGap)
	return b
}

// readSets reads which entities a block has and sends, and whether any that its baseline sent has changed.
func (c *Receiver) readSets(tick int64, base *store.Version) (now store.Version, hasChanges bool) {
	r := &c.reader
	now = store.Version{Tick: tick, Serial: 1, Present: base.Present, Sent: base.Sent}
	if !r.Bool() {
		return now, true
	}
	if !r.Bool() {
		return now, false
	}
	now.Present ^= codec.ReadSubset(r, store.AllRows)
	heldBack := base.Present&^base.Sent ^ codec.ReadSubset(r, store.AllRows)
	now.Sent, now.Returned = now.Present&^heldBack, codec.ReadSubset(r, store.AllRows)
	if heldBack&^now.Present != 0 {
		r.Fail(errMasks)
	}
	return now, now.Sent&base.Sent != 0 && r.Bool()
}

// readBlock decodes a block, given the client's versions of it. The caller must release the result's page.
func (c *Receiver) readBlock(number uint64, kept versions, tick int64, against *codec.Baselines) store.Version {
	r, base := &c.reader, against.Base
	now, hasChanges := c.readSets(tick, base)
	if now.Sent == 0 || r.Err() != nil {
		return now
	}
	if !hasChanges && now.Sent == base.Sent {
		now.Page = base.Page.Retain()
		return now
	}
	known := now.Sent & base.Sent
	// Under a budget the number that are sent swings widely. Room for all keeps the block to one size of page.
	p := c.takePage(base.Page, bits.OnesCount64(now.Present))
	now.Page, p.Mask = p, known
	if known != 0 {
		p.CopyRows(base.Page, known)
	}
	if hasChanges {
		c.rows.ReadChanges(p, tick, against)
	}
	for rest := now.Sent &^ known; rest != 0 && r.Err() == nil; rest &= rest - 1 {
		p.UnshareRows()
		c.readUnknown(p, store.IDOf(number, rest), kept, tick)
	}
	p.Mask = now.Sent
	if known != 0 && known != now.Sent {
		p.SortRows()
	}
	c.finishPage(p)
	return now
}

// takePage returns a page that is likely to have room for so many rows, given its baseline's, which may be nil.
func (c *Receiver) takePage(base *store.Page, rows int) *store.Page {
	had, words := base.Size()
	if had > 0 && base.HasTails && !base.HasGaps {
		words *= 2
	} else if rows > 0 && 2*rows <= had && !base.HasTails {
		words = 2 * words * rows / had
	}
	return c.received.pages.Take(rows, words+max(0, rows-had)*c.rows.UsualWords)
}

// readUnknown reads an entity that the block's baseline did not send: whole, or against an older version.
func (c *Receiver) readUnknown(p *store.Page, id ecs.NetID, kept versions, tick int64) {
	age := c.reader.Gamma()
	if age == 0 {
		c.rows.AddWhole(p, store.Row{ID: id})
		return
	}
	older := c.versionBefore(kept, tick, age)
	if older.Sent&store.BitOf(id) == 0 {
		c.reader.Fail(errNoBaseline)
		return
	}
	before := older.Page.Row(store.BitOf(id))
	c.rows.ReadEntity(p, p.CopyRow(older.Page, before), older.Page.Value(before), tick-older.Tick)
}

func (c *Receiver) finishPage(p *store.Page) {
	p.CountBytes()
	if c.received.foreign != nil && c.reader.Err() == nil {
		c.convert(p)
	}
	if c.received.pages.Bytes > c.rows.MaxBytes {
		c.reader.Fail(codec.ErrTooLarge)
	}
}
