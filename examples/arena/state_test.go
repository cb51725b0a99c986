package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// keptServer is a server with -state, and its later processes on the same port.
type keptServer struct {
	*process
	file, flags, address string
	// program is the build that the next process runs.
	program string
}

func startKept(t *testing.T, flags string) *keptServer {
	needsUnix(t)
	inRealTime(t)
	s := &keptServer{file: filepath.Join(t.TempDir(), "match"), flags: flags, program: os.Args[0]}
	s.process, s.address = startServer(t, flags+" -state", s.file)
	return s
}

// startAgain returns once the next process listens.
func (s *keptServer) startAgain() {
	bare, _, _ := strings.Cut(s.address, "#")
	s.process = startProgram(s.t, s.program, nil, "server -listen "+bare+" "+s.flags+" -state", s.file)
	require.Equal(s.t, s.address, s.readLine("listening on "))
}

// stop sends a signal, and requires a clean exit. It returns the log.
func (s *keptServer) stop(signal os.Signal) string {
	require.NoError(s.t, s.cmd.Process.Signal(signal))
	ended := s.wait()
	require.Zero(s.t, ended.status, ended.stderr)
	return ended.stderr
}

// score is what a restart must keep of one player.
type score struct {
	id           archenet.PlayerID
	score, falls int32
}

func scores(w *ecs.World) map[string]score {
	scores := map[string]score{}
	for query := w.Query(ecs.All(ecs.ComponentID[rules.Fighter](w))); query.Next(); {
		e := query.Entity()
		fighter := archenet.Get[rules.Fighter](w, e)
		scores[archenet.Get[rules.Name](w, e).Text] = score{archenet.Get[archenet.Owner](w, e).Player, fighter.Score, fighter.Falls}
	}
	return scores
}

// hasScores is true once there are that many players and one has scored. It leaves their scores in seen.
func hasScores(players int, seen *map[string]score) func(*ecs.World) bool {
	return func(w *ecs.World) bool {
		*seen = scores(w)
		for _, s := range *seen {
			if s.score > 0 {
				return len(*seen) == players
			}
		}
		return false
	}
}

// assertScoresKept watches as a newcomer, who knows only what the new process tells them.
func assertScoresKept(t *testing.T, address string, config archenet.ClientConfig, before map[string]score) {
	var after map[string]score
	require.NoError(t, watchWith(t, address, config)(func(w *ecs.World) bool {
		after = scores(w)
		return len(after) > 0
	}))
	require.Len(t, after, len(before))
	for name, old := range before {
		assert.Equal(t, old.id, after[name].id, name)
		assert.GreaterOrEqual(t, after[name].score, old.score, name)
		assert.GreaterOrEqual(t, after[name].falls, old.falls, name)
	}
}

// buildWithOneMoreField returns an arena whose Fighter has another replicated field, before all of its others.
func buildWithOneMoreField(t *testing.T) (program string) {
	folder := t.TempDir()
	original, err := filepath.Abs("rules/components.go")
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	program, patched, overlay := filepath.Join(folder, "arena"), filepath.Join(folder, "components.go"), filepath.Join(folder, "overlay.json")
	const fighter = "type Fighter struct {\n"
	require.NoError(t, os.WriteFile(patched, bytes.Replace(source, []byte(fighter), []byte(fighter+"Streak int32\n"), 1), 0o600))
	require.NoError(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, original, patched), 0o600))
	output, err := exec.Command("go", "build", "-overlay", overlay, "-o", program, ".").CombinedOutput()
	require.NoError(t, err, string(output))
	return program
}

func TestSIGTERMHandsTheMatchOverToANewBuildWithNobodyDropped(t *testing.T) {
	server := startKept(t, "-metrics 127.0.0.1:0")
	server.program = buildWithOneMoreField(t)
	visitors := start(t, "bots -json -players 8 -duration 20s", server.address)
	until := watch(t, server.address)
	var before map[string]score
	require.NoError(t, until(hasScores(8, &before)))

	assert.Contains(t, server.stop(syscall.SIGTERM), "the match was handed over")
	server.startAgain()
	// The metrics are sampled as the server starts and then each second, so this is the sample at 2 s at the latest.
	awaitMetric(t, server.readLine("metrics at "), `archenet_players\{state="playing"\} 8`, 2900*time.Millisecond)
	assertScoresKept(t, server.address, archenet.ClientConfig{}, before)
	require.NoError(t, until(hasRunners(8)))

	assert.Positive(t, visitors.report()["snapshots"], "it fails if a bot is dropped")
	log := server.stop(os.Interrupt)
	assert.Contains(t, log, `players=9 seamless=true differences="[Fighter.Streak is new]"`)
	assert.Equal(t, 8, strings.Count(log, `reason="the player left"`), "the bots must have left this process, and not the last")
}

func TestTheServersOwnBotsKeepTheirPlacesAndLeaveNoGhosts(t *testing.T) {
	server := startKept(t, "-players 8 -max-players 10")
	until := watch(t, server.address)
	var before map[string]score
	require.NoError(t, until(hasScores(8, &before)))
	server.stop(syscall.SIGTERM)
	server.startAgain()
	assertScoresKept(t, server.address, archenet.ClientConfig{}, before)
	require.NoError(t, until(hasRunners(8)))

	server.stop(syscall.SIGTERM)
	server.flags = "-players 2"
	server.startAgain()
	began := time.Now()
	require.NoError(t, until(func(w *ecs.World) bool { return len(names(w)) == 2 }))
	assert.Less(t, time.Since(began), 20*time.Second, "a ghost would stay for 30 s")
	require.NoError(t, until(hasRunners(2)))
}

func TestEachRoomIsHandedOverWithItsOwnPlayers(t *testing.T) {
	server := startKept(t, "-rooms 2")
	visitors, before := map[string]*process{}, map[string]map[string]score{}
	for _, room := range []string{"red", "blue"} {
		visitors[room] = start(t, "bots -json -players 2 -duration 8s -name "+room+" -room "+room, server.address)
		require.NoError(t, watchWith(t, server.address, archenet.ClientConfig{Room: room})(func(w *ecs.World) bool {
			before[room] = scores(w)
			return len(before[room]) == 2
		}))
	}
	server.stop(syscall.SIGTERM)
	server.startAgain()
	for room := range visitors {
		assertScoresKept(t, server.address, archenet.ClientConfig{Room: room}, before[room])
		require.NoError(t, watchWith(t, server.address, archenet.ClientConfig{Room: room})(hasRunners(2)))
	}
	for _, visitor := range visitors {
		assert.Positive(t, visitor.report()["snapshots"], "it fails if a bot is dropped")
	}
	log := server.stop(os.Interrupt)
	assert.Equal(t, 2, strings.Count(log, "seamless=true"), log)
	assert.Equal(t, 4, strings.Count(log, `reason="the player left"`), log)
}

func TestAfterAKillTheServerStartsAgainFromAFewSecondsBefore(t *testing.T) {
	server := startKept(t, "-players 4")
	random := rand.New(rand.NewPCG(1, 1))
	// The first save, and the note of a restore, are written in the first few milliseconds.
	for _, longest := range []time.Duration{0, 5, 10, 10, 20, 20, 40, 40, 100, 3000} {
		time.Sleep(time.Duration(random.Float64() * float64(longest*time.Millisecond)))
		require.NoError(t, server.cmd.Process.Kill())
		server.wait()
		server.startAgain()
	}

	world := ecs.NewWorld()
	client, err := archenet.Dial(t.Context(), server.address, rules.NewGame(rules.Settings{}), &world)
	require.NoError(t, err)
	defer client.Close()
	const tickRate = 60
	for frames := time.Tick(10 * time.Millisecond); client.Stats().Snapshots < 5*tickRate/2; {
		require.NoError(t, client.Update(<-frames))
	}
	require.NoError(t, server.cmd.Process.Kill())
	server.wait()
	saved, err := archenet.OpenSave(server.file)
	require.NoError(t, err)
	assert.Greater(t, saved.Tick(), client.Tick()-4*tickRate)

	server.startAgain()
	require.NoError(t, watch(t, server.address)(hasRunners(4)))
	assert.Contains(t, server.stop(os.Interrupt), "players=5 seamless=false")
}

func TestCtrlCSaysGoodbyeAndTheNextStartWaitsForNobody(t *testing.T) {
	server := startKept(t, "-players 2")
	until := watch(t, server.address)
	require.NoError(t, until(hasRunners(2)))
	server.stop(os.Interrupt)
	assert.ErrorIs(t, until(never), archenet.ErrShutdown)

	server.startAgain()
	assert.Regexp(t, `restored" tick=[1-9]\d* players=0`, server.stop(os.Interrupt))
}

func TestAMatchThatCannotBeSavedGoesOnAndIsNotHandedOver(t *testing.T) {
	needsUnix(t)
	inRealTime(t)
	folder := filepath.Join(t.TempDir(), "absent")
	process, address := startServer(t, "-players 1 -identity", filepath.Join(t.TempDir(), "identity"), "-state", filepath.Join(folder, "match"))
	server := keptServer{process: process}
	until := watch(t, address)
	require.NoError(t, server.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, until(hasRunners(1)))
	require.NoError(t, until(hasRunners(1)))

	require.NoError(t, os.Mkdir(folder, 0o700))
	assert.Regexp(t, `(?s)saves are failing.*was not handed over.*the match was handed over`, server.stop(syscall.SIGTERM))
}

func TestAStateFileThatIsNoSaveIsLeftAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "notes")
	require.NoError(t, os.WriteFile(file, []byte("precious"), 0o600))
	assert.Regexp(t, "cannot restore the match: .*notes.*move the file away", start(t, "server -listen 127.0.0.1:0 -state", file).failure())
	kept, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "precious", string(kept))
}
