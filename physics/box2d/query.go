package box2d

import (
	"errors"
	"fmt"
	"iter"

	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Query finds bodies by where they are. It reads their components as they are now, so any system may use it, before or
// after the step, and inside an arche query. Each call looks at every body, and skips those with a mistake.
// The zero value is ready; keep one in your system, so that it reuses its memory.
type Query struct {
	// Filter is the ray's or the shape's own. A shape that it passes through is not found.
	Filter Filter
	// Sensors makes the query find sensors too.
	Sensors bool
	// Except is a body that is never found, such as the one that casts the ray.
	Except ecs.Entity

	ordered archenet.Ordered
	bodies  ecs.Mask
	// probe is the shape that is asked about, and piece the one that it is being tested against.
	probe, piece convex
	ray          b2.B2RayCastOutput
	found        []ecs.Entity
}

// Hit is where a ray meets a body.
type Hit struct {
	Entity ecs.Entity
	// Shape is an index into the body's Shapes.
	Shape int
	// Normal points out of the shape.
	Point, Normal Vec
	// Fraction is how far along the ray Point is, from 0 to 1.
	Fraction float32
}

// Ray returns the first body on the line between two points. It does not meet a shape that it starts inside.
func (q *Query) Ray(w *ecs.World, from, to Vec) (Hit, bool) {
	return q.castRay(w, ecs.Entity{}, from, to)
}

// RaySeenBy is [Query.Ray] among the bodies where shooter's owner drew them, when they made the press that shooter's input
// holds on this tick. Call it from a server's system. Its errors are those of archenet.Rewind.
// Only poses are rewound: bodies have their present shapes, and one that has been removed is not found.
func (q *Query) RaySeenBy(w *ecs.World, shooter ecs.Entity, from, to Vec) (Hit, bool, error) {
	if err := checkRewind(w, shooter); err != nil {
		return Hit{}, false, err
	}
	hit, isHit := q.castRay(w, shooter, from, to)
	return hit, isHit, nil
}

// Overlap returns the bodies that a circle or a polygon would touch at a pose, in the same order on every side.
// The slice is valid until the next call. The error is about a mistake in the shape or the pose.
func (q *Query) Overlap(w *ecs.World, shape Shape, at Pose) ([]ecs.Entity, error) {
	return q.overlap(w, ecs.Entity{}, &shape, at)
}

// OverlapSeenBy is [Query.Overlap] among the bodies as [Query.RaySeenBy] has them.
func (q *Query) OverlapSeenBy(w *ecs.World, shooter ecs.Entity, shape Shape, at Pose) ([]ecs.Entity, error) {
	if err := checkRewind(w, shooter); err != nil {
		return nil, err
	}
	return q.overlap(w, shooter, &shape, at)
}

// checkRewind returns the error that rewinding any body would give. The shooter itself needs no pose.
func checkRewind(w *ecs.World, shooter ecs.Entity) error {
	_, err := archenet.Rewind[Pose](w, shooter, shooter)
	if errors.Is(err, archenet.ErrDidNotExist) {
		return nil
	}
	return err
}

func (q *Query) castRay(w *ecs.World, shooter ecs.Entity, from, to Vec) (hit Hit, isHit bool) {
	if !bounded(from.X, from.Y, to.X, to.Y) {
		return Hit{}, false
	}
	input := b2.B2RayCastInput{P1: from.engine(), P2: to.engine(), MaxFraction: 1}
	box := b2.B2AABB{LowerBound: b2.B2Vec2Min(input.P1, input.P2), UpperBound: b2.B2Vec2Max(input.P1, input.P2)}
	for near := range q.piecesNear(w, shooter, box) {
		if !q.piece.shape.RayCast(&q.ray, input, near.at, 0) || isHit && q.ray.Fraction >= input.MaxFraction {
			continue
		}
		point := b2.B2Vec2Add(input.P1, b2.B2Vec2MulScalar(q.ray.Fraction, b2.B2Vec2Sub(input.P2, input.P1)))
		hit = Hit{Entity: near.entity, Shape: near.shape, Point: vecOf(point), Normal: vecOf(q.ray.Normal), Fraction: float32(q.ray.Fraction)}
		isHit, input.MaxFraction = true, q.ray.Fraction
	}
	return hit, isHit
}

func (q *Query) overlap(w *ecs.World, shooter ecs.Entity, shape *Shape, pose Pose) ([]ecs.Entity, error) {
	switch err := shape.check(); {
	case err != nil:
		return nil, fmt.Errorf("box2d: the query's shape %w", err)
	case shape.isChain():
		return nil, errors.New("box2d: the query's shape is a chain, which has no inside: use a circle or a polygon, or cast rays")
	case !pose.isBounded():
		return nil, errors.New("box2d: the query's pose " + notBounded)
	}
	at := pose.transform()
	q.probe.set(shape, 0)
	q.found = q.found[:0]
	for near := range q.piecesNear(w, shooter, q.probe.bounds(at)) {
		var manifold b2.B2Manifold
		if q.piece.precedence <= q.probe.precedence {
			collide(&manifold, &q.piece, near.at, &q.probe, at)
		} else {
			collide(&manifold, &q.probe, at, &q.piece, near.at)
		}
		if manifold.PointCount > 0 && (len(q.found) == 0 || q.found[len(q.found)-1] != near.entity) {
			q.found = append(q.found, near.entity)
		}
	}
	return q.found, nil
}

// nearPiece says whose piece is in Query.piece, and where that body is.
type nearPiece struct {
	entity ecs.Entity
	shape  int
	at     b2.B2Transform
}

// piecesNear puts in q.piece each piece of the bodies that may reach into the box. A shooter that is not zero rewinds them.
func (q *Query) piecesNear(w *ecs.World, shooter ecs.Entity, box b2.B2AABB) iter.Seq[nearPiece] {
	return func(yield func(nearPiece) bool) { q.visitPiecesNear(w, shooter, box, yield) }
}

func (q *Query) visitPiecesNear(w *ecs.World, shooter ecs.Entity, box b2.B2AABB, yield func(nearPiece) bool) {
	bodyID, poseID, networkedID := ecs.ComponentID[Body](w), ecs.ComponentID[Pose](w), ecs.ComponentID[archenet.Networked](w)
	q.bodies = ecs.All(bodyID, poseID)
	for _, e := range q.ordered.Entities(w, &q.bodies) {
		body, pose := (*Body)(w.Get(e, bodyID)), *(*Pose)(w.Get(e, poseID))
		var err error
		if !shooter.IsZero() && w.Has(e, networkedID) {
			pose, err = archenet.Rewind[Pose](w, shooter, e)
		}
		if err != nil || e == q.Except || !pose.isBounded() || !mayReach(body, pose, box) || body.check() != nil {
			continue
		}
		at := pose.transform()
		for i := range body.Shapes {
			shape := &body.Shapes[i]
			if shape.Sensor && !q.Sensors || q.Filter.passes(shape.Filter) {
				continue
			}
			for piece := range shape.pieces() {
				q.piece.set(shape, piece)
				if !yield(nearPiece{e, i, at}) {
					return
				}
			}
		}
	}
}

// mayReach reports whether the body, at any angle, could reach into the box.
func mayReach(body *Body, pose Pose, box b2.B2AABB) bool {
	length := func(v Vec) float32 { return max(v.X, -v.X) + max(v.Y, -v.Y) }
	var farthest float32
	for i := range body.Shapes {
		shape := &body.Shapes[i]
		radius := shape.Radius
		for _, p := range shape.Points {
			radius = max(radius, length(p))
		}
		farthest = max(farthest, length(shape.Offset)+radius)
	}
	x, y, reach := float64(pose.X), float64(pose.Y), float64(farthest)+2*b2.B2_polygonRadius
	return x+reach >= box.LowerBound.X && x-reach <= box.UpperBound.X && y+reach >= box.LowerBound.Y && y-reach <= box.UpperBound.Y
}
