package mirror

import (
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// stash holds components that have been taken off their entities for a while, and puts them back.
type stash struct {
	world *state.World
	// columns has one for each type that has been met, and known their IDs.
	columns []stashColumn
	known   arche.Mask
	items   []stashedComponent
	// ids is scratch.
	ids []arche.ID
}

// stashColumn has the stashed values of one type, in a Go slice, where the garbage collector sees them.
type stashColumn struct {
	info   arche.CompInfo
	values reflect.Value
	used   int
}

type stashedComponent struct {
	column, row int
	// target is a relation's.
	target arche.Entity
}

// stashed is what one call of take has put away. Its zero value has nothing.
type stashed struct {
	entity   arche.Entity
	from, to int
}

// take moves those of e's components that are in mask into the stash.
func (s *stash) take(e arche.Entity, mask arche.Mask) stashed {
	w, from := s.world, len(s.items)
	if !s.known.Contains(&mask) {
		s.learnTypes(e)
	}
	s.ids = s.ids[:0]
	for i := range s.columns {
		c := &s.columns[i]
		if !mask.Get(c.info.ID) {
			continue
		}
		item := stashedComponent{column: i, row: c.used}
		if c.used == c.values.Len() {
			c.values = reflect.AppendSlice(c.values, reflect.MakeSlice(c.values.Type(), c.used+8, c.used+8))
		}
		c.values.Index(c.used).Set(s.componentOf(e, c))
		c.used++
		if c.info.IsRelation {
			item.target = w.Relations().Get(e, c.info.ID)
		}
		s.items, s.ids = append(s.items, item), append(s.ids, c.info.ID)
	}
	w.Remove(e, s.ids...)
	return stashed{e, from, len(s.items)}
}

func (s *stash) learnTypes(e arche.Entity) {
	for _, id := range s.world.Ids(e) {
		if !s.known.Get(id) {
			s.known.Set(id, true)
			info, _ := arche.ComponentInfo(s.world.World, id)
			s.columns = append(s.columns, stashColumn{info: info, values: reflect.MakeSlice(reflect.SliceOf(info.Type), 0, 0)})
		}
	}
}

func (s *stash) componentOf(e arche.Entity, c *stashColumn) reflect.Value {
	return reflect.NewAt(c.info.Type, s.world.Get(e, c.info.ID)).Elem()
}

// putBack returns the components to their entity, if it is still alive. One that it has gained meanwhile is overwritten.
func (s *stash) putBack(taken stashed) {
	w, e, items := s.world, taken.entity, s.items[taken.from:taken.to]
	if !w.Alive(e) {
		return
	}
	s.ids = s.ids[:0]
	for _, item := range items {
		if id := s.columns[item.column].info.ID; !w.Has(e, id) {
			s.ids = append(s.ids, id)
		}
	}
	w.Add(e, s.ids...)
	for _, item := range items {
		c := &s.columns[item.column]
		s.componentOf(e, c).Set(c.values.Index(item.row))
		if w.Alive(item.target) {
			w.Relations().Set(e, c.info.ID, item.target)
		}
	}
}

// refit gives back memory that is far more than what is stashed now needs.
func (s *stash) refit() {
	room := cap(s.items)
	s.items = store.Refit(s.items, 0)
	for i := 0; cap(s.items) < room && i < len(s.columns); i++ {
		c := &s.columns[i]
		c.values = reflect.AppendSlice(reflect.Zero(c.values.Type()), c.values.Slice(0, c.used))
	}
}

// empty forgets all that has been taken.
func (s *stash) empty() {
	for i := range s.columns {
		c := &s.columns[i]
		for row := range c.used {
			c.values.Index(row).SetZero()
		}
		c.used = 0
	}
	s.items = s.items[:0]
}
