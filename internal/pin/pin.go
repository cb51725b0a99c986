// Package pin stops the garbage collector from freeing what a component points to while arche moves the component.
//
// arche v0.15.3 moves an entity's row, and the last row that fills the gap, as plain bytes. With no write barrier,
// a collection that is under way can miss a string, slice or pointer in either row, and free what it points to.
package pin

import (
	"reflect"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// Pins is the resource that holds a moving row's pointers where the collector sees them.
type Pins struct {
	world *arche.World
	// known has the components whose types have been inspected. withPointers and relations are subsets of it.
	known, withPointers, relations arche.Mask
	columns                        []column
	held                           []unsafe.Pointer
	kept                           keptPointers

	// The filters of lastRow are kept here so that its query does not allocate.
	sameComponents arche.MaskFilter
	sameTarget     arche.RelationFilter
}

// column is a component that has pointers, or is a relation.
type column struct {
	id      arche.ID
	offsets []uintptr
}

// Hold is a set of pinned pointers.
type Hold struct {
	pins *Pins
	from int
}

func (c column) appendPointers(pointers []unsafe.Pointer, component unsafe.Pointer) []unsafe.Pointer {
	for _, offset := range c.offsets {
		pointers = append(pointers, *(*unsafe.Pointer)(unsafe.Add(component, offset)))
	}
	return pointers
}

// pinsOf returns the world's resource, adding it first if need be.
func pinsOf(w *arche.World) *Pins {
	id := arche.ResourceID[Pins](w)
	p, _ := w.Resources().Get(id).(*Pins)
	if p == nil {
		p = &Pins{}
		w.Resources().Add(id, p)
	}
	if p.world != w {
		// Component IDs belong to one world, and resources can be copied to another.
		*p = Pins{world: w, held: p.held}
	}
	return p
}

// Before pins what a structural change of e would move. Release the hold after the change.
func Before(w *arche.World, e arche.Entity) Hold {
	p := pinsOf(w)
	hold := Hold{p, len(p.held)}
	if !w.Alive(e) {
		return hold
	}
	mask := w.Mask(e)
	if !p.known.Contains(&mask) {
		p.inspectTypes(e)
	}
	if mask.ContainsAny(&p.withPointers) {
		p.pin(e)
		p.pin(p.lastRow(e, mask))
	}
	return hold
}

// Release ends the hold. Holds may nest, since a world's listener may change the world.
func (h Hold) Release() {
	clear(h.pins.held[h.from:])
	h.pins.held = h.pins.held[:h.from]
}

// RemoveEntity is arche's, under a hold. It also takes an entity that is its own relation's target, on which arche panics.
func RemoveEntity(w *arche.World, e arche.Entity) {
	hold := Before(w, e)
	defer hold.Release()
	if mask := w.Mask(e); mask.ContainsAny(&hold.pins.relations) {
		if id := hold.pins.relationIn(&mask); w.Relations().Get(e, id) == e {
			w.Relations().Set(e, id, arche.Entity{})
		}
	}
	w.RemoveEntity(e)
}

// relationIn returns the one relation that a mask has.
func (p *Pins) relationIn(mask *arche.Mask) arche.ID {
	return p.columns[slices.IndexFunc(p.columns, func(c column) bool { return p.relations.Get(c.id) && mask.Get(c.id) })].id
}

func (p *Pins) inspectTypes(e arche.Entity) {
	for _, id := range p.world.Ids(e) {
		if p.known.Get(id) {
			continue
		}
		info, _ := arche.ComponentInfo(p.world, id)
		offsets := pointersIn(info.Type, 0, nil)
		p.known.Set(id, true)
		p.withPointers.Set(id, len(offsets) > 0)
		p.relations.Set(id, info.IsRelation)
		if len(offsets) > 0 || info.IsRelation {
			p.columns = append(p.columns, column{id, offsets})
		}
	}
}

func (p *Pins) pin(e arche.Entity) {
	for _, c := range p.columns {
		if component := p.world.GetUnchecked(e, c.id); component != nil {
			p.held = c.appendPointers(p.held, component)
		}
	}
}

// lastRow returns the last entity of e's archetype.
func (p *Pins) lastRow(e arche.Entity, mask arche.Mask) arche.Entity {
	p.sameComponents = mask.Exclusive()
	var filter arche.Filter = &p.sameComponents
	if mask.ContainsAny(&p.relations) {
		p.sameTarget = arche.NewRelationFilter(&p.sameComponents, p.world.Relations().GetUnchecked(e, p.relationIn(&mask)))
		filter = &p.sameTarget
	}
	query := p.world.Query(filter)
	last := query.EntityAt(query.Count() - 1)
	query.Close()
	return last
}

// pointersIn appends the offsets of the pointers in a t at base.
func pointersIn(t reflect.Type, base uintptr, offsets []uintptr) []uintptr {
	switch t.Kind() {
	case reflect.Struct:
		for i := range t.NumField() {
			field := t.Field(i)
			offsets = pointersIn(field.Type, base+field.Offset, offsets)
		}
	case reflect.Array:
		inner := pointersIn(t.Elem(), 0, nil)
		for i := 0; len(inner) > 0 && i < t.Len(); i++ {
			for _, offset := range inner {
				offsets = append(offsets, base+uintptr(i)*t.Elem().Size()+offset)
			}
		}
	case reflect.Interface:
		// The first word is the type, which is never freed.
		offsets = append(offsets, base+unsafe.Sizeof(uintptr(0)))
	case reflect.Pointer, reflect.UnsafePointer, reflect.String, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func:
		offsets = append(offsets, base)
	}
	return offsets
}
