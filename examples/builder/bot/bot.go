// Package bot is a seeded player of the builder. Bots race for the same tiles, and never look at the stock.
package bot

import (
	"math/rand/v2"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/drag"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/rules"
)

const (
	// A bot makes one drag in each round. Rounds are counted in the match's ticks, so that all bots agree on them.
	roundTicks = 60
	// A road is from minRoad to maxRoad tiles long, and starts in the town or within outskirts tiles of it.
	minRoad, maxRoad, outskirts = 6, 24, 10
)

// Bot plays on one client.
type Bot struct {
	// Sent counts the actions that the client has taken, and Answered those of them that it has heard an answer to.
	Sent, Answered int64

	client *archenet.Client[rules.Input]
	world  *ecs.World
	random *rand.Rand
	round  int64
	input  rules.Input
	// buildings keeps its memory from one look at the town to the next.
	buildings archenet.Ordered
}

// New makes a bot for a client that plays in world.
func New(client *archenet.Client[rules.Input], world *ecs.World, seed uint64) *Bot {
	b := &Bot{client: client, world: world, random: rand.New(rand.NewPCG(seed, 0))}
	drag.OnAnswer(client, func(drag.Answer) { b.Answered++ })
	return b
}

// Input submits a drag if a round has begun, and points at where the last one ended.
func (b *Bot) Input(time.Duration) rules.Input {
	round := b.client.Tick() / roundTicks
	if b.client.State() != archenet.Playing || round <= b.round {
		return b.input
	}
	b.round = round
	gesture := b.choose()
	for _, at := range gesture.Spots() {
		if _, err := drag.Submit(b.client, gesture.Tool, at); err != nil {
			break // The client is over a limit, or is a spectator's.
		}
		b.Sent++
	}
	b.input = rules.Input{At: gesture.To, Pointing: true}
	return b.input
}

// choose picks the round's drag. All but a road of the bot's own are on tiles that other bots may pick in the same round.
func (b *Bot) choose() drag.Drag {
	common := commonRandom(b.round)
	gesture := road(common)
	switch roll := b.random.IntN(100); {
	case roll < 40: // The round's road stands.
	case roll < 65:
		gesture = road(b.random)
	case roll < 85:
		gesture.Tool = rules.Quarry + rules.Tile(b.random.IntN(2))
	case roll < 93:
		gesture = road(commonRandom(b.round - 1))
		gesture.Tool = rules.Grass
	default:
		buildings := b.buildings.Entities(b.world, ecs.All(ecs.ComponentID[rules.Building](b.world)))
		if len(buildings) > 0 {
			at := archenet.Get[rules.Building](b.world, buildings[common.IntN(len(buildings))]).At
			gesture = drag.Drag{Tool: rules.Grass, From: at, To: at}
		}
	}
	return gesture
}

// commonRandom returns the numbers that every bot draws alike in a round.
func commonRandom(round int64) *rand.Rand { return rand.New(rand.NewPCG(uint64(round), 1)) }

// road picks a road with at most one bend.
func road(random *rand.Rand) drag.Drag {
	within := func(reach int) int16 { return int16(random.IntN(2*reach+1) - reach) }
	sign := func() int { return 2*random.IntN(2) - 1 }
	from := rules.Spot{X: host.Centre.X + within(host.HalfWidth+outskirts), Y: host.Centre.Y + within(host.HalfHeight+outskirts)}
	steps := minRoad - 1 + random.IntN(maxRoad-minRoad+1)
	across := random.IntN(steps + 1)
	to := rules.Spot{X: from.X + int16(sign()*across), Y: from.Y + int16(sign()*(steps-across))}
	return drag.Drag{Tool: rules.Road, From: from, To: to}
}
