package box2d

import (
	"cmp"
	"math"

	b2 "github.com/ByteArena/box2d"
)

// convex is one piece of a checked Shape, as the engine takes it. It points into itself, so it must not be copied.
type convex struct {
	// shape is one of the three below.
	shape   b2.B2ShapeInterface
	circle  b2.B2CircleShape
	polygon b2.B2PolygonShape
	edge    b2.B2EdgeShape
	// precedence says which of two pieces the engine takes first.
	precedence precedence
}

type precedence uint8

const (
	edgePiece precedence = iota
	polygonPiece
	circlePiece
)

func (c *convex) set(s *Shape, piece int) {
	switch s.Kind {
	case CircleShape:
		c.circle = engineCircle(s)
		c.shape, c.precedence = &c.circle, circlePiece
	case PolygonShape:
		c.polygon = enginePolygon(s)
		c.shape, c.precedence = &c.polygon, polygonPiece
	default:
		c.edge = engineEdge(s, piece)
		c.shape, c.precedence = &c.edge, edgePiece
	}
}

func engineCircle(s *Shape) b2.B2CircleShape {
	circle := b2.MakeB2CircleShape()
	circle.M_p, circle.M_radius = s.Offset.engine(), float64(s.Radius)
	return circle
}

// enginePolygon fills the polygon in itself. The engine's Set allocates, and silently takes the hull of what it is given.
func enginePolygon(s *Shape) b2.B2PolygonShape {
	polygon, n := b2.MakeB2PolygonShape(), len(s.Points)
	isClockwise := b2.B2Vec2Cross(b2.B2Vec2Sub(s.point(1), s.point(0)), b2.B2Vec2Sub(s.point(2), s.point(0))) < 0
	polygon.M_count = n
	for i := range n {
		polygon.M_vertices[i] = s.point(i)
		if isClockwise {
			polygon.M_vertices[i] = s.point(n - 1 - i)
		}
		// Collisions only need a point inside, so the mean stands for the centroid.
		polygon.M_centroid.OperatorPlusInplace(b2.B2Vec2MulScalar(1/float64(n), s.point(i)))
	}
	for i := range n {
		polygon.M_normals[i] = b2.B2Vec2CrossVectorScalar(b2.B2Vec2Sub(polygon.M_vertices[(i+1)%n], polygon.M_vertices[i]), 1)
		polygon.M_normals[i].Normalize()
	}
	return polygon
}

// engineEdge returns a chain's segment with its neighbours' far ends, which keep bodies from catching on the corners.
func engineEdge(s *Shape, segment int) b2.B2EdgeShape {
	edge := b2.MakeB2EdgeShape()
	edge.M_vertex0, edge.M_vertex1 = s.point(segment-1), s.point(segment)
	edge.M_vertex2, edge.M_vertex3 = s.point(segment+1), s.point(segment+2)
	edge.M_hasVertex0 = s.Kind == LoopShape || segment > 0
	edge.M_hasVertex3 = s.Kind == LoopShape || segment < s.pieces()-1
	return edge
}

// collide fills the manifold with the points at which two pieces touch. a must not come after b by precedence.
// Two edges never touch. Unlike the engine's test of overlap, this writes to none of its globals.
func collide(manifold *b2.B2Manifold, a *convex, atA b2.B2Transform, b *convex, atB b2.B2Transform) {
	// The engine's SetKey has no effect, so a circle's point would keep the ID of whatever was here before.
	*manifold = b2.B2Manifold{}
	switch {
	case a.precedence == circlePiece:
		b2.B2CollideCircles(manifold, &a.circle, atA, &b.circle, atB)
	case a.precedence == polygonPiece && b.precedence == circlePiece:
		b2.B2CollidePolygonAndCircle(manifold, &a.polygon, atA, &b.circle, atB)
	case a.precedence == polygonPiece:
		b2.B2CollidePolygons(manifold, &a.polygon, atA, &b.polygon, atB)
	case b.precedence == circlePiece:
		b2.B2CollideEdgeAndCircle(manifold, &a.edge, atA, &b.circle, atB)
	case b.precedence == polygonPiece:
		b2.B2CollideEdgeAndPolygon(manifold, &a.edge, atA, &b.polygon, atB)
	}
}

// bounds returns the box round the piece and its skin. The engine's ComputeAABB takes the skin off the upper bound of a
// polygon or an edge instead of adding it, which would lose every resting contact.
func (c *convex) bounds(at b2.B2Transform) b2.B2AABB {
	var vertices []b2.B2Vec2
	switch c.precedence {
	case circlePiece:
		vertices = []b2.B2Vec2{c.circle.M_p}
	case polygonPiece:
		vertices = c.polygon.M_vertices[:c.polygon.M_count]
	case edgePiece:
		vertices = []b2.B2Vec2{c.edge.M_vertex1, c.edge.M_vertex2}
	}
	left, bottom, right, top := math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)
	for _, vertex := range vertices {
		p := b2.B2TransformVec2Mul(at, vertex)
		left, bottom, right, top = min(left, p.X), min(bottom, p.Y), max(right, p.X), max(top, p.Y)
	}
	skin := c.shape.GetRadius()
	return b2.B2AABB{LowerBound: b2.B2Vec2{X: left - skin, Y: bottom - skin}, UpperBound: b2.B2Vec2{X: right + skin, Y: top + skin}}
}

// innerRadius returns the radius of a circle that fits in the piece.
func (c *convex) innerRadius() float64 {
	switch c.precedence {
	case circlePiece:
		return c.circle.M_radius
	case edgePiece:
		return 0
	}
	p, radius := &c.polygon, math.Inf(1)
	for i := range p.M_count {
		radius = min(radius, b2.B2Vec2Dot(p.M_normals[i], b2.B2Vec2Sub(p.M_vertices[i], p.M_centroid)))
	}
	return radius
}

// massProperties is how a dynamic body resists pushes.
type massProperties struct {
	centre                      b2.B2Vec2
	inverseMass, inverseInertia float64
}

// massOf takes a checked body.
func massOf(body *Body) massProperties {
	var mass, inertia float64
	var moment b2.B2Vec2
	for i := range body.Shapes {
		var data b2.B2MassData
		switch shape := &body.Shapes[i]; shape.Kind {
		case CircleShape:
			engineCircle(shape).ComputeMass(&data, float64(shape.Density))
		case PolygonShape:
			enginePolygon(shape).ComputeMass(&data, float64(shape.Density))
		}
		mass, inertia = mass+data.Mass, inertia+data.I
		moment.OperatorPlusInplace(b2.B2Vec2MulScalar(data.Mass, data.Center))
	}
	if mass <= 0 {
		return massProperties{inverseMass: 1 / float64(cmp.Or(body.Mass, 1))}
	}
	properties := massProperties{centre: b2.B2Vec2MulScalar(1/mass, moment), inverseMass: 1 / cmp.Or(float64(body.Mass), mass)}
	inertiaPerKilogram := inertia/mass - properties.centre.LengthSquared()
	if inertiaPerKilogram > 0 && !body.FixedRotation {
		properties.inverseInertia = properties.inverseMass / inertiaPerKilogram
	}
	return properties
}
