package box2d

import (
	"errors"
	"fmt"
	"slices"

	b2 "github.com/ByteArena/box2d"
)

// ShapeKind says which fields of a [Shape] give its outline.
type ShapeKind uint8

const (
	// CircleShape has a Radius.
	CircleShape ShapeKind = iota
	// PolygonShape has 3 to 8 Points, which make a convex outline in either direction.
	PolygonShape
	// ChainShape is a line through 2 to 4,096 Points, which bodies slide along without catching on its corners.
	ChainShape
	// LoopShape is a chain of 3 or more Points that returns to the first. It is hollow.
	LoopShape
)

// Shape is one piece of a [Body], in the body's own coordinates. Start from [Circle], [Box], [Polygon], [Chain] or [Loop],
// which give a density of 1 and a friction of 0.6.
type Shape struct {
	Kind ShapeKind `net:"min=0,max=3"`
	// Offset is the centre of a circle, and is added to each of the Points.
	Offset Vec
	Radius float32
	Points []Vec `net:"maxlen=4096"`
	// Density is in kilograms a square metre.
	Density float32
	// A contact has the geometric mean of its shapes' Friction, and the greater of their Restitution: 1 loses no speed.
	// A contact under 1 m/s does not bounce.
	Friction, Restitution float32
	// Sensor makes the shape report contacts, and push nothing.
	Sensor bool
	Filter Filter
}

// Filter says which shapes pass through each other, with no contact. The zero value touches everything.
type Filter struct {
	// Two shapes pass if either Ignores one of the other's Layers. Each bit is a layer.
	Layers, Ignores uint16
	// Two shapes pass if they have the same Group, unless it is zero.
	Group uint16
}

func (f Filter) passes(other Filter) bool {
	return f.Layers&other.Ignores != 0 || f.Ignores&other.Layers != 0 || f.Group != 0 && f.Group == other.Group
}

// Circle returns a disc round the body's origin.
func Circle(radius float32) Shape {
	shape := newShape(CircleShape, nil)
	shape.Radius = radius
	return shape
}

// Box returns a rectangle round the body's origin.
func Box(width, height float32) Shape {
	x, y := width/2, height/2
	return Polygon(Vec{-x, -y}, Vec{x, -y}, Vec{x, y}, Vec{-x, y})
}

// Polygon returns a [PolygonShape].
func Polygon(points ...Vec) Shape { return newShape(PolygonShape, points) }

// Chain returns a [ChainShape], for a body that is not dynamic.
func Chain(points ...Vec) Shape { return newShape(ChainShape, points) }

// Loop returns a [LoopShape], for a body that is not dynamic.
func Loop(points ...Vec) Shape { return newShape(LoopShape, points) }

func newShape(kind ShapeKind, points []Vec) Shape {
	return Shape{Kind: kind, Points: points, Density: 1, Friction: 0.6}
}

const (
	maxChainPoints = 4096
	// smallestSize is the distance that the engine cannot tell from none.
	smallestSize = b2.B2_linearSlop
)

func (s *Shape) isChain() bool { return s.Kind == ChainShape || s.Kind == LoopShape }

// pieces returns how many convex pieces the shape has: one, or a chain's segments.
func (s *Shape) pieces() int {
	switch s.Kind {
	case ChainShape:
		return len(s.Points) - 1
	case LoopShape:
		return len(s.Points)
	}
	return 1
}

// point returns a point with the offset added. The index wraps round, from -1 up.
func (s *Shape) point(i int) b2.B2Vec2 {
	return b2.B2Vec2Add(s.Points[(i+len(s.Points))%len(s.Points)].engine(), s.Offset.engine())
}

// check returns what the engine cannot take about the shape, worded to follow the shape's name.
func (s *Shape) check() error {
	unbounded := func(p Vec) bool { return !bounded(p.X, p.Y) }
	switch {
	case s.Kind > LoopShape:
		return fmt.Errorf("has the Kind %d: make it with Circle, Box, Polygon, Chain or Loop", s.Kind)
	case !bounded(s.Radius) || unbounded(s.Offset) || slices.ContainsFunc(s.Points, unbounded):
		return errors.New("has a Radius, an Offset or a point that " + notBounded)
	case !boundedAndNotNegative(s.Density, s.Friction, s.Restitution):
		return errors.New("has a Density, a Friction or a Restitution that " + notBoundedOrNegative)
	case s.Kind == PolygonShape:
		return s.checkPolygon()
	case s.isChain():
		return s.checkChain()
	case s.Radius < smallestSize:
		return errors.New("is a circle that is too small: give a radius of 5 mm or more")
	}
	return nil
}

func (s *Shape) checkPolygon() error {
	n := len(s.Points)
	if n < 3 || n > b2.B2_maxPolygonVertices {
		return fmt.Errorf("is a polygon of %d points: give 3 to %d, and use several shapes for more", n, b2.B2_maxPolygonVertices)
	}
	// In a convex polygon, all points are on the same side of every edge.
	var left, right, tooSmall bool
	for i := range n {
		edge := b2.B2Vec2Sub(s.point(i+1), s.point(i))
		length, thickness := edge.Length(), 0.0
		for j := 2; j < n && length > smallestSize; j++ {
			distance := b2.B2Vec2Cross(edge, b2.B2Vec2Sub(s.point(i+j), s.point(i))) / length
			left, right = left || distance >= 0, right || distance <= 0
			thickness = max(thickness, distance, -distance)
		}
		tooSmall = tooSmall || thickness <= smallestSize
	}
	switch {
	case tooSmall:
		return errors.New("is a polygon that is too small: make each side, and its thickness, over 5 mm")
	case left && right:
		return errors.New("is a polygon that is concave, or has three points in a line: split it into convex shapes")
	}
	return nil
}

func (s *Shape) checkChain() error {
	n := len(s.Points)
	if n < 2 || n > maxChainPoints || s.Kind == LoopShape && n < 3 {
		return fmt.Errorf("is a chain of %d points: give 2 to %d, and 3 or more for a loop", n, maxChainPoints)
	}
	for i := range s.pieces() {
		if b2.B2Vec2Distance(s.point(i), s.point(i+1)) <= smallestSize {
			return fmt.Errorf("is a chain whose point %d is within 5 mm of the next: drop one of them", i)
		}
	}
	return nil
}

func (s *Shape) equal(other *Shape) bool {
	return s.Kind == other.Kind && s.Offset == other.Offset && s.Radius == other.Radius && s.Density == other.Density &&
		s.Friction == other.Friction && s.Restitution == other.Restitution && s.Sensor == other.Sensor &&
		s.Filter == other.Filter && slices.Equal(s.Points, other.Points)
}

func (s *Shape) digest() digest {
	d := digest(s.Kind).floats(s.Offset.X, s.Offset.Y, s.Radius, s.Density, s.Friction, s.Restitution)
	for _, p := range s.Points {
		d = d.floats(p.X, p.Y)
	}
	return d
}
