package replication

import (
	"iter"
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// replica is a client's copy of one of the server's entities.
type replica struct {
	id     ecs.NetID
	entity arche.Entity
	// value is the newest that the server has sent, at tick.
	value state.Value
	tick  int64
	// private and predicted say how the newest private section had it.
	private, predicted bool
	// adopted entities are the game's own, bound by key.
	adopted bool
	dirty   bool
	track   track
}

// Predicted is an entity that this client predicts, as the server had it.
type Predicted struct {
	ID     ecs.NetID
	Entity arche.Entity
	Value  state.Value
	// WasWatched is true if the client had it before this snapshot, without predicting it.
	WasWatched bool
}

// Snapshot is the newest whole private section. It is valid until the next packet is received.
type Snapshot struct {
	Tick      int64
	Note      []byte
	Predicted []Predicted
	// Events are those not seen before.
	Events Events
	// Handovers repeat until the server knows that they have come.
	Handovers []Handover
}

// Mirror keeps a client's world equal to what its [Receiver] has decoded. It leaves predicted state alone.
type Mirror struct {
	// Match returns the predicted spawn with this cause, or zero.
	Match func(cause uint32) arche.Entity
	// Recovered counts the entities that the game removed directly, and that were put back.
	Recovered int64

	receiver *Receiver
	world    *state.World
	roster   *Roster

	key, origin *state.Component
	// networked is what a new entity starts with. arche would move a list made for the call to the heap.
	networked []arche.ID

	snapshot       Snapshot
	applied        bool
	applies        int
	private, dirty []*replica
	doomed         []*replica
	replicas       pool[replica]
	// usualWords is the size of the newest replica, within reason.
	usualWords int
	// cast is true when entities have come or gone, so that references may resolve differently.
	cast  bool
	words []uint64

	// These are one batch of storeDirty's.
	storing [blockSize]arche.Entity
	values  [blockSize]state.Value
}

// NewMirror returns the mirror of a receiver.
func NewMirror(receiver *Receiver, roster *Roster) *Mirror {
	w := receiver.world
	m := &Mirror{
		receiver: receiver, world: w, roster: roster, networked: []arche.ID{w.IDs.Networked},
		key: state.ComponentOf[ecs.Key](w), origin: state.ComponentOf[ecs.Origin](w),
	}
	m.replicas.prepare, m.replicas.batch = m.prepareReplicas, 1024
	return m
}

// Apply brings the world up to date. It returns whether anything had come, and the snapshot to reconcile against, if there is a new one.
func (m *Mirror) Apply() (changed bool, snapshot *Snapshot) {
	c := m.receiver
	if len(c.arrived) == 0 {
		return false, nil
	}
	m.world.Directory.ExpireKeys()
	if newest := c.private.newest(); newest.serial != 0 && (!m.applied || newest.tick > m.snapshot.Tick) {
		m.applied, snapshot = true, m.takePrivate(*newest)
	}
	for i := range c.arrived {
		if a := &c.arrived[i]; !a.isPrivate {
			m.takeBlock(a.block, a.version)
		}
		c.arrived[i].page.release()
	}
	c.arrived = c.arrived[:0]

	// Every entity exists before any value is stored, so that references between new ones resolve.
	m.storeDirty()
	m.removeDoomed()
	if m.cast {
		m.resolveReferences()
	}
	c.forgetEmptyBlocks()
	if m.applies++; m.applies%settleEvery == 0 {
		m.replicas.settle()
		c.spareBlocks.settle()
		c.pool.settle(true)
	}
	return true, snapshot
}

func (m *Mirror) takePrivate(v version) *Snapshot {
	c, s := m.receiver, &m.snapshot
	s.Tick, s.Note, s.Handovers, s.Predicted = v.tick, c.note, c.handovers, s.Predicted[:0]
	s.Events, c.events = c.events, s.Events[:0]
	for _, r := range m.private {
		if now := v.page.find(r.id); now == nil || now.predicted != r.predicted {
			r.private, r.predicted = false, false
			m.touch(r)
			m.doomed = append(m.doomed, r)
		}
	}
	m.private = m.private[:0]
	for i := range v.page.rows {
		row := &v.page.rows[i]
		value := v.page.value(row)
		r := m.replica(c.block(blockOf(row.id)), row.id, value)
		wasWatched := r.tick >= 0 && !r.predicted
		r.private, r.predicted = true, row.predicted
		if !r.predicted && len(m.world.Viewed) > 0 {
			m.sample(r, v.tick, value)
		}
		m.take(r, v.tick, value)
		m.private = append(m.private, r)
		if r.predicted {
			m.revive(r)
			r.track.clear()
			s.Predicted = append(s.Predicted, Predicted{r.id, r.entity, value, wasWatched})
		}
	}
	return s
}

// replica returns the copy of an entity. A new one takes a level entity with its key, a predicted spawn with its cause, or a new entity.
func (m *Mirror) replica(b *heldBlock, id ecs.NetID, value state.Value) *replica {
	if r := b.replicas[id%blockSize]; r != nil {
		return r
	}
	m.usualWords = min(len(value.Words), 16)
	w, r := m.world, m.replicas.take()
	r.track.clear()
	*r = replica{id: id, tick: -1, value: state.Value{Words: r.value.Words}, track: r.track}
	b.replicas[id%blockSize], m.cast = r, true
	b.mirrored |= bitOf(id)
	if piece, found := value.Piece(m.key); found {
		if e := w.Directory.Keyed(uint32(piece.Fixed[0])); !e.IsZero() && !w.Has(e, w.IDs.Networked) {
			r.entity, r.adopted = e, true
			w.Add(e, w.IDs.Networked)
			m.roster.Add(e)
		}
	} else if piece, found := value.Piece(m.origin); found && m.Match != nil {
		r.entity = m.Match(uint32(piece.Fixed[0]))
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
	m.dirty = slices.Grow(m.dirty, m.replicas.made+len(fresh)-len(m.dirty))
	m.doomed = slices.Grow(m.doomed, m.replicas.made+len(fresh))
}

func (m *Mirror) create(r *replica) {
	r.entity, m.cast = m.world.NewEntity(m.networked...), true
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

// storeDirty puts the values of the watched replicas that were touched in the world.
func (m *Mirror) storeDirty() {
	for dirty := m.dirty; len(dirty) > 0; {
		n := 0
		for ; len(dirty) > 0 && n < blockSize; dirty = dirty[1:] {
			r := dirty[0]
			if r.dirty = false; !r.predicted {
				m.dirty[n], m.storing[n], m.values[n] = r, r.entity, r.value
				n++
			}
		}
		for at := 0; at < n; at++ {
			if stored := m.world.Everything.StoreLeading(m.storing[at:n], m.values[at:n]); stored > 0 {
				at += stored - 1
			} else if r := m.dirty[at]; m.bringBack(r) {
				m.world.Everything.Store(r.entity, r.value)
			}
		}
	}
	m.dirty = m.dirty[:0]
}

// bringBack readies an entity for its value if it is dead or hidden, and reports whether it should have it.
func (m *Mirror) bringBack(r *replica) bool {
	w := m.world
	if m.revive(r); w.HasUnchecked(r.entity, w.IDs.Removed) {
		// Its removal was predicted, and it is predicted no more. It stays hidden until its block says which way it went.
		if !r.private && r.tick < m.snapshot.Tick {
			return false
		}
		w.Remove(r.entity, w.IDs.Removed)
	}
	return true
}

// removeDoomed removes the entities that neither the private section nor their block has any more.
func (m *Mirror) removeDoomed() {
	for _, r := range m.doomed {
		b := m.receiver.block(blockOf(r.id))
		newest := b.versions.newest()
		if b.replicas[r.id%blockSize] == r && !r.private && newest.tick >= r.tick && newest.present&bitOf(r.id) == 0 {
			m.roster.Remove(r.entity)
			m.forget(b, r)
		}
	}
	m.doomed = m.doomed[:0]
}

func (m *Mirror) forget(b *heldBlock, r *replica) {
	m.world.Directory.Forget(r.id)
	b.replicas[r.id%blockSize], m.cast = nil, true
	b.mirrored, b.returned = b.mirrored&^bitOf(r.id), b.returned&^bitOf(r.id)
	m.replicas.put(r)
}

func (m *Mirror) resolveReferences() {
	m.cast = false
	m.world.Directory.ExpireKeys()
	for r := range m.watched() {
		if r.value.Shape.HasRefs {
			m.touch(r)
		}
	}
	m.storeDirty()
}

func (m *Mirror) watched() iter.Seq[*replica] {
	return func(yield func(*replica) bool) {
		for _, b := range m.receiver.blocks {
			for rest := b.mirrored; rest != 0; rest &= rest - 1 {
				if r := b.replicas[bits.TrailingZeros64(rest)]; !r.predicted && !yield(r) {
					return
				}
			}
		}
	}
}

// Undo puts the server's values back on every watched entity, whatever has written to them.
func (m *Mirror) Undo() {
	for r := range m.watched() {
		m.touch(r)
	}
	if m.storeDirty(); m.cast {
		m.resolveReferences()
	}
}

// Absent reports whether a snapshot from tick or later has said that this client does not see the entity.
func (m *Mirror) Absent(id ecs.NetID, tick int64) bool {
	at, found := m.receiver.search(blockOf(id))
	if !found {
		return false
	}
	newest := m.receiver.blocks[at].versions.newest()
	return newest.tick >= tick && newest.present&bitOf(id) == 0
}

// Clear takes the server's entities out of the world. Level entities stay, as the game's own again.
func (m *Mirror) Clear() {
	w := m.world
	for _, b := range m.receiver.blocks {
		for rest := b.mirrored; rest != 0; rest &= rest - 1 {
			r := b.replicas[bits.TrailingZeros64(rest)]
			if !r.adopted {
				m.roster.Remove(r.entity)
			} else if m.roster.Retire(r.entity); w.Alive(r.entity) {
				if w.HasUnchecked(r.entity, w.IDs.Removed) {
					w.Remove(r.entity, w.IDs.Removed)
					w.Everything.Store(r.entity, r.value)
				}
				for _, id := range [...]arche.ID{w.IDs.Networked, w.IDs.Owner, w.IDs.Mine, w.IDs.Simulated} {
					w.Toggle(r.entity, id, false)
				}
			}
			m.forget(b, r)
		}
	}
	m.private = m.private[:0]
}

// Latest returns the newest value that the server has sent of an entity, or the zero value.
func (m *Mirror) Latest(id ecs.NetID) state.Value {
	if at, found := m.receiver.search(blockOf(id)); found {
		if r := m.receiver.blocks[at].replicas[id%blockSize]; r != nil {
			return r.value
		}
	}
	return state.Value{}
}

// SentAt returns the tick of the newest value that the server has sent of an entity, or -1.
func (m *Mirror) SentAt(id ecs.NetID) int64 {
	if at, found := m.receiver.search(blockOf(id)); found {
		if r := m.receiver.blocks[at].replicas[id%blockSize]; r != nil {
			return r.tick
		}
	}
	return -1
}
