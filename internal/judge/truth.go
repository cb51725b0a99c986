package judge

import (
	"math"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// access is what one player has to do with an entity on a tick.
type access uint8

const (
	sees access = 1 << iota
	owns
	predicts
)

// entity is the recent past of one of the server's entities. What it had on a tick holds until the next.
type entity struct {
	id     ecs.NetID
	handle arche.Entity
	// spawnKey is what a predicted spawn is matched by, or zero.
	spawnKey uint32
	// It existed from born to last, and its record starts at first.
	born, first, last int64
	// paths has one for each of the judge's components. accesses has, for each viewer, one for each tick.
	paths    []path
	accesses [][]access
}

// path is one component of an entity, tick by tick.
type path struct {
	moments []moment
	points  []float64
	// sampledIn is the number of the last judged frame that had a sample of it.
	sampledIn int64
}

type moment struct {
	present   bool
	teleports uint8
	// continues is true if the tick before had the component too, with no teleport between. distance is how far it moved then.
	continues bool
	distance  float64
}

// record adds a tick, which is sinceSnapshot ticks after the last earlier one with a snapshot.
func (p *path) record(c *component, w *state.World, e arche.Entity, sinceSnapshot int) {
	now, at := moment{teleports: w.TeleportsOf(e)}, len(p.moments)
	if value := w.GetUnchecked(e, c.ID); value != nil {
		now.present, p.points = true, c.appendPoint(p.points, value)
	} else {
		p.points = append(p.points, make([]float64, len(c.Fields))...)
	}
	if now.present {
		p.bridge(c, at-sinceSnapshot)
	}
	if now.present && at > 0 && p.moments[at-1].present && p.moments[at-1].teleports == now.teleports {
		now.continues, now.distance = true, c.distance(p.point(c, at-1), p.point(c, at))
	}
	p.moments = append(p.moments, now)
}

// bridge fills an absence that began after the snapshot at an index, and is over before the next. No client can know of
// it, so the component counts as having held its value.
func (p *path) bridge(c *component, snapshot int) {
	if snapshot < 0 || !p.moments[snapshot].present {
		return
	}
	for at := snapshot + 1; at < len(p.moments); at++ {
		if m := &p.moments[at]; !m.present {
			m.present, m.continues = true, m.teleports == p.moments[at-1].teleports
			copy(p.point(c, at), p.point(c, at-1))
		}
	}
}

func (p *path) point(c *component, at int) point { return p.points[at*len(c.Fields):][:len(c.Fields)] }

// recordAccess notes a viewer's access on the last tick, and returns all that is recorded for them.
func (e *entity) recordAccess(viewer int, now access) []access {
	for len(e.accesses) <= viewer {
		e.accesses = append(e.accesses, nil)
	}
	past := e.accesses[viewer]
	for int64(len(past)) < e.last-e.first {
		past = append(past, 0)
	}
	e.accesses[viewer] = append(past, now)
	return e.accesses[viewer]
}

func (e *entity) access(viewer int, tick int64) access {
	if viewer >= len(e.accesses) || tick < e.first || tick-e.first >= int64(len(e.accesses[viewer])) {
		return 0
	}
	return e.accesses[viewer][tick-e.first]
}

func (e *entity) forgetBefore(tick int64, components []*component) {
	n := int(tick - e.first)
	if n <= 0 {
		return
	}
	e.first = tick
	for i, c := range components {
		p := &e.paths[i]
		p.moments, p.points = slices.Delete(p.moments, 0, n), slices.Delete(p.points, 0, n*len(c.Fields))
		p.moments[0].continues, p.moments[0].distance = false, 0
	}
	for i, past := range e.accesses {
		e.accesses[i] = slices.Delete(past, 0, min(n, len(past)))
	}
}

// span is the ticks from one to another, both included.
type span struct{ from, to int64 }

// spanOf returns the ticks that hold between two times.
func spanOf(from, to float64) span { return span{int64(math.Floor(from)), int64(math.Floor(to))} }

// truth is what the server had of one component of one entity. The entity is nil if the server never had it.
type truth struct {
	*component
	entity *entity
	path   *path
}

func (j *Judge) truthOf(e *entity, component int) truth {
	if e == nil {
		return truth{component: j.components[component]}
	}
	return truth{j.components[component], e, &e.paths[component]}
}

func (t truth) moment(tick int64) moment {
	if t.entity == nil || tick < t.entity.first || tick > t.entity.last {
		return moment{}
	}
	return t.path.moments[tick-t.entity.first]
}

// on returns the value on a tick that has the component.
func (t truth) on(tick int64) point { return t.path.point(t.component, int(tick-t.entity.first)) }

// at writes to dst the value at a time whose tick has the component.
func (t truth) at(dst point, time float64) point {
	tick := int64(math.Floor(time))
	from := t.on(tick)
	dst = append(dst[:0], from...)
	if t.moment(tick + 1).continues {
		to := t.on(tick + 1)
		for _, i := range t.floats {
			if gap := t.gap(from, to, i); !math.IsInf(gap, 0) {
				dst[i] += gap * (time - float64(tick))
			}
		}
	}
	return dst
}

// shownTo counts the ticks of a span on which a viewer was meant to have the component.
func (t truth) shownTo(viewer int, s span) (ticks int64) {
	for tick := s.from; tick <= s.to; tick++ {
		if t.moment(tick).present && t.isSentWith(t.entity.access(viewer, tick)) {
			ticks++
		}
	}
	return ticks
}

// predictedBy counts the ticks of a span on which the server had a viewer predict the entity.
func (t truth) predictedBy(viewer int, s span) (ticks int64) {
	for tick := s.from; tick <= s.to && t.entity != nil; tick++ {
		if t.entity.access(viewer, tick)&predicts != 0 {
			ticks++
		}
	}
	return ticks
}

// stretch returns the ticks round one that has the component, within a limit, that no teleport or absence breaks.
func (t truth) stretch(tick int64, limit span) span {
	s := span{tick, tick}
	for s.from > limit.from && t.moment(s.from).continues {
		s.from--
	}
	for s.to < limit.to && t.moment(s.to+1).continues {
		s.to++
	}
	return s
}

// topSpeed returns the longest step of a tick in a span, and whether the path has a cut there: a teleport, or a gap.
func (t truth) topSpeed(s span) (speed float64, isCut bool) {
	began := false
	for tick := s.from; tick <= s.to+1; tick++ {
		m := t.moment(tick)
		isCut = isCut || began && m.present && !m.continues
		speed, began = max(speed, m.distance), began || m.present
	}
	return speed, isCut
}
