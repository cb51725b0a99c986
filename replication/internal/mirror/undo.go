package mirror

import (
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// touchedTicks is the longest that an entity which the game has touched goes unguarded. A game that writes to one tends to do
// so on every tick, and to store an entity costs far less than to start guarding it.
const touchedTicks = 64

// newValueGuard returns the guard of the marked components.
func newValueGuard(w *state.World) *guard {
	g := newGuard(w, func(r *replica) *guardedRow { return &r.valueRow }, (*replica).noteTouched)
	for _, c := range w.Components {
		if c.Resource {
			continue
		}
		hasTail := c.Layout.HasTail()
		// A reference in a slice has to be resolved on every tick, and a large array is not worth a copy.
		g.cover(c.ID, !hasTail || c.Layout.HasPlainTail() && !c.Layout.HasRefs() && c.Type.Type.Size() <= mostOutsideBytes)
		if hasTail {
			g.withTails = append(g.withTails, c)
		}
	}
	return g
}

// Undo puts the server's values back on every watched entity, whatever has written to them.
// It stores those that the server is changing, and of the rest only those that the guard has found touched.
func (m *Mirror) Undo() {
	m.valueGuard.check()
	for b := range m.allBlocks {
		m.markDirty(b, b.watched()&^b.guarded)
	}
	m.storeDirty()
	if m.entitySetChanged {
		m.resolveReferences()
	}
	m.guardUnchanged()
}

// guardUnchanged starts to guard the watched entities that neither the server nor the game is changing.
func (m *Mirror) guardUnchanged() {
	m.undos++
	turn := m.undos
	for b := range m.allBlocks {
		// The blocks take turns to try their touched entities again.
		turn++
		if turn%touchedTicks == 0 {
			b.touched = 0
		}
		for r := range b.each(b.watched() &^ b.guarded &^ b.changing &^ b.touched) {
			if !m.hasUnsettledReference(r.value()) && m.valueGuard.add(r) {
				b.guarded |= r.bit()
			}
		}
	}
}

func (r *replica) noteTouched() {
	r.unguard()
	r.block.touched |= r.bit()
}

// unguard has the next Undo store the replica's value again.
func (r *replica) unguard() {
	r.valueRow.release()
	r.block.guarded &^= r.bit()
}

// hasUnsettledReference reports whether a value's fixed words refer to an entity that can come or go unseen by the mirror.
// Such a reference is resolved again on every tick.
func (m *Mirror) hasUnsettledReference(v state.Value) bool {
	if !v.Shape.HasRefs {
		return false
	}
	for _, part := range v.Shape.Parts {
		for i := range part.Fields {
			if part.Fields[i].Kind == layout.Ref && m.isUnsettled(v.Words[part.From+i]) {
				return true
			}
		}
	}
	return false
}

// isUnsettled reports whether a [ecs.Directory.Word] names a level entity, which the game makes and removes, or an entity
// that the prediction may remove, or has.
func (m *Mirror) isUnsettled(reference uint64) bool {
	if isKey := reference&1 == 1; isKey {
		return true
	}
	target := m.findReplica(ecs.NetID(reference >> 1))
	return target != nil && (target.isPredicted() || !m.world.Directory.Alive(target.entity))
}
