package replay_test

import (
	"bytes"
	"errors"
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

var writePresses = flag.Bool("write-presses", false, "record testdata/presses2.replay again")

// Nothing follows such a press in its block but ticks, so the block ends wherever the press's bits leave off.
func TestAPressThatChangesNothingIsRecordedWheneverItComes(t *testing.T) {
	game := archenet.NewGame[Input]()
	for frames := range 20 {
		m, err := nettest.New(game, nettest.Config{Link: nettest.Good})
		require.NoError(t, err)
		var out bytes.Buffer
		recording, err := m.Server.Record(&out, archenet.RecordConfig{Inline: true})
		require.NoError(t, err)
		c, err := m.Join()
		require.NoError(t, errors.Join(err, m.Start(), m.Run(time.Second+time.Duration(3*frames)*game.TickLength())))
		c.SetInput(Input{Drop: true, Size: int8(frames)})
		require.NoError(t, errors.Join(m.Run(time.Second), recording.Close()))

		verified, err := archenet.Verify(open(t, out.Bytes()), game, newWorld())
		require.NoError(t, err)
		assert.Equal(t, m.Server.Tick(), verified.Ticks)
	}
}

// From version 2 on, a recording has each press's times, and whether its player predicted what was rewound.
func TestASampleWithRewoundPressesVerifies(t *testing.T) {
	const sample = "testdata/presses2.replay"
	if *writePresses {
		var out bytes.Buffer
		m := startMatch(t, &out, true)
		m.play(4 * time.Second)
		m.Server.Unpredict(m.Server.Players()[0], m.first)
		m.play(4 * time.Second)
		require.NoError(t, m.recording.Close())
		require.NoError(t, os.WriteFile(sample, out.Bytes(), 0o644))
	}
	content, err := os.ReadFile(sample)
	require.NoError(t, err)
	w := newWorld()
	_, err = archenet.Verify(open(t, content), newGame(0), w)
	require.NoError(t, err)
	assert.EqualValues(t, 14, ecs.GetResource[Total](w).Crumbs)
}
