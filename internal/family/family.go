// Package family walks the relations that a game has marked as those of a child to its parent.
package family

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/pin"
)

// MaxDepth is the most ancestors that count. It also ends a walk round a cycle.
const MaxDepth = 256

// Tree is the parents and children of one world. An entity has at most one parent, since arche gives it one relation.
type Tree struct {
	world     *arche.World
	relations []relation
	ancestors []arche.Entity

	// These are kept here so that a query does not allocate.
	withRelation arche.Mask
	withTarget   arche.RelationFilter
}

type relation struct {
	id   arche.ID
	name string
}

// New returns the tree of a world in which these components are marked.
func New(w *arche.World, marked []*mark.Type) *Tree {
	t := &Tree{world: w}
	for _, c := range marked {
		if c.IsParent {
			t.relations = append(t.relations, relation{arche.TypeID(w, c.Type), c.Name})
		}
	}
	return t
}

// IsUsed reports whether the game has such a relation.
func (t *Tree) IsUsed() bool { return len(t.relations) > 0 }

// Has reports whether a component is one of the relations.
func (t *Tree) Has(id arche.ID) bool {
	return slices.ContainsFunc(t.relations, func(r relation) bool { return r.id == id })
}

// relationOf returns the relation that the living entity e has, or nil.
func (t *Tree) relationOf(e arche.Entity) *relation {
	for i := range t.relations {
		if t.world.HasUnchecked(e, t.relations[i].id) {
			return &t.relations[i]
		}
	}
	return nil
}

// Parent returns the parent of the living entity e, which may be dead, or zero if it has none.
func (t *Tree) Parent(e arche.Entity) arche.Entity {
	if r := t.relationOf(e); r != nil {
		return t.world.Relations().GetUnchecked(e, r.id)
	}
	return arche.Entity{}
}

// Ancestors returns the living ancestors of the living entity e, nearest first. The slice is valid until the next call.
func (t *Tree) Ancestors(e arche.Entity) []arche.Entity {
	t.ancestors = t.ancestors[:0]
	for e = t.Parent(e); t.world.Alive(e) && len(t.ancestors) < MaxDepth; e = t.Parent(e) {
		t.ancestors = append(t.ancestors, e)
	}
	return t.ancestors
}

// Root returns the furthest ancestor of the living entity e, or else e.
func (t *Tree) Root(e arche.Entity) arche.Entity {
	if ancestors := t.Ancestors(e); len(ancestors) > 0 {
		return ancestors[len(ancestors)-1]
	}
	return e
}

// AppendChildren appends the children of e.
func (t *Tree) AppendChildren(children []arche.Entity, e arche.Entity) []arche.Entity {
	for _, r := range t.relations {
		t.withRelation = arche.All(r.id)
		t.withTarget = arche.NewRelationFilter(&t.withRelation, e)
		for query := t.world.Query(&t.withTarget); query.Next(); {
			children = append(children, query.Entity())
		}
	}
	return children
}

// AppendAllChildren appends each entity that has a parent, living or not.
func (t *Tree) AppendAllChildren(children []arche.Entity) []arche.Entity {
	for _, r := range t.relations {
		t.withRelation = arche.All(r.id)
		for query := t.world.Query(&t.withRelation); query.Next(); {
			if !query.Relation(r.id).IsZero() {
				children = append(children, query.Entity())
			}
		}
	}
	return children
}

// CutExcess takes the living entity e from its parent if it is its own ancestor. If it has over [MaxDepth] ancestors, it takes
// the last of those from its parent. It returns the relation's name if it did either.
func (t *Tree) CutExcess(e arche.Entity) (name string) {
	ancestors := t.Ancestors(e)
	if !slices.Contains(ancestors, e) {
		if len(ancestors) < MaxDepth || !t.world.Alive(t.Parent(ancestors[MaxDepth-1])) {
			return ""
		}
		e = ancestors[MaxDepth-1]
	}
	r := t.relationOf(e)
	defer pin.Before(t.world, e).Release()
	t.world.Relations().Set(e, r.id, arche.Entity{})
	return r.name
}
