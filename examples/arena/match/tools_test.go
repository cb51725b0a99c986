package match_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/match"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/replay"
)

func TestTheAuditFindsNothingInTheArena(t *testing.T) {
	skipIfShort(t)
	for _, model := range allModels {
		for _, on := range rows {
			inParallel(t, string(model)+"/"+on.name, func(t *testing.T) {
				r := converge(t, setup{rules.Settings{Model: model}, shared.Config{Bots: 3, Duration: 6 * time.Second, Link: on.link, Audit: true}})
				assert.Equal(t, []archenet.Finding{}, r.Audit)
			})
		}
	}
}

func TestTheAuditNamesForgottenStaminaAndItsSystemOnce(t *testing.T) {
	skipIfShort(t)
	r := simulate(t, setup{rules.Settings{ForgetStamina: true}, shared.Config{Bots: 2, Duration: time.Second, Audit: true}})
	var named []string
	for _, f := range r.Audit {
		named = append(named, f.Kind+" "+f.Type+"."+f.Field+" "+f.System)
	}
	assert.Contains(t, named, "unreconciled Stamina.Value move")
	for i, name := range named {
		assert.Contains(t, name, "Stamina")
		assert.NotContains(t, named[:i], name)
	}
}

func TestMispredictionsInAFightAreBlamedOnTheReferee(t *testing.T) {
	config := eightBots(good, rules.Settings{})
	config.Duration, config.Explain = min(config.Duration, 15*time.Second), true
	assert.Contains(t, converge(t, config).Explain.String(), "referee")
}

func TestARecordingIsSmallAndEndsOnTheReportedHash(t *testing.T) {
	for _, model := range allModels {
		inParallel(t, string(model), func(t *testing.T) {
			config := eightBots(awful, rules.Settings{Model: model})
			config.Record = filepath.Join(t.TempDir(), "match")
			r := converge(t, config)

			in, err := os.Open(config.Record)
			require.NoError(t, err)
			defer in.Close()
			file, err := replay.Open(in)
			require.NoError(t, err)
			game, err := match.RecordedGame(file)
			require.NoError(t, err)
			world := ecs.NewWorld()
			verified, err := archenet.Verify(file, game, &world)
			require.NoError(t, err)
			assert.Equal(t, r.StateHash, verified.StateHash)
			assert.Greater(t, verified.Ticks, r.Ticks)

			info, err := in.Stat()
			require.NoError(t, err)
			assert.LessOrEqual(t, info.Size(), int64(150_000))
		})
	}
}
