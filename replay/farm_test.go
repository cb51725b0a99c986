package replay_test

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
)

var writeFarm = flag.String("write-farm", "", "record the farm to this file, as the sample of a new version")

// Farm has large collections and small ones, some within others.
type Farm struct {
	Cells   []uint8 `net:"maxlen=1048576"`
	Heights [300]int16
	Rows    [][]uint8 `net:"maxlen=4000"`
	Crops   []Crop    `net:"maxlen=1000"`
}

type Crop struct {
	Name string
	Size float32 `net:"min=0,max=1000,step=1"`
}

// farmGame is that of testdata/farm*.replay, so it must not change. A shared system edits the farm twice a second.
func farmGame() *archenet.Game[Input] {
	g := newGame(0)
	archenet.ReconcileResource[Farm](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			farm, tick := ecs.GetResource[Farm](w), int(ecs.GetResource[archenet.Tick](w).Number)
			if tick%30 != 0 || len(farm.Rows) == 0 {
				return
			}
			farm.Cells[tick*7%len(farm.Cells)]++
			farm.Heights[tick%len(farm.Heights)]--
			farm.Rows[1][tick]++
			farm.Crops = slices.Insert(farm.Crops, len(farm.Crops)/2, Crop{"rye", float32(tick)})
		})
	})
	return g
}

// recordFarm plays past a second keyframe. It calls between once a second, outside any tick.
func recordFarm(t testing.TB, cells []uint8, between func(farm *Farm)) (content []byte, hash string) {
	m, err := nettest.New(farmGame(), nettest.Config{Seed: 9})
	require.NoError(t, err)
	farm := ecs.GetResource[Farm](m.World)
	*farm = Farm{Cells: cells, Rows: [][]uint8{{1, 2}, make([]uint8, 3000)}, Crops: make([]Crop, 20)}
	var out bytes.Buffer
	recording, err := m.Server.Record(&out, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	for range 11 {
		between(farm)
		require.NoError(t, m.Run(time.Second))
	}
	require.NoError(t, recording.Close())
	return out.Bytes(), m.Server.StateHash()
}

func dig(farm *Farm) { farm.Cells = slices.Delete(farm.Cells, 100, 101) }

func TestAFarmOfEachVersionVerifiesAndIsWatched(t *testing.T) {
	fresh, hash := recordFarm(t, make([]uint8, 20_000), dig)
	if *writeFarm != "" {
		require.NoError(t, os.WriteFile(*writeFarm, fresh, 0o644))
	}
	require.Equal(t, "067dafd46ac7baa1", hash, "StateHash is the same in every release")
	samples := [][]byte{fresh}
	for _, name := range []string{"testdata/farm1.replay", "testdata/farm2.replay"} {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		samples = append(samples, content)
	}
	for _, content := range samples {
		simulated, watched := newWorld(), newWorld()
		verified, err := archenet.Verify(open(t, content), farmGame(), simulated)
		require.NoError(t, err)
		assert.Equal(t, hash, verified.StateHash)

		playback, err := archenet.Watch(open(t, content), farmGame(), watched)
		require.NoError(t, err)
		for !playback.Done() {
			require.NoError(t, playback.Advance(time.Second))
		}
		assert.Equal(t, ecs.GetResource[Farm](simulated), ecs.GetResource[Farm](watched))
		require.NoError(t, playback.Seek(1))
		assert.Len(t, ecs.GetResource[Farm](watched).Crops, 20)
	}
}

func TestAnEditCostsARecordingAboutItsElement(t *testing.T) {
	cells := make([]uint8, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(cells)
	idle, _ := recordFarm(t, slices.Clone(cells), func(*Farm) {})
	busy, _ := recordFarm(t, cells, dig)
	assert.Less(t, len(idle), 4*len(cells)+6000, "only the two keyframes and their frames hold the grid")
	assert.Less(t, len(busy)-len(idle), 11*80)
}

// FuzzEdits tries each input as the block that follows a farm's first, whose patches edit its collections.
func FuzzEdits(f *testing.F) {
	content, _ := recordFarm(f, make([]uint8, 20_000), dig)
	file := open(f, content)
	first, err := file.Block(0)
	require.NoError(f, err)
	first.Content = slices.Clone(first.Content)
	second, err := file.Block(1)
	require.NoError(f, err)
	f.Add(slices.Clone(second.Content))
	f.Fuzz(func(t *testing.T, data []byte) {
		// A block with more ticks than bytes is refused before its content is read.
		fuzzed := replay.Block{After: 60, Ticks: min(60, len(data)), Content: data}
		var out bytes.Buffer
		w := replay.NewWriter(&out)
		require.NoError(t, errors.Join(w.Begin(nil, file.Game()), w.Write(first), w.Write(fuzzed)))
		playback, err := archenet.Watch(open(t, out.Bytes()), farmGame(), newWorld())
		require.NoError(t, err)
		if err := playback.Advance(2 * time.Second); err != nil {
			require.ErrorIs(t, err, replay.ErrDamaged)
		}
	})
}
