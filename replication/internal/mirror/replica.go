package mirror

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/replication/internal/view"
)

// replica is a client's copy of one of the server's entities.
type replica struct {
	id     ecs.NetID
	entity arche.Entity
	// block is nil while it has departed.
	block *replicaBlock
	// own is the newest value that the server has sent, at ownTick, unless the replica is current in its block.
	own     state.Value
	ownTick int64
	// private is true if the newest private section had it.
	private bool
	// adopted is true for a level entity that the game made itself, and that was matched to the server's by its key.
	adopted bool
	// track is empty while the replica shares that of its block.
	track view.Track
	// valueRow and viewRow are its places in the two guards.
	valueRow, viewRow guardedRow
	// While it has departed, departedIndex is its place in that list, and stashed has its components when they are hidden.
	departedIndex int
	stashed       stashed
}

// bit is the replica's in the sets of its block.
func (r *replica) bit() uint64 { return store.BitOf(r.id) }

func (r *replica) isCurrent() bool   { return r.block != nil && r.block.current&r.bit() != 0 }
func (r *replica) isPredicted() bool { return r.block != nil && r.block.predicted&r.bit() != 0 }

// value returns the newest that the server has sent. It is valid until the next [Mirror.Apply].
func (r *replica) value() state.Value {
	if r.isCurrent() {
		return r.block.page.ValueOf(r.bit())
	}
	return r.own
}

// sentAt is the newest tick at which the server is known to have had the replica's value, or -1 if it has none yet.
func (r *replica) sentAt() int64 {
	if r.isCurrent() {
		return r.block.tick
	}
	return r.ownTick
}

// findReplica returns the replica of an entity, or nil.
func (m *Mirror) findReplica(id ecs.NetID) *replica {
	at, found := m.received.Search(store.BlockOf(id))
	if !found {
		return nil
	}
	return m.replicasOf(m.received.Blocks[at]).find(id)
}

// ensureReplica returns the replica of an entity, and makes one if there is none. A new replica is bound to the level entity
// with its key, or to the predicted spawn with its cause, or else to a new entity.
func (m *Mirror) ensureReplica(b *replicaBlock, id ecs.NetID, tick int64, value state.Value) *replica {
	if r := b.find(id); r != nil {
		return r
	}
	if r := m.takeDeparted(id); r != nil {
		m.enter(b, r)
		m.world.Directory.Bind(id, r.entity)
		m.markDirty(b, r.bit())
		return r
	}
	m.usualWords = min(len(value.Words), 16)
	w, r := m.world, m.replicas.Take()
	r.track.Clear()
	*r = replica{id: id, ownTick: -1, own: state.Value{Words: r.own.Words}, track: r.track}
	m.enter(b, r)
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
			m.views.NotePredicted(&r.track, w.TeleportsOf(r.entity))
		}
	}
	if r.entity.IsZero() {
		m.create(r)
	}
	w.Directory.Bind(id, r.entity)
	return r
}

// prepareReplica gives a new replica room for a value of the usual size, so that leaving sight does not allocate.
func (m *Mirror) prepareReplica(r *replica) { r.own.Words = make([]uint64, 0, m.usualWords) }
