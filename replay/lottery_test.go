package replay_test

import (
	"bytes"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

var writeLottery = flag.String("write-lottery", "", "record the lottery to this file, as the sample of a new version")

// Draws is what the lottery's systems have drawn.
type Draws struct{ Loot, Weather, Built uint16 }

// lotteryGame is that of testdata/lottery*.replay, so it must not change. Its server-only systems draw random numbers.
func lotteryGame() *archenet.Game[Input] {
	g := newGame(0)
	archenet.ReplicateResource[Draws](g)
	draw := func(w *ecs.World) uint16 {
		random := ecs.GetResource[archenet.Commands](w).Random(ecs.Entity{})
		return uint16(random.Uint64())
	}
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) { ecs.GetResource[Draws](w).Loot = draw(w) })
	})
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			ecs.GetResource[Draws](w).Weather = draw(w)
			ecs.GetResource[archenet.Commands](w).Spawn(ecs.Entity{}, func(e ecs.Entity) {
				ecs.GetResource[Draws](w).Built = draw(w)
				archenet.Set(w, e, Crumb{Life: 2})
			})
		})
	})
	return g
}

func verifyLottery(t *testing.T, content []byte) Draws {
	w := newWorld()
	verified, err := archenet.Verify(open(t, content), lotteryGame(), w)
	require.NoError(t, err)
	require.EqualValues(t, 120, verified.Ticks)
	return *ecs.GetResource[Draws](w)
}

func TestALotteryIsRecordedAndVerifies(t *testing.T) {
	m, err := nettest.New(lotteryGame(), nettest.Config{Seed: 9})
	require.NoError(t, err)
	var out bytes.Buffer
	recording, err := m.Server.Record(&out, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	require.NoError(t, m.Run(2*time.Second))
	require.NoError(t, recording.Close())
	assert.Equal(t, *ecs.GetResource[Draws](m.World), verifyLottery(t, out.Bytes()))
	if *writeLottery != "" {
		require.NoError(t, os.WriteFile(*writeLottery, out.Bytes(), 0o644))
	}
}

func TestEachVersionVerifiesWithTheRandomNumbersThatItWasPlayedWith(t *testing.T) {
	for sample, distinct := range map[string]int{"testdata/lottery1.replay": 1, "testdata/lottery2.replay": 3} {
		content, err := os.ReadFile(sample)
		require.NoError(t, err)
		d := verifyLottery(t, content)
		assert.Len(t, map[uint16]bool{d.Loot: true, d.Weather: true, d.Built: true}, distinct, sample)
	}
}
