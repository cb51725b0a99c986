package replay_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
)

const (
	magicBytes    = 12
	preambleBytes = 18
	headerBytes   = 25
)

func shortRecording(t testing.TB) []byte {
	var out bytes.Buffer
	m := startMatch(t, &out, true)
	m.play(3 * time.Second)
	require.NoError(t, m.recording.Close())
	return out.Bytes()
}

func fixChecksum(b []byte) {
	end := len(b) - 4
	binary.LittleEndian.PutUint32(b[end:], crc32.Checksum(b[:end], crc32.MakeTable(crc32.Castagnoli)))
}

func TestACutAnywhereOpensUpToTheLastWholeBlock(t *testing.T) {
	content, ticks := shortRecording(t), int64(0)
	for size := 1; size < len(content); size++ {
		file, err := replay.Open(bytes.NewReader(content[:size]))
		if ticks == 0 && err != nil {
			require.ErrorIs(t, err, replay.ErrNoTicks, "size %d", size)
			continue
		}
		require.NoError(t, err, "size %d", size)
		require.True(t, file.Cut())
		if file.LastTick() != ticks {
			verified, err := archenet.Verify(file, newGame(0), newWorld())
			require.NoError(t, err)
			require.Greater(t, verified.Ticks, ticks)
			ticks = verified.Ticks
		}
	}
	assert.GreaterOrEqual(t, ticks, int64(180))
}

// zeroedFrom returns content with zeros from an offset on, and some more after its end.
func zeroedFrom(content []byte, offset, more int) []byte {
	return slices.Concat(content[:offset], make([]byte, len(content)-offset+more))
}

func TestAnEndFilledWithZerosOpensLikeACutThere(t *testing.T) {
	content := shortRecording(t)
	for offset := 1; offset < len(content); offset++ {
		if content[offset] == 0 {
			continue // the same file as when the zeros start a byte later
		}
		want, wantErr := replay.Open(bytes.NewReader(content[:offset]))
		got, err := replay.Open(bytes.NewReader(zeroedFrom(content, offset, []int{0, 3, 40_000}[offset%3])))
		require.Equal(t, wantErr, err, "zeros from %d", offset)
		if err == nil {
			require.True(t, got.Cut())
			require.Equal(t, want.LastTick(), got.LastTick(), "zeros from %d", offset)
		}
	}
	verified, err := verify(zeroedFrom(content, blockAt(content, 4)+headerBytes+5, 0))
	require.NoError(t, err)
	assert.EqualValues(t, 120, verified.Ticks)

	assert.False(t, open(t, zeroedFrom(content, len(content), 4096)).Cut(), "zeros after the end block lose nothing")
	_, err = verify(zeroedFrom(content, 0, 0))
	assert.ErrorIs(t, err, replay.ErrEmpty)
	assert.ErrorContains(t, err, "only zeros")
}

func TestABlockWhoseChecksumEndsWithZeroIsWholeAndItsDamageIsSeen(t *testing.T) {
	var out bytes.Buffer
	for n := uint32(0); !bytes.HasSuffix(out.Bytes(), []byte{0}); n++ {
		out.Reset()
		w := replay.NewWriter(&out)
		require.NoError(t, w.Begin(nil, nil))
		require.NoError(t, w.Write(replay.Block{Ticks: 1, Key: true, Content: binary.LittleEndian.AppendUint32(nil, n)}))
	}
	content := zeroedFrom(out.Bytes(), out.Len(), 100)
	_, err := open(t, content).Block(0)
	assert.NoError(t, err)

	content[blockAt(content, 2)+headerBytes] ^= 1
	_, err = open(t, content).Block(0)
	assert.ErrorIs(t, err, replay.ErrDamaged)
}

func TestDamageBeforeTrailingZerosIsStillDamage(t *testing.T) {
	content := shortRecording(t)
	third, fourth := blockAt(content, 3), blockAt(content, 4)
	for name, damage := range map[string]func([]byte){
		"a header":            func(b []byte) { b[third+2] ^= 1 },
		"the last whole body": func(b []byte) { b[fourth-10] ^= 1 },
		"a hole of zeros":     func(b []byte) { clear(b[third-5 : third+headerBytes+5]) },
	} {
		damaged := zeroedFrom(content, fourth, 0)
		damage(damaged)
		_, err := verify(damaged)
		assert.ErrorIs(t, err, replay.ErrDamaged, name)
	}
}

func TestAnyDamagedByteIsAnErrorAndNeverACut(t *testing.T) {
	content := shortRecording(t)
	for i := range content {
		damaged := slices.Clone(content)
		damaged[i] ^= 0x41
		_, err := verify(damaged)
		if i < magicBytes {
			require.ErrorIs(t, err, replay.ErrNotRecording)
		} else {
			require.ErrorIs(t, err, replay.ErrDamaged, "byte %d", i)
		}
	}
}

func TestWatchingStopsAtDamageAndCanSeekPastIt(t *testing.T) {
	content := record(t).bytes
	file := open(t, content)
	content[blockAt(content, 5)+headerBytes+3] ^= 1
	p, err := archenet.Watch(file, newGame(0), newWorld())
	require.NoError(t, err)
	for err == nil {
		err = p.Advance(time.Second / 10)
	}
	assert.ErrorIs(t, err, replay.ErrDamaged)
	assert.LessOrEqual(t, p.Tick(), 180.0)
	assert.ErrorIs(t, p.Advance(time.Second), replay.ErrDamaged)
	assert.NoError(t, p.Seek(700))
}

// blockAt returns the offset of the nth block, counting the two that describe the game.
func blockAt(content []byte, n int) int {
	at := preambleBytes
	for range n {
		at += headerBytes + int(binary.LittleEndian.Uint32(content[at+17:])) + 4
	}
	return at
}

func TestEachWrongFileSaysWhatItIs(t *testing.T) {
	content := shortRecording(t)
	newer := slices.Clone(content)
	newer[magicBytes] = 2
	fixChecksum(newer[:preambleBytes])
	huge := slices.Clone(content)
	binary.LittleEndian.PutUint32(huge[preambleBytes+13:], 1<<31)
	fixChecksum(huge[preambleBytes:][:headerBytes])

	for wanted, file := range map[string][]byte{
		"the file is empty":                       nil,
		"not an archenet recording":               []byte("a shopping list"),
		"it is version 2, and this program reads": newer,
		"a block's size is impossible":            huge,
		"a block is missing":                      slices.Concat(content[:blockAt(content, 3)], content[blockAt(content, 4):]),
		"bytes after its end":                     append(slices.Clone(content), 0, 1),
	} {
		_, err := verify(file)
		assert.ErrorContains(t, err, wanted)
	}

	_, err := archenet.Verify(open(t, content), newGame(0, archenet.Version("2")), newWorld())
	assert.ErrorIs(t, err, replay.ErrOtherGame)
	assert.ErrorContains(t, err, `version is "2" on this game, but "" on the recording`)
	_, err = archenet.Watch(open(t, content), archenet.NewGame[Input](), newWorld())
	assert.ErrorIs(t, err, replay.ErrOtherGame)
	_, err = archenet.Verify(open(t, content), newGame(0, archenet.SendOnChange(), archenet.SnapshotRate(10)), newWorld())
	assert.NoError(t, err, "how a game uses the network is not part of its recordings")
}

func TestAKilledServerLosesUnderASecond(t *testing.T) {
	var out bytes.Buffer
	m := startMatch(t, &out, true)
	for range 40 {
		m.play(1130 * time.Millisecond)
		assert.Less(t, m.Server.Tick()-open(t, out.Bytes()).LastTick(), int64(60))
	}
}

type smallDisk struct{ bytes.Buffer }

func (d *smallDisk) Write(b []byte) (int, error) {
	if d.Len()+len(b) > 2000 {
		return 0, syscall.ENOSPC
	}
	return d.Buffer.Write(b)
}

func TestAFullDiskStopsTheRecordingAndNotTheMatch(t *testing.T) {
	var log bytes.Buffer
	m, err := nettest.New(newGame(0), nettest.Config{Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
	require.NoError(t, err)
	var disk smallDisk
	recording, err := m.Server.Record(&disk, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	require.NoError(t, m.Run(30*time.Second))

	assert.ErrorIs(t, recording.Err(), syscall.ENOSPC)
	assert.ErrorIs(t, recording.Close(), syscall.ENOSPC)
	assert.Equal(t, 1, bytes.Count(log.Bytes(), []byte("the recording has stopped")))
	assert.EqualValues(t, 1800, m.Server.Tick())
	assert.True(t, open(t, disk.Bytes()).Cut())
}

type stuckWriter struct {
	bytes.Buffer
	freed chan struct{}
}

func (w *stuckWriter) Write(b []byte) (int, error) {
	<-w.freed
	return w.Buffer.Write(b)
}

func TestASlowWriterStopsTheRecordingAndNotTheMatch(t *testing.T) {
	out := &stuckWriter{freed: make(chan struct{})}
	m := startMatch(t, out, false)
	m.play(time.Minute)
	assert.ErrorIs(t, m.recording.Err(), archenet.ErrSlowWriter)
	close(out.freed)
	assert.ErrorIs(t, m.recording.Close(), archenet.ErrSlowWriter)

	file := open(t, out.Bytes())
	assert.True(t, file.Cut())
	verified, err := archenet.Verify(file, newGame(0), newWorld())
	require.NoError(t, err)
	assert.EqualValues(t, 32*60, verified.Ticks, "what was queued is kept")
}

// readEveryWay reads a file in every way. Any error is fine, as long as it is one of ours.
func readEveryWay(t *testing.T, content []byte) {
	check := func(err error) {
		var divergence *archenet.Divergence
		known := []error{replay.ErrEmpty, replay.ErrNotRecording, replay.ErrNewer, replay.ErrDamaged, replay.ErrNoTicks, replay.ErrOtherGame}
		if err != nil && !errors.As(err, &divergence) && !slices.ContainsFunc(known, func(k error) bool { return errors.Is(err, k) }) {
			t.Fatalf("an error of no known kind: %v", err)
		}
	}
	file, err := replay.Open(bytes.NewReader(content))
	check(err)
	if err != nil {
		return
	}
	_, err = archenet.Verify(file, newGame(0), newWorld())
	check(err)
	patched, err := archenet.Watch(file, patchedGame(), newWorld())
	check(err)
	if err == nil {
		check(patched.Advance(time.Hour))
	}
	p, err := archenet.Watch(file, newGame(0), newWorld())
	check(err)
	if err == nil {
		archenet.OnPlayedEvent(p, func(Dropped, archenet.Heard) {})
		archenet.OnPlayedMessage(p, func(archenet.Player, Chat) {})
		check(p.Advance(time.Second / 3))
		check(p.Advance(time.Hour))
		check(p.Seek(1))
	}
}

// FuzzReader tries each input as a whole file, and as the content of blocks with right checksums.
func FuzzReader(f *testing.F) {
	content := shortRecording(f)
	file := open(f, content)
	first, err := file.Block(0)
	require.NoError(f, err)
	first.Content = slices.Clone(first.Content)
	second, err := file.Block(1)
	require.NoError(f, err)
	f.Add(content, uint8(0))
	f.Add(first.Content, uint8(60))
	f.Add(slices.Clone(second.Content), uint8(60))
	f.Add(file.Game(), uint8(0))

	f.Fuzz(func(t *testing.T, data []byte, ticks uint8) {
		readEveryWay(t, data)
		wrap := func(game []byte, blocks ...replay.Block) {
			var out bytes.Buffer
			w := replay.NewWriter(&out)
			require.NoError(t, w.Begin(nil, game))
			for _, b := range blocks {
				require.NoError(t, w.Write(b))
			}
			readEveryWay(t, out.Bytes())
		}
		switch ticks % 3 {
		case 1:
			wrap(data, first)
		default:
			wrap(file.Game(), replay.Block{Ticks: int(ticks), Key: true, Content: data})
			wrap(file.Game(), first, replay.Block{After: 60, Ticks: int(ticks), Content: data})
		}
	})
}
