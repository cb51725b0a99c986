package state

import (
	"maps"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// memos has the memo of each component in the world that has had a large collection.
type memos struct {
	byOwner map[memoOwner]*ownedMemo
	// context is that of the load or store under way, of this entity's component.
	context   layout.Context
	entity    arche.Entity
	component *Component
	// find is the method value of current, which is kept so that a load does not allocate.
	find func() layout.Memo
}

// memoOwner is a component of the entity at one of arche's indexes. A memo is only a hint, so the next entity at that
// index may take it over.
type memoOwner struct {
	index     uint32
	component *Component
}

type ownedMemo struct {
	entity arche.Entity
	memo   layout.Memo
}

func (m *memos) current() layout.Memo {
	owner := memoOwner{m.entity.ID(), m.component}
	owned := m.byOwner[owner]
	if owned == nil {
		owned = &ownedMemo{memo: layout.Memo{}}
		m.byOwner[owner] = owned
	}
	owned.entity = m.entity
	return owned.memo
}

// tailContext returns the context in which to load or store the tail of e's component.
func (w *World) tailContext(e arche.Entity, c *Component) *layout.Context {
	if !c.Layout.HasLarge() {
		return w.Context
	}
	m := &w.memos
	if m.find == nil {
		m.byOwner, m.find = map[memoOwner]*ownedMemo{}, m.current
	}
	m.context, m.entity, m.component = *w.Context, e, c
	m.context.Memo, m.context.InPlace = m.find, c.Reconciled
	return &m.context
}

// ExpireMemos lets go of what is remembered of the large collections of components that are gone.
func (w *World) ExpireMemos() {
	maps.DeleteFunc(w.memos.byOwner, func(owner memoOwner, owned *ownedMemo) bool {
		return !w.Alive(owned.entity) || !w.HasUnchecked(owned.entity, owner.component.ID)
	})
}
