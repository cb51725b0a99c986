package mirror

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/receive"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/replication/internal/view"
)

// replicaBlock has the replicas of one block. Its sets let a frame pass over the entities that need nothing.
type replicaBlock struct {
	// mirrored entities have a replica, and every other set is within it. The newest private section said to predict
	// the predicted ones.
	mirrored, predicted uint64
	// page and tick are those of the newest version that has been applied. It has the newest value of the current entities.
	// The changing ones had another value before it.
	page              *store.Page
	tick              int64
	current, changing uint64
	// dirty entities have a value that is yet to be stored in the world. The guarded ones are in the value guard, and
	// the touched ones have lately been thrown out of it.
	dirty, guarded, touched uint64
	// returned entities were last said to have been out of sight. The referring ones have references to others.
	returned, referring uint64

	// sharing entities are current, and are drawn from track. The resting ones among them need no drawing.
	sharing, resting uint64
	track            view.SharedTrack

	// replicas are in order of ID. They are in few until that is full, and then in many.
	replicas []*replica
	few      [8]*replica
	many     *[store.BlockSize]*replica
}

func (b *replicaBlock) watched() uint64 { return b.mirrored &^ b.predicted }

// replicasOf returns the replicas of one of the receiver's blocks.
func (m *Mirror) replicasOf(received *receive.Block) *replicaBlock {
	if received.Slot >= len(m.blocks) || m.blocks[received.Slot] == nil {
		m.addBlock(received.Slot)
	}
	return m.blocks[received.Slot]
}

func (m *Mirror) addBlock(slot int) {
	m.growSlots()
	b := m.spareBlocks.Take()
	*b = replicaBlock{tick: -1}
	b.replicas, m.blocks[slot] = b.few[:0], b
}

// growSlots makes room for as many blocks as the receiver has.
func (m *Mirror) growSlots() { m.blocks = grown(m.blocks, m.received.Slots()) }

// keepsBlock reports whether a block that the receiver would forget still has replicas. If not, it recycles their memory.
func (m *Mirror) keepsBlock(received *receive.Block) bool {
	b := m.replicasOf(received)
	if b.mirrored != 0 {
		return true
	}
	b.page.Release()
	m.views.ClearShared(&b.track)
	b.page, m.blocks[received.Slot] = nil, nil
	m.spareBlocks.Put(b)
	return false
}

// allBlocks walks the blocks in order of number.
func (m *Mirror) allBlocks(yield func(*replicaBlock) bool) {
	for _, received := range m.received.Blocks {
		if !yield(m.replicasOf(received)) {
			return
		}
	}
}

// rank is the index in replicas that the entity with this bit has, or would have.
func (b *replicaBlock) rank(bit uint64) int { return bits.OnesCount64(b.mirrored & (bit - 1)) }

// find returns the replica of one of the block's entities, or nil.
func (b *replicaBlock) find(id ecs.NetID) *replica {
	if bit := store.BitOf(id); b.mirrored&bit != 0 {
		return b.replicas[b.rank(bit)]
	}
	return nil
}

// each walks the replicas of a set of mirrored entities.
func (b *replicaBlock) each(set uint64) iter.Seq[*replica] {
	return func(yield func(*replica) bool) {
		for ; set != 0; set &= set - 1 {
			if !yield(b.replicas[b.rank(set&-set)]) {
				return
			}
		}
	}
}

// enter puts a replica into its block.
func (m *Mirror) enter(b *replicaBlock, r *replica) {
	if len(b.replicas) == cap(b.replicas) {
		b.many = m.spareArrays.Take()
		b.replicas = append(b.many[:0], b.replicas...)
		clear(b.few[:])
	}
	b.replicas = slices.Insert(b.replicas, b.rank(r.bit()), r)
	b.mirrored |= r.bit()
	r.block, m.entitySetChanged = b, true
}

// forget takes a replica out of its block, so that its ID no longer resolves.
func (m *Mirror) forget(r *replica) {
	b, bit := r.block, r.bit()
	r.valueRow.release()
	r.viewRow.release()
	m.world.Directory.Forget(r.id)
	b.replicas = slices.Delete(b.replicas, b.rank(bit), b.rank(bit)+1)
	for _, set := range [...]*uint64{
		&b.mirrored, &b.predicted, &b.current, &b.changing, &b.dirty, &b.guarded, &b.touched,
		&b.returned, &b.referring, &b.sharing, &b.resting,
	} {
		*set &^= bit
	}
	r.block, m.entitySetChanged = nil, true
	if b.many != nil && len(b.replicas) <= len(b.few)/2 {
		b.replicas = append(b.few[:0], b.replicas...)
		clear(b.many[:len(b.replicas)])
		m.spareArrays.Put(b.many)
		b.many = nil
	}
}

// detach gives a set of replicas their own values and tracks, because the block's next version will not speak for them.
func (m *Mirror) detach(b *replicaBlock, set uint64) {
	m.unshare(b, set)
	for r := range b.each(b.current & set) {
		r.own.CopyFrom(r.value())
		r.ownTick = b.tick
	}
	b.current &^= set
}
