package state

import (
	"fmt"
	"iter"
	"reflect"
	"strings"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/family"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/rope"
	"github.com/archenet/archenet/internal/timeline"
)

// IDs holds the IDs of archenet's own components in one world.
type IDs struct {
	Networked, Owner, Mine, Simulated, Frozen, Exact arche.ID
	Key, Origin, Teleports, Removed, Globals, Press  arche.ID
}

// World is an arche world with a game's marked types bound to it.
type World struct {
	*arche.World
	IDs        IDs
	Directory  *ecs.Directory
	Context    *layout.Context
	TickRate   int
	Timeline   *timeline.Timeline
	Family     *family.Tree
	Components []*Component
	Events     []*mark.Type
	// Sent lists the components that a client may be sent. The two sides may differ in the rest.
	Sent []*Component
	// ShapesInUse, if set, walks the shapes that the server's entities have now. It may repeat them.
	ShapesInUse iter.Seq[*Shape]
	// OnMirrored, if set, is told of the entities that the server's values have been stored in. It must not keep the slice.
	OnMirrored func(entities []arche.Entity)
	// Viewed lists the components that have a view.
	Viewed []*Component
	// Clamped counts the values that did not fit, by field.
	Clamped map[string]int64
	// Everything selects all marked components, in the exact form.
	Everything *Selection

	teleports        *Component
	byType           map[reflect.Type]*Component
	shapes           map[shapeKey]*Shape
	shapeLimits      shapeLimits
	add, remove      []arche.ID
	entities         []arche.Entity
	viewedComponents []viewedComponent
	batch            batch
	memos            memos
	words            []uint64
}

// Bind registers a game's types in w, and adds the marked resources that w lacks.
func Bind(w *arche.World, registry *ecs.Registry, tickRate int) (*World, error) {
	if err := registry.Err(); err != nil {
		return nil, err
	}
	s := &World{
		World: w, TickRate: tickRate, Timeline: new(timeline.Timeline), Events: registry.Events(), Directory: ecs.NewDirectory(w),
		Clamped: map[string]int64{}, byType: map[reflect.Type]*Component{}, shapes: map[shapeKey]*Shape{},
		IDs: IDs{
			Networked: arche.ComponentID[ecs.Networked](w), Owner: arche.ComponentID[ecs.Owner](w),
			Mine: arche.ComponentID[ecs.Mine](w), Simulated: arche.ComponentID[ecs.Simulated](w),
			Frozen: arche.ComponentID[ecs.Frozen](w), Exact: arche.ComponentID[ecs.Exact](w),
			Key: arche.ComponentID[ecs.Key](w), Origin: arche.ComponentID[ecs.Origin](w),
			Teleports: arche.ComponentID[ecs.Teleports](w), Removed: arche.ComponentID[ecs.Removed](w),
			Globals: arche.ComponentID[ecs.Globals](w), Press: arche.ComponentID[ecs.Press](w),
		},
	}
	d := s.Directory
	s.Context = &layout.Context{
		ToWord:   func(p unsafe.Pointer) uint64 { return d.Word(*(*arche.Entity)(p)) },
		FromWord: func(p unsafe.Pointer, word uint64) { *(*arche.Entity)(p) = d.Resolve(word) },
		SameRef:  func(a, b uint64) bool { return a == b || d.Resolve(a) == d.Resolve(b) },
		Clamped:  func(field string) { s.Clamped[field]++ },
		Ropes:    new(rope.Table),
	}
	for _, t := range registry.Components() {
		s.bind(t)
	}
	s.Family = family.New(w, registry.Components())
	s.teleports = ComponentOf[ecs.Teleports](s)
	s.Everything = s.Select(layout.Exact, func(*Component) bool { return true })
	return s, s.resolveRates()
}

func newComponent(t *mark.Type, index int) *Component {
	c := &Component{Type: t, Index: index, Fields: t.Layout.Fields(), Tolerance: -1}
	if t.Options.Tolerance != nil {
		c.Tolerance = *t.Options.Tolerance
	}
	if t.Relation {
		target := layout.Field{Name: t.Name + " target", Kind: layout.Ref, Bits: [2]int{64, 64}, Max: [2]uint64{^uint64(0), ^uint64(0)}}
		c.Fields = append(c.Fields[:len(c.Fields):len(c.Fields)], target)
	}
	c.rates, c.isRate = make([]fieldRef, len(c.Fields)), make([]bool, len(c.Fields))
	return c
}

func (w *World) bind(t *mark.Type) {
	c := newComponent(t, len(w.Components))
	if t.Resource {
		c.ID, c.resource = w.IDs.Globals, arche.ResourceTypeID(w.World, t.Type)
		w.resourcePointer(c)
	} else {
		c.ID = arche.TypeID(w.World, t.Type)
	}
	if t.HasView() {
		c.ViewID = arche.TypeID(w.World, t.ViewType)
		w.Viewed = append(w.Viewed, c)
		w.viewedComponents = append(w.viewedComponents, newViewedComponent(c, w.IDs.Networked))
	}
	w.Components = append(w.Components, c)
	w.byType[t.Type] = c
	if t.Audience != mark.Nobody {
		w.Sent = append(w.Sent, c)
	}
}

func (w *World) resolveRates() error {
	for _, c := range w.Components {
		for i, f := range c.Fields {
			if f.Rate == "" {
				continue
			}
			rate, found := w.findRate(&f, c)
			switch {
			case !found:
				return fmt.Errorf("archenet: %s has rate=%s, but no marked component has that field: name one as Type.Field", f.Name, f.Rate)
			case f.Step == 0 || rate.component.Fields[rate.field].Step == 0:
				return fmt.Errorf("archenet: %s has rate=%s, but both must be quantised floats: give each min, max and step", f.Name, f.Rate)
			case c.Audience == mark.Everyone && (rate.component.Audience != mark.Everyone || rate.component.Resource != c.Resource):
				return fmt.Errorf("archenet: %s has rate=%s, but watchers are not sent that with it: name a field of a component that everyone is sent, or drop the hint", f.Name, f.Rate)
			case rate == fieldRef{c, i}:
				return fmt.Errorf("archenet: %s names itself as its rate: name the field that holds its change per second", f.Name)
			}
			c.rates[i] = rate
			rate.component.isRate[rate.field] = true
		}
	}
	return nil
}

// findRate finds the field that f names as its rate, which may be beside it in a nested struct.
func (w *World) findRate(f *layout.Field, home *Component) (fieldRef, bool) {
	for _, name := range f.Resolve(f.Rate) {
		if rate, found := w.findField(name, home); found {
			return rate, true
		}
	}
	return fieldRef{}, false
}

// findField looks for "Type.Path" in any component, or for "Path" alone in home.
func (w *World) findField(name string, home *Component) (fieldRef, bool) {
	for _, c := range w.Components {
		path, qualified := strings.CutPrefix(name, c.Name+".")
		for i, f := range c.Fields {
			if f.Path == path && (qualified || c == home) || f.Name == name {
				return fieldRef{c, i}, true
			}
		}
	}
	return fieldRef{}, false
}

// ComponentOf returns T's binding, or nil if T is not marked.
func ComponentOf[T any](w *World) *Component { return w.byType[reflect.TypeFor[T]()] }

// ComponentOfType is [ComponentOf] for a type that may be nil.
func (w *World) ComponentOfType(t reflect.Type) *Component { return w.byType[t] }

// HasResources reports whether the game marks any resource.
func (w *World) HasResources() bool {
	for _, c := range w.Components {
		if c.Resource {
			return true
		}
	}
	return false
}

// Pointer returns the address of c on the living entity e, or nil.
func (w *World) Pointer(e arche.Entity, c *Component) unsafe.Pointer {
	if c.Resource {
		return w.resourcePointer(c)
	}
	return w.GetUnchecked(e, c.ID)
}

func (w *World) resourcePointer(c *Component) unsafe.Pointer {
	resources := w.Resources()
	if !resources.Has(c.resource) {
		resources.Add(c.resource, reflect.New(c.Type.Type).Interface())
	}
	return c.Address(resources.Get(c.resource))
}

// Matches lists the filter's entities, so that they can be changed. The slice is valid until the next call.
func (w *World) Matches(filter arche.Filter) []arche.Entity {
	w.entities = w.entities[:0]
	for query := w.Query(filter); query.Next(); {
		w.entities = append(w.entities, query.Entity())
	}
	return w.entities
}

// Toggle makes a component present or absent on e. It does nothing if it already is.
func (w *World) Toggle(e arche.Entity, id arche.ID, present bool) {
	switch {
	case w.HasUnchecked(e, id) == present:
	case present:
		w.Add(e, id)
	default:
		w.Remove(e, id)
	}
}

// OwnerOf returns the owner of the living entity e, or zero.
func (w *World) OwnerOf(e arche.Entity) ecs.PlayerID {
	if owner := (*ecs.Owner)(w.GetUnchecked(e, w.IDs.Owner)); owner != nil {
		return owner.Player
	}
	return 0
}

// TeleportsOf returns the teleport count of the living entity e.
func (w *World) TeleportsOf(e arche.Entity) uint8 {
	if teleports := (*ecs.Teleports)(w.GetUnchecked(e, w.IDs.Teleports)); teleports != nil {
		return teleports.Count
	}
	return 0
}

// TeleportsIn returns the teleport count in a value.
func (w *World) TeleportsIn(v Value) uint64 {
	if piece, found := v.Piece(w.teleports); found {
		return piece.Fixed[0]
	}
	return 0
}
