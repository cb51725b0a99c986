package prediction

import (
	"bytes"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/touch"
)

// A touch is a predicted change to state that the client only watches. That state has no history, and the server's values
// keep being stored in it. So each change is kept, and laid over them again, until a value from after it has come.

// change is what one tick did to one thing.
type change struct {
	thing
	// before and after have the component alone, or lack it if the entity did.
	before, after state.Value
	// cell finds the memory that held cellBefore and then cellAfter, if the thing is a cell.
	cell                  func(unsafe.Pointer) []byte
	cellBefore, cellAfter []byte

	madeAt progress
	// settledAt is the tick of the first snapshot by which the server must have made the change too, or zero before that.
	settledAt int64
}

// thing is a component of an entity. A nil component stands for the entity's existence. The resources have an entity too.
type thing struct {
	entity    arche.Entity
	component *state.Component
}

// place tells the cells of a thing apart, by where they are now.
type place struct {
	thing
	cell *byte
}

// touches is the changes that the server has yet to answer.
type touches struct {
	// open are this tick's, which have only their before so far. One with no component has the whole entity.
	open   []change
	opened map[thing]bool
	// pending are in the order that they were made.
	pending []change
	// drawn are those that the server has confirmed, and the view time has yet to reach.
	drawn []change
	// contested is where the server's value has turned out not to be the expected one, since the last snapshot.
	contested []change
	// resourcesAt is the tick that the replicated resources are from.
	resourcesAt int64

	only     map[*state.Component]*state.Selection
	expected map[place]expectation
	scratch  state.Value
}

// Touch notes what a thing is like before a system changes it.
func (a authority) Touch(target touch.Target) {
	w, ts := a.world, &a.touches
	c := change{thing: thing{target.Entity, w.ComponentOfType(target.Type)}, cell: target.Cell}
	if c.entity.IsZero() {
		c.entity = a.resourceEntity()
	}
	isUnmarked := target.Type != nil && c.component == nil
	if isUnmarked || w.Directory.ID(c.entity) == 0 || a.hasHistory(c.thing) || c.cell == nil && ts.opened[c.thing] {
		return
	}
	switch {
	case c.cell != nil:
		c.cellBefore = slices.Clone(a.cellOf(&c))
	case c.component != nil:
		a.only(c.component).Load(&c.before, c.entity)
	default:
		w.Everything.Load(&c.before, c.entity)
	}
	ts.open, ts.opened[c.thing] = append(ts.open, c), ts.opened[c.thing] || c.cell == nil
}

func (p *Predictor) resourceEntity() arche.Entity {
	p.history.filter = arche.All(p.world.IDs.Globals)
	if found := p.world.Matches(&p.history.filter); len(found) > 0 {
		return found[0]
	}
	return arche.Entity{}
}

// hasHistory reports whether a component is predicted in any case.
func (p *Predictor) hasHistory(t thing) bool {
	return t.component != nil && t.component.Reconciled && p.trackingOf(t.entity) != nil
}

// only returns the selection of one component.
func (p *Predictor) only(c *state.Component) *state.Selection {
	if p.touches.only[c] == nil {
		p.touches.only[c] = p.world.Select(layout.Exact, func(other *state.Component) bool { return other == c })
	}
	return p.touches.only[c]
}

// cellOf returns the memory of a change's cell, or nil if that is not there.
func (p *Predictor) cellOf(c *change) []byte {
	if c.cell == nil || !p.world.Directory.Alive(c.entity) {
		return nil
	}
	return c.cell(p.world.Pointer(c.entity, c.component))
}

// closeTouches finds what the tick has done to the things that it touched.
func (p *Predictor) closeTouches() {
	ts := &p.touches
	for _, c := range ts.open {
		c.madeAt = p.progress()
		switch {
		case !p.world.Alive(c.entity):
		case !p.world.Directory.Alive(c.entity):
			if c.component == nil && p.trackingOf(c.entity) == nil {
				ts.pending = append(ts.pending, c)
			}
		case c.cell != nil:
			c.cellAfter = slices.Clone(p.cellOf(&c))
			if !bytes.Equal(c.cellBefore, c.cellAfter) {
				ts.pending = append(ts.pending, c)
			}
		default:
			p.closeComponents(c)
		}
	}
	clear(ts.open)
	clear(ts.opened)
	ts.open = ts.open[:0]
}

// closeComponents adds a change for each component that differs from how a touch found it.
func (p *Predictor) closeComponents(touched change) {
	for _, component := range p.world.Components {
		c := change{thing: thing{touched.entity, component}, madeAt: touched.madeAt}
		isThere := touched.before.Shape.Set.Has(component.Index) || p.world.HasUnchecked(c.entity, component.ID)
		if !isThere || touched.component != nil && touched.component != component || p.hasHistory(c.thing) {
			continue
		}
		only := p.only(component)
		only.Take(&c.before, touched.before)
		if !only.Holds(c.entity, c.before) {
			only.Load(&c.after, c.entity)
			p.touches.pending = append(p.touches.pending, c)
		}
	}
}

// layTouches makes each pending change again, after the server's values have been stored.
func (p *Predictor) layTouches() {
	for i := range p.touches.pending {
		switch c := &p.touches.pending[i]; {
		case !p.world.Directory.Alive(c.entity):
		case c.component == nil:
			p.hide(c.entity)
		case c.cell != nil:
			copy(p.cellOf(c), c.cellAfter)
		default:
			p.only(c.component).Store(c.entity, c.after)
		}
	}
	if p.world.Family.IsUsed() {
		p.removeNewChildren()
	}
}

// removeNewChildren extends each pending removal to the watched children that the server has given its entity since.
func (p *Predictor) removeNewChildren() {
	w, ts := p.world, &p.touches
	for i := 0; i < len(ts.pending); i++ {
		removal := ts.pending[i]
		if removal.component != nil || !w.Alive(removal.entity) {
			continue
		}
		for _, child := range w.Family.AppendChildren(nil, removal.entity) {
			if w.Directory.ID(child) != 0 && p.trackingOf(child) == nil {
				p.hide(child)
				ts.pending = append(ts.pending, change{thing: thing{entity: child}, madeAt: removal.madeAt, settledAt: removal.settledAt})
			}
		}
	}
}

// liftTouches gives all that has been touched the server's newest value.
func (p *Predictor) liftTouches() {
	w := p.world
	var last arche.Entity
	for i := range p.touches.pending {
		c := &p.touches.pending[i]
		if c.entity == last && c.component != nil || !w.Alive(c.entity) {
			continue
		}
		last = c.entity
		latest, t := p.mirror.Latest(w.Directory.ID(c.entity)), p.trackingOf(c.entity)
		if t == nil && c.component == nil {
			w.Toggle(c.entity, w.IDs.Removed, false)
		}
		switch {
		case latest.Shape == nil || !w.Directory.Alive(c.entity):
		case t != nil:
			p.unreconciled.Store(c.entity, latest)
		default:
			w.Everything.Store(c.entity, latest)
		}
	}
}

// undoTouches forgets the changes that a rollback is about to make again, and lays the rest.
func (p *Predictor) undoTouches() {
	ts := &p.touches
	ts.pending = slices.DeleteFunc(ts.pending, func(c change) bool { return c.settledAt == 0 })
	p.layTouches()
}

// drawTouches has views show what has been touched, until the view time has reached the server's own change.
func (p *Predictor) drawTouches(viewTick float64, ledger drawn.Ledger) {
	w, ts := p.world, &p.touches
	ts.drawn = slices.DeleteFunc(ts.drawn, func(c change) bool {
		return p.mirror.HasReached(w.Directory.ID(c.entity), float64(c.settledAt), viewTick)
	})
	for _, changes := range [...][]change{ts.drawn, ts.pending} {
		for i := range changes {
			c := &changes[i]
			if c.component == nil || !c.component.HasView() || !w.Directory.Alive(c.entity) || p.trackingOf(c.entity) != nil {
				continue
			}
			p.drawChange(c)
			if ledger != nil {
				ledger[c.entity] = drawn.Claim{Tick: viewTick, Ease: drawn.Handover}
			}
		}
	}
}

func (p *Predictor) drawChange(c *change) {
	w, e := p.world, c.entity
	piece, isThere := c.after.Piece(c.component)
	if !w.IsLocked() && c.cell == nil && isThere != w.HasUnchecked(e, c.component.ViewID) {
		// The mirror may have put the component back, to go with the view.
		w.Toggle(e, c.component.ID, isThere && w.HasUnchecked(e, c.component.ID))
		w.Toggle(e, c.component.ViewID, isThere && w.HasUnchecked(e, c.component.ID))
	}
	if isThere {
		w.Show(e, c.component, piece.Fixed)
	} else if view := w.GetUnchecked(e, c.component.ViewID); view != nil && c.cell != nil {
		copy(c.cell(view), c.cellAfter)
	}
}
