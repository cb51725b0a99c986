package audit

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// Config is what an [Auditor] needs to know of a game.
type Config struct {
	Registry *ecs.Registry
	// NewSystems returns new instances of the shared systems.
	NewSystems func(w *state.World) []ecs.System
	// SystemResources are the resources that shared systems add as they start.
	SystemResources map[reflect.Type]bool
	// Local are the types that each side keeps for itself on purpose.
	Local map[reflect.Type]bool
	Input reflect.Type
	// Predicted is nil on the server. On a client it reports whether a networked entity is predicted.
	Predicted func(e arche.Entity) bool
	// Found is told of each finding, once.
	Found func(Finding)
}

// Auditor checks the ticks of one world.
type Auditor struct {
	config  Config
	live    *state.World
	shadows [2]*shadow
	ticks   int64
	// comparing is true on the ticks that run more than once.
	comparing bool

	components, resources []*typeInfo
	typesOf               map[arche.Mask][]*typeInfo
	entities              []liveEntity
	dump                  arche.EntityDump

	reported     map[findingKey]bool
	written      map[reflect.Type]bool
	unrepeatable map[string]bool
	clamps       map[string]*clamp
	// asked is when each player was last asked about each type.
	asked map[question]int64
}

// New returns the auditor of a world.
func New(live *state.World, config Config) *Auditor {
	return &Auditor{
		config: config, live: live, typesOf: map[arche.Mask][]*typeInfo{},
		reported: map[findingKey]bool{}, written: map[reflect.Type]bool{}, unrepeatable: map[string]bool{},
		clamps: map[string]*clamp{}, asked: map[question]int64{},
	}
}

func (a *Auditor) shadow(reversed bool) *shadow {
	s := &a.shadows[btoi(reversed)]
	if *s == nil {
		*s = a.newShadow(reversed)
	}
	return *s
}

// Check audits the tick that the live world is about to run. It reports false if the systems cannot run on a copy.
func (a *Auditor) Check() bool {
	// The server compares runs on every tick, so a client only needs to now and then.
	const clientEvery = 8
	a.ticks++
	a.comparing = a.config.Predicted == nil || a.ticks%clientEvery == 0
	a.survey()
	a.countClamps()

	s := a.shadow(false)
	base := s.run(nil, a.writeFinder(s))
	if base.panicked != nil {
		system := s.names[min(len(base.after), len(s.names)-1)]
		a.report(unaudited, subject{}, system, fmt.Sprintf("%s panicked on a copy of the world (%v)", system, base.panicked),
			"have its factory return a new system that reaches the world only through its arguments")
		return false
	}
	if !a.comparing {
		return true
	}
	if a.repeats(s, base, nil) {
		// A system with a memory can pass for one that depends on order, so each order must repeat first.
		reversed := a.shadow(true).run(nil, nil)
		if d, differs := s.diverge(base, reversed); differs && !a.unrepeatable[d.system] && a.repeats(s, base, nil) {
			if again, differs := s.diverge(base, a.shadow(true).run(nil, nil)); differs && again == d {
				a.reportOrder(d.about, d.system)
			}
		}
	}
	return true
}

// repeats runs the tick again, and reports whether it came out as base did.
func (a *Auditor) repeats(s *shadow, base outcome, prepare func(*shadow)) bool {
	d, differs := s.diverge(base, a.shadow(false).run(prepare, nil))
	if differs {
		a.reportUnrepeatable(d.about, d.system)
	}
	return !differs
}

// writeFinder returns the check that follows each system: whatever differs from the live world for the first time, it wrote.
func (a *Auditor) writeFinder(s *shadow) func(system int) {
	type place struct {
		entity arche.Entity
		about  subject
	}
	known := map[place]bool{}
	return func(system int) {
		check := func(e arche.Entity, t *typeInfo) func(subject) {
			return func(about subject) {
				if at := (place{e, about}); !known[at] {
					if known[at] = true; system >= 0 {
						a.judgeWrite(e, t, about, s.names[system])
					}
				}
			}
		}
		for _, t := range a.resources {
			if a.matters(arche.Entity{}, t) {
				t.differences(a.liveResource(t), pointerIn(s.resources[t.reflected], t), check(arche.Entity{}, t))
			}
		}
		novel := s.novelTypes()
		for _, e := range a.entities {
			if !s.world.Alive(e.handle) {
				continue
			}
			for _, t := range novel {
				if a.matters(e.handle, t) {
					t.differences(nil, s.world.GetUnchecked(e.handle, t.id), check(e.handle, t))
				}
			}
			for _, t := range a.components {
				before, after := a.live.GetUnchecked(e.handle, t.id), s.world.GetUnchecked(e.handle, s.ids[t.index])
				if (before != nil || after != nil) && a.matters(e.handle, t) {
					t.differences(before, after, check(e.handle, t))
				}
			}
		}
	}
}

func (a *Auditor) isNetworked(e arche.Entity) bool { return a.live.Directory.ID(e) != 0 }

func (a *Auditor) isWatched(e arche.Entity) bool {
	return a.config.Predicted != nil && a.isNetworked(e) && !a.config.Predicted(e)
}

func (a *Auditor) isReconciled(e arche.Entity, t *typeInfo) bool {
	return t.marked != nil && t.marked.Reconciled && (t.isResource || a.isNetworked(e) && !a.isWatched(e))
}

// matters reports whether a write to t on e, or to the resource t, could be a finding.
func (a *Auditor) matters(e arche.Entity, t *typeInfo) bool {
	// The input is set afresh for every tick.
	return !t.ours && !t.local && t.reflected != a.config.Input && (!a.isReconciled(e, t) || len(a.clamps) > 0)
}

func (a *Auditor) judgeWrite(e arche.Entity, t *typeInfo, about subject, system string) {
	switch {
	case a.isReconciled(e, t):
		for name, c := range a.clamps {
			if strings.HasPrefix(name, about.String()) {
				c.writer = system
			}
		}
	case t.marked != nil && a.isWatched(e):
		a.reportWatched(about, system)
	default:
		a.reportUnreconciled(about, system, t, a.isNetworked(e))
	}
}

// clamp follows one field that has been clamped.
type clamp struct {
	count, ticks int64
	writer       string
}

func (a *Auditor) countClamps() {
	// Once is an accident.
	const enough = 10
	for _, name := range slices.Sorted(maps.Keys(a.live.Clamped)) {
		if a.clamps[name] == nil {
			a.clamps[name] = &clamp{}
		}
		c := a.clamps[name]
		if count := a.live.Clamped[name]; count > c.count {
			if c.count, c.ticks = count, c.ticks+1; c.ticks == enough {
				a.reportClamped(a.subjectOf(name), c.writer)
			}
		}
	}
}
