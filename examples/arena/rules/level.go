package rules

import "math"

// The floor's centre is the origin, and it has a wall on each side.
const (
	Width  = 40
	Height = 24
	// LowTop is the height of an obstacle that a jump clears and a shot passes over. Nothing clears TallTop.
	LowTop  = 0.6
	TallTop = 5
)

// Box is a rectangle of the floor.
type Box struct{ Min, Max Point }

// Obstacle is a box that stops whoever is below its top.
type Obstacle struct {
	Box
	Top float32
}

var (
	// Floor is what lies inside the walls.
	Floor = Box{Point{-Width / 2, -Height / 2}, Point{Width / 2, Height / 2}}

	// Current is the strip that pushes whoever stands in it, with CurrentForce.
	Current      = Box{Point{-14, -1.5}, Point{14, 1.5}}
	CurrentForce = Point{X: 24}

	// Obstacles are the pillars and the hurdles.
	Obstacles = []Obstacle{
		{Box{Point{-11, -7}, Point{-9, -4}}, TallTop},
		{Box{Point{9, 4}, Point{11, 7}}, TallTop},
		{Box{Point{8, -7}, Point{11, -5}}, TallTop},
		{Box{Point{-11, 5}, Point{-8, 7}}, TallTop},
		{Box{Point{-3.5, -6.5}, Point{3.5, -5.5}}, LowTop},
		{Box{Point{-3.5, 5.5}, Point{3.5, 6.5}}, LowTop},
		{Box{Point{-17, -2.5}, Point{-16, 2.5}}, LowTop},
		{Box{Point{16, -2.5}, Point{17, 2.5}}, LowTop},
	}

	spawnPoints = []Point{
		{-16, -9}, {16, 9}, {16, -9}, {-16, 9}, {0, -9}, {0, 9}, {-6, -3.5}, {6, 3.5},
		{-6, 3.5}, {6, -3.5}, {-8, -10}, {8, 10}, {8, -10}, {-8, 10}, {-14, 4}, {14, -4},
	}
)

// Contains reports whether p is inside the box, and not on its edge.
func (b Box) Contains(p Point) bool {
	return p.X > b.Min.X && p.X < b.Max.X && p.Y > b.Min.Y && p.Y < b.Max.Y
}

func (b Box) grown(by float32) Box { return Box{b.Min.Minus(Point{by, by}), b.Max.Plus(Point{by, by})} }

// crossing returns the distances at which a ray enters and leaves the box. It misses if it would leave first.
func (b Box) crossing(from, way Point) (enter, leave float32) {
	enterX, leaveX := span(b.Min.X-from.X, b.Max.X-from.X, way.X)
	enterY, leaveY := span(b.Min.Y-from.Y, b.Max.Y-from.Y, way.Y)
	return max(enterX, enterY), min(leaveX, leaveY)
}

func span(low, high, speed float32) (enter, leave float32) {
	if speed == 0 {
		speed = math.SmallestNonzeroFloat32
	}
	return min(low/speed, high/speed), max(low/speed, high/speed)
}

// reach is how far a shot gets before it meets a wall or a pillar.
func reach(from, way Point) float32 {
	_, distance := Floor.crossing(from, way)
	for _, o := range Obstacles {
		if enter, leave := o.crossing(from, way); o.Top > LowTop && enter <= leave && leave > 0 {
			distance = min(distance, enter)
		}
	}
	return max(0, distance)
}

// groundAt is the height of what a player at p would stand on.
func groundAt(p Point) float32 {
	for _, o := range Obstacles {
		if o.grown(PlayerRadius).Contains(p) {
			return o.Top
		}
	}
	return 0
}

// keepOut moves a player who is inside an obstacle to its nearest side, and stops them going further in.
func keepOut(p *Position, v *Velocity) {
	for _, o := range Obstacles {
		b := o.grown(PlayerRadius)
		if p.Z >= o.Top || !b.Contains(p.Point) {
			continue
		}
		left, right, above, below := p.X-b.Min.X, b.Max.X-p.X, p.Y-b.Min.Y, b.Max.Y-p.Y
		switch min(left, right, above, below) {
		case left:
			p.X, v.X = b.Min.X, min(v.X, 0)
		case right:
			p.X, v.X = b.Max.X, max(v.X, 0)
		case above:
			p.Y, v.Y = b.Min.Y, min(v.Y, 0)
		default:
			p.Y, v.Y = b.Max.Y, max(v.Y, 0)
		}
	}
}

// keepIn stops a body at the walls.
func keepIn(p *Position, v *Velocity, radius float32) {
	inside := Floor.grown(-radius)
	if x := clamp(p.X, inside.Min.X, inside.Max.X); x != p.X {
		p.X, v.X = x, 0
	}
	if y := clamp(p.Y, inside.Min.Y, inside.Max.Y); y != p.Y {
		p.Y, v.Y = y, 0
	}
}
