package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/physics/box2d"
)

const (
	// After a goal, play runs on for cheerTicks. Then the cars wait at home for countdownTicks.
	cheerTicks, countdownTicks = 3 * TickRate / 2, TickRate
	// softestHit is in metres a second. Anything slower is a dribble.
	softestHit = 2
)

// IsCheering reports whether a goal has been scored, and its kick-off is still to come.
func (r *Round) IsCheering(tick int64) bool { return tick < r.KickOff }

// IsCountingDown reports whether the cars wait for the start.
func (r *Round) IsCountingDown(tick int64) bool { return tick >= r.KickOff && tick < r.Start }

// newReferee turns the ball's new contacts into hits and goals.
func newReferee() archenet.System {
	balls := generic.NewFilter2[box2d.Pose, box2d.Contacts]().With(generic.T[Ball](), generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		commands, round := ecs.GetResource[archenet.Commands](w), ecs.GetResource[Round](w)
		for query := balls.Query(w); query.Next(); {
			ball, contacts := query.Get()
			for _, c := range contacts.List {
				if c.Phase != box2d.Began {
					continue
				}
				if net := archenet.Get[Net](w, c.Other); net != nil && !round.IsCheering(now(w)) {
					round.KickOff = now(w) + cheerTicks
					round.Start = round.KickOff + countdownTicks
					archenet.Emit(commands, query.Entity(), Goal{net.Scorer})
				} else if c.Speed >= softestHit && isPartOfACar(w, c.Other) {
					at := box2d.Vec{X: ball.X + BallRadius*c.Normal.X, Y: ball.Y + BallRadius*c.Normal.Y}
					archenet.Emit(commands, query.Entity(), Hit{at, c.Speed})
				}
			}
		}
	})
}

func isPartOfACar(w *ecs.World, e ecs.Entity) bool {
	return archenet.Get[Car](w, e) != nil || archenet.Get[WheelOf](w, e) != nil
}

// newKickOff puts the cars and the ball back, and stacks the crates again.
func newKickOff() archenet.System {
	bodies := generic.NewFilter3[Home, box2d.Pose, box2d.Velocity]().With(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		if now(w) != ecs.GetResource[Round](w).KickOff {
			return
		}
		for query := bodies.Query(w); query.Next(); {
			home, pose, velocity := query.Get()
			*pose, *velocity = box2d.Pose{X: home.X, Y: home.Y}, box2d.Velocity{}
			ecs.GetResource[archenet.Commands](w).Teleport(query.Entity())
		}
	})
}
