// Package bot drives a car after the ball, and through whatever stands in the way.
package bot

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/physics/box2d"
)

// A bot looks at the field again after reaction, and up to as long again.
const reaction = 150 * time.Millisecond

// Bot plays from what its client's world holds.
type Bot struct {
	world    *ecs.World
	random   *rand.Rand
	cars     *generic.Filter3[rules.Car, box2d.Pose, box2d.Velocity]
	balls    *generic.Filter1[box2d.Pose]
	nextLook time.Duration
	throttle int8
}

// New returns a bot for a client's world. The same seed makes the same choices.
func New(world *ecs.World, seed uint64) *Bot {
	return &Bot{
		world: world, random: rand.New(rand.NewPCG(seed, 0)),
		cars:  generic.NewFilter3[rules.Car, box2d.Pose, box2d.Velocity]().With(generic.T[archenet.Mine]()),
		balls: generic.NewFilter1[box2d.Pose]().With(generic.T[rules.Ball]()),
	}
}

// Input returns what the bot presses on this frame.
func (b *Bot) Input(now time.Duration) rules.Input {
	input := rules.Input{Throttle: b.throttle}
	if now < b.nextLook {
		return input
	}
	b.nextLook = now + reaction + time.Duration(b.random.Int64N(int64(reaction)))
	for balls := b.balls.Query(b.world); balls.Next(); {
		for cars := b.cars.Query(b.world); cars.Next(); {
			car, pose, velocity := cars.Get()
			input = b.chase(*balls.Get(), car.Team, *pose, *velocity)
		}
	}
	b.throttle = input.Throttle
	return input
}

// chase drives the ball forward from behind. From in front of it, the car turns back and jumps over.
func (b *Bot) chase(ball box2d.Pose, team rules.Team, car box2d.Pose, velocity box2d.Velocity) rules.Input {
	ahead, forward := (ball.X-car.X)*team.Forward(), int8(team.Forward())
	input := rules.Input{Throttle: forward}
	if ahead < 0.5 {
		input.Throttle = -forward
	}
	isOverturned := math.Abs(float64(car.Angle)) > 1.5
	isStuck := math.Abs(float64(velocity.X)) < 0.5 && b.random.IntN(4) == 0
	mustHop := ahead < -2 && ahead > -6 && ball.Y < 2.5
	canHead := ahead > 0 && ahead < 4 && ball.Y > car.Y+2 && ball.Y < car.Y+5
	input.Jump = isOverturned || isStuck || mustHop || canHead
	return input
}

// Idle is a bot that presses nothing.
type Idle struct{}

// Input returns the zero input.
func (Idle) Input(time.Duration) rules.Input { return rules.Input{} }
