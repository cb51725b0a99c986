package mirror

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/receive"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/replication/internal/view"
)

// applyPrivate updates the replicas from the newest private section, and returns it as a snapshot.
func (m *Mirror) applyPrivate(v store.Version) *Snapshot {
	received, s := m.received, &m.snapshot
	s.Tick, s.Note, s.Handovers, s.Predicted = v.Tick, received.Note, received.Handovers, s.Predicted[:0]
	s.ResourceLag = received.ResourceLag
	s.EventLag, s.MissedEvents = received.TakeEvents(&s.Events, v.Tick)
	for _, r := range m.private {
		if now := v.Page.Find(r.id); now == nil || now.Predicted != r.isPredicted() {
			m.leavePrivate(r)
		}
	}
	m.private, m.unpacked = m.private[:0], m.unpacked[:0]
	for i := range v.Page.Rows {
		row := &v.Page.Rows[i]
		b, value := m.replicasOf(received.EnsureBlock(store.BlockOf(row.ID))), v.Page.Value(row).Unpacked(&m.unpacked)
		r := m.ensureReplica(b, row.ID, v.Tick, value)
		m.detach(b, r.bit())
		wasWatched := r.sentAt() >= 0 && !r.isPredicted()
		r.private = true
		// A predicted entity is sampled too, so that it has a path to ease to if it is handed over.
		if m.hasViews() {
			m.views.Add(&r.track, v.Tick, value, false)
		}
		m.setOwnValue(r, v.Tick, value)
		m.private = append(m.private, r)
		if row.Predicted {
			m.startPredicting(r)
			s.Predicted = append(s.Predicted, Predicted{r.id, r.entity, value, wasWatched})
		}
	}
	return s
}

// startPredicting leaves a replica to the prediction, or goes on doing so.
func (m *Mirror) startPredicting(r *replica) {
	m.entitySetChanged = m.entitySetChanged || !r.isPredicted()
	r.block.predicted |= r.bit()
	m.revive(r)
	// The teleport count only matters once prediction ends, and leavePrivate gives it then.
	m.views.NotePredicted(&r.track, 0)
}

// leavePrivate takes back a replica that the private section no longer has, or has in another way.
func (m *Mirror) leavePrivate(r *replica) {
	if r.isPredicted() && m.world.Alive(r.entity) {
		m.views.NotePredicted(&r.track, m.world.TeleportsOf(r.entity))
	}
	r.private = false
	r.block.predicted &^= r.bit()
	m.markDirty(r.block, r.bit())
	m.pendingRemovals = append(m.pendingRemovals, r)
}

// applyBlock updates a block's replicas from one of its versions, which need not be the newest.
func (m *Mirror) applyBlock(received *receive.Block, v store.Version) {
	b, newest := m.replicasOf(received), received.Versions.Newest()
	for r := range b.each(b.mirrored &^ newest.Present) {
		m.pendingRemovals = append(m.pendingRemovals, r)
	}
	if m.hasViews() {
		m.noteUnsent(b, v)
		if v.Tick < newest.Tick {
			m.sampleDeparted(received, v)
		}
	}
	// An entity that a newer version lacks is not made, but one that is about to go still takes its last values.
	for rest := v.Sent & newest.Present &^ b.mirrored; rest != 0; rest &= rest - 1 {
		row := v.Page.Row(rest & -rest)
		m.ensureReplica(b, row.ID, v.Tick, v.Page.Value(row))
	}
	if v.Tick > b.tick {
		m.applyNewest(b, v)
	} else {
		m.applyOvertaken(b, v)
	}
}

// applyNewest takes a version that is newer than all before. It copies no value, since the block keeps the version's page.
func (m *Mirror) applyNewest(b *replicaBlock, v store.Version) {
	m.detach(b, b.current&^v.Sent)
	changed, jumped := m.compareRows(b.page, v.Page, b.current)
	current := b.current
	for r := range b.each(b.mirrored & v.Sent &^ b.current) {
		if v.Tick > r.ownTick {
			current |= r.bit()
			if !isSame(r.own, v.Page.ValueOf(r.bit())) {
				changed |= r.bit()
			}
		}
	}
	returned := b.noteReturned(v, current)
	if m.hasViews() {
		m.sampleNewest(b, view.SharedSample{Tick: v.Tick, Page: v.Page, Steady: b.current &^ jumped &^ returned, Changed: changed}, v.Sent, returned)
	}
	v.Page.Retain()
	b.page.Release()
	b.page, b.tick, b.current, b.changing = v.Page, v.Tick, current, changed
	m.markDirty(b, changed)
}

// applyOvertaken takes a version that came after a newer one. It still has samples, and may have the newest value of an
// entity that the newer one held back.
func (m *Mirror) applyOvertaken(b *replicaBlock, v store.Version) {
	var newer uint64
	for r := range b.each(b.mirrored & v.Sent &^ b.current) {
		if v.Tick > r.ownTick {
			newer |= r.bit()
			m.setOwnValue(r, v.Tick, v.Page.ValueOf(r.bit()))
		}
	}
	returned := b.noteReturned(v, newer)
	if m.hasViews() {
		m.sampleOvertaken(b, v, returned)
	}
}

// compareRows returns those of a set of entities whose values differ between two pages. Of those, the jumped ones differ
// in shape or have teleported.
func (m *Mirror) compareRows(before, after *store.Page, set uint64) (changed, jumped uint64) {
	if set == 0 || before == after {
		return 0, 0
	}
	sharesRows := before.SharesRows(after)
	for i := range after.Rows {
		from, to := &after.Rows[i], &after.Rows[i]
		bit := store.BitOf(to.ID)
		if set&bit == 0 {
			continue
		}
		if !sharesRows {
			from = before.Row(bit)
		}
		if from.Shape == to.Shape && slices.Equal(before.WordsOf(from), after.WordsOf(to)) {
			continue
		}
		changed |= bit
		if from.Shape != to.Shape || to.Shape.Set.Has(m.teleports.Index) && m.hasTeleported(before.Value(from), after.Value(to)) {
			jumped |= bit
		}
	}
	return changed, jumped
}

func (m *Mirror) hasTeleported(from, to state.Value) bool {
	return m.world.TeleportsIn(from) != m.world.TeleportsIn(to)
}

// noteReturned notes which of a set of entities a version says have been out of sight. It returns those for which that is news.
func (b *replicaBlock) noteReturned(v store.Version, set uint64) (news uint64) {
	news = set & v.Returned &^ b.returned
	b.returned = b.returned&^set | v.Returned&set
	return news
}

// setOwnValue gives a value to a replica that is not current, unless it has a newer one.
func (m *Mirror) setOwnValue(r *replica, tick int64, value state.Value) {
	if tick <= r.ownTick {
		return
	}
	r.ownTick = tick
	if !isSame(r.own, value) {
		r.own.CopyFrom(value)
		m.markDirty(r.block, r.bit())
	}
}

func isSame(a, b state.Value) bool { return a.Shape == b.Shape && slices.Equal(a.Words, b.Words) }
