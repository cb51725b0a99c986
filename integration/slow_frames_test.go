package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

func TestARemovedEntityGoesThoughEachFrameBringsSeveralSnapshots(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	// The mover keeps the block of both entities changing.
	mover, removed := m.spawnUnowned(0), m.spawnUnowned(5)
	playSlowFrames := func(frames int) {
		const ticksPerFrame = 12
		for tick := range frames * ticksPerFrame {
			archenet.Set(m.World, mover, runner.Position{X: float32(tick % 7)})
			ann.Stalled = (tick+1)%ticksPerFrame != 0
			require.NoError(t, m.Step())
		}
	}
	playSlowFrames(10)
	copied := m.Copy(ann.Client, removed)
	require.True(t, ann.World.Alive(copied))

	m.World.RemoveEntity(removed)
	playSlowFrames(10)
	require.False(t, ann.World.Alive(copied))
}
