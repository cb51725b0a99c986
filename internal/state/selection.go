package state

import (
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
)

// Selection reads and writes some of the marked components.
type Selection struct {
	world      *World
	form       layout.Form
	components []*Component
	set        Set
	mask       arche.Mask
	shapes     map[arche.Mask]*Shape
	// The last lookup is cached, because consecutive entities usually have the same components.
	lastMask  arche.Mask
	lastShape *Shape
	scratch   []uint64
}

// Select returns the selection of the components that keep accepts.
func (w *World) Select(form layout.Form, keep func(*Component) bool) *Selection {
	s := &Selection{world: w, form: form, shapes: map[arche.Mask]*Shape{}}
	for _, c := range w.Components {
		if keep(c) {
			s.components = append(s.components, c)
			s.set.Add(c.Index)
			s.mask.Set(c.ID, true)
		}
	}
	return s
}

// Has reports whether c is selected.
func (s *Selection) Has(c *Component) bool { return s.set.Has(c.Index) }

// Empty reports whether nothing is selected.
func (s *Selection) Empty() bool { return len(s.components) == 0 }

// ShapeOf returns the shape of the selected components among mask.
func (s *Selection) ShapeOf(mask *arche.Mask) *Shape {
	if s.lastShape != nil && *mask == s.lastMask {
		return s.lastShape
	}
	selected := mask.And(&s.mask)
	shape := s.shapes[selected]
	if shape == nil {
		var set Set
		for _, c := range s.components {
			if selected.Get(c.ID) {
				set.Add(c.Index)
			}
		}
		shape = s.world.shape(set, s.form)
		s.shapes[selected] = shape
	}
	s.lastMask, s.lastShape = *mask, shape
	return shape
}

// Load overwrites v with the state of the living entity e.
func (s *Selection) Load(v *Value, e arche.Entity) {
	mask := s.world.Mask(e)
	v.Shape = s.ShapeOf(&mask)
	v.Words = s.world.Append(v.Words[:0], e, v.Shape)
	v.keepOwn()
}

// Take overwrites v with the selected components of another value, which is in the selection's form.
func (s *Selection) Take(v *Value, from Value) {
	var set Set
	for i := range set {
		set[i] = s.set[i] & from.Shape.Set[i]
	}
	v.Shape, v.Words = s.world.shape(set, s.form), v.Words[:0]
	for piece := range from.Pieces() {
		if set.Has(piece.Index) {
			v.Words = append(v.Words, piece.Fixed...)
		}
	}
	for piece := range from.Pieces() {
		if set.Has(piece.Index) && piece.Tail != nil {
			v.Words = append(append(v.Words, uint64(len(piece.Tail))), piece.Tail...)
		}
	}
	v.keepOwn()
}

// Append adds the words of e, which has all of shape's components.
func (w *World) Append(dst []uint64, e arche.Entity, shape *Shape) []uint64 {
	start := len(dst)
	dst = slices.Grow(dst, len(shape.Slots))[:start+len(shape.Slots)]
	fixed := dst[start:]
	if shape.fixedOnly {
		for i := range shape.Parts {
			part := &shape.Parts[i]
			part.Layout.Load(fixed[part.From:part.To], w.GetUnchecked(e, part.ID), shape.Form, w.Context)
		}
		return dst
	}
	for i := range shape.Parts {
		part := &shape.Parts[i]
		p, to := w.Pointer(e, part.Component), start+part.To
		if part.Relation {
			to--
			dst[to] = w.Directory.Word(w.Relations().GetUnchecked(e, part.ID))
		}
		part.Layout.Load(dst[start+part.From:to], p, shape.Form, w.Context)
		if part.HasTail {
			at := len(dst)
			dst = part.Layout.AppendTail(append(dst, 0), p, shape.Form, w.tailContext(e, part.Component))
			dst[at] = uint64(len(dst) - at - 1)
		}
	}
	return dst
}

// Store makes the selected components of the living entity e equal v's, adding and removing as needed.
func (s *Selection) Store(e arche.Entity, v Value) {
	w, shape := s.world, v.Shape
	mask := w.Mask(e)
	if mask.And(&s.mask) != shape.mask.And(&s.mask) {
		s.reshape(e, &mask, shape)
	}
	if shape.fixedOnly {
		for i := range shape.Parts {
			if part := &shape.Parts[i]; s.set.Has(part.Index) {
				part.Layout.Store(w.GetUnchecked(e, part.ID), v.Words[part.From:part.To], shape.Form, w.Context)
			}
		}
		return
	}
	for piece := range v.Pieces() {
		if s.set.Has(piece.Index) {
			s.storePiece(e, piece, shape.Form)
		}
	}
}

func (s *Selection) storePiece(e arche.Entity, piece Piece, form layout.Form) {
	w, fixed := s.world, piece.Fixed
	if piece.Relation {
		target := w.Directory.Resolve(fixed[len(fixed)-1])
		fixed = fixed[:len(fixed)-1]
		if w.Relations().GetUnchecked(e, piece.ID) != target {
			w.Relations().Set(e, piece.ID, target)
		}
	}
	p := w.Pointer(e, piece.Component)
	piece.Layout.Store(p, fixed, form, w.Context)
	if piece.Tail != nil {
		piece.Layout.StoreTail(p, piece.Tail, form, w.tailContext(e, piece.Component))
		if piece.Builtin {
			w.Keep(e, piece.ID)
		}
	}
}

// Strip removes the selected components from the living entity e.
func (s *Selection) Strip(e arche.Entity) {
	mask := s.world.Mask(e)
	s.reshape(e, &mask, s.world.shape(Set{}, s.form))
}

func (s *Selection) reshape(e arche.Entity, has *arche.Mask, shape *Shape) {
	w := s.world
	w.add, w.remove = w.add[:0], w.remove[:0]
	addsRelation := false
	for _, c := range s.components {
		switch wanted := shape.mask.Get(c.ID); {
		case wanted && !has.Get(c.ID):
			w.add = append(w.add, c.ID)
			addsRelation = addsRelation || c.Relation
			has.Set(c.ID, true)
		case !wanted && has.Get(c.ID):
			w.remove = append(w.remove, c.ID)
			has.Set(c.ID, false)
		}
	}
	if addsRelation {
		// arche panics on a second relation, so remove any other first.
		for _, id := range w.Ids(e) {
			if info, _ := arche.ComponentInfo(w.World, id); info.IsRelation && has.Get(id) {
				w.remove = append(w.remove, id)
			}
		}
	}
	w.Exchange(e, w.add, w.remove)
}

// Agree reports whether two exact values have the same selected components, within tolerance.
func (s *Selection) Agree(a, b Value) bool {
	if a.Shape == nil || b.Shape == nil {
		return a.Shape == b.Shape
	}
	if a.Shape == b.Shape && slices.Equal(a.Words, b.Words) {
		return true
	}
	for i, selected := range s.set {
		if a.Shape.Set[i]&selected != b.Shape.Set[i]&selected {
			return false
		}
	}
	if s.sameFixedWords(a, b) {
		return true
	}
	for piece := range a.Pieces() {
		if s.set.Has(piece.Index) {
			other, _ := b.Piece(piece.Component)
			if !s.world.piecesAgree(piece, other) {
				return false
			}
		}
	}
	return true
}

// sameFixedWords reports whether the selected components, which both values have, are identical and have no tail.
func (s *Selection) sameFixedWords(a, b Value) bool {
	otherParts := b.Shape.Parts
	for i := range a.Shape.Parts {
		part := &a.Shape.Parts[i]
		if !s.set.Has(part.Index) {
			continue
		}
		for otherParts[0].Component != part.Component {
			otherParts = otherParts[1:]
		}
		if part.HasTail || !slices.Equal(a.Words[part.From:part.To], b.Words[otherParts[0].From:otherParts[0].To]) {
			return false
		}
	}
	return true
}

func (w *World) piecesAgree(a, b Piece) bool {
	n := len(a.Layout.Fields())
	if a.Relation && !w.Context.SameRef(a.Fixed[n], b.Fixed[n]) {
		return false
	}
	return a.Layout.Agree(a.Fixed[:n], a.Tail, b.Fixed[:n], b.Tail, a.Tolerance, w.Context)
}

// Differences lists where two exact values of existing entities do not agree.
func (s *Selection) Differences(a, b Value) []layout.Difference {
	presence := map[bool]string{true: "present", false: "absent"}
	var found []layout.Difference
	for _, c := range s.components {
		pa, inA := a.Piece(c)
		pb, inB := b.Piece(c)
		if inA != inB {
			found = append(found, layout.Difference{Field: c.Name, A: presence[inA], B: presence[inB]})
		}
		if !inA || !inB {
			continue
		}
		n := len(c.Layout.Fields())
		found = append(found, c.Layout.Differences(pa.Fixed[:n], pa.Tail, pb.Fixed[:n], pb.Tail, c.Tolerance, s.world.Context)...)
		if c.Relation && !s.world.Context.SameRef(pa.Fixed[n], pb.Fixed[n]) {
			f := &c.Fields[n]
			found = append(found, layout.Difference{Field: f.Name, A: f.Format(pa.Fixed[n], layout.Exact), B: f.Format(pb.Fixed[n], layout.Exact)})
		}
	}
	return found
}

// Holds reports whether the selected components of the living entity e are exactly v's. v is in the selection's form.
func (s *Selection) Holds(e arche.Entity, v Value) bool {
	mask := s.world.Mask(e)
	if s.ShapeOf(&mask) != v.Shape {
		return false
	}
	s.scratch = s.world.Append(s.scratch[:0], e, v.Shape)
	return slices.Equal(s.scratch, v.Words)
}

// Read returns the T in v, if it is there.
func Read[T any](w *World, v Value) (T, bool) {
	var value T
	c := ComponentOf[T](w)
	if c == nil {
		return value, false
	}
	piece, found := v.Piece(c)
	if found {
		p := unsafe.Pointer(&value)
		c.Layout.Store(p, piece.Fixed[:len(c.Layout.Fields())], v.Shape.Form, w.Context)
		if piece.Tail != nil {
			c.Layout.StoreTail(p, piece.Tail, v.Shape.Form, w.Context)
		}
	}
	return value, found
}
