package send

import (
	"math/bits"

	"github.com/archenet/archenet/replication/internal/store"
)

// peerBlock is the server's record of what one client has of one block.
//
// A block is still once the client has acknowledged a version in which all that it sees of the block is as it is now. Every
// version that was sent after that one is the same. A still block is not sent.
type peerBlock struct {
	number uint64
	source *sharedBlock
	// visible is the entities present in this snapshot, and public those of them that are not in the private section.
	// wasVisible is those present in the snapshot before, and left those that have been absent at some time since base.
	visible, public, wasVisible, left uint64
	// changedAt is the oldest snapshot whose version makes the block still.
	changedAt int64
	// base is the newest version that the client has acknowledged. Before the first it has no entity.
	base sentVersion
	// serial counts the versions that have been sent. It wraps, so only differences have meaning.
	serial int32
	// acked has bit n set if the version of n snapshots before base is acknowledged too, and the client still keeps it.
	// ackedAlike has those of the newest ones, which all sent the same entities as base.
	acked, ackedAlike uint32
	// past is the first of the block's past baselines. olderRows is the entities that base held back and one of those sent.
	past      pastIndex
	olderRows uint64
	// priorities is nil unless the block has had to wait for the budget since it was last still.
	priorities *priorities
	// onStream is true while a version is on the stream. The block is not sent again until that is acknowledged.
	onStream bool
	// isStill is as of the peer's last snapshot.
	isStill bool
}

// sentVersion is a version of a block that one client was sent.
type sentVersion struct {
	// page has the values of the sent entities. It may be a later snapshot's, if they are the same in that.
	page           *store.Page
	present, sent  uint64
	tick, snapshot int64
	serial         int32
	// streamed is true if its packet had no sequence, which makes it long-kept.
	streamed bool
}

func (v *sentVersion) toStore(out *store.Version) *store.Version {
	return setVersion(out, v.tick, v.page, v.present, v.sent)
}

// isClosed reports whether the client knows that it sees nothing of the block. The record then goes before the next snapshot.
func (pb *peerBlock) isClosed() bool { return pb.isStill && pb.visible == 0 }

// usable reports whether a version is one of the newest, which the client is sure to still keep.
func (pb *peerBlock) usable(v *sentVersion) bool { return pb.serial-v.serial < store.UsableVersions }

// hasBaseline reports whether base has an entity, and the client is sure to still keep it, as one of its newest versions or
// as a long-kept one.
func (pb *peerBlock) hasBaseline(longKeptSince int64) bool {
	v := &pb.base
	return v.present != 0 && (pb.usable(v) || store.IsKeptLong(v.tick, longKeptSince) || v.streamed && v.tick >= longKeptSince)
}

// chooseEarlier chooses the second and third baselines, about gap snapshots apart and fewer than reach before base. It
// returns how many snapshots before base each is, or zero for none.
func (pb *peerBlock) chooseEarlier(gap, reach uint) (earlier, earliest uint) {
	acked := pb.acked & (1<<reach - 1)
	earlier = nearestBeyond(acked, gap)
	earliest = nearestBeyond(acked, earlier+gap)
	// The client drops what is older than the baselines that a packet names.
	pb.acked = acked & (2<<earliest - 1)
	if earliest == earlier {
		earliest = 0
	}
	return earlier, earliest
}

// nearestBeyond returns the lowest member of a set that is at least n, or else its highest, or else zero.
func nearestBeyond(set uint32, n uint) uint {
	if beyond := set >> n; beyond != 0 {
		return n + uint(bits.TrailingZeros32(beyond))
	}
	return uint(bits.Len32(set >> 1))
}

// acknowledgeBlock makes a version that a packet carried the block's baseline, unless a newer one is, or the client is
// about to drop this one.
func (p *Peer) acknowledgeBlock(pb *peerBlock, b *sentBlock, packet *sentPacket) {
	step := packet.sharedSnapshot - pb.base.snapshot
	isShortLived := pb.serial-b.serial >= store.LateVersions && !packet.isStreamed && !store.IsKeptLong(packet.tick, 0)
	if step <= 0 || isShortLived {
		return
	}
	pb.left &= b.present &^ b.returned
	if !pb.isStill {
		pb.acked, pb.ackedAlike = pb.acked<<step|1, pb.ackedAlike<<step|1
		if b.sent != pb.base.sent || pb.olderRows != 0 {
			p.past.supersede(pb, b, packet.sharedSnapshot)
		} else if pb.acked&^pb.ackedAlike == 0 {
			p.past.dropAll(pb)
		}
		pb.base.page = b.page
	}
	v := &pb.base
	v.present, v.sent, v.tick, v.snapshot, v.serial, v.streamed = b.present, b.sent, packet.tick, packet.sharedSnapshot, b.serial, packet.isStreamed
}

// becomeStill gives up what a block needs only while it is sent.
func (p *Peer) becomeStill(pb *peerBlock) {
	p.past.dropAll(pb)
	if pb.priorities != nil {
		*pb.priorities = priorities{}
		p.priorities.Put(pb.priorities)
	}
	pb.isStill, pb.acked, pb.priorities = true, 1, nil
	p.hasClosedBlocks = p.hasClosedBlocks || pb.visible == 0
}
