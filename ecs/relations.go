package ecs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/family"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/pin"
)

// SetRelation points e's relation T at target at the end of the tick, adding T first if need be.
//
// Internal: games do not need this. Use archenet.SetRelation.
func SetRelation[T any](c *Commands, e, target arche.Entity) error {
	t := reflect.TypeFor[T]()
	if !slices.ContainsFunc(c.marked, func(marked *mark.Type) bool { return marked.Type == t && marked.Relation }) {
		panic(fmt.Sprintf("archenet: %[1]v is not a marked relation: embed ecs.Relation as its first field, and call archenet.Reconcile[%[1]v](game)", t))
	}
	id := arche.ComponentID[T](c.world)
	if err := c.checkRelation(e, id, target); err != nil {
		return fmt.Errorf("archenet: %s of entity %d cannot point at entity %d: %w", t.Name(), c.directory.ID(e), c.directory.ID(target), err)
	}
	c.add(command{kind: changeCommand, entity: e, run: func(e arche.Entity) {
		if target.IsZero() || c.Alive(target) {
			c.dropOtherRelation(e, id)
			Relate[T](c.world, e, target)
		}
	}})
	if c.family.Has(id) {
		c.newParents[e] = target
	}
	return nil
}

func (c *Commands) checkRelation(e arche.Entity, id arche.ID, target arche.Entity) error {
	if !c.Alive(e) || !target.IsZero() && !c.Alive(target) {
		return errors.New("one of them is dead")
	}
	if !c.family.Has(id) {
		return nil
	}
	for depth := 0; c.world.Alive(target); depth++ {
		if target == e {
			return errors.New("that would be a cycle of parents")
		}
		if depth == family.MaxDepth {
			return fmt.Errorf("it would have over %d ancestors", family.MaxDepth)
		}
		parent, isNew := c.newParents[target]
		if !isNew {
			parent = c.family.Parent(target)
		}
		target = parent
	}
	return nil
}

// dropOtherRelation takes from e any relation but this one, since arche allows an entity only one.
func (c *Commands) dropOtherRelation(e arche.Entity, id arche.ID) {
	for _, other := range c.world.Ids(e) {
		if info, _ := arche.ComponentInfo(c.world, other); info.IsRelation && other != id {
			defer pin.Before(c.world, e).Release()
			c.world.Remove(e, other)
			return
		}
	}
}

// removeWithChildren removes e, and all that descends from it.
func (c *Commands) removeWithChildren(e arche.Entity) {
	c.removing = append(c.removing[:0], e)
	for i := 0; i < len(c.removing); i++ {
		next := c.removing[i]
		if i > 0 {
			// A client may only watch the child of what it removes.
			c.Touch(next)
		}
		if !c.controls(next) {
			continue
		}
		parents := len(c.removing)
		c.removing = c.family.AppendChildren(c.removing, next)
		c.authority.Remove(next)
		if c.Alive(next) {
			// Its removal waits for the server, and so does that of its children.
			c.removing = c.removing[:parents]
		}
	}
}
