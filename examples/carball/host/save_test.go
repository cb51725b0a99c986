package host

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/physics/box2d"
)

func TestPhysicsSavedInMidFallGoesOnAsIfItHadNeverStopped(t *testing.T) {
	settings := Settings{Crates: 20}
	m := start(t, nettest.Config{}, settings, 2)
	runToTick(t, m, FirstStart)
	for _, crate := range all[rules.Crate, box2d.Velocity](m.World) {
		archenet.Get[box2d.Velocity](m.World, crate).X = archenet.Get[box2d.Pose](m.World, crate).Y
	}
	require.NoError(t, m.Run(time.Second/2))
	saved, err := m.Server.Save()
	require.NoError(t, err)
	restored, err := nettest.New(rules.NewGame(), nettest.Config{Server: archenet.ServerConfig{Restore: saved}})
	require.NoError(t, err)
	Open(restored.Server, restored.World, settings)

	for range 2 * rules.TickRate {
		before := m.Server.StateHash()
		require.NoError(t, m.Step())
		runToTick(t, restored, m.Server.Tick())
		require.NotEqual(t, before, m.Server.StateHash(), "the crates must still be falling")
		require.Equal(t, m.Server.StateHash(), restored.Server.StateHash())
	}
}

func TestADriverIsPredictedRightAfterAHandOverAndTheNextGetsAnotherSeat(t *testing.T) {
	m := start(t, nettest.Config{Link: nettest.Good}, Settings{Crates: 10}, 1)
	runToTick(t, m, FirstStart)
	var saved *archenet.Save
	require.NoError(t, m.Server.HandOver(func(s *archenet.Save) error {
		saved = s
		return nil
	}))
	require.NoError(t, m.Restart(rules.NewGame().With(archenet.Explain()), saved))
	Open(m.Server, m.World, Settings{Crates: 10})
	require.NoError(t, m.Run(3*time.Second))

	driver := m.Clients[0]
	from, mispredicted := archenet.Get[box2d.Pose](driver.World, carOf(driver)).X, driver.Stats().Mispredictions
	driver.SetInput(rules.Input{Throttle: 1})
	require.NoError(t, m.Run(time.Second))
	assert.Greater(t, archenet.Get[box2d.Pose](driver.World, carOf(driver)).X, from+2)
	assert.Equal(t, mispredicted, driver.Stats().Mispredictions)

	next, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, m.Start())
	assert.Equal(t, rules.Orange, archenet.Get[rules.Car](next.World, carOf(next)).Team)
}
