package window

import (
	"image/color"
	"iter"

	"github.com/hajimehoshi/ebiten/v2/vector"
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/physics/box2d"
)

// reach is how far from the middle of the screen a loose body may be, and still show.
const reach = screenWidth/2/zoom + 2

// drawn yields each body that has a T, at the pose at which it is to be drawn.
func drawn[T any](w *ecs.World) iter.Seq2[ecs.Entity, box2d.Pose] {
	return func(yield func(ecs.Entity, box2d.Pose) bool) {
		views := generic.NewFilter1[archenet.View[box2d.Pose]]().With(generic.T[T]())
		for query := views.Query(w); query.Next(); {
			if !yield(query.Entity(), query.Get().Value) {
				query.Close()
				return
			}
		}
	}
}

// focus is the X that the camera follows: the player's car, or the ball if they have none.
func focus(w *ecs.World) float32 {
	for e, pose := range drawn[rules.Car](w) {
		if archenet.Get[archenet.Mine](w, e) != nil {
			return pose.X
		}
	}
	for _, pose := range drawn[rules.Ball](w) {
		return pose.X
	}
	return 0
}

func (p *painter) drawBodies(w *ecs.World) {
	for e, pose := range drawn[box2d.Body](w) {
		if net := archenet.Get[rules.Net](w, e); net != nil {
			p.drawBody(w, e, pose, netColours[1-net.Scorer], grey)
		} else if body := archenet.Get[box2d.Body](w, e); body.Kind == box2d.Static {
			p.outline(pose, body.Shapes[0].Points, grey)
		}
	}
	for e, pose := range drawn[rules.Crate](w) {
		p.drawBody(w, e, pose, wood, dark)
	}
	for e, pose := range drawn[rules.Car](w) {
		p.drawBody(w, e, pose, teamColours[archenet.Get[rules.Car](w, e).Team], dark)
		if archenet.Get[archenet.Mine](w, e) != nil {
			p.polygon(box2d.Pose{X: pose.X, Y: pose.Y + 1.6}, []box2d.Vec{{}, {X: 0.3, Y: 0.4}, {X: -0.3, Y: 0.4}}, light)
		}
	}
	for e, pose := range drawn[rules.WheelOf](w) {
		p.drawBody(w, e, pose, dark, light)
	}
	for e, pose := range drawn[rules.Ball](w) {
		p.drawBody(w, e, pose, light, grey)
		if x, y := p.pixel(pose, box2d.Vec{}); x < 0 || x > screenWidth {
			vector.FillCircle(p.screen, max(10, min(x, screenWidth-10)), y, 6, light, false)
		}
	}
}

// drawBody draws a body's shapes. A disc has a spoke, so that its spin shows.
func (p *painter) drawBody(w *ecs.World, e ecs.Entity, pose box2d.Pose, fill, trim color.Color) {
	body := archenet.Get[box2d.Body](w, e)
	if body == nil || max(pose.X-p.centre, p.centre-pose.X) > reach {
		return
	}
	for _, shape := range body.Shapes {
		if shape.Kind == box2d.CircleShape {
			x, y := p.pixel(pose, box2d.Vec{})
			vector.FillCircle(p.screen, x, y, zoom*shape.Radius, fill, false)
			p.line(pose, box2d.Vec{}, box2d.Vec{X: shape.Radius}, trim)
		} else {
			p.polygon(pose, shape.Points, fill)
			p.outline(pose, shape.Points, trim)
		}
	}
}
