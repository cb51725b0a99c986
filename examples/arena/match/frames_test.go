package match

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

// drawSnapshots draws what a bot watches as the window does with interpolation off: as the newest snapshot has it.
func drawSnapshots() archenet.System {
	watched := generic.NewFilter2[rules.Position, archenet.View[rules.Position]]().Without(generic.T[archenet.Simulated]())
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := watched.Query(w); query.Next(); {
			position, view := query.Get()
			view.Value = *position
		}
	})
}

func TestTheJudgeFindsGlitchesWithInterpolationOff(t *testing.T) {
	description := Describe(rules.Settings{})
	description.NewGame = func() *archenet.Game[rules.Input] {
		game := rules.NewGame(rules.Settings{})
		game.RunOnClientAt(archenet.After(archenet.StageUpdateViews), drawSnapshots)
		return game
	}
	r, err := shared.Simulate(t.Context(), description, shared.Config{Bots: 4, Duration: 3 * time.Second, Seed: 1, Explain: true})
	require.NoError(t, err)
	assert.Greater(t, r.ViewGlitches, r.ViewFrames/3)
	assert.Equal(t, "not interpolated", r.Views.Glitches[0].Cause)
}

func TestAHitchStallsTheServerAndIsBlamedForTheGlitches(t *testing.T) {
	config := shared.Config{Bots: 4, Duration: 6 * time.Second, Hitch: time.Second, Seed: 1, Explain: true}
	r, err := shared.Simulate(t.Context(), Describe(rules.Settings{}), config)
	require.NoError(t, err)
	assert.True(t, r.Converged)
	assert.InDelta(t, 5*60, r.Ticks, 1)
	assert.Positive(t, r.ViewGlitches)
	assert.Less(t, r.ViewGlitches, int64(config.Bots)*2*60, "they end within a second of the hitch")
	assert.Equal(t, "the server stalled", r.Views.Glitches[0].Cause)
}
