package replication

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/ecs"
)

var (
	errNoBaseline = errors.New("a baseline that this client lacks")
	errMasks      = errors.New("an entity is held back but not present")
)

// versions is a client's recent versions of a block or of its private section, oldest first.
type versions []version

func (vs versions) at(tick int64) (version, bool) {
	for i := len(vs) - 1; i >= 0 && vs[i].tick >= tick; i-- {
		if vs[i].tick == tick {
			return vs[i], true
		}
	}
	return version{}, false
}

// newest returns the zero version if there is none.
func (vs versions) newest() version {
	if len(vs) == 0 {
		return version{}
	}
	return vs[len(vs)-1]
}

// add keeps v, and drops what is older than any baseline that the server can still name.
func (vs *versions) add(v version, oldestNeeded int64) {
	// Packets that were overtaken name older baselines.
	const spare = 6
	at := len(*vs)
	for at > 0 && (*vs)[at-1].tick > v.tick {
		at--
	}
	if at > 0 && (*vs)[at-1].tick == v.tick {
		return
	}
	v.page.hold()
	*vs = slices.Insert(*vs, at, v)
	drop := 0
	for len(*vs)-drop > keptVersions || drop+spare < len(*vs) && (*vs)[drop+spare].tick < oldestNeeded {
		(*vs)[drop].page.release()
		drop++
	}
	*vs = slices.Delete(*vs, 0, drop)
}

func (vs *versions) clear() {
	for _, v := range *vs {
		v.page.release()
	}
	*vs = nil
}

// baselinesAt finds the versions that a packet names by age. Zero is none.
func (c *Receiver) baselinesAt(held versions, tick int64, age, gap uint64) baselines {
	var base, earlier version
	foundBase, foundEarlier := true, true
	if age != 0 {
		base, foundBase = held.at(tick - int64(min(age, maxAge)))
		if gap != 0 {
			earlier, foundEarlier = held.at(base.tick - int64(min(gap, maxAge)))
		}
	}
	if !foundBase || !foundEarlier {
		c.reader.Fail(errNoBaseline)
		return baselines{}
	}
	return newBaselines(tick, base, earlier)
}

// maxAge keeps the sums on an age from overflowing.
const maxAge = 1 << 40

// readBlock decodes what [Sender.writeBlock] wrote. The caller holds the version's page.
func (c *Receiver) readBlock(number uint64, held versions, tick int64, against *baselines) version {
	r, base := &c.reader, &against.base
	now := version{tick: tick, serial: 1, present: base.present}
	heldBack := base.present &^ base.sent
	if r.Bool() {
		now.present ^= readSubset(r, blockSize)
		heldBack ^= readSubset(r, blockSize)
		now.returned = readSubset(r, blockSize)
	}
	if now.sent = now.present &^ heldBack; heldBack&^now.present != 0 {
		r.Fail(errMasks)
	}
	known, changed := now.sent&base.sent, uint64(0)
	if known != 0 {
		changed = readSubset(r, bits.OnesCount64(known))
	}
	if now.sent == 0 || r.Err() != nil {
		return now
	}
	if changed == 0 && now.sent == base.sent && against.still() {
		now.page = base.page.hold()
		return now
	}
	p := c.pool.take()
	now.page, p.mask = p, now.sent
	idOf := func(set uint64) ecs.NetID { return ecs.NetID(number<<blockBits | uint64(bits.TrailingZeros64(set))) }
	for rest := known; rest != 0 && r.Err() == nil; rest, changed = rest&(rest-1), changed>>1 {
		if b := against.of(rest & -rest); changed&1 == 1 {
			c.rows.change(p, idOf(rest), &b)
		} else {
			c.rows.asGuessed(p, idOf(rest), &b)
		}
	}
	for rest := now.sent &^ known; rest != 0 && r.Err() == nil; rest &= rest - 1 {
		c.readUnknown(p, idOf(rest), held, tick)
	}
	if known != 0 && known != now.sent {
		p.sortRows()
	}
	c.finishPage(p)
	return now
}

func (c *Receiver) readUnknown(p *page, id ecs.NetID, held versions, tick int64) {
	age := c.reader.Gamma()
	if age == 0 {
		c.rows.whole(p, id)
		return
	}
	against := c.baselinesAt(held, tick, age, 0)
	if against.base.sent&bitOf(id) == 0 {
		c.reader.Fail(errNoBaseline)
		return
	}
	b := against.of(bitOf(id))
	c.readMaybeChanged(p, id, &b)
}

func (c *Receiver) readMaybeChanged(p *page, id ecs.NetID, b *basis) {
	if c.reader.Bool() {
		c.rows.change(p, id, b)
	} else {
		c.rows.asGuessed(p, id, b)
	}
}

func (c *Receiver) finishPage(p *page) {
	if p.count(); c.pool.bytes > c.rows.maxBytes {
		c.reader.Fail(ErrTooLarge)
	}
}

func (p *page) sortRows() {
	slices.SortFunc(p.rows, func(a, b row) int { return compareRow(a, b.id) })
}
