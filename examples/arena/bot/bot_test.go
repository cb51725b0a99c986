package bot_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/nettest"
)

// play returns what the first of three bots did in twenty seconds.
func play(t *testing.T, settings rules.Settings, calm bool, onServer ...func() archenet.System) bot.Counts {
	game := rules.NewGame(settings)
	for _, system := range onServer {
		game.RunOnServer(system)
	}
	match, err := nettest.New(game, nettest.Config{})
	require.NoError(t, err)
	host.Open(match.Server, match.World, settings)
	var bots []*bot.Bot
	for seed := range uint64(3) {
		client, err := match.Join()
		require.NoError(t, err)
		bots = append(bots, bot.New(client.Client, client.World, seed, calm))
		client.Script = bots[seed].Input
	}
	require.NoError(t, match.Start())
	require.NoError(t, match.Run(20*time.Second))
	return bots[0].Counts()
}

func TestCalmBotJumpsEveryTwoSecondsAndHoldsItsFire(t *testing.T) {
	counts := play(t, rules.Settings{}, true)
	assert.InDelta(t, 10, counts.Jumps, 3)
	assert.Zero(t, counts.BeamsOnTarget)
}

func TestBotCountsOnlyTheHitsThatTheServerReports(t *testing.T) {
	assert.Positive(t, play(t, rules.Settings{}, false).BeamsHit)

	harmless := play(t, rules.Settings{Calm: true}, false)
	assert.Positive(t, harmless.BeamsOnTarget)
	assert.Zero(t, harmless.BeamsHit)
}

// hitEveryone is a referee for whom every beam hits every other player.
func hitEveryone() archenet.System {
	var ordered archenet.Ordered
	return archenet.SystemFunc(func(w *ecs.World) {
		players := ordered.Entities(w, generic.NewFilter1[rules.Fighter]().Filter(w))
		for _, shooter := range players {
			hasFired := archenet.Get[rules.Weapons](w, shooter).LastBeam == ecs.GetResource[archenet.Tick](w).Number
			for _, victim := range players {
				if hasFired && victim != shooter {
					archenet.Emit(ecs.GetResource[archenet.Commands](w), victim, rules.Hit{By: shooter, Weapon: rules.ByBeam})
				}
			}
		}
	})
}

func TestBeamsThatHitEveryoneCountAsOffTarget(t *testing.T) {
	assert.Zero(t, play(t, rules.Settings{}, false).BeamsHitOffTarget)

	unfair := play(t, rules.Settings{Calm: true}, false, hitEveryone)
	require.Positive(t, unfair.BeamsOnTarget)
	assert.Equal(t, unfair.BeamsOnTarget, unfair.BeamsHit, "this count cannot tell")
	assert.GreaterOrEqual(t, unfair.BeamsHitOffTarget, unfair.BeamsOnTarget)
}
