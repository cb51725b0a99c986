package mirror

import (
	"iter"
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/receive"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/replication/internal/view"
)

// replica is a client's copy of one of the server's entities.
type replica struct {
	id     ecs.NetID
	entity arche.Entity
	// value is the newest that the server has sent, at tick.
	value state.Value
	tick  int64
	// private is true if the newest private section had it, and predicted if that section said to predict it.
	private, predicted bool
	// adopted is true for a level entity that the game made itself, and that was matched to the server's by its key.
	adopted bool
	dirty   bool
	track   view.Track
	// While it has departed, departedIndex is its place in that list, and stashed has its components when they are hidden.
	departedIndex int
	stashed       stashed
}

// replicaBlock has the replicas of one block, by place.
type replicaBlock struct {
	// mirrored entities have a replica. Of those, the returned ones were last said to have been out of sight.
	mirrored, returned uint64
	replicas           [store.BlockSize]*replica
}

// replicasOf returns the replicas of one of the receiver's blocks.
func (m *Mirror) replicasOf(b *receive.Block) *replicaBlock {
	if b.Slot >= len(m.blocks) {
		m.growBlocks()
	}
	return m.blocks[b.Slot]
}

// growBlocks makes a replicaBlock for each slot that the receiver has added.
func (m *Mirror) growBlocks() {
	fresh := make([]replicaBlock, m.received.Slots()-len(m.blocks))
	m.blocks = slices.Grow(m.blocks, len(fresh))
	for i := range fresh {
		m.blocks = append(m.blocks, &fresh[i])
	}
}

// findReplica returns the replica of an entity, or nil.
func (m *Mirror) findReplica(id ecs.NetID) *replica {
	at, found := m.received.Search(store.BlockOf(id))
	if !found {
		return nil
	}
	return m.replicasOf(m.received.Blocks[at]).replicas[id%store.BlockSize]
}

// watched walks the replicas that are not predicted, in order of ID.
func (m *Mirror) watched() iter.Seq[*replica] {
	return func(yield func(*replica) bool) {
		for _, received := range m.received.Blocks {
			b := m.replicasOf(received)
			for rest := b.mirrored; rest != 0; rest &= rest - 1 {
				if r := b.replicas[bits.TrailingZeros64(rest)]; !r.predicted && !yield(r) {
					return
				}
			}
		}
	}
}

// ensureReplica returns the replica of an entity, and makes one if there is none. A new replica is bound to the level entity
// with its key, or to the predicted spawn with its cause, or else to a new entity.
func (m *Mirror) ensureReplica(b *replicaBlock, id ecs.NetID, tick int64, value state.Value) *replica {
	if r := b.replicas[id%store.BlockSize]; r != nil {
		return r
	}
	b.mirrored |= store.BitOf(id)
	m.entitySetChanged = true
	if r := m.takeDeparted(id); r != nil {
		b.replicas[id%store.BlockSize] = r
		m.world.Directory.Bind(id, r.entity)
		m.markDirty(r)
		return r
	}
	m.usualWords = min(len(value.Words), 16)
	w, r := m.world, m.replicas.Take()
	r.track.Clear()
	*r = replica{id: id, tick: -1, value: state.Value{Words: r.value.Words}, track: r.track}
	b.replicas[id%store.BlockSize] = r
	if !m.applied || tick <= m.firstTick {
		// It was there before this client came.
		r.track.ShowAtOnce()
	}
	if piece, found := value.Piece(m.key); found {
		if e := w.Directory.Keyed(uint32(piece.Fixed[0])); !e.IsZero() && !w.Has(e, w.IDs.Networked) {
			r.entity, r.adopted = e, true
			w.Add(e, w.IDs.Networked)
			m.roster.Add(e)
			r.track.ShowAtOnce()
		}
	} else if piece, found := value.Piece(m.origin); found && m.Match != nil {
		r.entity = m.Match(uint32(piece.Fixed[0]))
		if !r.entity.IsZero() {
			m.views.NotePredicted(&r.track, uint64(w.TeleportsOf(r.entity)))
		}
	}
	if r.entity.IsZero() {
		m.create(r)
	}
	w.Directory.Bind(id, r.entity)
	return r
}

// prepareReplicas keeps the values of neighbours side by side in memory, if they are of a usual size.
func (m *Mirror) prepareReplicas(fresh []replica) {
	room := m.usualWords
	slab := make([]uint64, room*len(fresh))
	for i := range fresh {
		fresh[i].value.Words = slab[i*room:][:0:room]
	}
	m.dirty = slices.Grow(m.dirty, m.replicas.Made+len(fresh)-len(m.dirty))
	m.pendingRemovals = slices.Grow(m.pendingRemovals, m.replicas.Made+len(fresh))
}

// forget takes a replica out of its block, so that its ID no longer resolves.
func (m *Mirror) forget(b *replicaBlock, r *replica) {
	m.world.Directory.Forget(r.id)
	b.replicas[r.id%store.BlockSize], m.entitySetChanged = nil, true
	b.mirrored, b.returned = b.mirrored&^store.BitOf(r.id), b.returned&^store.BitOf(r.id)
}
