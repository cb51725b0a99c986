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

// at returns nil if the version is not held. It is valid until the next add.
func (vs versions) at(tick int64) *version {
	for i := len(vs) - 1; i >= 0 && vs[i].tick >= tick; i-- {
		if vs[i].tick == tick {
			return &vs[i]
		}
	}
	return nil
}

// newest returns noVersion if there is none.
func (vs versions) newest() *version {
	if len(vs) == 0 {
		return &noVersion
	}
	return &vs[len(vs)-1]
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
	*vs = slices.Delete(*vs, 0, len(*vs))
}

// baselinesAt finds the versions that a packet names by age. Zero is none.
func (c *Receiver) baselinesAt(held versions, tick int64, age, gap uint64) baselines {
	base, earlier := &noVersion, &noVersion
	if age != 0 {
		if base = held.at(tick - int64(min(age, maxAge))); base != nil && gap != 0 {
			earlier = held.at(base.tick - int64(min(gap, maxAge)))
		}
	}
	if base == nil || earlier == nil {
		c.reader.Fail(errNoBaseline)
		base, earlier = &noVersion, &noVersion
	}
	return newBaselines(tick, base, earlier)
}

// maxAge keeps the sums on an age from overflowing.
const maxAge = 1 << 40

// readBlock decodes what [blockWriter.writeBlock] wrote. The caller holds the version's page.
func (c *Receiver) readBlock(number uint64, held versions, tick int64, against *baselines) version {
	r, base := &c.reader, against.base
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
		changed = deposit(readSubset(r, bits.OnesCount64(known)), known)
	}
	if now.sent == 0 || r.Err() != nil {
		return now
	}
	touched := changed
	if known != 0 {
		touched |= known & (base.page.moving | against.trending())
	}
	if touched == 0 && now.sent == base.sent {
		now.page = base.page.hold()
		return now
	}
	p := c.takePage(base.page, bits.OnesCount64(now.sent))
	if now.page, p.mask = p, known; known != 0 {
		p.copyRows(base.page, known)
		c.rows.changes(p, against, touched, changed)
	}
	for rest := now.sent &^ known; rest != 0 && r.Err() == nil; rest &= rest - 1 {
		p.unshareRows()
		c.readUnknown(p, idOf(number, rest), held, tick)
	}
	if p.mask = now.sent; known != 0 && known != now.sent {
		p.sortRows()
	}
	c.finishPage(p)
	return now
}

// takePage returns a page that is likely to have room for so many rows, given its baseline's, which may be nil.
func (c *Receiver) takePage(base *page, rows int) *page {
	had, words := base.size()
	if had > 0 && base.tailed && !base.loose {
		words *= 2
	}
	return c.pool.take(rows, words+max(0, rows-had)*c.rows.usualWords)
}

// copyRows fills an empty page with some of another's rows.
func (p *page) copyRows(other *page, set uint64) {
	if set == other.mask && !other.loose {
		p.borrowRows(other)
		p.words = append(p.words, other.words...)
		return
	}
	for ; set != 0; set &= set - 1 {
		p.copyRow(other, other.row(set&-set))
	}
}

func (c *Receiver) readUnknown(p *page, id ecs.NetID, held versions, tick int64) {
	age := c.reader.Gamma()
	if age == 0 {
		c.rows.addWhole(p, row{id: id})
		return
	}
	against := c.baselinesAt(held, tick, age, 0)
	if against.base.sent&bitOf(id) == 0 {
		c.reader.Fail(errNoBaseline)
		return
	}
	var b basis
	against.of(&b, bitOf(id))
	c.readMaybeChanged(p, p.copyRow(against.base.page, against.base.page.row(bitOf(id))), &b)
}

func (c *Receiver) readMaybeChanged(p *page, r *row, b *basis) {
	if b.guessAll(p.wordsOf(r)); c.reader.Bool() {
		c.rows.change(p, r, b)
	}
}

func (c *Receiver) finishPage(p *page) {
	if p.count(); c.pool.bytes > c.rows.maxBytes {
		c.reader.Fail(ErrTooLarge)
	}
}
