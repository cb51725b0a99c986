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
)

var writePresses = flag.Bool("write-presses", false, "record testdata/presses2.replay again")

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
