package rules

import "math"

// Point is a place on the floor, or the way from one to another.
type Point struct {
	X, Y float32 `net:"min=-40,max=40,step=0.01"`
}

// Plus returns p + q.
func (p Point) Plus(q Point) Point { return Point{p.X + q.X, p.Y + q.Y} }

// Minus returns p − q.
func (p Point) Minus(q Point) Point { return Point{p.X - q.X, p.Y - q.Y} }

// Times returns p scaled by k.
func (p Point) Times(k float32) Point { return Point{p.X * k, p.Y * k} }

// Length is the distance from the origin.
func (p Point) Length() float32 { return float32(math.Sqrt(float64(p.dot(p)))) }

// Toward returns the direction from p to q, with length 1. It is to the right if they coincide.
func (p Point) Toward(q Point) Point {
	way := q.Minus(p)
	if length := way.Length(); length > 1e-6 {
		return way.Times(1 / length)
	}
	return Point{X: 1}
}

// Near reports whether the segment from a to b comes within reach of p.
func (p Point) Near(a, b Point, reach float32) bool {
	way := a.Toward(b)
	along := clamp(p.Minus(a).dot(way), 0, b.Minus(a).Length())
	return p.Minus(a.Plus(way.Times(along))).Length() <= reach
}

func (p Point) dot(q Point) float32 { return p.X*q.X + p.Y*q.Y }

func clamp(v, low, high float32) float32 { return max(low, min(v, high)) }
