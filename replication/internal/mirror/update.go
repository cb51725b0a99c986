package mirror

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/receive"
	"github.com/archenet/archenet/replication/internal/store"
)

// applyPrivate updates the replicas from the newest private section, and returns it as a snapshot.
func (m *Mirror) applyPrivate(v store.Version) *Snapshot {
	received, s := m.received, &m.snapshot
	s.Tick, s.Note, s.Handovers, s.Predicted = v.Tick, received.Note, received.Handovers, s.Predicted[:0]
	s.EventLag, s.MissedEvents = received.Events.Take(&s.Events, v.Tick)
	for _, r := range m.private {
		if now := v.Page.Find(r.id); now == nil || now.Predicted != r.predicted {
			if r.predicted && m.world.Alive(r.entity) {
				m.views.NotePredicted(&r.track, uint64(m.world.TeleportsOf(r.entity)))
			}
			r.private, r.predicted = false, false
			m.markDirty(r)
			m.pendingRemovals = append(m.pendingRemovals, r)
		}
	}
	m.private = m.private[:0]
	for i := range v.Page.Rows {
		row := &v.Page.Rows[i]
		value := v.Page.Value(row)
		r := m.ensureReplica(m.replicasOf(received.EnsureBlock(store.BlockOf(row.ID))), row.ID, v.Tick, value)
		wasWatched := r.tick >= 0 && !r.predicted
		r.private, r.predicted = true, row.Predicted
		// A predicted entity is sampled too, so that it has a path to ease to if it is handed over.
		if len(m.world.Viewed) > 0 {
			m.views.Add(&r.track, v.Tick, value, false)
		}
		m.setValue(r, v.Tick, value)
		m.private = append(m.private, r)
		if r.predicted {
			m.revive(r)
			// The teleport count only matters once prediction ends, and the loop above gives it then.
			m.views.NotePredicted(&r.track, 0)
			s.Predicted = append(s.Predicted, Predicted{r.id, r.entity, value, wasWatched})
		}
	}
	return s
}

// applyBlock updates a block's replicas from one of its versions, which need not be the newest.
func (m *Mirror) applyBlock(received *receive.Block, v store.Version) {
	b, present := m.replicasOf(received), received.Versions.Newest().Present
	for rest := b.mirrored &^ present; rest != 0; rest &= rest - 1 {
		m.pendingRemovals = append(m.pendingRemovals, b.replicas[bits.TrailingZeros64(rest)])
	}
	p, sampled := v.Page, len(m.world.Viewed) > 0
	if sampled {
		m.noteUnsent(b, v)
		if v.Tick < received.Versions.Newest().Tick {
			m.sampleDeparted(received, v)
		}
	}
	if p == nil {
		return
	}
	// An entity that a newer version lacks is not made, but one that is about to go still takes its last values.
	rest := p.Mask & (present | b.mirrored)
	if !sampled && v.Returned|b.returned == 0 && p.Mask&^(present&b.mirrored) == 0 {
		var changed uint64
		changed, rest = b.setValues(p, v.Tick)
		for ; changed != 0; changed &= changed - 1 {
			m.markDirty(b.replicas[bits.TrailingZeros64(changed)%store.BlockSize])
		}
	}
	for ; rest != 0; rest &= rest - 1 {
		bit := rest & -rest
		row := p.Row(bit)
		value := p.Value(row)
		r := m.ensureReplica(b, row.ID, v.Tick, value)
		hasReturned := v.Tick > r.tick && v.Returned&^b.returned&bit != 0
		if v.Tick > r.tick {
			b.returned = b.returned&^bit | v.Returned&bit
		}
		if sampled {
			m.views.Add(&r.track, v.Tick, value, hasReturned)
		}
		m.setValue(r, v.Tick, value)
	}
}

// sampleDeparted gives the departed entities of a block what a version that was overtaken says of them.
func (m *Mirror) sampleDeparted(block *receive.Block, v store.Version) {
	for r := range m.departed.all {
		at, found := m.received.Search(store.BlockOf(r.id))
		switch bit := store.BitOf(r.id); {
		case !found || m.received.Blocks[at] != block:
		case v.Present&bit == 0:
			m.views.AddAbsence(&r.track, v.Tick)
		case v.Page != nil && v.Page.Mask&bit != 0:
			m.views.Add(&r.track, v.Tick, v.Page.Value(v.Page.Row(bit)), false)
		}
	}
}

// noteUnsent tells the views of the entities that a version lacks, and of any that it holds back.
func (m *Mirror) noteUnsent(b *replicaBlock, v store.Version) {
	for rest := b.mirrored &^ v.Present; rest != 0; rest &= rest - 1 {
		m.views.AddAbsence(&b.replicas[bits.TrailingZeros64(rest)].track, v.Tick)
	}
	for rest := b.mirrored & v.Present &^ v.Sent; rest != 0; rest &= rest - 1 {
		// The private section has the others that are present but not sent.
		if r := b.replicas[bits.TrailingZeros64(rest)]; !r.private && r.tick < v.Tick {
			m.views.NoteHeldBack()
			return
		}
	}
}

// setValues is a faster setValue for a page whose rows all have replicas. It returns the rows that changed, and those that
// it left for setValue because their tick, shape or length did not allow a plain copy.
func (b *replicaBlock) setValues(p *store.Page, tick int64) (changed, left uint64) {
	rows, all := p.Rows, p.Words
	for i := range rows {
		row := &rows[i]
		r := b.replicas[row.ID%store.BlockSize]
		words, current := all[row.From:row.To], r.value.Words
		if tick <= r.tick || r.value.Shape != row.Shape || len(current) != len(words) {
			left |= store.BitOf(row.ID)
			continue
		}
		var differences uint64
		for j, word := range words {
			differences, current[j] = differences|(current[j]^word), word
		}
		r.tick = tick
		changed |= uint64(bitset.OneIf(differences != 0)) << (row.ID % store.BlockSize)
	}
	return changed, left
}

// setValue gives r a value, unless it has a newer one.
func (m *Mirror) setValue(r *replica, tick int64, value state.Value) {
	if tick <= r.tick {
		return
	}
	r.tick = tick
	if r.value.Shape != value.Shape || !slices.Equal(r.value.Words, value.Words) {
		r.value.CopyFrom(value)
		m.markDirty(r)
	}
}

func (m *Mirror) markDirty(r *replica) {
	if !r.dirty {
		r.dirty, m.dirty = true, append(m.dirty, r)
	}
}
