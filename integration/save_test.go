package integration_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
)

// busyYard has had two players, one with an account, and a crate with each of the server's markers.
func busyYard(t require.TestingT, game *runnerGame) (m *yard, ann, bob *yardClient) {
	m = newYard(t, game, nettest.Config{Link: nettest.Good, Seed: 3, Server: archenet.ServerConfig{Level: "yard"}})
	ann, bob = m.join("ann", "ann"), m.join("bob", "")
	ann.Script, bob.Script = runner.Wander(1), runner.Wander(2)
	ball := m.World.NewEntity()
	archenet.Set(m.World, ball, yardCrate{Number: 9, On: m.body(ann.Player())})
	archenet.Set(m.World, ball, yardLuck{})
	archenet.Set(m.World, ball, archenet.PredictedByAll{})
	archenet.Set(m.World, ball, archenet.Exact{})
	archenet.Set(m.World, ball, archenet.AlwaysVisible{})
	archenet.Set(m.World, ball, archenet.OutlivesOwner{})
	m.Server.Own(m.player(bob.Player()), ball)
	m.Server.Unpredict(m.player(ann.Player()), ball)
	ecs.GetResource[yardLedger](m.World).Tiles[4321] = 7
	mustSubmit(t, ann, stackCrate{Number: 1})
	m.play(3 * time.Second)
	return m, ann, bob
}

func TestARestoredMatchSimulatesOnToTheSameStateAsOneThatNeverStopped(t *testing.T) {
	for _, speed := range []float64{1, 2.5, 0.05} {
		m, _, _ := busyYard(t, newYardGame())
		require.NoError(t, m.Server.SetSpeed(speed))
		m.rest()
		m.Clients = nil
		file, before := m.save(), m.Server.StateHash()
		restored := newYard(t, newYardGame(), nettest.Config{Server: archenet.ServerConfig{Restore: mustReadSave(t, file)}})
		require.Equal(t, before, restored.Server.StateHash())
		require.Equal(t, m.Server.Players(), restored.Server.Players())

		hashes := map[int64]string{}
		for range 300 {
			require.NoError(t, m.Step())
			hashes[m.Server.Tick()] = m.Server.StateHash()
		}
		restored.play(4 * time.Second)
		assert.Equal(t, hashes[restored.Server.Tick()], restored.Server.StateHash(), speed)
		assert.NotEqual(t, before, restored.Server.StateHash())
		assert.Empty(t, restored.Server.Differences())
	}
}

func TestARestoreKeepsMarkersAndWhoPredictsWhat(t *testing.T) {
	m, ann, bob := busyYard(t, newYardGame())
	id := m.idOf(m.Server.Owned(m.player(bob.Player()))[1])
	m.restart(m.game, m.handOver())
	cat := m.join("cat", "")
	m.rest()
	for c, predicts := range map[*yardClient]bool{ann: false, bob: true, cat: true} {
		assert.Equal(t, predicts, archenet.Get[archenet.Simulated](c.World, c.Entity(id)) != nil)
	}
	assert.Len(t, valuesOf[archenet.Exact](m.World), 1)
	assert.Len(t, valuesOf[archenet.AlwaysVisible](m.World), 1)
	bob.Close()
	m.rest()
	assert.False(t, ann.Entity(id).IsZero())
}

func TestARestoredMatchPassesTheAuditAndItsRecordingVerifies(t *testing.T) {
	game := newYardGame(archenet.Audit(), archenet.Explain())
	m := newYard(t, game, nettest.Config{Link: nettest.Good})
	ann := m.join("ann", "")
	ann.Script = runner.Wander(1)
	m.play(2 * time.Second)
	m.restart(game, m.handOver())
	var file bytes.Buffer
	recording, err := m.Server.Record(&file, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	mustSubmit(t, ann, stackCrate{Number: 1})
	m.play(3 * time.Second)
	mispredicted := ann.Stats().Mispredictions
	m.requireRuns(ann.Player(), ann.SetInput)
	assert.Equal(t, mispredicted, ann.Stats().Mispredictions)
	assert.Empty(t, slices.Concat(m.Server.Findings(), ann.Findings()))

	require.NoError(t, recording.Close())
	opened, err := replay.Open(bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	world := ecs.NewWorld()
	_, err = archenet.Verify(opened, newYardGame(), &world)
	assert.NoError(t, err)
}

func TestInALoadedWorldEntitiesWaitForTheirOwnersAccount(t *testing.T) {
	saved, ann, _ := busyYard(t, newYardGame())
	saved.rest()
	id, place := saved.idOf(saved.body(ann.Player())), *archenet.Get[runner.Position](saved.World, saved.body(ann.Player()))
	load := func(file []byte) *yard {
		return newYard(t, newYardGame(), nettest.Config{Server: archenet.ServerConfig{Load: mustReadSave(t, file), MaxPlayers: 2}})
	}
	// She misses one whole evening.
	m := load(load(saved.save()).save())
	require.Empty(t, m.Server.Players())
	require.Equal(t, []runner.Position{place}, valuesOf[runner.Position](m.World), "bob had no account, so his runner has gone")
	require.Len(t, valuesOf[yardCrate](m.World), 2)

	stranger := m.join("ann", "")
	m.requireRuns(stranger.Player(), stranger.SetInput)
	assert.EqualValues(t, 3, stranger.Player())
	assert.Equal(t, place, valuesOf[runner.Position](m.World)[0])
	back := m.join("Ann", "ann")
	assert.Equal(t, ann.Player(), back.Player())
	assert.Equal(t, id, m.idOf(m.body(back.Player())))
	m.requireRuns(back.Player(), back.SetInput)
}

func TestARestoreTakesOverTheLevelsEntitiesByKey(t *testing.T) {
	var doors []ecs.Entity
	m := newYard(t, newYardGame(), nettest.Config{Load: func(w *ecs.World) {
		builder := generic.NewMap4[archenet.Key, archenet.Networked, yardCrate, sprite](w)
		doors = nil
		for key := range uint32(2) {
			doors = append(doors, builder.NewWith(&archenet.Key{Value: key}, &archenet.Networked{}, &yardCrate{}, &sprite{7}))
		}
	}})
	m.play(time.Second)
	m.World.RemoveEntity(doors[0])
	archenet.Get[yardCrate](m.World, doors[1]).Number = 5
	m.restart(m.game, m.save())
	assert.False(t, m.World.Alive(doors[0]))
	assert.Equal(t, yardCrate{Number: 5}, *archenet.Get[yardCrate](m.World, doors[1]))
	assert.Equal(t, []sprite{{7}}, valuesOf[sprite](m.World))
}

func TestASaveIsWrittenWhileTheMatchGoesOn(t *testing.T) {
	m, _, _ := busyYard(t, newYardGame())
	saved, err := m.Server.Save()
	require.NoError(t, err)
	hash, written := m.Server.StateHash(), make(chan []byte)
	go func() {
		var file bytes.Buffer
		_, _ = saved.WriteTo(&file)
		written <- file.Bytes()
	}()
	for i := range 60 {
		ecs.GetResource[yardLedger](m.World).Tiles[i]++
		require.NoError(t, m.Step())
		runtime.GC()
	}
	m.restart(m.game, <-written)
	assert.Equal(t, hash, m.Server.StateHash())
}

func TestWriteFileIsPrivateWholeAndNeverOvertaken(t *testing.T) {
	m, _, _ := busyYard(t, newYardGame())
	path := filepath.Join(t.TempDir(), "match")
	older, err := m.Server.Save()
	require.NoError(t, err)
	m.play(time.Second)
	newer, err := m.Server.Save()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path+".tmp", []byte("left by a kill"), 0o666))
	require.NoError(t, errors.Join(newer.WriteFile(path), older.WriteFile(path)))

	// A draft that cannot be written stands for a full disk.
	require.NoError(t, os.MkdirAll(filepath.Join(path+".tmp", "in the way"), 0o700))
	m.play(time.Second)
	require.ErrorContains(t, m.Server.HandOver(func(s *archenet.Save) error { return s.WriteFile(path) }), "not handed over")
	m.play(time.Second)

	opened, err := archenet.OpenSave(path)
	require.NoError(t, err)
	assert.Equal(t, []any{newer.Tick(), "yard"}, []any{opened.Tick(), opened.Level()})
	if info, _ := os.Stat(path); runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
	_, err = archenet.OpenSave(path + "2")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestARestoreChangesOnlyTheHeaderOfTheFileThatItRead(t *testing.T) {
	m, _, _ := busyYard(t, newYardGame())
	older := m.save()
	m.play(time.Second)
	newer, path := m.save(), filepath.Join(t.TempDir(), "match")
	restoreWhile := func(meanwhile func() error) []byte {
		require.NoError(t, os.WriteFile(path, slices.Concat(older, []byte("the game's own")), 0o600))
		saved, err := archenet.OpenSave(path)
		require.NoError(t, errors.Join(err, meanwhile(), m.Restart(m.game, saved), m.Step()))
		after, _ := os.ReadFile(path)
		return after
	}
	marked := restoreWhile(func() error { return nil })
	file, _, err := save.Read(bytes.NewReader(marked))
	require.NoError(t, err)
	assert.EqualValues(t, 1, file.Restores)
	assert.Equal(t, "the game's own", string(marked[len(older):]))
	assert.Equal(t, newer, restoreWhile(func() error { return os.WriteFile(path, newer, 0o600) }))
	assert.Empty(t, restoreWhile(func() error { return os.Remove(path) }))
}

func TestAWorldThatWasSavedInAPauseLoadsRunningAndSaysWhatDiffers(t *testing.T) {
	m, _, _ := busyYard(t, newYardGame())
	require.NoError(t, m.Server.SetSpeed(0))
	m.play(time.Second)
	loaded := newYard(t, newYardGame(archenet.TickRate(30)), nettest.Config{Server: archenet.ServerConfig{Load: mustReadSave(t, m.save())}})
	assert.Equal(t, []string{"tick rate was 60, and is 30"}, loaded.Server.Differences())
	ann := loaded.join("ann", "ann")
	loaded.requireRuns(ann.Player(), ann.SetInput)

	_, err := nettest.New(m.game, nettest.Config{Server: archenet.ServerConfig{Restore: new(archenet.Save)}})
	assert.ErrorContains(t, err, "a zero Save")
}

func TestASaveThatCannotBeReadSaysWhy(t *testing.T) {
	m, _, _ := busyYard(t, newYardGame())
	file := m.save()
	read := func(file []byte) error {
		_, err := archenet.ReadSave(bytes.NewReader(file))
		return err
	}
	for size := 1; size < len(file); size++ {
		require.ErrorIs(t, read(file[:size]), archenet.ErrSaveDamaged)
		require.ErrorContains(t, read(file[:size]), "cut short")
		changed := slices.Clone(file)
		changed[size] ^= 4
		require.Error(t, read(changed))
	}
	recording, err := os.ReadFile("../replay/testdata/version1.replay")
	require.NoError(t, err)
	withChecksum := func(part []byte) []byte {
		return binary.LittleEndian.AppendUint32(part, crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli)))
	}
	for want, file := range map[string][]byte{
		"not a saved match: it is empty":         nil,
		"not a saved match: it is a recording":   recording,
		"not a saved match":                      []byte("{}"),
		"damaged: its line ends were changed":    bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")),
		"newer version: it is version 2":         withChecksum(append(slices.Clone(file[:13]), 2, 0)),
		"damaged: it claims to be larger":        slices.Concat(file[:19], withChecksum(bytes.Repeat([]byte{0xff}, 12))),
		"damaged: its content has a wrong check": append(slices.Clone(file[:len(file)-1]), ^file[len(file)-1]),
	} {
		assert.ErrorContains(t, read(file), want)
	}

	rest := bytes.NewReader(append(file, "the game's own"...))
	_, err = archenet.ReadSave(rest)
	require.NoError(t, err)
	own, _ := io.ReadAll(rest)
	assert.Equal(t, "the game's own", string(own))
}

func TestASaveOfAnotherGameNamesTheFieldAndLeavesTheWorldAlone(t *testing.T) {
	m, _, _ := busyYard(t, newYardGame())
	saved := mustReadSave(t, m.save())
	changed, other := runner.NewGame(), archenet.NewGame[runner.Input]()
	archenet.Reconcile[struct{ Number string }](changed, archenet.Named("yardCrate"))
	archenet.Replicate[yardBanner](other)
	for want, game := range map[string]*runnerGame{"yardCrate.Number": changed, "none of this game's components": other} {
		world := ecs.NewWorld()
		e := world.NewEntity(ecs.ComponentID[archenet.Networked](&world))
		_, err := archenet.NewServer(game, &world, archenet.ServerConfig{Restore: saved})
		require.ErrorIs(t, err, archenet.ErrSaveOtherGame)
		assert.ErrorContains(t, err, want)
		assert.True(t, world.Alive(e))
		assert.Equal(t, 1, world.Stats().Entities.Used)
	}
}

func TestSavingIsRefusedInsideUpdateAndForAProfileThatCannotBeSaved(t *testing.T) {
	m, err := nettest.New(runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{
		SignIn: func(context.Context, archenet.Applicant) (archenet.Admission, error) {
			return archenet.Admission{Profile: archenet.NewProfile(make(chan int))}, nil
		},
	}})
	require.NoError(t, err)
	var inHook error
	m.Server.OnJoin(func(archenet.Player) { _, inHook = m.Server.Save() })
	_, err = m.Join()
	require.NoError(t, errors.Join(err, m.Start()))
	assert.ErrorContains(t, inHook, "between two calls of Update")
	_, err = m.Server.Save()
	assert.ErrorContains(t, err, "a chan int")
}

var writeSample = flag.Bool("write-sample", false, "write the sample of the present version of saves")

const sampleSave = "testdata/version1.save"

func TestASaveOfVersion1Restores(t *testing.T) {
	if *writeSample {
		m, ann, _ := busyYard(t, newYardGame())
		mustSubmit(t, ann, stackCrate{Number: 2})
		require.NoError(t, archenet.Broadcast(m.Server, yardNote{Number: 1}))
		m.play(50 * time.Millisecond)
		require.NoError(t, archenet.Broadcast(m.Server, yardNote{2, m.body(ann.Player())}))
		t.Log(m.Server.StateHash(), m.Server.Tick())
		require.NoError(t, os.WriteFile(sampleSave, m.handOver(), 0o644))
	}
	file, err := os.ReadFile(sampleSave)
	require.NoError(t, err)
	m := newYard(t, newYardGame(), nettest.Config{Server: archenet.ServerConfig{Restore: mustReadSave(t, file)}})
	assert.Equal(t, []any{"4cad19dde3aacdbe", int64(211)}, []any{m.Server.StateHash(), m.Server.Tick()})
	assert.Equal(t, []archenet.Player{{ID: 1, Name: "ann"}, {ID: 2, Name: "bob"}}, m.Server.Players())
	assert.EqualValues(t, 7, ecs.GetResource[yardLedger](m.World).Tiles[4321])
	ann := m.join("ann", "ann")
	m.requireRuns(1, ann.SetInput)
}

// FuzzSave takes both a whole file and a file's content, which no checksum then guards.
func FuzzSave(f *testing.F) {
	file, err := os.ReadFile(sampleSave)
	require.NoError(f, err)
	_, content, err := save.Read(bytes.NewReader(file))
	require.NoError(f, err)
	for way := range uint8(4) {
		f.Add(content, way)
	}
	f.Add(file, uint8(4))
	games := []*runnerGame{newYardGame(), newPatchedYardGame()}
	f.Fuzz(func(t *testing.T, data []byte, way uint8) {
		if way&4 == 0 {
			wrapped, err := save.NewFile(data)
			require.NoError(t, err)
			data = wrapped.Bytes()
		}
		saved, err := archenet.ReadSave(bytes.NewReader(data))
		if err != nil {
			return
		}
		config, world := archenet.ServerConfig{Restore: saved}, ecs.NewWorld()
		if way&2 != 0 {
			config = archenet.ServerConfig{Load: saved}
		}
		server, err := archenet.NewServer(games[way&1], &world, config)
		if err != nil {
			require.Empty(t, valuesOf[runner.Position](&world))
			return
		}
		for frame := range 4 {
			require.NoError(t, server.Update(time.Unix(1, int64(frame)*20e6)))
		}
		require.NoError(t, server.HandOver(func(again *archenet.Save) error {
			_, err := again.WriteTo(io.Discard)
			return err
		}))
	})
}

// BenchmarkSave gives how long saving 50,000 moving entities holds up the tick, beside one tick's capture of them.
func BenchmarkSave(b *testing.B) {
	var capturing time.Duration
	var captureStart time.Time
	game := runner.NewGame()
	at := func(placement archenet.Placement, run func(w *ecs.World)) {
		game.RunOnServerAt(placement, func() archenet.System { return archenet.SystemFunc(run) })
	}
	positions := generic.NewFilter1[runner.Position]()
	at(archenet.Before(archenet.StageCapture), func(w *ecs.World) {
		for query := positions.Query(w); query.Next(); {
			query.Get().X += 0.05
		}
		captureStart = time.Now()
	})
	at(archenet.After(archenet.StageCapture), func(*ecs.World) { capturing += time.Since(captureStart) })
	m, err := nettest.New(game, nettest.Config{})
	require.NoError(b, err)
	for range 50_000 {
		archenet.Set(m.World, runner.Spawn(m.World), archenet.Networked{})
	}
	require.NoError(b, m.Run(2*time.Second))

	var saving, writing time.Duration
	var size int64
	capturing = 0
	for b.Loop() {
		require.NoError(b, m.Run(10*game.TickLength()))
		start := time.Now()
		saved, err := m.Server.Save()
		saving += time.Since(start)
		require.NoError(b, err)
		start = time.Now()
		size, err = saved.WriteTo(io.Discard)
		writing += time.Since(start)
		require.NoError(b, err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(capturing.Seconds()*1e6/float64(10*b.N), "µs/capture")
	b.ReportMetric(saving.Seconds()*1e6/float64(b.N), "µs/save")
	b.ReportMetric(writing.Seconds()*1e3/float64(b.N), "ms/write")
	b.ReportMetric(float64(size), "bytes")
}
