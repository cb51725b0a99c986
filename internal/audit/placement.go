package audit

import (
	"cmp"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// placement is how one shadow holds a table of the live world.
type placement struct {
	// entities are the table's, in the shadow's order. They are nil until they are needed.
	entities []arche.Entity
	// ids and mask are the table's components, by the shadow's IDs.
	ids  []arche.ID
	mask arche.Mask
	// foundAt is the last of the shadow's scans that found exactly these entities with exactly these components.
	foundAt int64
}

func (s *shadow) placementOf(t *table) *placement {
	p := &t.placements[s.order]
	if p.entities == nil {
		p.entities, p.ids = slices.Clone(t.entities), p.ids[:0]
		if s.order == reverseOrder {
			slices.Reverse(p.entities)
		}
		for _, b := range t.columns {
			p.ids = append(p.ids, s.ids[b.index])
		}
		p.mask = arche.All(p.ids...)
	}
	return p
}

// targetOf returns a table's relation target, or zero if it has none or that is dead.
func (s *shadow) targetOf(t *table) arche.Entity {
	if !s.auditor.live.Alive(t.key.target) {
		return arche.Entity{}
	}
	return t.key.target
}

// findMovedTables scans the shadow's archetypes for the live world's tables. Afterwards [shadow.isMoved] says which
// were not found, and s.misplaced has the entities of the archetypes that matched no table.
func (s *shadow) findMovedTables() {
	s.scans++
	s.misplaced = s.misplaced[:0]
	eachArchetype(s.world.World, &s.query, func(entities []arche.Entity) {
		first := entities[0]
		if s.order == reverseOrder {
			first = entities[len(entities)-1]
		}
		if t := s.auditor.tables.byFirstRow[first]; t != nil && s.isTable(t, entities) {
			t.placements[s.order].foundAt = s.scans
		} else {
			s.misplaced = append(s.misplaced, entities...)
		}
	})
}

// isTable reports whether the archetype that s.query has reached, and which has these entities, is the table t.
func (s *shadow) isTable(t *table, entities []arche.Entity) bool {
	p := s.placementOf(t)
	return p.mask == s.query.Mask() && sameEntities(p.entities, entities) &&
		(t.relation == nil || s.query.Relation(s.ids[t.relation.index]) == s.targetOf(t))
}

func (s *shadow) isMoved(t *table) bool { return t.placements[s.order].foundAt != s.scans }

// placeEntities gives the shadow the live world's entities, with the same handles and components.
// The tables that it had to fill are left as moved, and their values are zero.
func (s *shadow) placeEntities() {
	a := s.auditor
	for _, t := range a.components[len(s.ids):] {
		s.ids = append(s.ids, arche.TypeID(s.world.World, t.reflected))
	}
	s.findMovedTables()
	if a.fullCopies || !s.hasLivePool() || !s.canMoveBack() {
		s.recreateEntities()
		return
	}
	for _, e := range s.misplaced {
		if ids := s.world.Ids(e); len(ids) > 0 {
			s.world.Remove(e, ids...)
		}
	}
	for _, t := range a.tables.all {
		if s.isMoved(t) && len(t.columns) > 0 {
			s.moveBack(t)
		}
	}
}

// hasLivePool reports whether the shadow would hand out the same new handles as the live world.
// In a large world it only knows of the shadow's own spawns and removals, and assumes the rest.
func (s *shadow) hasLivePool() bool {
	const largeWorld = 256
	a := s.auditor
	switch {
	case s.pool == nil:
		return false
	case a.tables.rows >= largeWorld:
		a.reusedCopies = true
		return true
	}
	live := a.entityPool()
	return s.pool.Next == live.Next && sameEntities(s.pool.Entities, live.Entities)
}

// canMoveBack reports whether the misplaced entities are those of the moved tables, and few enough to move one by one.
func (s *shadow) canMoveBack() bool {
	// Moving an entity costs about as much as recreating this many.
	const moveCost = 16
	if len(s.misplaced) > max(moveCost, s.auditor.tables.rows/moveCost) {
		return false
	}
	s.missing = s.missing[:0]
	for _, t := range s.auditor.tables.all {
		if !s.isMoved(t) {
			continue
		}
		if len(t.columns) == 0 {
			// Entities are moved by way of the archetype with no components, which loses that one's order.
			return false
		}
		s.missing = append(s.missing, t.entities...)
	}
	byID := func(a, b arche.Entity) int { return cmp.Compare(a.ID(), b.ID()) }
	slices.SortFunc(s.missing, byID)
	slices.SortFunc(s.misplaced, byID)
	return sameEntities(s.missing, s.misplaced)
}

// moveBack gives a table's entities, which have no components now, the table's components.
func (s *shadow) moveBack(t *table) {
	p, target := s.placementOf(t), s.targetOf(t)
	for _, e := range p.entities {
		s.world.Add(e, p.ids...)
		if !target.IsZero() {
			s.world.Relations().Set(e, s.ids[t.relation.index], target)
		}
	}
}

// recreateEntities empties the shadow, and creates each table's entities in one batch.
func (s *shadow) recreateEntities() {
	a, w := s.auditor, s.world.World
	tables := slices.Clone(a.tables.all)
	if s.order == reverseOrder {
		slices.Reverse(tables)
	}
	s.pool = a.entityPool()
	w.Reset()
	w.LoadEntities(s.poolThatHandsOut(tables))
	for _, t := range tables {
		builder := arche.NewBuilder(w, s.placementOf(t).ids...)
		if t.relation == nil {
			builder.NewBatch(len(t.entities))
		} else {
			builder.WithRelation(s.ids[t.relation.index]).NewBatch(len(t.entities), s.targetOf(t))
		}
	}
	// No table was found by a scan with this number, so they all count as moved.
	s.scans++
}

// poolThatHandsOut returns the live world's pool with no entity alive, and with the handles of the tables' entities at
// the front of its free list, in order. Creating those entities then leaves exactly the live world's pool.
func (s *shadow) poolThatHandsOut(tables []*table) *arche.EntityDump {
	// In arche's pool, the ID of a free entry is the index of the next free entry.
	type poolEntry struct{ id, generation uint32 }
	s.freePool = append(s.freePool[:0], s.pool.Entities...)
	pool := &arche.EntityDump{Entities: s.freePool, Next: s.pool.Next, Available: s.pool.Available}
	for _, t := range slices.Backward(tables) {
		for _, e := range slices.Backward(s.placementOf(t).entities) {
			(*poolEntry)(unsafe.Pointer(&pool.Entities[e.ID()])).id = pool.Next
			pool.Next = e.ID()
			pool.Available++
		}
	}
	return pool
}
