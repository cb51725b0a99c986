package mirror

import (
	"github.com/archenet/archenet/internal/family"
	"github.com/archenet/archenet/internal/state"
)

// A child and its parent may be in different packets. So a child is hidden, like an entity whose removal is predicted,
// while the client lacks its parent.

// parentIn returns the reference to the parent that a value has, or zero.
func (m *Mirror) parentIn(v state.Value) uint64 {
	for piece := range v.Pieces() {
		if piece.IsParent {
			return piece.Fixed[len(piece.Fixed)-1]
		}
	}
	return 0
}

// isOrphan reports whether the client lacks any ancestor of a replica.
func (m *Mirror) isOrphan(r *replica) bool {
	for range family.MaxDepth {
		reference := m.parentIn(r.value())
		if reference == 0 {
			return false
		}
		parent := m.world.Directory.Resolve(reference)
		if parent.IsZero() {
			return true
		}
		r = m.findReplica(m.world.Directory.ID(parent))
		if r == nil {
			// It is a level entity that the server does not send.
			return false
		}
	}
	return false
}

// hasLostParent reports whether a departed child, which is still drawn, has a parent that is not.
func (m *Mirror) hasLostParent(r *replica) bool {
	w := m.world
	return w.Family.IsUsed() && m.parentIn(r.value()) != 0 && !w.Directory.Alive(w.Family.Parent(r.entity))
}

func (m *Mirror) hideOrphan(r *replica) {
	m.world.Everything.Strip(r.entity)
	m.world.Toggle(r.entity, m.world.IDs.Removed, true)
}

// holdBackChildren takes the views from each watched child that has an ancestor whose time to be drawn has not come.
func (m *Mirror) holdBackChildren() {
	w := m.world
	if !w.Family.IsUsed() || w.IsLocked() {
		return
	}
	m.children = w.Family.AppendAllChildren(m.children[:0])
	for _, e := range m.children {
		for _, ancestor := range w.Family.Ancestors(e) {
			if m.HasViews(w.Directory.ID(ancestor)) || !m.isWatched(e) {
				continue
			}
			for _, c := range w.Viewed {
				w.Toggle(e, c.ViewID, false)
			}
		}
	}
}
