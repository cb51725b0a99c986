package rules

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/physics/box2d"
)

// MaxCrates keeps the longest field within the physics' default extent of 512 m.
const MaxCrates = 2000

// Sizes are in metres. The floor is at zero, and the centre spot at the origin.
const (
	BallRadius, CrateWidth = 0.9, 0.8

	ceiling, goalHeight, goalDepth = 14, 5, 4
	// Stacks stand behind the cars, on the two sides by turns. runUp is the room between the last one and the goal.
	stackHeight, firstStack, stackGap, runUp = 5, 17, 2, 6
	// skin is the gap at which the engine lets two boxes rest.
	skin = 0.015
)

// Field is the bodies that a match starts with.
type Field struct {
	// Fixed has the walls and the nets, and Loose the ball and the crates.
	Fixed, Loose []ecs.Entity
}

// NewField lays out a field that is long enough for its crates, of which there are at most [MaxCrates].
func NewField(w *ecs.World, crates int) (f Field) {
	stacksASide := (crates + 2*stackHeight - 1) / (2 * stackHeight)
	line := float32(firstStack + stackGap*stacksASide + runUp)
	f.Fixed = []ecs.Entity{newWalls(w, line), newNet(w, Blue, line), newNet(w, Orange, line)}
	f.Loose = []ecs.Entity{newBall(w)}
	for i := range crates {
		stack, level := i/stackHeight, i%stackHeight
		x := Team(stack%2).Forward() * float32(firstStack+stackGap*(stack/2))
		f.Loose = append(f.Loose, newCrate(w, Home{x, float32(level+1)*(CrateWidth+skin) - CrateWidth/2}))
	}
	return f
}

// newWalls closes the field, with a goal behind each line.
func newWalls(w *ecs.World, line float32) ecs.Entity {
	const corner = 4
	back := line + goalDepth
	outline := []box2d.Vec{{X: back}, {X: back, Y: goalHeight}, {X: line, Y: goalHeight}, {X: line, Y: ceiling - corner}, {X: line - corner, Y: ceiling}}
	for i := len(outline) - 1; i >= 0; i-- {
		outline = append(outline, box2d.Vec{X: -outline[i].X, Y: outline[i].Y})
	}
	return newFixed(w, box2d.Loop(outline...), box2d.Pose{})
}

// newNet makes a sensor that the ball touches once all of it is over the line.
func newNet(w *ecs.World, scorer Team, line float32) ecs.Entity {
	const depth = goalDepth - 2*BallRadius
	sensor := box2d.Box(depth, goalHeight)
	sensor.Sensor = true
	e := newFixed(w, sensor, box2d.Pose{X: scorer.Forward() * (line + goalDepth - depth/2), Y: goalHeight / 2.0})
	archenet.Set(w, e, Net{scorer})
	return e
}

func newBall(w *ecs.World) ecs.Entity {
	shape := box2d.Circle(BallRadius)
	shape.Restitution = 0.65
	e := newLoose(w, box2d.Body{Shapes: []box2d.Shape{shape}, Mass: 1.5, Buoyancy: 0.3, LinearDamping: 0.25, AngularDamping: 1}, Home{Y: BallRadius})
	archenet.Set(w, e, Ball{})
	return e
}

func newCrate(w *ecs.World, home Home) ecs.Entity {
	e := newLoose(w, box2d.Body{Shapes: []box2d.Shape{box2d.Box(CrateWidth, CrateWidth)}, Mass: 0.5}, home)
	archenet.Set(w, e, Crate{})
	return e
}

func newFixed(w *ecs.World, shape box2d.Shape, at box2d.Pose) ecs.Entity {
	e := w.NewEntity()
	archenet.Set(w, e, box2d.Body{Kind: box2d.Static, Shapes: []box2d.Shape{shape}})
	archenet.Set(w, e, at)
	return e
}

func newLoose(w *ecs.World, body box2d.Body, home Home) ecs.Entity {
	e := w.NewEntity()
	archenet.Set(w, e, body)
	archenet.Set(w, e, home)
	archenet.Set(w, e, box2d.Pose{X: home.X, Y: home.Y})
	archenet.Set(w, e, box2d.Velocity{})
	return e
}
