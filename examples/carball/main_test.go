package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/internal/cli"
	"github.com/archenet/archenet/examples/internal/clitest"
	"github.com/archenet/archenet/examples/internal/display"
)

const good, awful = " -latency 25ms -jitter 5ms", " -latency 125ms -jitter 40ms -loss 20% -dup 2%"

// report has the keys that the tests read. It is spelt out, so that a renamed key fails them.
type report struct {
	Sent           int     `json:"snapshots_sent"`
	Reconciled     int     `json:"snapshots"`
	Mispredictions int     `json:"mispredictions"`
	Resimulated    int     `json:"resimulated_ticks"`
	SnapshotBytes  float64 `json:"down_payload_bytes_per_snapshot"`
	Distance       float64 `json:"distance_moved"`
	CratesMoved    int     `json:"crates_moved"`
	CratesAsleep   int     `json:"crates_asleep"`
	Goals          int     `json:"goals"`
	Converged      bool    `json:"converged"`
	Audit          []any   `json:"audit"`
	StateHash      string  `json:"state_hash"`
}

func run(t *testing.T, line string, more ...string) report {
	t.Helper()
	return clitest.Report[report](t, new(carball).program(), line, more...)
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("a long match, which the race detector makes fifteen times as slow")
	}
}

func TestOneBotKnocksAStackOverAndScoresWithNoMispredictionAndNoFinding(t *testing.T) {
	skipIfShort(t)
	for seed := 1; seed <= 4; seed++ {
		r := run(t, fmt.Sprint("sim -players 1 -duration 30s -audit -seed ", seed, good))
		assert.Equal(t, 900, r.Reconciled, seed)
		assert.Zero(t, r.Mispredictions, seed)
		assert.Positive(t, r.CratesMoved, seed)
		assert.Positive(t, r.Distance, seed)
		assert.Positive(t, r.Goals, seed)
		assert.Equal(t, []any{}, r.Audit, seed)
		assert.True(t, r.Converged, seed)
	}
}

func TestIdleStacksStandAndSleepForUnder40BytesASnapshot(t *testing.T) {
	skipIfShort(t)
	r := run(t, "sim -idle -duration 60s"+good)
	assert.Zero(t, r.CratesMoved)
	assert.Equal(t, 10, r.CratesAsleep)
	assert.Positive(t, r.SnapshotBytes)
	assert.LessOrEqual(t, r.SnapshotBytes, 40.0)
}

func TestSixBotsAndTenCratesCostAtMost350BytesASnapshot(t *testing.T) {
	skipIfShort(t)
	r := run(t, "sim -players 6 -duration 60s"+good)
	assert.Positive(t, r.CratesMoved)
	assert.Positive(t, r.SnapshotBytes)
	assert.LessOrEqual(t, r.SnapshotBytes, 350.0)
	assert.True(t, r.Converged)
}

func TestMostSnapshotsOfSixtyCratesAreReconciledOnAnAwfulLink(t *testing.T) {
	skipIfShort(t)
	r := run(t, "sim -players 1 -crates 60 -duration 60s"+awful)
	assert.Greater(t, r.CratesMoved, 10)
	assert.Equal(t, 1800, r.Sent)
	assert.Greater(t, float64(r.Reconciled), 0.6*float64(r.Sent))
	assert.True(t, r.Converged)
}

func TestAnyNumberOfCratesStands(t *testing.T) {
	for _, crates := range []int{0, 1, 7, 60, 1000} {
		t.Run(fmt.Sprint(crates), func(t *testing.T) {
			if crates > 60 {
				skipIfShort(t)
			}
			r := run(t, fmt.Sprint("sim -idle -players 1 -duration 1s -crates ", crates))
			assert.Zero(t, r.CratesMoved)
			assert.Equal(t, crates, r.CratesAsleep)
			assert.True(t, r.Converged)
		})
	}
}

func TestARecordingWithAGoalVerifies(t *testing.T) {
	file := filepath.Join(t.TempDir(), "match")
	played := run(t, "sim -players 1 -crates 7 -duration 12s"+good+" -record", file)
	require.Positive(t, played.Goals)
	require.NotEmpty(t, played.StateHash)
	assert.Equal(t, played.StateHash, run(t, "replay -verify", file).StateHash)
}

func TestAnInputDelayShortensRollbacks(t *testing.T) {
	skipIfShort(t)
	ticksARollback := func(flags string) float64 {
		r := run(t, "sim -players 2 -duration 20s -latency 75ms"+flags)
		require.Positive(t, r.Mispredictions)
		return float64(r.Resimulated) / float64(r.Mispredictions)
	}
	assert.Less(t, ticksARollback(" -max-input-delay 6"), ticksARollback("")-3)
}

func TestAMatchPredictedByDistanceConvergesAndItsRecordingVerifies(t *testing.T) {
	skipIfShort(t)
	file := filepath.Join(t.TempDir(), "match")
	played := run(t, "sim -predict-within 12 -duration 20s"+good+" -record", file)
	assert.Positive(t, played.CratesMoved)
	assert.True(t, played.Converged)
	assert.Equal(t, played.StateHash, run(t, "replay -verify", file).StateHash)
}

func TestAFlagOutOfRangeSaysWhatItTakes(t *testing.T) {
	for flags, want := range map[string]string{
		"-crates -1":          "from 0 to 2000",
		"-crates 2001":        "from 0 to 2000",
		"-players 7":          "from 1 to 6",
		"-predict-within 0":   "metres from 1 to 1000",
		"-predict-within NaN": "metres from 1 to 1000",
		"-max-input-delay 31": "from 0 to 30",
	} {
		err := new(carball).program().Run(t.Context(), strings.Fields("sim "+flags))
		assert.ErrorAs(t, err, &cli.UsageError{}, flags)
		assert.ErrorContains(t, err, want, flags)
	}
}

func TestWithNoDisplayBotsPlayAndReport(t *testing.T) {
	skipIfShort(t)
	t.Setenv("DISPLAY", "")
	if display.Available() == nil {
		t.Skip("this system always has a display")
	}
	r := run(t, "-duration 1s -players 2")
	assert.Positive(t, r.Distance)
	assert.True(t, r.Converged)
}

func TestBuildsForDifferentProcessorsConverge(t *testing.T) {
	r := clitest.AcrossProcessors(t, "", "-players 1 -duration 20s"+good)
	assert.Greater(t, r["snapshots"], 500.0)
	assert.Positive(t, r["hits"])
	assert.Equal(t, true, r["converged"])
}

func TestTheAuditFindsNothingAsWheelsFollowTheirCarsInAndOutOfTheRadius(t *testing.T) {
	skipIfShort(t)
	r := run(t, "sim -audit -players 2 -crates 0 -predict-within 3 -duration 4s")
	assert.Positive(t, r.Distance)
	assert.Equal(t, []any{}, r.Audit)
}
