package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/seeded"
)

// TestMain lets the test binary be the second process of sockets.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == socketClients {
		main()
		return
	}
	os.Exit(m.Run())
}

func figuresOf(t *testing.T, command string) map[string]any {
	var out bytes.Buffer
	require.NoError(t, run(append(strings.Fields(command), "-json"), &out))
	var figures map[string]any
	require.NoError(t, json.Unmarshal(out.Bytes(), &figures))
	require.Equal(t, true, figures["verified"])
	return figures
}

// skipUnderRace is for tests that count allocations, which the race detector adds to.
func skipUnderRace(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector allocates")
	}
}

// assertAllocatesNothing takes a count of the whole process's allocations: the library's share is the same in every
// run, and the runtime may add to it, so one run with none is proof.
func assertAllocatesNothing(t *testing.T, command, key string) {
	assert.Zero(t, leastOfFive(func() float64 { return figuresOf(t, command)[key].(float64) }), "%s of %s", key, command)
}

// leastOfFive stops early at a count of zero.
func leastOfFive(count func() float64) float64 {
	least := math.Inf(1)
	for try := 0; try < 5 && least > 0; try++ {
		least = min(least, count())
	}
	return least
}

func TestSnapshotsStayAsSmallAsTheyAre(t *testing.T) {
	t.Parallel()
	for flags, most := range map[string]float64{
		"":                  885,
		"-moving 10%":       128,
		"-hints=false":      1040,
		"-random -ticks 20": 8150, // 8,250 at fixed widths
	} {
		figures := figuresOf(t, "swarm -clients 1 "+flags)
		assert.LessOrEqual(t, figures["bytes_per_snapshot"], most, flags)
	}
}

func TestASteadyTickAllocatesNothing(t *testing.T) {
	skipUnderRace(t)
	for _, flags := range []string{"", "-moving 10%", "-hints=false", "-views", "-loss 20%"} {
		assertAllocatesNothing(t, "swarm -entities 200 -clients 20 -ticks 200 "+flags, "allocs_per_tick")
	}
}

func TestABudgetThatBindsAllocatesNothing(t *testing.T) {
	skipUnderRace(t)
	assertAllocatesNothing(t, "swarm -clients 3 -budget 10000", "allocs_per_tick")
}

func TestAWorldIsComparedWithATenthOfIt(t *testing.T) {
	figures := figuresOf(t, "swarm -entities 3000 -clients 10 -ticks 70 -growth")
	assert.InDelta(t, 8, figures["heap_growth"], 4)
	assert.Contains(t, figures, "encode_growth")
}

func TestEveryClientIsRightUnderLossAndABudget(t *testing.T) {
	t.Parallel()
	figures := figuresOf(t, "swarm -entities 300 -clients 5 -ticks 120 -loss 20% -budget 6000")
	assert.InEpsilon(t, 100, figures["bytes_per_snapshot"], 0.02)
}

func TestACrowdsClientStaysAsCheapAsItIs(t *testing.T) {
	skipUnderRace(t)
	figures := figuresOf(t, "crowd -clients 5 -ticks 100")
	assert.LessOrEqual(t, figures["kbit_per_client"], 23.0)
	assert.InDelta(t, 250, figures["visible_mean"], 50)
	// The whole command would also play a tenth of the crowd, and both again in turns.
	o := workloads["crowd"].defaults
	o.clients = 2
	for o.seed = 1; o.seed <= 3; o.seed++ {
		assert.Zero(t, leastOfFive(func() float64 {
			result, err := crowdScenario(o).play()
			require.NoError(t, err)
			require.True(t, result.verified)
			return result.allocsPerTick
		}), "seed %d", o.seed)
	}
}

func TestAStillWorldIsPlayedAndChecked(t *testing.T) {
	t.Parallel()
	figures := figuresOf(t, "still -entities 300 -ticks 20 -views")
	assert.Positive(t, figures["client_frame_us"])
	assert.Greater(t, figures["bytes_per_snapshot"], 50.0, "the movers move")
}

func TestReconcilingAllocatesNothing(t *testing.T) {
	skipUnderRace(t)
	const command = "rollback -entities 100 -ticks 20"
	assert.Equal(t, 0.0, figuresOf(t, command)["agree_steps"])
	assertAllocatesNothing(t, command, "agree_allocs")
	assertAllocatesNothing(t, command, "resimulate_allocs")
}

func TestAWrongValueFailsVerification(t *testing.T) {
	s := swarmScenario(options{entities: 10, clients: 1, hints: true})
	server, err := s.newServer()
	require.NoError(t, err)
	client, err := s.newClient(0)
	require.NoError(t, err)
	server.record(1)
	server.sender.Send(s.timeOf(1))
	_, err = client.receive(1, &server.outboxes[0])
	require.NoError(t, err)
	_, matches := client.verify(server, 0, 1)
	require.True(t, matches)

	position, _, _ := client.bodies.Get(client.world.Directory.Entity(7))
	position.Y += 1.0 / stepsPerUnit
	_, matches = client.verify(server, 0, 1)
	assert.False(t, matches)
}

func TestViewsAtTheWrongTimeFailVerification(t *testing.T) {
	s := swarmScenario(options{entities: 10, clients: 1, ticks: 5, moving: 1, hints: true, views: true})
	logs, err := s.runChecked(&outcome{})
	require.NoError(t, err)
	timed, err := s.newTimedRun(logs)
	require.NoError(t, err)
	require.NoError(t, timed.play(s.ticks))
	require.True(t, timed.matchesCheckedRun())

	timed.client.refreshViews(timed.played + 1)
	assert.False(t, timed.matchesCheckedRun())
}

func TestClientsInASecondProcessSeeTheFlock(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}
	t.Parallel()
	figures := figuresOf(t, "sockets -clients 4 -whole 2 -entities 200 -duration 1s")
	assert.Equal(t, 0.0, figures["dropped_clients"])
	assert.Equal(t, 2.0, figures["light_clients"])
	assert.Contains(t, figures, "server_cpu_us_per_client_tick")
}

func TestATableAndProfilesAreWritten(t *testing.T) {
	var out strings.Builder
	cpu, heap := filepath.Join(t.TempDir(), "cpu"), filepath.Join(t.TempDir(), "heap")
	require.NoError(t, run([]string{"wire", "-cpuprofile", cpu, "-heapprofile", heap}, &out))
	assert.Regexp(t, `(?m)^write_speedup +\d`, out.String())
	assert.FileExists(t, cpu)
	assert.FileExists(t, heap)
}

func TestABadCommandSaysWhatIsWrong(t *testing.T) {
	for command, complaint := range map[string]string{
		"":                  "usage",
		"swarms":            `no workload "swarms"`,
		"swarm -loss 120%":  "give 0 to 1",
		"swarm -entities 0": "-entities is 0",
		"swarm 7":           "not a flag",
		"wire -peer":        "not defined",
		"crowd -moving 0":   "no mover",
	} {
		assert.ErrorContains(t, run(strings.Fields(command), io.Discard), complaint)
	}
}

// eachScenario runs a benchmark whose operation is one tick.
func eachScenario(b *testing.B, benchmark func(*testing.B, scenario)) {
	swarm, fewMoving, crowd := workloads["swarm"].defaults, workloads["swarm"].defaults, workloads["crowd"].defaults
	fewMoving.moving = 0.1
	for _, named := range []struct {
		name string
		scenario
	}{{"Swarm", swarmScenario(swarm)}, {"FewMoving", swarmScenario(fewMoving)}, {"Crowd", crowdScenario(crowd)}} {
		b.Run(named.name, func(b *testing.B) {
			named.seed, named.ticks = 1, b.N
			benchmark(b, named.scenario)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkTick reports capturing, encoding, taking acks and applying, each by itself.
func BenchmarkTick(b *testing.B) {
	eachScenario(b, func(b *testing.B, s scenario) {
		result, err := s.play()
		require.NoError(b, err)
		require.True(b, result.verified)
		b.ReportMetric(1000*result.capture, "capture-ns")
		b.ReportMetric(1000*(result.encode-result.capture), "encode-ns")
		b.ReportMetric(1000*result.acks, "acks-ns")
		b.ReportMetric(1000*result.decode, "apply-ns")
		b.ReportMetric(result.allocsPerTick, "allocs/tick")
	})
}
