package send

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

// peerBlock is the server's record of what one client has of one block. There are very many, so the fields that every
// snapshot reads fit one cache line, and the rest are in peerBlockExtras.
type peerBlock struct {
	number uint64
	base   sentVersion
	// visible is the entities present in this snapshot, and wasVisible those in the one before. left is those that have been
	// absent at some time since base.
	visible, wasVisible, left uint64
	serial                    int32
	// onStream is true while a version of the block is on the stream. The block is not sent again until that is
	// acknowledged.
	onStream, closed bool
	// hasOlder and hasPast say whether older and past have any.
	hasOlder, hasPast bool
	*peerBlockExtras
}

// peerBlockExtras is what a peerBlock needs only for trends, for a budget, or once it has emptied.
type peerBlockExtras struct {
	// emptied is the tick of the snapshot in which the last entity left.
	emptied int64
	// olderMask is the entities that base held back but an older version sent. older has that version for each, by place.
	olderMask uint64
	older     *[store.BlockSize]sentVersion
	// past is the acknowledged versions before base, oldest first. They give a trend.
	past []sentVersion
	// priorities has what each entity has gained while it waits for the budget, by place. presencePriority is the same
	// for the list of who is present.
	priorities       *[store.BlockSize]float32
	presencePriority float32
}

func preparePeerBlocks(fresh []peerBlock) {
	const room = 16
	extras, past := make([]peerBlockExtras, len(fresh)), make([]sentVersion, room*len(fresh))
	for i := range fresh {
		extras[i].past = past[i*room:][:0:room]
		fresh[i].peerBlockExtras = &extras[i]
	}
}

// usable reports whether the client is sure to still keep a version that it acknowledged.
func (pb *peerBlock) usable(sv sentVersion) bool {
	return sv.version != nil && pb.serial-sv.serial < store.UsableVersions
}

// hasBaseline reports whether the client is sure to still keep base, as one of its newest versions or as a long-kept one.
func (pb *peerBlock) hasBaseline(longKeptSince int64) bool {
	if pb.usable(pb.base) {
		return true
	}
	v := pb.base.version
	return v != nil && (store.IsKeptLong(v.Tick, longKeptSince) || pb.base.streamed && v.Tick >= longKeptSince)
}

// earlier picks the two baselines before base. Each is the newest that is [codec.BaselineGap] before the last, or else
// the oldest, or nil.
func (pb *peerBlock) earlier(tick int64) (picked [2]*blockVersion) {
	stale := 0
	for stale < len(pb.past) && !pb.usable(pb.past[stale]) {
		stale++
	}
	last, at := pb.base.version.Tick, len(pb.past)
	gap := codec.BaselineGap(tick - last)
	for i := 0; i < len(picked) && at > stale; i++ {
		at--
		for at > stale && last-pb.past[at].version.Tick < gap {
			at--
		}
		picked[i], last = pb.past[at].version, pb.past[at].version.Tick
	}
	pb.dropPast(at)
	return picked
}

func (pb *peerBlock) dropPast(n int) {
	for _, sv := range pb.past[:n] {
		sv.version.release()
	}
	pb.past = pb.past[:copy(pb.past, pb.past[n:])]
	pb.hasPast = len(pb.past) > 0
}

// olderOf returns the baseline of an entity that base held back, or nil.
func (pb *peerBlock) olderOf(bit uint64) *store.Version {
	if pb.hasOlder && pb.olderMask&bit != 0 {
		if sv := pb.older[bits.TrailingZeros64(bit)]; pb.usable(sv) {
			return &sv.version.Version
		}
	}
	return nil
}

func (pb *peerBlock) dropOlder(set uint64) {
	for rest := set & pb.olderMask; rest != 0; rest &= rest - 1 {
		pb.older[bits.TrailingZeros64(rest)].version.release()
	}
	pb.olderMask &^= set
	pb.hasOlder = pb.olderMask != 0
}

// acknowledge takes over the reference in sv, and makes it the baseline unless a newer version is, or the client
// is about to drop this one.
func (pb *peerBlock) acknowledge(sv sentVersion) {
	now, before := sv.version, pb.base
	isShortLived := pb.serial-sv.serial >= store.LateVersions && !sv.streamed && !store.IsKeptLong(now.Tick, 0)
	if sv.serial-before.serial <= 0 || isShortLived {
		now.release()
		return
	}
	pb.base = sv
	pb.left &= now.Present &^ now.Returned
	if pb.hasOlder {
		pb.dropOlder(now.Sent | ^now.Present)
	}
	if before.version == nil {
		return
	}
	for rest := before.version.Sent & now.Present &^ now.Sent; rest != 0; rest &= rest - 1 {
		if pb.older == nil {
			pb.older = new([store.BlockSize]sentVersion)
		}
		before.version.refs++
		pb.older[bits.TrailingZeros64(rest)] = before
		pb.olderMask, pb.hasOlder = pb.olderMask|rest&-rest, true
	}
	if before.version.Sent == 0 || before.version.Page.Trending == 0 {
		before.version.release()
		return
	}
	if len(pb.past) == cap(pb.past) {
		pb.past = slices.Grow(pb.past, 16)
	}
	pb.past, pb.hasPast = append(pb.past, before), true
}

// open readies pb for a block. The serial starts at the count of snapshots sent so far, which is at least that of any
// earlier peerBlock, so a late ack for one of those is ignored.
func (pb *peerBlock) open(number uint64, sends int64) {
	pb.number, pb.closed, pb.serial, pb.base.serial = number, false, int32(sends), int32(sends)
}

// close empties pb for another block or client. It keeps the serial, so that acks still on their way are ignored.
func (pb *peerBlock) close() {
	pb.dropOlder(store.AllRows)
	pb.dropPast(len(pb.past))
	pb.base.version.release()
	if pb.priorities != nil {
		clear(pb.priorities[:])
	}
	pb.presencePriority = 0
	*pb = peerBlock{closed: true, serial: pb.serial, base: sentVersion{serial: pb.serial}, peerBlockExtras: pb.peerBlockExtras}
}
