package rules_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/replay"
)

// The first release made the sample, with: arena sim -players 2 -duration 1s -record FILE.
func TestTheFirstReleasesRecordingIsWatchedAndVerified(t *testing.T) {
	in, err := os.Open("testdata/first-release.replay")
	require.NoError(t, err)
	defer in.Close()
	file, err := replay.Open(in)
	require.NoError(t, err)
	var settings rules.Settings
	require.NoError(t, json.Unmarshal(file.Settings(), &settings))

	watched := ecs.NewWorld()
	playback, err := archenet.Watch(file, rules.NewGame(settings), &watched)
	require.NoError(t, err)
	require.NoError(t, playback.Seek(float64(file.LastTick())))
	var names []string
	for query := generic.NewFilter1[rules.Name]().Query(&watched); query.Next(); {
		names = append(names, query.Get().Text)
	}
	assert.ElementsMatch(t, []string{"bot 1", "bot 2"}, names)

	if fusesMultiplyAdd() {
		t.Skip("the sample was made by a build that computes other floats")
	}
	resimulated := ecs.NewWorld()
	verified, err := archenet.Verify(file, rules.NewGame(settings), &resimulated)
	require.NoError(t, err)
	assert.Equal(t, archenet.Verified{Ticks: 326, StateHash: "64764ae71012e608"}, verified)
}

var nearOne = float32(1 + 1.0/(1<<13))

func fusesMultiplyAdd() bool { return nearOne*nearOne-1 != float32(nearOne*nearOne)-1 }

func TestTodaysSettingsComeBackFromARecordingAsTheyWere(t *testing.T) {
	settings := rules.Settings{Model: rules.Held, TickRate: 30, Calm: true}
	recorded, err := json.Marshal(settings)
	require.NoError(t, err)
	var read rules.Settings
	require.NoError(t, json.Unmarshal(recorded, &read))
	assert.Equal(t, settings, read)
}
