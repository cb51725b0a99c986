package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

const shortSim = "sim -json -players 2 -duration 1s -input held -tickrate 30 -record"

func TestARecordingVerifiesWithNoOtherFlagAndABadOneSaysWhy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "match")
	played := start(t, shortSim, file).report()
	whole := start(t, "replay -verify -json", file).report()
	assert.Equal(t, played["state_hash"], whole["state_hash"])

	recording, err := os.ReadFile(file)
	require.NoError(t, err)
	verify := func(content []byte) *process {
		require.NoError(t, os.WriteFile(file, content, 0o600))
		return start(t, "replay -verify -json", file)
	}
	cut := verify(recording[:len(recording)*3/4])
	ticks := cut.report()["ticks"]
	assert.Positive(t, ticks)
	assert.Less(t, ticks, whole["ticks"])
	assert.Contains(t, cut.stderr.String(), "cut short")

	damaged := slices.Clone(recording)
	damaged[len(damaged)*3/4] ^= 1
	assert.Contains(t, verify(damaged).failure(), "damaged")
	assert.Contains(t, verify(nil).failure(), "empty")
	assert.Contains(t, verify([]byte("a letter, and not a match at all")).failure(), "not an archenet recording")
}

func TestAnotherGamesRecordingIsRefused(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "match"))
	require.NoError(t, err)
	defer out.Close()
	world := ecs.NewWorld()
	server, err := archenet.NewServer(archenet.NewGame[struct{ Up bool }](), &world)
	require.NoError(t, err)
	defer server.Close()
	recording, err := server.Record(out, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	for tenths := range int64(10) {
		require.NoError(t, server.Update(time.UnixMilli(100*tenths)))
	}
	require.NoError(t, recording.Close())

	assert.Contains(t, start(t, "replay -verify", out.Name()).failure(), "another game")
}

func TestRecordOverwritesOnlyWhenAsked(t *testing.T) {
	file := filepath.Join(t.TempDir(), "match")
	require.NoError(t, os.WriteFile(file, []byte("precious"), 0o600))
	assert.Contains(t, start(t, shortSim, file).failure(), "-overwrite")
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "precious", string(kept))

	start(t, shortSim, file, "-overwrite").report()
	assert.Positive(t, start(t, "replay -verify -json", file).report()["ticks"])
}

func TestAFullDiskIsReportedAndTheMatchGoesOn(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this needs /dev/full")
	}
	ended := start(t, shortSim, "/dev/full").wait()
	assert.Equal(t, 1, ended.status)
	assert.Contains(t, ended.stdout, `"converged":true`)
	assert.Contains(t, ended.stderr, "no space")
}

func TestAKilledServersRecordingLacksTwoSecondsAtMost(t *testing.T) {
	inRealTime(t)
	file := filepath.Join(t.TempDir(), "match")
	server, address := startServer(t, "-players 2 -record", file)
	var tick int64
	require.NoError(t, watch(t, address)(func(w *ecs.World) bool {
		tick = ecs.GetResource[archenet.Tick](w).Number
		return tick > 240
	}))
	require.NoError(t, server.cmd.Process.Kill())
	server.wait()
	assert.GreaterOrEqual(t, start(t, "replay -verify -json", file).report()["ticks"], float64(tick-120))
}

func TestTheAuditKeyIsAListEvenWhenEmpty(t *testing.T) {
	inRealTime(t)
	assert.Equal(t, []any{}, start(t, "sim -json -audit -players 1 -duration 0").report()["audit"])
}
