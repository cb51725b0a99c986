package mirror

import (
	"math/bits"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

func (m *Mirror) create(r *replica) {
	r.entity, m.entitySetChanged = m.world.NewEntity(m.networked...), true
	m.world.Directory.Bind(r.id, r.entity)
	m.roster.Add(r.entity)
}

// revive replaces an entity that the game removed directly.
func (m *Mirror) revive(r *replica) {
	if !m.world.Alive(r.entity) {
		m.Recovered++
		m.roster.Retire(r.entity)
		m.create(r)
	}
}

// storeBatch is scratch for storing several replicas at once.
type storeBatch struct {
	size     int
	replicas [store.BlockSize]*replica
	entities [store.BlockSize]arche.Entity
	values   [store.BlockSize]state.Value
}

// add appends a set of a block's entities, for which there must be room. It returns those that have references.
func (s *storeBatch) add(b *replicaBlock, set uint64) (referring uint64) {
	at := s.size
	for ; set != 0; set &= set - 1 {
		bit := set & -set
		r, value := b.replicas[b.rank(bit)], &s.values[at]
		if b.current&bit != 0 {
			row := b.page.Row(bit)
			value.Shape, value.Words = row.Shape, b.page.WordsOf(row)
		} else {
			value.Shape, value.Words = r.own.Shape, r.own.Words
		}
		if value.Shape.HasRefs {
			referring |= bit
		}
		s.replicas[at], s.entities[at] = r, r.entity
		at++
	}
	s.size = at
	return referring
}

// markDirty has the next storeDirty store a set of a block's entities, unless they are predicted by then.
func (m *Mirror) markDirty(b *replicaBlock, set uint64) {
	if b.dirty == 0 && set != 0 {
		m.dirtyBlocks = append(m.dirtyBlocks, b)
	}
	b.dirty |= set
}

// storeDirty writes the values of the dirty watched replicas to the world.
func (m *Mirror) storeDirty() {
	for _, b := range m.dirtyBlocks {
		for r := range b.each(b.dirty & b.guarded) {
			r.unguard()
		}
		stored := b.dirty & b.watched()
		if m.batch.size+bits.OnesCount64(stored) > store.BlockSize {
			m.storeBatch()
		}
		b.referring = b.referring&^b.dirty | m.batch.add(b, stored)
		b.dirty = 0
	}
	m.storeBatch()
	m.dirtyBlocks = m.dirtyBlocks[:0]
}

func (m *Mirror) storeBatch() {
	w, batch := m.world, &m.batch
	entities, values := batch.entities[:batch.size], batch.values[:batch.size]
	for at := 0; at < len(entities); {
		stored := w.Everything.StoreLeading(entities[at:], values[at:])
		if r := batch.replicas[at]; stored == 0 && m.prepareForStore(r) {
			w.Everything.Store(r.entity, values[at])
			entities[at] = r.entity
		}
		at += max(1, stored)
	}
	if w.OnMirrored != nil {
		w.OnMirrored(entities)
	}
	batch.size = 0
}

// prepareForStore brings back an entity that is dead or hidden, and reports whether its value should be stored.
func (m *Mirror) prepareForStore(r *replica) bool {
	w := m.world
	m.revive(r)
	if w.Family.IsUsed() && m.isOrphan(r) {
		m.hideOrphan(r)
		return false
	}
	if w.HasUnchecked(r.entity, w.IDs.Removed) {
		// The client predicted its removal, and no longer predicts it. It stays hidden until its block says whether it still
		// exists.
		if !r.private && r.sentAt() < m.snapshot.Tick {
			return false
		}
		w.Remove(r.entity, w.IDs.Removed)
	}
	return true
}

// removePending removes the entities that neither the private section nor their block has any more.
func (m *Mirror) removePending() {
	for _, r := range m.pendingRemovals {
		newest := m.received.EnsureBlock(store.BlockOf(r.id)).Versions.Newest()
		if r.block != nil && !r.private && newest.Tick >= r.sentAt() && newest.Present&r.bit() == 0 {
			m.detach(r.block, r.bit())
			m.views.AddAbsence(&r.track, newest.Tick)
			departed := m.depart(r)
			if !departed {
				m.roster.Remove(r.entity)
				m.replicas.Put(r)
			}
			m.forget(r)
		}
	}
	clear(m.pendingRemovals)
	m.pendingRemovals = m.pendingRemovals[:0]
}

// resolveReferences stores again each watched entity that refers to others, since its targets may have come or gone.
func (m *Mirror) resolveReferences() {
	m.entitySetChanged = false
	m.world.Directory.ExpireKeys()
	for b := range m.allBlocks {
		m.markDirty(b, b.referring)
	}
	m.storeDirty()
}

// giveBack makes an adopted level entity the game's own again.
func (m *Mirror) giveBack(r *replica) {
	w := m.world
	m.roster.Retire(r.entity)
	if !w.Alive(r.entity) {
		return
	}
	if w.HasUnchecked(r.entity, w.IDs.Removed) {
		w.Remove(r.entity, w.IDs.Removed)
		w.Everything.Store(r.entity, r.value())
	}
	for _, id := range [...]arche.ID{w.IDs.Networked, w.IDs.Owner, w.IDs.Mine, w.IDs.Simulated} {
		w.Toggle(r.entity, id, false)
	}
}
