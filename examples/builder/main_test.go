package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/builder/internal/towntest"
	"github.com/archenet/archenet/examples/internal/display"
)

// report has the keys that the tests read. It is spelt out, so that a renamed key fails them.
type report struct {
	Sent          int     `json:"actions_sent"`
	Applied       int     `json:"actions_applied"`
	Refused       int     `json:"actions_refused"`
	NoStock       int     `json:"refused_no_stock"`
	Converged     bool    `json:"converged"`
	SnapshotBytes float64 `json:"down_payload_bytes_per_snapshot"`
	JoinBytes     int     `json:"join_bytes"`
	Frames        int     `json:"view_frames"`
	Glitches      int     `json:"view_glitches"`
	Audit         []any   `json:"audit"`
	Explain       any     `json:"explain"`
	StateHash     string  `json:"state_hash"`
}

// run runs a command line with -json, and returns what it prints.
func run(t *testing.T, line string, more ...string) (r report) {
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer out.Close()
	stdout := os.Stdout
	os.Stdout = out
	defer func() { os.Stdout = stdout }()

	require.NoError(t, program().Run(t.Context(), append(append(strings.Fields(line), more...), "-json")))
	printed, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(printed, &r))
	return r
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("a long match on a map of a million tiles takes minutes under the race detector")
	}
}

func simOn(name string) string {
	link := towntest.Links[name]
	return fmt.Sprintf("sim -latency %v -jitter %v -loss %v -dup %v", link.Latency, link.Jitter, link.Loss, link.Duplicate)
}

func assertEveryActionWasAnswered(t *testing.T, r report) {
	assert.Equal(t, r.Sent, r.Applied+r.Refused)
	assert.Positive(t, r.Applied)
	assert.Positive(t, r.Refused)
	assert.True(t, r.Converged)
}

func TestEveryActionIsAppliedOrRefusedOnEveryLinkAndThroughAnOutage(t *testing.T) {
	skipIfShort(t)
	for name := range towntest.Links {
		for outage, duration := range map[string]string{"0s": "5s", "5s": "12s"} {
			t.Run(name+" "+outage, func(t *testing.T) {
				assertEveryActionWasAnswered(t, run(t, simOn(name)+" -duration "+duration+" -outage "+outage))
			})
		}
	}
}

func TestActionsThatAnOutageHoldsPastTheEndAreStillCounted(t *testing.T) {
	skipIfShort(t)
	assertEveryActionWasAnswered(t, run(t, simOn("poor")+" -players 2 -duration 3s -outage 7s"))
}

func TestFourBotsOnAGoodLinkRaceRunOutOfStockAndKeepWithinTheirBytes(t *testing.T) {
	skipIfShort(t)
	r := run(t, simOn("good")+" -players 4 -duration 60s -explain")
	assertEveryActionWasAnswered(t, r)
	assert.Positive(t, r.NoStock)
	assert.Contains(t, fmt.Sprint(r.Explain), "Map", "a bot lost a tile that it had predicted")
	assert.Positive(t, r.SnapshotBytes)
	assert.LessOrEqual(t, r.SnapshotBytes, 150.0)
	assert.Greater(t, r.JoinBytes, 2000)
	assert.LessOrEqual(t, r.JoinBytes, 60_000)
	assert.Positive(t, r.Frames)
	assert.Zero(t, r.Glitches)
}

func TestTheAuditFindsNothingOnAGoodLink(t *testing.T) {
	skipIfShort(t)
	assert.Equal(t, []any{}, run(t, simOn("good")+" -duration 8s -audit").Audit)
}

func TestARecordingVerifies(t *testing.T) {
	file := filepath.Join(t.TempDir(), "match")
	played := run(t, simOn("poor")+" -players 2 -duration 4s -record", file)
	assertEveryActionWasAnswered(t, played)
	require.NotEmpty(t, played.StateHash)
	assert.Equal(t, played.StateHash, run(t, "replay -verify", file).StateHash)
}

func TestWithNoDisplayBotsFillTheMatchAndReport(t *testing.T) {
	skipIfShort(t)
	t.Setenv("DISPLAY", "")
	if display.Available() == nil {
		t.Skip("this system always has a display")
	}
	r := run(t, "-duration 1s -max-players 2")
	assertEveryActionWasAnswered(t, r)
	assert.Positive(t, r.JoinBytes)
}
