package audit

import (
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/touch"
)

// baseRun runs the tick on an unchanged copy, and reports the writes that a rollback would not undo.
func (a *Auditor) baseRun() result {
	finder := writeFinder{Auditor: a, shadow: a.shadow(liveOrder), system: afterRebuild}
	finder.shadow.finder = &finder
	defer func() { finder.shadow.finder = nil }()
	return finder.shadow.run(runOptions{isBase: true, afterSystem: finder.afterSystem})
}

// writeFinder compares the shadow with the live world after each system of the base run.
// A field that differs for the first time was written by that system.
type writeFinder struct {
	*Auditor
	shadow *shadow
	// system is the index of the system that has just run, or afterRebuild.
	system int
	// uncommanded is how many networked entities there are, without what commands have changed.
	uncommanded int
	seen        map[entityField]bool
}

// entityField is a field of one entity's component or, with the zero entity, of a resource.
type entityField struct {
	entity arche.Entity
	field  subject
}

// running names the system that is running, or is about to.
func (f *writeFinder) running() string { return f.shadow.names[f.system+1] }

// beforeTouch judges what the running system has written to a thing before it first touches it. A client does not predict that.
func (f *writeFinder) beforeTouch(target touch.Target) {
	s, e := f.shadow, target.Entity
	if target.Cell != nil || s.touched[touchedThing{e, target.Type}] || !e.IsZero() && !f.isNetworked(e) {
		return
	}
	f.system++
	defer func() { f.system-- }()
	for _, b := range f.resourceBlocks {
		if b.reflected == target.Type && f.matters(e, b.typeInfo) {
			f.compare(e, b.typeInfo, b.live, s.addressOf(b))
		}
	}
	for _, c := range f.components {
		if !e.IsZero() && c.marked != nil && f.matters(e, c) {
			f.compare(e, c, f.live.GetUnchecked(e, c.id), s.world.GetUnchecked(e, s.ids[c.index]))
		}
	}
}

// findDirectChanges reports a system that has made or removed a networked entity without a command. Only a client can be
// sure that it is a mistake.
func (f *writeFinder) findDirectChanges() {
	s := f.shadow
	networked := arche.All(s.world.IDs.Networked)
	count := len(s.world.Matches(&networked)) - s.networkedGain
	if f.system != afterRebuild && count != f.uncommanded {
		f.reportDirectChange(s.names[f.system])
	}
	f.uncommanded = count
}

func (f *writeFinder) afterSystem(system int) {
	f.system = system
	s := f.shadow
	if f.config.Predicted != nil {
		f.findDirectChanges()
	}
	for _, b := range f.resourceBlocks {
		if f.wasWritten(b, true) && f.matters(arche.Entity{}, b.typeInfo) {
			f.compare(arche.Entity{}, b.typeInfo, b.live, s.addressOf(b))
		}
	}
	s.findMovedTables()
	for _, t := range f.tables.all {
		moved := s.isMoved(t)
		for _, b := range t.columns {
			if f.wasWritten(b, !moved) && !moved {
				f.compareColumn(b)
			}
		}
		if moved {
			f.compareEntities(t)
		}
	}
}

// wasWritten reports whether the block may differ from the live one by now, and notes that in the block.
// inPlace is false for a column whose entities have been moved, and which cannot be compared as a whole.
func (f *writeFinder) wasWritten(b *block, inPlace bool) bool {
	isLast := f.system == len(f.shadow.names)-1
	switch {
	case b.live == nil || b.builtin:
		return false
	case b.local && (b.isSmall() || !isLast || !f.isDue(b)):
		// A write to a Local value is no finding. It only decides how often a large one is copied.
		return false
	case inPlace && f.shadow.equalsLive(b):
		return false
	}
	b.markWritten()
	return true
}

func (f *writeFinder) compareColumn(b *block) {
	if b.local {
		return
	}
	copied := f.shadow.addressOf(b)
	for row, e := range b.table.entities {
		if f.matters(e, b.typeInfo) {
			f.compare(e, b.typeInfo, b.row(b.live, row), b.row(copied, row))
		}
	}
}

// compareEntities compares a table's entities one by one, since some have gained or lost components.
func (f *writeFinder) compareEntities(t *table) {
	s := f.shadow
	shadowOnly := s.shadowOnlyTypes()
	for _, e := range t.entities {
		if !s.world.Alive(e) {
			continue
		}
		for _, c := range shadowOnly {
			if f.matters(e, c) {
				f.compare(e, c, nil, s.world.GetUnchecked(e, c.id))
			}
		}
		for _, c := range f.components {
			live, copied := f.live.GetUnchecked(e, c.id), s.world.GetUnchecked(e, s.ids[c.index])
			if (live != nil || copied != nil) && f.matters(e, c) {
				f.compare(e, c, live, copied)
			}
		}
	}
}

// compare judges each field of one value that differs for the first time. What a Rebuild wrote is no finding.
func (f *writeFinder) compare(e arche.Entity, t *typeInfo, live, copied unsafe.Pointer) {
	t.differences(live, copied, func(field subject) {
		at := entityField{e, field}
		if f.seen[at] {
			return
		}
		if f.seen == nil {
			f.seen = map[entityField]bool{}
		}
		f.seen[at] = true
		if f.system != afterRebuild && !f.shadow.hasTouched(e, t) {
			f.judgeWrite(e, t, field, f.shadow.names[f.system])
		}
	})
}

func (a *Auditor) isReconciled(e arche.Entity, t *typeInfo) bool {
	return t.marked != nil && t.marked.Reconciled && (t.isResource || a.isNetworked(e) && !a.isWatched(e))
}

// matters reports whether a write to t on e, or to the resource t, could be part of a finding.
func (a *Auditor) matters(e arche.Entity, t *typeInfo) bool {
	// The input is set again before every tick, so a write to it does not last.
	return !t.builtin && !t.local && t.reflected != a.config.Input && (len(a.clamps) > 0 || !a.isReconciled(e, t))
}

func (a *Auditor) judgeWrite(e arche.Entity, t *typeInfo, field subject, system string) {
	switch {
	case a.isReconciled(e, t):
		a.noteClampWriter(field, system)
	case t.marked != nil && a.isWatched(e):
		a.reportWatched(field, system)
	default:
		a.reportUnreconciled(field, system, t, a.isNetworked(e))
	}
}
