// Package mirror applies what a client has received to its world.
//
// Each of the server's entities has a replica, in replica.go and replica_block.go. [Mirror.Apply] first gives the replicas
// their new values, in update.go, and then creates, changes and removes the world's entities to match, in world.go.
// The [Roster] tells the game which entities appear and disappear.
//
// An entity that the client does not predict is watched. views.go gives its values to the tracks of package view, which set
// its views, and undo.go takes back what the game writes to it. Both leave an entity that stands still to a guard, in
// guard.go. What is still drawn after the server has stopped sending it is in departed.go.
package mirror

import (
	"math"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/receive"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/replication/internal/view"
)

// Predicted is an entity that this client predicts, as the server had it.
type Predicted struct {
	ID     ecs.NetID
	Entity arche.Entity
	Value  state.Value
	// WasWatched is true if the client had it before this snapshot, without predicting it.
	WasWatched bool
}

// Snapshot is what the predictor reconciles with: the newest private section, which has the exact state of what this
// client predicts, and the events that have come. It is valid until the next packet is received.
type Snapshot struct {
	Tick      int64
	Note      []byte
	Predicted []Predicted
	// ResourceLag is how many ticks older a replicated resource is, while a large change to it is on its way.
	ResourceLag int64
	// Events are those not seen before, up to EventLag ticks before Tick. Those of later ticks are still on their way.
	Events   codec.Events
	EventLag int64
	// MissedEvents counts those that have turned out to be lost since the last snapshot.
	MissedEvents int64
	// Handovers are repeated in each snapshot until the client has acknowledged one.
	Handovers []codec.Handover
}

// Mirror keeps a client's world equal to what its [receive.Receiver] has decoded. It leaves predicted state alone.
type Mirror struct {
	// Match returns the predicted spawn with this cause, or zero.
	Match func(cause uint32) arche.Entity
	// Recovered counts the entities that the game removed directly, and that were put back.
	Recovered int64

	received *receive.State
	world    *state.World
	roster   *Roster

	key, origin, teleports *state.Component
	// networked is the components that a new entity starts with. It is kept because a slice made for each call would escape
	// to the heap.
	networked []arche.ID

	snapshot Snapshot
	applied  bool
	// firstTick is that of the first snapshot to be applied.
	firstTick      int64
	applies, undos int
	private        []*replica
	// unpacked has the exact words of those that came packed.
	unpacked []uint64
	// dirtyBlocks are those that have dirty entities.
	dirtyBlocks []*replicaBlock
	// pendingRemovals are the replicas that may have gone. removePending checks each.
	pendingRemovals []*replica
	replicas        store.Pool[replica]
	// usualWords is the size of the newest replica's value, up to 16 words. New replicas get that much room.
	usualWords int
	// entitySetChanged is true when entities have come, gone or become predicted, so that references may resolve differently.
	entitySetChanged      bool
	views                 view.Interpolator
	departed              departures
	valueGuard, viewGuard *guard
	// blocks has the replicas of each of the receiver's blocks, by its slot. It may have nil for one with none.
	blocks      []*replicaBlock
	spareBlocks store.Pool[replicaBlock]
	spareArrays store.Pool[[store.BlockSize]*replica]

	batch storeBatch
	// children is scratch.
	children []arche.Entity
}

// New returns the mirror of a receiver.
func New(receiver *receive.Receiver, roster *Roster) *Mirror {
	received := receive.StateOf(receiver)
	w := received.World
	m := &Mirror{
		received: received, views: view.NewInterpolator(w), world: w, roster: roster, networked: []arche.ID{w.IDs.Networked},
		key: state.ComponentOf[ecs.Key](w), origin: state.ComponentOf[ecs.Origin](w), teleports: state.ComponentOf[ecs.Teleports](w),
	}
	m.departed = departures{stash: stash{world: w}, byID: map[ecs.NetID]*replica{}}
	m.replicas.Prepare = m.prepareReplica
	m.spareArrays.Batch = 128
	m.spareArrays.Reserve(16)
	m.valueGuard, m.viewGuard = newValueGuard(w), newViewGuard(w)
	return m
}

// Apply brings the world up to date. It returns whether anything had come, and the snapshot to reconcile against, if there is a new one.
func (m *Mirror) Apply() (changed bool, snapshot *Snapshot) {
	m.hideDeparted()
	defer m.hideDepartedViews()
	s := m.received
	if len(s.Arrived) == 0 {
		return false, nil
	}
	m.world.Directory.ExpireKeys()
	if newest := s.Private.Newest(); newest.Serial != 0 && (!m.applied || newest.Tick > m.snapshot.Tick) {
		if !m.applied {
			m.applied, m.firstTick = true, newest.Tick
		}
		m.views.NoteSnapshot(newest.Tick)
		snapshot = m.applyPrivate(newest.Converted())
	}
	for i := range s.Arrived {
		if a := &s.Arrived[i]; !a.IsPrivate {
			m.applyBlock(a.Block, a.Converted())
		}
	}
	s.ClearArrived()

	// Every entity exists before any value is stored, so that references between new ones resolve.
	m.storeDirty()
	m.removePending()
	if m.entitySetChanged {
		m.resolveReferences()
	}
	s.ForgetEmptyBlocks(m.keepsBlock)
	m.applies++
	if m.applies%store.ReplenishEvery == 0 {
		m.replenish()
	}
	return true, snapshot
}

// replenish fits the client's memory to what it has needed lately.
func (m *Mirror) replenish() {
	m.received.Replenish()
	m.replicas.Replenish()
	m.spareBlocks.Replenish()
	m.spareArrays.Replenish()
	m.views.Replenish()
	m.departed.refit()
	m.growSlots()
	m.pendingRemovals = store.Refit(m.pendingRemovals, m.replicas.Size())
	m.dirtyBlocks = store.Refit(m.dirtyBlocks, m.spareBlocks.Size())
	m.private = store.Refit(m.private, 0)
}

// Absent reports whether a snapshot from tick or later has said that this client does not see the entity.
func (m *Mirror) Absent(id ecs.NetID, tick int64) bool {
	at, found := m.received.Search(store.BlockOf(id))
	if !found {
		return false
	}
	b := m.received.Blocks[at]
	return b.KnownAt() >= tick && b.Versions.Newest().Present&store.BitOf(id) == 0
}

// Clear takes the server's entities out of the world. Level entities stay, as the game's own again.
func (m *Mirror) Clear() {
	if m.departed.enabled {
		m.ShowDeparted()
		m.removeDeparted(math.Inf(1))
	}
	for b := range m.allBlocks {
		for r := range b.each(b.mirrored) {
			if !r.adopted {
				m.roster.Remove(r.entity)
			} else {
				m.giveBack(r)
			}
			m.forget(r)
			m.replicas.Put(r)
		}
	}
	m.private = m.private[:0]
}

// Latest returns the newest value that the server has sent of an entity, or the zero value. It is valid until the next Apply.
func (m *Mirror) Latest(id ecs.NetID) state.Value {
	if r := m.findDrawn(id); r != nil {
		return r.value()
	}
	return state.Value{}
}

// SentAt returns the tick of the newest value that the server has sent of an entity, or -1.
func (m *Mirror) SentAt(id ecs.NetID) int64 {
	if r := m.findDrawn(id); r != nil {
		return r.sentAt()
	}
	return -1
}
