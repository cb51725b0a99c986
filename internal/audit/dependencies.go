package audit

import (
	"iter"
	"reflect"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/mark"
)

// Dependency tells a client that its prediction depends on a value which the server does not send it.
// That is only a mistake if the client does not have the same value anyway, which [Auditor.Answer] checks.
type Dependency struct {
	Player              ecs.PlayerID
	Type, Field, System string
	// Holder is an entity that has the value, unless that is a Resource. A Private type is sent, but not to this player.
	Holder            arche.Entity
	Resource, Private bool
	// Value is the fingerprint of the server's value.
	Value uint64
}

type playerAndType struct {
	player    ecs.PlayerID
	reflected reflect.Type
}

// clientModel imitates, on the server, what one player's client has and predicts.
type clientModel struct {
	*Auditor
	player   ecs.PlayerID
	predicts func(e arche.Entity) bool
}

// Dependencies calls ask with each value that a player's prediction of this tick depends on, and that the player is
// not sent. Call it on the server, after [Auditor.Check].
func (a *Auditor) Dependencies(player ecs.PlayerID, predicts func(e arche.Entity) bool, ask func(Dependency)) {
	a.withConfirmation(func() { clientModel{a, player, predicts}.findDependencies(ask) })
}

// findDependencies runs the tick with and without each type that the client is not sent.
func (m clientModel) findDependencies(ask func(Dependency)) {
	suspects := m.suspects()
	if len(suspects) == 0 {
		return
	}
	complete := m.shadow(liveOrder).run(runOptions{prepare: m.without()})
	if complete.panicked != nil {
		return
	}
	diverges := func(prepare func(*shadow)) (divergence, bool) {
		d, differs := complete.divergence(m.shadow(liveOrder).run(runOptions{prepare: prepare}))
		return d, differs && !m.unrepeatableSystems[d.system]
	}
	if _, differs := diverges(m.without(suspects...)); !differs || !m.repeats(complete, 1) {
		return
	}
	for _, t := range suspects {
		d, differs := diverges(m.without(t))
		key := playerAndType{m.player, t.reflected}
		_, askedBefore := m.askedAt[key]
		if !differs {
			continue
		}
		if !askedBefore && (!m.confirmed() || !m.repeats(complete, repeatsBeforeBlame)) {
			return
		}
		m.askedAt[key] = m.ticks
		dependency := Dependency{
			Player: m.player, Type: t.name(), System: d.system, Resource: t.isResource,
			Private: t.marked != nil || t.reflected == m.config.Input,
		}
		// The field to name is the first that makes a difference when it alone is zero.
		eachField(reflect.New(t.reflected).Elem(), "", func(path string, _ reflect.Value) {
			if dependency.Field != "" {
				return
			}
			if _, differs := diverges(m.withZeroField(t, path)); differs {
				dependency.Field = path
			}
		})
		dependency.Holder, dependency.Value = m.sample(t)
		ask(dependency)
	}
}

// suspects returns the types of which the client lacks a value. It leaves out those that are already reported as
// unreconciled, and those that the player was asked about within the last second.
func (m clientModel) suspects() (types []*typeInfo) {
	for _, t := range slices.Concat(m.components, m.resources) {
		if t.builtin || t.local || m.unreconciledTypes[t.reflected] {
			continue
		}
		askedAt, asked := m.askedAt[playerAndType{m.player, t.reflected}]
		if asked && m.ticks-askedAt < int64(m.live.TickRate) {
			continue
		}
		for range m.unsentHolders(t) {
			types = append(types, t)
			break
		}
	}
	return types
}

// isLocal reports whether a player is on the client.
func (m clientModel) isLocal(player ecs.PlayerID) bool {
	return player == m.player || m.config.ShareClient != nil && m.config.ShareClient(player, m.player)
}

// isUnsent reports whether the client is not sent the game's type t, on the networked entity e or as a resource.
func (m clientModel) isUnsent(e arche.Entity, t *typeInfo) bool {
	switch {
	case t.reflected == m.config.Input && !t.isResource:
		return !m.predicts(e)
	case t.marked == nil || t.marked.Audience == mark.Nobody:
		return true
	case t.marked.Audience == mark.Everyone || m.isLocal(m.live.OwnerOf(e)):
		return false
	}
	return t.marked.Audience == mark.OwnerOnly || !m.predicts(e)
}

// unsentHolders yields the entities whose t the client is not sent. For such a resource, it yields the zero entity.
func (m clientModel) unsentHolders(t *typeInfo) iter.Seq[arche.Entity] {
	return func(yield func(arche.Entity) bool) {
		if t.isResource {
			if m.liveResource(t) != nil && m.isUnsent(arche.Entity{}, t) {
				yield(arche.Entity{})
			}
			return
		}
		for _, e := range m.tables.networked {
			if m.live.Has(e, t.id) && m.isNetworked(e) && m.isUnsent(e, t) && !yield(e) {
				return
			}
		}
	}
}

// without returns the preparation of a run in which only what the client predicts and its own actions are simulated, and
// in which the values of these types that it is not sent are missing.
func (m clientModel) without(types ...*typeInfo) func(*shadow) {
	return func(s *shadow) {
		actions := ecs.ActionsOf(s.commands)
		actions.All = slices.DeleteFunc(actions.All, func(a action.Action) bool { return !m.isLocal(ecs.PlayerID(a.Player)) })
		for _, e := range m.tables.networked {
			if m.isNetworked(e) && !m.predicts(e) {
				s.world.Toggle(e, s.world.IDs.Simulated, false)
			}
		}
		for _, t := range types {
			for e := range m.unsentHolders(t) {
				if t.isResource {
					s.valueToChange(e, t).SetZero()
				} else {
					s.world.Remove(e, s.ids[t.index])
				}
			}
		}
	}
}

// withZeroField is like without, but only zeroes one field of t.
func (m clientModel) withZeroField(t *typeInfo, path string) func(*shadow) {
	return func(s *shadow) {
		m.without()(s)
		for e := range m.unsentHolders(t) {
			eachField(s.valueToChange(e, t), "", func(at string, field reflect.Value) {
				if at == path {
					field.SetZero()
				}
			})
		}
	}
}

// sample returns one holder of t to ask about, and its value's fingerprint. It prefers one that the player predicts.
func (m clientModel) sample(t *typeInfo) (holder arche.Entity, fingerprint uint64) {
	for e := range m.unsentHolders(t) {
		if holder.IsZero() || m.predicts(e) {
			holder = e
		}
	}
	return holder, t.fingerprint(m.liveValue(holder, t))
}

// Answer reports a dependency as a finding, unless this client's world has the same value as the server's.
func (a *Auditor) Answer(d Dependency) {
	if !d.Resource && !a.live.Directory.Alive(d.Holder) {
		return
	}
	a.listTypes()
	for _, t := range slices.Concat(a.components, a.resources) {
		if t.name() != d.Type || t.isResource != d.Resource {
			continue
		}
		if value := a.liveValue(d.Holder, t); value != nil && t.fingerprint(value) == d.Value {
			return
		}
	}
	a.reportUnsent(d)
}

// liveValue returns the address of the resource t, or of e's component t, or nil.
func (a *Auditor) liveValue(e arche.Entity, t *typeInfo) unsafe.Pointer {
	if t.isResource {
		return a.liveResource(t)
	}
	return a.live.Get(e, t.id)
}

func (t *typeInfo) fingerprint(p unsafe.Pointer) uint64 {
	return newWalker(t.reflected).fingerprint(t.valueAt(p), 0)
}
