package integration_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

const pavedTiles = 1200

// pavedMatch has a client that is about to join a world of tiles around the origin.
type pavedMatch struct {
	*runner.Match
	t      *testing.T
	client *nettest.Client[runner.Input]
	// syncedWith has how many tiles were drawn at each OnSynced.
	syncedWith []int
}

func newPavedMatch(t *testing.T, config nettest.Config) *pavedMatch {
	g := runner.NewGame()
	archenet.Replicate[Paving](g)
	m := &pavedMatch{Match: runner.Start(t, g, config, 0), t: t}
	m.pave(0)
	var err error
	m.client, err = m.Join()
	require.NoError(t, err)
	m.client.OnSynced(func() {
		assert.Equal(t, archenet.Playing, m.client.State())
		m.syncedWith = append(m.syncedWith, m.drawnTiles())
	})
	return m
}

func (m *pavedMatch) pave(x float32) {
	for i := range pavedTiles {
		spawnPaving(m.World, x+float32(i%20), uint8(i))
	}
}

func (m *pavedMatch) drawnTiles() int {
	w := m.client.World
	query := w.Query(ecs.All(ecs.ComponentID[Paving](w), ecs.ComponentID[archenet.View[runner.Position]](w)))
	defer query.Close()
	return query.Count()
}

// loadTo plays until the progress has reached a share, and requires that it never falls.
func (m *pavedMatch) loadTo(share float64, eachFrame func()) {
	last := m.client.SyncProgress()
	require.NoError(m.t, m.RunUntil(time.Minute, func() bool {
		require.GreaterOrEqual(m.t, m.client.SyncProgress(), last)
		last = m.client.SyncProgress()
		if eachFrame != nil {
			eachFrame()
		}
		return last >= share
	}))
}

func TestAClientIsSyncedWhenAllInSightIsDrawn(t *testing.T) {
	for name, config := range map[string]nettest.Config{
		"lan":                {},
		"awful":              {Link: nettest.Awful, Seed: 1},
		"a budget, and loss": {Link: nettest.Poor, Seed: 2, Server: archenet.ServerConfig{Budget: 8000}},
		"on the stream":      {Link: nettest.Poor, Seed: 3, Server: archenet.ServerConfig{SnapshotsOnStream: true}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newPavedMatch(t, config)
			m.pave(500)
			seeWithin(t, m.Match, 50)
			tiles, allCameAt := copyByChanges[Paving](t, m.client), time.Duration(0)
			m.loadTo(1, func() {
				require.LessOrEqual(t, m.client.SyncProgress(), float64(len(tiles))/pavedTiles)
				if len(tiles) < pavedTiles {
					allCameAt = m.Elapsed()
				}
			})
			assert.Less(t, m.Elapsed()-allCameAt, 1500*time.Millisecond)
			m.Play(time.Second / 2)
			assert.Equal(t, []int{pavedTiles}, m.syncedWith)
		})
	}
}

func TestAWorldThatNeverStopsSpawningIsSyncedToo(t *testing.T) {
	m := newPavedMatch(t, nettest.Config{Link: nettest.Poor, Server: archenet.ServerConfig{Budget: 20_000}})
	var bullets []ecs.Entity
	m.loadTo(1, func() {
		bullets = append(bullets, runner.Spawn(m.World))
		archenet.Set(m.World, bullets[len(bullets)-1], archenet.Networked{})
		if len(bullets) > 5 {
			archenet.Remove(m.World, bullets[0])
			bullets = bullets[1:]
		}
	})
	assert.Equal(t, []int{pavedTiles}, m.syncedWith)
}

func TestATeleportWhileLoadingWaitsForTheNewPlace(t *testing.T) {
	m := newPavedMatch(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Budget: 8000}})
	m.pave(500)
	seeWithin(t, m.Match, 50)
	m.loadTo(0.3, nil)
	archenet.Set(m.World, m.Body(m.client), runner.Position{X: 500})
	m.loadTo(1, nil)
	far := 0
	for _, position := range componentsIn[runner.Position](m.client.World) {
		if position.X >= 500 {
			far++
		}
	}
	assert.Equal(t, pavedTiles+1, far)
}

func TestSyncGoesOnAfterAResumeAndBeginsAgainWithALevel(t *testing.T) {
	m := newPavedMatch(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Budget: 8000}})
	cutOff := func() {
		m.client.Shaper.SetOutage(true)
		m.Play(4 * time.Second)
		require.Equal(t, archenet.Reconnecting, m.client.State())
		m.client.Shaper.SetOutage(false)
	}
	m.loadTo(0.3, nil)
	cutOff()
	require.InDelta(t, 0.5, m.client.SyncProgress(), 0.2)
	m.loadTo(1, nil)
	cutOff()
	m.Play(2 * time.Second)
	require.Equal(t, []int{pavedTiles}, m.syncedWith)
	require.Equal(t, 1.0, m.client.SyncProgress())

	isLoaded := false
	m.client.OnLevel(func(string) bool { return isLoaded })
	require.NoError(t, m.Server.ChangeLevel("next"))
	m.pave(0)
	spawnPaving(m.World, 0, 0)
	m.Play(time.Second)
	require.Zero(t, m.client.SyncProgress())
	isLoaded = true
	m.loadTo(1, nil)
	assert.Equal(t, []int{pavedTiles, pavedTiles + 1}, m.syncedWith)
}
