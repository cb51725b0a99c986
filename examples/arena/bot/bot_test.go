package bot_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/nettest"
)

// play returns what the first of three bots did in twenty seconds.
func play(t *testing.T, settings rules.Settings, calm bool) bot.Counts {
	match, err := nettest.New(rules.NewGame(settings), nettest.Config{})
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
