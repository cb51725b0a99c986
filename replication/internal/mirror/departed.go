package mirror

import (
	"maps"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// The systems must find the world as the newest snapshot has it, but the screen shows an earlier time. An entity or a
// viewed component that the newest snapshot lacks may still have to be drawn. It has departed: [Mirror.Apply] hides it
// from the systems, and [Mirror.ShowDeparted] brings it back for the screen.

const (
	// maxDepartedBytes bounds the departed entities. Beyond it, an entity that departs is removed at once.
	maxDepartedBytes = 64 << 20
	// departedOverhead is a rough size for a replica and its track, which is counted beside the size of its value.
	departedOverhead = 512
)

// departures is what is still drawn, though the newest snapshot lacks it.
type departures struct {
	// enabled is whether anything draws. Until then, nothing is kept.
	enabled bool
	hidden  bool
	stash   stash

	// entities are in the order that they departed. One that has come back leaves a nil until the end of the frame.
	entities []*replica
	byID     map[ecs.NetID]*replica
	bytes    int

	// hiddenViews are those of departed components.
	hiddenViews []stashed
	// standIns are the components that have been put back beside those views.
	standIns []standIn
}

type standIn struct {
	entity    arche.Entity
	component *state.Component
}

func (r *replica) departedBytes() int { return departedOverhead + r.own.Bytes() }

// depart keeps the entity of a replica that has gone from its block, if it is still to be drawn. It reports whether it has.
func (m *Mirror) depart(r *replica) bool {
	d := &m.departed
	if !d.enabled || !r.track.HasMoreToShow(m.views.ViewTick()) || !m.world.Directory.Alive(r.entity) || d.bytes > maxDepartedBytes {
		return false
	}
	r.departedIndex = len(d.entities)
	d.entities, d.byID[r.id] = append(d.entities, r), r
	d.bytes += r.departedBytes()
	m.hideEntity(r)
	return true
}

// takeDeparted returns the replica of a departed entity that has come back into sight, or nil.
func (m *Mirror) takeDeparted(id ecs.NetID) *replica {
	d := &m.departed
	r := d.byID[id]
	if r == nil || !m.world.Alive(r.entity) {
		return nil
	}
	m.showEntity(r)
	m.unlist(r)
	return r
}

func (m *Mirror) unlist(r *replica) {
	d := &m.departed
	d.entities[r.departedIndex] = nil
	d.bytes -= r.departedBytes()
	if d.byID[r.id] == r {
		delete(d.byID, r.id)
	}
}

// refit gives back the memory of a crowd that has left at once.
func (d *departures) refit() {
	room := cap(d.entities)
	d.entities, d.hiddenViews, d.standIns = store.Refit(d.entities, 0), store.Refit(d.hiddenViews, 0), store.Refit(d.standIns, 0)
	if cap(d.entities) < room {
		// A map never gives memory back, and neither does its clone.
		d.byID = maps.Collect(maps.All(d.byID))
	}
	d.stash.refit()
}

// all walks the departed entities.
func (d *departures) all(yield func(*replica) bool) {
	for _, r := range d.entities {
		if r != nil && !yield(r) {
			return
		}
	}
}

// hideEntity leaves a departed entity nothing that a query could match but the marker Removed.
func (m *Mirror) hideEntity(r *replica) {
	r.stashed = stashed{}
	if w := m.world; w.Alive(r.entity) {
		r.stashed = m.departed.stash.take(r.entity, w.Mask(r.entity))
		w.Add(r.entity, w.IDs.Removed)
	}
}

func (m *Mirror) showEntity(r *replica) {
	if w := m.world; w.Alive(r.entity) {
		w.Toggle(r.entity, w.IDs.Removed, false)
		m.departed.stash.putBack(r.stashed)
	}
}

// hideDeparted starts the part of a frame in which systems run.
func (m *Mirror) hideDeparted() {
	d := &m.departed
	m.dropStandIns(func(standIn) bool { return true })
	if d.enabled && !d.hidden {
		d.hidden = true
		for r := range d.all {
			m.hideEntity(r)
		}
	}
}

// hideDepartedViews takes away each watched entity's views whose components have gone.
func (m *Mirror) hideDepartedViews() {
	d := &m.departed
	if !d.enabled {
		return
	}
	for e, c := range m.world.OrphanViews() {
		if m.isWatched(e) {
			d.hiddenViews = append(d.hiddenViews, d.stash.take(e, arche.All(c.ViewID)))
		}
	}
}

// isWatched reports whether e came from the server and is not predicted. A departed entity counts.
func (m *Mirror) isWatched(e arche.Entity) bool {
	r := m.findDrawn(m.world.Directory.ID(e))
	return r != nil && !r.isPredicted() && m.world.Directory.Alive(e)
}

// ShowDeparted starts the part of a frame that is drawn. From its first call, an entity or a viewed component that the
// server no longer sends is kept until the view time has passed its end, and is in the world between this and the next Apply.
func (m *Mirror) ShowDeparted() {
	d := &m.departed
	d.enabled = m.hasViews()
	if !d.hidden {
		return
	}
	d.hidden = false
	for r := range d.all {
		m.showEntity(r)
	}
	for _, view := range d.hiddenViews {
		d.stash.putBack(view)
	}
	d.hiddenViews = d.hiddenViews[:0]
	d.stash.empty()
	m.updateStandIns()
}

// updateStandIns gives every view of a watched entity its component, and takes away those whose views have gone.
func (m *Mirror) updateStandIns() {
	w, d := m.world, &m.departed
	if w.IsLocked() || d.hidden {
		return
	}
	m.dropStandIns(func(s standIn) bool { return !w.Has(s.entity, s.component.ViewID) })
	for e, c := range w.OrphanViews() {
		if m.isWatched(e) {
			w.Add(e, c.ID)
			w.CopyFromView(e, c)
			d.standIns = append(d.standIns, standIn{e, c})
		}
	}
}

// dropStandIns removes the stand-ins for which isDone is true, and forgets those of dead entities without asking it.
func (m *Mirror) dropStandIns(isDone func(standIn) bool) {
	w, d := m.world, &m.departed
	d.standIns = slices.DeleteFunc(d.standIns, func(s standIn) bool {
		if w.Alive(s.entity) && !isDone(s) {
			return false
		}
		if w.Alive(s.entity) {
			w.Toggle(s.entity, s.component.ID, false)
		}
		return true
	})
}

// RemoveDeparted removes the departed entities whose end the view time has reached. Call it after ShowDeparted.
func (m *Mirror) RemoveDeparted() { m.removeDeparted(m.views.ViewTick()) }

func (m *Mirror) removeDeparted(viewTick float64) {
	d := &m.departed
	// A child goes with its parent, which may come after it in the list.
	for mayOrphan := true; mayOrphan; {
		mayOrphan = false
		for r := range d.all {
			if !m.world.Alive(r.entity) || !r.track.HasMoreToShow(viewTick) || m.hasLostParent(r) {
				m.roster.Remove(r.entity)
				m.unlist(r)
				m.replicas.Put(r)
				mayOrphan = m.world.Family.IsUsed()
			}
		}
	}
	d.entities = slices.DeleteFunc(d.entities, func(r *replica) bool { return r == nil })
	for i, r := range d.entities {
		r.departedIndex = i
	}
}

// findDrawn returns the replica of an entity that the server sends or that has departed, or nil.
func (m *Mirror) findDrawn(id ecs.NetID) *replica {
	if r := m.findReplica(id); r != nil {
		return r
	}
	return m.departed.byID[id]
}

// Entity returns the entity with this ID, even one that has departed and is still drawn, or zero.
func (m *Mirror) Entity(id ecs.NetID) arche.Entity {
	if r := m.departed.byID[id]; r != nil && !m.departed.hidden && m.world.Alive(r.entity) {
		return r.entity
	}
	return m.world.Directory.Entity(id)
}

// HasViews is false while a watched entity is in the world but not yet drawn, because the view time has not reached its
// first snapshot. It is true for any other ID.
func (m *Mirror) HasViews(id ecs.NetID) bool {
	r := m.findDrawn(id)
	return r == nil || r.isPredicted() || !m.departed.enabled || !r.track.IsWaiting()
}

// HasReached reports whether a watched entity is drawn as it was at tick or later, given the view time.
// It goes by the view time alone if this client lacks the entity. It does not wait for the views of an entity that was
// out of sight just after tick.
func (m *Mirror) HasReached(id ecs.NetID, tick, viewTick float64) bool {
	r := m.findDrawn(id)
	if r == nil || r.isPredicted() {
		return tick <= viewTick
	}
	return tick <= viewTick-r.delay() && (m.HasViews(id) || m.views.ReturnsAfter(&r.track, int64(tick)))
}
