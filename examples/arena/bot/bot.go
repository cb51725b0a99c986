// Package bot plays the arena. A bot knows only what its client shows, and acts only through its input.
package bot

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// Counts is what a bot has done.
type Counts struct {
	Jumps int64
	// BeamsOnTarget were fired at a player as drawn. BeamsHit are those of them that the server counted.
	BeamsOnTarget, BeamsHit int64
	// BeamsHitOffTarget counts the server's hits on players who were not drawn in the beam's line.
	BeamsHitOffTarget int64
}

// Bot decides one player's input.
type Bot struct {
	client  *archenet.Client[rules.Input]
	world   *ecs.World
	random  *rand.Rand
	calm    bool
	players *generic.Filter2[archenet.View[rules.Position], rules.Fighter]

	held                                   rules.Input
	nextTurn, nextJump, nextBolt, nextBeam time.Duration
	// me and rivals are what was last drawn.
	me     ecs.Entity
	rivals []rules.Point

	counts Counts
	// shots are the latest beams, oldest first.
	shots []shot
}

// New returns a bot for a client and its world. The same seed makes the same choices. A calm bot does not fight.
func New(client *archenet.Client[rules.Input], world *ecs.World, seed uint64, calm bool) *Bot {
	b := &Bot{
		client: client, world: world, calm: calm, random: rand.New(rand.NewPCG(seed, 0xb07)),
		players: generic.NewFilter2[archenet.View[rules.Position], rules.Fighter](),
	}
	archenet.OnEvent(client, b.hearHit)
	return b
}

// Counts returns what the bot has done since it was made, or since [Bot.ResetCounts].
func (b *Bot) Counts() Counts { return b.counts }

// ResetCounts starts the counts again. A beam fired before now no longer counts if it hits.
func (b *Bot) ResetCounts() {
	b.counts = Counts{}
	for i := range b.shots {
		b.shots[i].uncounted = true
	}
}

// Input returns what to give the client's SetInput, at a time since any fixed moment. Call it once before each Update.
func (b *Bot) Input(now time.Duration) rules.Input {
	here, up := b.look()
	if !up {
		return rules.Input{}
	}
	if b.due(&b.nextTurn, now, 0.25, 0.75) {
		b.turn(here)
	}
	input := b.held
	input.Jump = b.due(&b.nextJump, now, 1, 3)
	if input.Jump {
		b.counts.Jumps++
	}
	if b.calm || len(b.rivals) == 0 {
		return input
	}
	input.Bolt = b.due(&b.nextBolt, now, 1, 3)
	if input.Bolt {
		input.BoltAt = b.nearest(here).Plus(b.scatter(1))
	}
	input.Beam = b.due(&b.nextBeam, now, 2.5, 5)
	if input.Beam {
		input.BeamFrom, input.BeamAt = here, b.nearest(here).Plus(b.scatter(0.9))
		b.noteBeam(rules.Aim(here, input.BeamAt))
	}
	return input
}

// look reads where everybody who is on their feet is drawn.
func (b *Bot) look() (here rules.Point, up bool) {
	b.rivals = b.rivals[:0]
	mine := ecs.ComponentID[archenet.Mine](b.world)
	for query := b.players.Query(b.world); query.Next(); {
		view, fighter := query.Get()
		if query.Has(mine) {
			b.me, here, up = query.Entity(), view.Value.Point, fighter.Health > 0
		} else if fighter.Health > 0 {
			b.rivals = append(b.rivals, view.Value.Point)
		}
	}
	return here, up && b.client.State() == archenet.Playing
}

// due reports whether a timer has run out, and then sets it to between least and most seconds.
// A timer that has never been set starts first, so that bots do not all act on joining.
func (b *Bot) due(timer *time.Duration, now time.Duration, least, most float64) bool {
	if now < *timer {
		return false
	}
	wasSet := *timer != 0
	*timer = now + time.Duration((least+b.random.Float64()*(most-least))*float64(time.Second))
	return wasSet
}

// turn picks a new heading: past the nearest rival, so that the flail swings at them, or to anywhere on the floor.
func (b *Bot) turn(here rules.Point) {
	goal := rules.Point{X: (b.random.Float32() - 0.5) * rules.Width, Y: (b.random.Float32() - 0.5) * rules.Height}
	if !b.calm && len(b.rivals) > 0 && b.random.IntN(5) < 2 {
		goal = b.nearest(here).Plus(b.scatter(3))
	}
	way := here.Toward(goal)
	b.held.X, b.held.Y = way.X, way.Y

	// It sprints until it is empty, and rests until it has got half back.
	if stamina := archenet.Get[rules.Stamina](b.world, b.me); stamina != nil {
		b.held.Sprint = stamina.Value > rules.MaxStamina/2 || b.held.Sprint && stamina.Value > 0.2
	}
}

func (b *Bot) nearest(here rules.Point) rules.Point {
	best := b.rivals[0]
	for _, rival := range b.rivals {
		if rival.Minus(here).Length() < best.Minus(here).Length() {
			best = rival
		}
	}
	return best
}

// scatter is an error of aim, of at most radius.
func (b *Bot) scatter(radius float32) rules.Point {
	sin, cos := math.Sincos(2 * math.Pi * b.random.Float64())
	return rules.Point{X: float32(cos), Y: float32(sin)}.Times(radius * float32(math.Sqrt(b.random.Float64())))
}
