package main

import (
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/internal/clitest"
)

var (
	links = map[string]string{
		"lan":   "",
		"good":  "-latency 25ms -jitter 5ms",
		"poor":  "-latency 50ms -jitter 20ms -loss 5% -dup 1%",
		"awful": "-latency 125ms -jitter 40ms -loss 20% -dup 2%",
	}
	clientKeys = strings.Fields(`snapshots confirmed mispredictions lost_history predicted_ticks resimulated_ticks
		interpolation_delay_ms down_payload_bytes_per_snapshot up_payload_bytes_per_second up_packets_per_second
		beams_on_target beams_hit beams_hit_off_target pulses_sent`)
	serverKeys = strings.Fields(`pulses_applied ticks late_inputs missing_inputs input_wait_ticks distance_moved
		sprint_ticks own_error_ticks snapshot_age_median_ms snapshot_age_p99_ms view_frames view_glitches converged state_hash`)
)

func inRealTime(t *testing.T) {
	if testing.Short() {
		t.Skip("this plays in real time")
	}
	t.Parallel()
}

func needsUnix(t *testing.T) {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		t.Skip("this needs signals, and a system that may have no display")
	}
}

// watch joins as a spectator. The function that it returns plays until done is true or the client closes.
func watch(t *testing.T, address string) (until func(done func(*ecs.World) bool) error) {
	return watchWith(t, address, archenet.ClientConfig{})
}

func watchWith(t *testing.T, address string, config archenet.ClientConfig) (until func(done func(*ecs.World) bool) error) {
	world := ecs.NewWorld()
	config.Spectator = true
	client, err := archenet.Dial(t.Context(), address, rules.NewGame(rules.Settings{}), &world, config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return func(done func(*ecs.World) bool) error { return playUntil(t, client, &world, done) }
}

func playUntil(t *testing.T, client *archenet.Client[rules.Input], world *ecs.World, done func(*ecs.World) bool) error {
	deadline := time.Now().Add(time.Minute)
	for now := range time.Tick(10 * time.Millisecond) {
		require.True(t, now.Before(deadline), "still waiting")
		if client.Update(now) != nil || done(world) {
			break
		}
	}
	return client.Err()
}

func never(*ecs.World) bool { return false }

// hasRunners is true once that many players are a long way from where they were first seen.
func hasRunners(count int) func(*ecs.World) bool {
	first, ran := map[ecs.Entity]rules.Point{}, map[ecs.Entity]bool{}
	return func(w *ecs.World) bool {
		for query := w.Query(ecs.All(ecs.ComponentID[rules.Fighter](w))); query.Next(); {
			e, at := query.Entity(), archenet.Get[rules.Position](w, query.Entity()).Point
			if _, seen := first[e]; !seen {
				first[e] = at
			} else if at.Minus(first[e]).Length() > 3 {
				ran[e] = true
			}
		}
		return len(ran) >= count
	}
}

func TestSimPrintsEveryKeyAndTheSameReportTwice(t *testing.T) {
	line := "sim -json -players 3 -duration 5s " + links["poor"]
	report := start(t, line).report()
	assert.ElementsMatch(t, slices.Concat(clientKeys, serverKeys), slices.Collect(maps.Keys(report)))
	assert.Equal(t, 300.0, report["ticks"])
	assert.Equal(t, report, start(t, line).report())
}

func TestSimPrintsATableOfKeysAndOfFields(t *testing.T) {
	ended := start(t, "sim -calm -players 2 -duration 2s -bandwidth").wait()
	assert.Equal(t, outcome{stdout: ended.stdout}, ended)
	for _, key := range slices.Concat(clientKeys, serverKeys) {
		assert.Regexp(t, `(?m)^`+key+` +\S+$`, ended.stdout)
	}
	assert.Regexp(t, `(?s)bits per snapshot.*\(headers\).*Position\.X`, ended.stdout)
	assert.Regexp(t, `(?m)^Stamina\.Value +0\.0 `, ended.stdout, "only its owner is sent stamina, and a calm owner predicts it exactly")
}

func TestSimExitsWithOneIfItDoesNotConverge(t *testing.T) {
	ended := start(t, "sim -json -players 2 -duration 1s -outage 1m").wait()
	assert.Equal(t, 1, ended.status)
	assert.Contains(t, ended.stdout, `"converged":false`)
	assert.Contains(t, ended.stderr, "did not converge")
}

func TestSnapshotsOnTheStreamConvergeOnKCP(t *testing.T) {
	inRealTime(t)
	report := start(t, "sim -json -snapshots stream -transport kcp -players 2 -duration 2s -latency 50ms -jitter 20ms -loss 5%").report()
	assert.Equal(t, true, report["converged"])
	assert.Greater(t, report["distance_moved"], 10.0)
	assert.Greater(t, report["snapshots"], 30.0)
}

func TestCalmMatchesConvergeOnKCP(t *testing.T) {
	inRealTime(t)
	sims := map[string]*process{}
	for name, link := range links {
		sims[name] = start(t, "sim -json -calm -transport kcp -players 4 -duration 3s "+link)
	}
	for name, sim := range sims {
		report := sim.report()
		assert.Equal(t, true, report["converged"], name)
		assert.Greater(t, report["distance_moved"], 30.0, name)
	}
}

func TestWithNoDisplayBotsPlayInstead(t *testing.T) {
	needsUnix(t)
	inRealTime(t)
	bare := start(t, "-json -duration 1s")
	assert.Greater(t, bare.report()["distance_moved"], 20.0)
	assert.Contains(t, bare.stderr.String(), "no display")
}

func TestServerAndBotsPlayAsSeparateProcesses(t *testing.T) {
	inRealTime(t)
	_, address := startServer(t, "-calm")
	visitors := []*process{
		start(t, "bots -json -calm -players 2 -duration 5s", address),
		start(t, "bots -json -calm -players 2 -duration 5s -seed 2 "+links["poor"], address),
	}
	until := watch(t, address)
	require.NoError(t, until(hasRunners(4)))
	for _, visitor := range visitors {
		report := visitor.report()
		assert.ElementsMatch(t, clientKeys, slices.Collect(maps.Keys(report)))
		assert.Greater(t, report["snapshots"], 150.0)
		assert.Greater(t, report["confirmed"], 0.9*report["snapshots"].(float64))
	}
}

func TestBotsThatCannotJoinSayWhy(t *testing.T) {
	_, address := startServer(t, "-max-players 2")
	bare, _, _ := strings.Cut(address, "#")
	assert.Regexp(t, "could not join.*fingerprint", start(t, "bots -players 1", bare+"#"+strings.Repeat("0", 32)).failure())
	assert.Regexp(t, "could not join.*blend.*-input", start(t, "bots -players 1 -input blend", address).failure())
	assert.Regexp(t, "could not join.*full", start(t, "bots -players 3", address).failure())
}

func TestAnAddressWithNoFingerprintIsAllowedWithAWarning(t *testing.T) {
	inRealTime(t)
	_, address := startServer(t, "")
	bare, _, _ := strings.Cut(address, "#")
	visitor := start(t, "bots -json -players 1 -duration 1s", bare)
	assert.Positive(t, visitor.report()["snapshots"])
	assert.Contains(t, visitor.stderr.String(), "warning")
}

func TestBotsTimeOutWhenTheServerIsKilled(t *testing.T) {
	inRealTime(t)
	server, address := startServer(t, "")
	visitor := start(t, "bots -players 1 -timeout 3s", address)
	until := watch(t, address)
	require.NoError(t, until(hasRunners(1)))
	require.NoError(t, server.cmd.Process.Kill())
	assert.Regexp(t, "was dropped.*timed out", visitor.failure())
}

func TestBotsOutliveATimeoutOnlyWithResume(t *testing.T) {
	inRealTime(t)
	_, address := startServer(t, "")
	const line = "bots -json -players 1 -timeout 2s -outage 2500ms -duration 8s"
	without, with := start(t, line, address), start(t, line, "-resume", address)
	assert.Contains(t, without.failure(), "was dropped")
	assert.Positive(t, with.report()["snapshots"])
}

func TestInterruptingTheServerSaysGoodbye(t *testing.T) {
	needsUnix(t)
	server, address := startServer(t, "")
	until := watch(t, address)
	require.NoError(t, server.cmd.Process.Signal(os.Interrupt))
	assert.ErrorIs(t, until(hasRunners(1)), archenet.ErrShutdown)
	ended := server.wait()
	assert.Zero(t, ended.status)
	assert.Empty(t, ended.stdout)
}

func TestAPortInUseIsOnePlainLine(t *testing.T) {
	_, address := startServer(t, "")
	bare, _, _ := strings.Cut(address, "#")
	assert.Contains(t, start(t, "server -listen", bare).failure(), bare)
}

func TestAnIdentityFileKeepsTheFingerprintAndIsNeverOverwritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "identity")
	fingerprint := func() string {
		server, address := startServer(t, "-duration 10ms -identity", file)
		require.Zero(t, server.wait().status)
		return address[strings.Index(address, "#"):]
	}
	assert.Equal(t, fingerprint(), fingerprint())

	require.NoError(t, os.WriteFile(file, []byte("damaged"), 0o600))
	assert.Contains(t, start(t, "server -listen 127.0.0.1:0 -identity", file).failure(), file)
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "damaged", string(kept))
}

func TestTheServerExportsMetrics(t *testing.T) {
	inRealTime(t)
	server, _ := startServer(t, "-players 2 -metrics 127.0.0.1:0")
	awaitMetric(t, server.readLine("metrics at "), `archenet_players\S* 2`, 20*time.Second)
}

// awaitMetric requires that a line of the metrics matches the pattern in time.
func awaitMetric(t *testing.T, url, pattern string, within time.Duration) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Regexp(t, `(?m)^`+pattern+`$`, string(body))
	}, within, 100*time.Millisecond)
}

func TestBotsGiveUpOnAServerThatDoesNotAnswer(t *testing.T) {
	inRealTime(t)
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	address := silent.LocalAddr().String() + "#" + strings.Repeat("0", 32)
	assert.Regexp(t, "could not join.*answer", start(t, "bots -players 1 -timeout 1s", address).failure())
}

// GOAMD64=v3 fuses multiplications with additions, so the server rounds differently from the bots.
func TestBuildsForDifferentProcessorsAgree(t *testing.T) {
	report := clitest.AcrossProcessors(t, "-calm", "-calm -duration 20s "+links["good"])
	assert.Greater(t, report["snapshots"], 2400.0)
	assert.Positive(t, report["pulses_sent"])
	assert.LessOrEqual(t, report["mispredictions"], 0.01*report["snapshots"].(float64))
}
