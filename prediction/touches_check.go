package prediction

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/replication"
)

// expectation is what the server's value of a place should be: as one change found it, or as it left it.
type expectation struct {
	change *change
	isMade bool
	// isExcused is true if the server's value is from a time for which the client cannot tell.
	isExcused bool
}

// checkTouches compares the server's values with the pending changes, and drops those that the values have caught up with.
// It leaves the world with the server's values. snapshot is nil if only watched entities have come.
func (p *Predictor) checkTouches(snapshot *replication.Snapshot) {
	ts := &p.touches
	if snapshot != nil {
		ts.resourcesAt = snapshot.Tick - snapshot.ResourceLag
	}
	// The server may have handed an entity over since, and its history then has the change.
	ts.pending = slices.DeleteFunc(ts.pending, func(c change) bool { return p.hasHistory(c.thing) })
	if len(ts.pending) == 0 {
		return
	}
	p.liftTouches()
	for i := range ts.pending {
		c := &ts.pending[i]
		if snapshot != nil && c.settledAt == 0 && p.hasPassed(c.madeAt, snapshot.Tick) {
			c.settledAt = snapshot.Tick
		}
		p.expect(c)
	}
	for i := range ts.pending {
		c := &ts.pending[i]
		if x := ts.expected[p.placeOf(c)]; x.change == c && !x.isExcused && !p.isAs(c, x.isMade) {
			ts.contested = append(ts.contested, *c)
		}
	}
	clear(ts.expected)
	ts.pending = slices.DeleteFunc(ts.pending, func(c change) bool {
		isAnswered := p.isAnswered(&c)
		if isAnswered && c.component != nil && c.component.HasView() && p.isAs(&c, true) {
			ts.drawn = append(ts.drawn, c)
		}
		return isAnswered
	})
}

// expect adds a change to what is expected of its place. That is the result of the last change that has been answered, or
// else what the first one found.
func (p *Predictor) expect(c *change) {
	at := p.placeOf(c)
	x, known := p.touches.expected[at]
	switch {
	case p.isAnswered(c):
		x = expectation{change: c, isMade: true}
	case !known:
		x.change = c
	}
	if !p.isAnswered(c) {
		// A watched entity's packet can be later or earlier than the one that says which changes the server has made.
		isOvertaken := p.sentAt(c.thing) > p.events.snapshotTick && p.isAs(c, true)
		isUnsentSpawn := p.sentAt(c.thing) < 0
		x.isExcused = x.isExcused || c.settledAt != 0 || isOvertaken || isUnsentSpawn
	}
	p.touches.expected[at] = x
}

func (p *Predictor) placeOf(c *change) place { return place{c.thing, unsafe.SliceData(p.cellOf(c))} }

// isAnswered reports whether the server's value is from after it had to make a change.
func (p *Predictor) isAnswered(c *change) bool {
	return c.settledAt != 0 && p.sentAt(c.thing) >= c.settledAt
}

// sentAt returns the tick that the server's value of a thing is from. For an entity that it has removed or hidden, that is every tick.
func (p *Predictor) sentAt(t thing) int64 {
	if t.component != nil && t.component.Resource {
		return p.touches.resourcesAt
	}
	if id := p.world.Directory.ID(t.entity); p.world.Directory.Entity(id) == t.entity {
		return p.mirror.SentAt(id)
	}
	return math.MaxInt64
}

// isAs reports whether the world is as a change left it if isMade, and otherwise as it found it.
func (p *Predictor) isAs(c *change, isMade bool) bool {
	value, cell, isThere := c.before, c.cellBefore, p.world.Directory.Alive(c.entity)
	if isMade {
		value, cell = c.after, c.cellAfter
	}
	switch {
	case c.component == nil:
		return isThere != isMade
	case !isThere:
		// A later change may have removed it.
		return slices.ContainsFunc(p.touches.pending, func(other change) bool { return other.thing == thing{entity: c.entity} })
	case c.cell != nil:
		return bytes.Equal(p.cellOf(c), cell)
	}
	only := p.only(c.component)
	only.Load(&p.touches.scratch, c.entity)
	return only.Agree(value, p.touches.scratch)
}

// reportContested tells OnMismatch of each thing that the server's value has contested, by a snapshot's tick.
func (p *Predictor) reportContested(tick int64) {
	for _, c := range p.touches.contested {
		difference := layout.Difference{Field: "(entity)", A: "this player's change", B: "another change or none"}
		if c.component != nil {
			difference.Field = c.component.Name
		}
		p.OnMismatch(Mismatch{Tick: tick, Entity: c.entity, Differences: []layout.Difference{difference}, IsTouch: true})
	}
}
