package ecs

import (
	"cmp"
	"slices"

	arche "github.com/mlange-42/arche/ecs"
)

// Ordered lists entities in the same order on every side. arche's own order differs between the server and a client,
// and after a rollback. The zero value is ready; keep one in your system, so that it reuses its memory.
type Ordered struct {
	ranked   []rankedEntity
	entities []arche.Entity
}

type rankedEntity struct {
	rank   uint64
	entity arche.Entity
}

// Entities returns the filter's matches: those with a [Key] by key, then networked ones by [NetID], then the rest.
// The world is unlocked while you walk them. The slice is valid until the next call.
func (o *Ordered) Entities(w *arche.World, filter arche.Filter) []arche.Entity {
	networked, keyed := arche.ComponentID[Networked](w), arche.ComponentID[Key](w)
	o.ranked = o.ranked[:0]
	for query := w.Query(filter); query.Next(); {
		e := query.Entity()
		rank := 1<<63 | uint64(e.ID())
		if key := (*Key)(query.Get(keyed)); key != nil {
			rank = uint64(key.Value)
		} else if n := (*Networked)(query.Get(networked)); n != nil && n.ID != 0 {
			rank = 1<<32 + uint64(n.ID)
		}
		o.ranked = append(o.ranked, rankedEntity{rank, e})
	}
	slices.SortFunc(o.ranked, func(a, b rankedEntity) int { return cmp.Compare(a.rank, b.rank) })
	o.entities = o.entities[:0]
	for _, r := range o.ranked {
		o.entities = append(o.entities, r.entity)
	}
	return o.entities
}
