package audit

import (
	"reflect"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
)

// Dependency is the server's question to a client: your prediction depends on this, which I do not send. Do you have it anyway?
type Dependency struct {
	Player              ecs.PlayerID
	Type, Field, System string
	// Holder is an entity that has it, unless it is a Resource. Private types are sent, but not to this player.
	Holder            arche.Entity
	Resource, Private bool
	// Value is the fingerprint of the server's.
	Value uint64
}

type question struct {
	player    ecs.PlayerID
	reflected reflect.Type
}

// viewpoint is the server's world as one player's client has it.
type viewpoint struct {
	*Auditor
	player   ecs.PlayerID
	predicts func(e arche.Entity) bool
}

// lacks reports whether the client is not sent t, on e or as a resource.
func (v viewpoint) lacks(e arche.Entity, t *typeInfo) bool {
	switch {
	case t.ours || t.local || !t.isResource && !v.isNetworked(e):
		return false
	case t.reflected == v.config.Input && !t.isResource:
		return !v.predicts(e)
	case t.marked == nil || t.marked.Audience == mark.Nobody:
		return true
	case t.marked.Audience == mark.Everyone || v.live.OwnerOf(e) == v.player:
		return false
	}
	return t.marked.Audience == mark.OwnerOnly || !v.predicts(e)
}

// places visits where the shadow holds something of t that the client lacks.
func (v viewpoint) places(s *shadow, t *typeInfo, visit func(e arche.Entity, p unsafe.Pointer)) {
	if t.isResource {
		if p := pointerIn(s.resources[t.reflected], t); p != nil && v.liveResource(t) != nil && v.lacks(arche.Entity{}, t) {
			visit(arche.Entity{}, p)
		}
		return
	}
	for _, e := range v.entities {
		if v.live.Has(e.handle, t.id) && v.lacks(e.handle, t) {
			visit(e.handle, s.world.Get(e.handle, s.ids[t.index]))
		}
	}
}

// without returns the preparation of a run in which only what the client predicts is simulated, and some types are missing.
func (v viewpoint) without(types ...*typeInfo) func(*shadow) {
	return func(s *shadow) {
		for _, e := range v.entities {
			if v.isNetworked(e.handle) && !v.predicts(e.handle) {
				s.world.Toggle(e.handle, s.world.IDs.Simulated, false)
			}
		}
		for _, t := range types {
			v.places(s, t, func(e arche.Entity, p unsafe.Pointer) {
				if t.isResource {
					t.at(p).SetZero()
				} else {
					s.world.Remove(e, s.ids[t.index])
				}
			})
		}
	}
}

// Dependencies finds what a player's prediction of this tick depends on, and is not sent. Call it after [Auditor.Check].
func (a *Auditor) Dependencies(player ecs.PlayerID, predicts func(e arche.Entity) bool, ask func(Dependency)) {
	v, s := viewpoint{a, player, predicts}, a.shadow(false)
	base := s.run(v.without(), nil)
	suspects := slices.DeleteFunc(slices.Concat(a.components, a.resources), func(t *typeInfo) bool {
		asked, found := a.asked[question{player, t.reflected}]
		lacked := false
		v.places(s, t, func(arche.Entity, unsafe.Pointer) { lacked = true })
		return !lacked || a.written[t.reflected] || found && a.ticks-asked < int64(a.live.TickRate)
	})
	differs := func(prepare func(*shadow)) (divergence, bool) {
		d, differs := s.diverge(base, a.shadow(false).run(prepare, nil))
		return d, differs && !a.unrepeatable[d.system]
	}
	if base.panicked != nil || len(suspects) == 0 {
		return
	}
	if _, found := differs(v.without(suspects...)); !found || !a.repeats(s, base, v.without()) {
		return
	}
	for _, t := range suspects {
		d, found := differs(v.without(t))
		if !found {
			continue
		}
		a.asked[question{player, t.reflected}] = a.ticks
		dependency := Dependency{
			Player: player, Type: t.name(), System: d.system, Resource: t.isResource,
			Private: t.marked != nil || t.reflected == a.config.Input,
		}
		// The field is the first that makes a difference when it alone is zero.
		eachField(reflect.New(t.reflected).Elem(), "", func(path string, _ reflect.Value) {
			if dependency.Field != "" {
				return
			}
			if _, found := differs(v.zeroing(t, path)); found {
				dependency.Field = path
			}
		})
		v.ask(t, dependency, ask)
	}
}

func (v viewpoint) zeroing(t *typeInfo, path string) func(*shadow) {
	return func(s *shadow) {
		v.without()(s)
		v.places(s, t, func(_ arche.Entity, p unsafe.Pointer) {
			eachField(t.at(p), "", func(at string, field reflect.Value) {
				if at == path {
					field.SetZero()
				}
			})
		})
	}
}

// ask puts the question about one holder: one that the player predicts, if there is one.
func (v viewpoint) ask(t *typeInfo, d Dependency, ask func(Dependency)) {
	value := unsafe.Pointer(nil)
	if t.isResource {
		value = v.liveResource(t)
	}
	for _, e := range v.entities {
		if !t.isResource && v.live.Has(e.handle, t.id) && v.lacks(e.handle, t) && (value == nil || v.predicts(e.handle)) {
			d.Holder, value = e.handle, v.live.Get(e.handle, t.id)
		}
	}
	d.Value = newWalker(t.reflected).fingerprint(t.at(value), 0)
	ask(d)
}

// Answer checks a client's world against the server's question.
func (a *Auditor) Answer(d Dependency) {
	if !d.Resource && !a.live.Directory.Alive(d.Holder) {
		return
	}
	a.survey()
	for _, t := range slices.Concat(a.components, a.resources) {
		if t.name() != d.Type || t.isResource != d.Resource {
			continue
		}
		var value unsafe.Pointer
		if t.isResource {
			value = a.liveResource(t)
		} else {
			value = a.live.Get(d.Holder, t.id)
		}
		if value != nil && newWalker(t.reflected).fingerprint(t.at(value), 0) == d.Value {
			return
		}
	}
	a.reportUnsent(d)
}
