package box2d

import (
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

func TestAWatcherGetsTheServersExactPoseAndVelocity(t *testing.T) {
	game := archenet.NewGame[struct{}]()
	require.NoError(t, Add(game, Config{Extent: 16384}))
	match, err := nettest.New(game, nettest.Config{})
	require.NoError(t, err)
	var bodies []ecs.Entity
	for i, angle := range []float32{0.1, math.Pi, -math.Pi, 3.1418, -3.1425, 100, -1e-9} {
		e := spawn(match.World, static(), Pose{X: 16000 + angle, Y: 2500 * float32(i), Angle: angle})
		archenet.Set(match.World, e, Velocity{X: angle, Y: 1000})
		archenet.Unset[archenet.PredictedByAll](match.World, e)
		bodies = append(bodies, e)
	}
	watcher := join(t, match, 1)[0]
	require.NoError(t, match.Converge(time.Second))
	for _, e := range bodies {
		seen := copyOn(watcher, match.World, e)
		assert.Equal(t, archenet.Get[Pose](match.World, e), archenet.Get[Pose](watcher.World, seen))
		assert.Equal(t, archenet.Get[Velocity](match.World, e), archenet.Get[Velocity](watcher.World, seen))
	}
	assert.Empty(t, match.Server.Stats().Clamped)
}
