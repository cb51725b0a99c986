package replication

import (
	"math/bits"
	"slices"
)

// edition is a version of a block on the server. The clients that are sent all of the block at one tick share one.
type edition struct {
	version
	holders int
	// neighbour is the next block's whole edition, if they were sent in one run.
	neighbour *edition
	// first is an encoding of the newest whole edition against this one, if encodedAt is the snapshot being sent.
	encodedAt int64
	first     encoding
	// If first has no second baseline and no entity has come or gone, source is the block and next its newest edition.
	// following is the next block's edition of this tick, if that is so of it too, and its body comes right after.
	source          *block
	next, following *edition
	pool            *pool[edition]
}

func (e *edition) release() {
	if e == nil {
		return
	}
	if e.holders--; e.holders == 0 {
		e.recycle()
	}
}

func (e *edition) recycle() {
	e.page.release()
	e.pool.put(e)
}

// issue is an edition as one client was sent it. Whoever stores one holds its edition, which is nil for none.
type issue struct {
	edition *edition
	// serial counts the versions sent of this block. It wraps, so only differences have meaning.
	serial int32
}

// blockLink is what one client has of one block. There are very many, so what every snapshot reads fills just one line of the cache.
type blockLink struct {
	number uint64
	base   issue
	// visible is who was present in this snapshot, and wasVisible in the one before. left have been absent since base.
	visible, wasVisible, left uint64
	serial                    int32
	// A block on the stream is not sent again until it is acknowledged.
	onStream, closed bool
	// hasOlder and hasPast say whether older and past have any.
	hasOlder, hasPast bool
	*linkExtras
}

// linkExtras is what a link needs for trends, a budget, or a block that has emptied.
type linkExtras struct {
	// emptied is the tick of the snapshot in which the last entity went.
	emptied int64
	// older has the baselines of the entities in olderMask, which base held back.
	olderMask uint64
	older     *[blockSize]issue
	// past is the acknowledged versions before base, oldest first. They give a trend.
	past        []issue
	waiting     *[blockSize]float32
	selfWaiting float32
}

func prepareLinks(fresh []blockLink) {
	extras := make([]linkExtras, len(fresh))
	for i := range fresh {
		fresh[i].linkExtras = &extras[i]
	}
}

func (l *blockLink) usable(i issue) bool {
	return i.edition != nil && l.serial-i.serial < usableVersions
}

// earlier picks the second baseline, or nil. One as far before the base as that is before tick guesses steady motion
// to within a step. A longer gap sees more turns, and a shorter one magnifies rounding.
func (l *blockLink) earlier(tick int64) *edition {
	base := l.base.edition.tick
	gap := tick - base
	drop := 0
	for drop < len(l.past) && (!l.usable(l.past[drop]) || drop+1 < len(l.past) && base-l.past[drop+1].edition.tick >= gap) {
		drop++
	}
	if l.dropPast(drop); len(l.past) == 0 {
		return nil
	}
	return l.past[0].edition
}

func (l *blockLink) dropPast(n int) {
	for _, i := range l.past[:n] {
		i.edition.release()
	}
	l.past = l.past[:copy(l.past, l.past[n:])]
	l.hasPast = len(l.past) > 0
}

// olderOf returns the baseline of an entity that base held back, or nil.
func (l *blockLink) olderOf(bit uint64) *edition {
	if l.hasOlder && l.olderMask&bit != 0 {
		if i := l.older[bits.TrailingZeros64(bit)]; l.usable(i) {
			return i.edition
		}
	}
	return nil
}

func (l *blockLink) dropOlder(set uint64) {
	for rest := set & l.olderMask; rest != 0; rest &= rest - 1 {
		l.older[bits.TrailingZeros64(rest)].edition.release()
	}
	l.olderMask &^= set
	l.hasOlder = l.olderMask != 0
}

// acknowledge takes over an issue, and makes it the baseline unless a newer one is.
func (l *blockLink) acknowledge(i issue) {
	now, before := i.edition, l.base
	if i.serial-before.serial <= 0 {
		now.release()
		return
	}
	l.base = i
	l.left &= now.present &^ now.returned
	if l.hasOlder {
		l.dropOlder(now.sent | ^now.present)
	}
	if before.edition == nil {
		return
	}
	for rest := before.edition.sent & now.present &^ now.sent; rest != 0; rest &= rest - 1 {
		if l.older == nil {
			l.older = new([blockSize]issue)
		}
		before.edition.holders++
		l.older[bits.TrailingZeros64(rest)] = before
		l.olderMask, l.hasOlder = l.olderMask|rest&-rest, true
	}
	if before.edition.sent == 0 || before.edition.page.trending == 0 {
		before.edition.release()
		return
	}
	if len(l.past) == cap(l.past) {
		l.past = slices.Grow(l.past, 16)
	}
	l.past, l.hasPast = append(l.past, before), true
}

// open starts the serial above that of any link before, given the snapshots sent so far. So an ack that was meant for one of those counts for nothing.
func (l *blockLink) open(number uint64, sends int64) {
	l.number, l.closed, l.serial, l.base.serial = number, false, int32(sends), int32(sends)
}

// close empties the link for another block or client. Its serial runs on, so that acks still in flight count for nothing.
func (l *blockLink) close() {
	l.dropOlder(everyRow)
	l.dropPast(len(l.past))
	l.base.edition.release()
	if l.waiting != nil {
		clear(l.waiting[:])
	}
	l.selfWaiting = 0
	*l = blockLink{closed: true, serial: l.serial, base: issue{serial: l.serial}, linkExtras: l.linkExtras}
}
