package receive

import (
	"errors"
	"math/bits"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

var (
	errNoBaseline = errors.New("a baseline that this client lacks")
	errMasks      = errors.New("an entity is kept back but not present")
)

// baselinesAt finds the versions that a packet names by age. Zero is none.
func (c *Receiver) baselinesAt(kept versions, tick int64, age, gap uint64) codec.Baselines {
	base, earlier := &store.NoVersion, &store.NoVersion
	if age != 0 {
		base = kept.at(tick - int64(min(age, codec.MaxAge)))
		if base != nil && gap != 0 {
			earlier = kept.at(base.Tick - int64(min(gap, codec.MaxAge)))
		}
	}
	if base == nil || earlier == nil {
		c.reader.Fail(errNoBaseline)
		base, earlier = &store.NoVersion, &store.NoVersion
	}
	return codec.NewBaselines(tick, base, earlier)
}

// readBlock decodes a block, given the client's versions of it. The caller must release the result's page.
func (c *Receiver) readBlock(number uint64, kept versions, tick int64, against *codec.Baselines) store.Version {
	r, base := &c.reader, against.Base
	now := store.Version{Tick: tick, Serial: 1, Present: base.Present}
	heldBack := base.Present &^ base.Sent
	if r.Bool() {
		now.Present ^= codec.ReadSubset(r, store.BlockSize)
		heldBack ^= codec.ReadSubset(r, store.BlockSize)
		now.Returned = codec.ReadSubset(r, store.BlockSize)
	}
	now.Sent = now.Present &^ heldBack
	if heldBack&^now.Present != 0 {
		r.Fail(errMasks)
	}
	known, changed := now.Sent&base.Sent, uint64(0)
	if known != 0 {
		changed = bitset.Deposit(codec.ReadSubset(r, bits.OnesCount64(known)), known)
	}
	if now.Sent == 0 || r.Err() != nil {
		return now
	}
	touched := changed
	if known != 0 {
		touched |= known & (base.Page.Moving | against.Trending())
	}
	if touched == 0 && now.Sent == base.Sent {
		now.Page = base.Page.Retain()
		return now
	}
	p := c.takePage(base.Page, bits.OnesCount64(now.Sent))
	now.Page, p.Mask = p, known
	if known != 0 {
		p.CopyRows(base.Page, known)
		c.rows.ReadChanges(p, against, touched, changed)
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
	against := c.baselinesAt(kept, tick, age, 0)
	if against.Base.Sent&store.BitOf(id) == 0 {
		c.reader.Fail(errNoBaseline)
		return
	}
	var b codec.RowBaseline
	against.RowBaseline(&b, store.BitOf(id))
	c.readMaybeChanged(p, p.CopyRow(against.Base.Page, against.Base.Page.Row(store.BitOf(id))), &b)
}

func (c *Receiver) readMaybeChanged(p *store.Page, r *store.Row, b *codec.RowBaseline) {
	b.GuessAll(p.WordsOf(r))
	if c.reader.Bool() {
		c.rows.ReadChange(p, r, b)
	}
}

func (c *Receiver) finishPage(p *store.Page) {
	p.CountBytes()
	if c.received.pages.Bytes > c.rows.MaxBytes {
		c.reader.Fail(codec.ErrTooLarge)
	}
}
