package mirror

import (
	arche "github.com/mlange-42/arche/ecs"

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

// storeDirty writes the values of the dirty watched replicas to the world.
func (m *Mirror) storeDirty() {
	for dirty := m.dirty; len(dirty) > 0; {
		n := 0
		for ; len(dirty) > 0 && n < store.BlockSize; dirty = dirty[1:] {
			r := dirty[0]
			r.dirty = false
			if !r.predicted {
				m.dirty[n], m.storing[n], m.values[n] = r, r.entity, r.value
				n++
			}
		}
		for at := 0; at < n; at++ {
			if stored := m.world.Everything.StoreLeading(m.storing[at:n], m.values[at:n]); stored > 0 {
				at += stored - 1
			} else if r := m.dirty[at]; m.prepareForStore(r) {
				m.world.Everything.Store(r.entity, r.value)
				m.storing[at] = r.entity
			}
		}
		if m.world.OnMirrored != nil {
			m.world.OnMirrored(m.storing[:n])
		}
	}
	m.dirty = m.dirty[:0]
}

// prepareForStore brings back an entity that is dead or hidden, and reports whether its value should be stored.
func (m *Mirror) prepareForStore(r *replica) bool {
	w := m.world
	m.revive(r)
	if w.HasUnchecked(r.entity, w.IDs.Removed) {
		// The client predicted its removal, and no longer predicts it. It stays hidden until its block says whether it still
		// exists.
		if !r.private && r.tick < m.snapshot.Tick {
			return false
		}
		w.Remove(r.entity, w.IDs.Removed)
	}
	return true
}

// removePending removes the entities that neither the private section nor their block has any more.
func (m *Mirror) removePending() {
	for _, r := range m.pendingRemovals {
		received := m.received.EnsureBlock(store.BlockOf(r.id))
		b, newest := m.replicasOf(received), received.Versions.Newest()
		if b.replicas[r.id%store.BlockSize] == r && !r.private && newest.Tick >= r.tick && newest.Present&store.BitOf(r.id) == 0 {
			m.views.AddAbsence(&r.track, newest.Tick)
			departed := m.depart(r)
			if !departed {
				m.roster.Remove(r.entity)
				m.replicas.Put(r)
			}
			m.forget(b, r)
		}
	}
	m.pendingRemovals = m.pendingRemovals[:0]
}

// resolveReferences stores again each watched entity that refers to others, since its targets may have come or gone.
func (m *Mirror) resolveReferences() {
	m.entitySetChanged = false
	m.world.Directory.ExpireKeys()
	for r := range m.watched() {
		if r.value.Shape.HasRefs {
			m.markDirty(r)
		}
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
		w.Everything.Store(r.entity, r.value)
	}
	for _, id := range [...]arche.ID{w.IDs.Networked, w.IDs.Owner, w.IDs.Mine, w.IDs.Simulated} {
		w.Toggle(r.entity, id, false)
	}
}
