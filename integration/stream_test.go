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
	"github.com/archenet/archenet/transport"
)

// streamMatch has one wandering player, whose snapshots take the stream.
func streamMatch(t *testing.T, link transport.Link) (*runner.Match, *nettest.Client[runner.Input]) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: link, Seed: 1, Server: archenet.ServerConfig{SnapshotsOnStream: true}}, 1)
	m.Clients[0].Script = runner.Wander(1)
	return m, m.Clients[0]
}

// spawnRow adds n networked entities, a unit apart.
func spawnRow(m *runner.Match, n int) (row []ecs.Entity) {
	for i := range n {
		e := m.World.NewEntity()
		archenet.Set(m.World, e, archenet.Networked{})
		archenet.Set(m.World, e, runner.Position{X: float32(i)})
		row = append(row, e)
	}
	return row
}

func TestSnapshotsOnTheStreamAreNeverLost(t *testing.T) {
	m, c := streamMatch(t, nettest.Poor)
	m.Play(10 * time.Second)
	stats := c.Stats()
	assert.Greater(t, stats.ChunksReceived, int64(300))
	assert.Equal(t, stats.ChunksExpected, stats.ChunksReceived)
	m.Rest()
}

func TestSnapshotsOnTheStreamSetTheClockAndTheRoundTrip(t *testing.T) {
	m, c := streamMatch(t, transport.Link{Latency: 50 * time.Millisecond})
	before := c.Stats()
	m.Play(5 * time.Second)
	assert.EqualValues(t, 150, c.Stats().Confirmed-before.Confirmed)
	assert.InDelta(t, 0.12, c.Stats().RoundTrip.Seconds(), 0.025)
	assert.InDelta(t, 0.12, m.Server.Stats().Players[0].RoundTrip.Seconds(), 0.025)
	assert.NotZero(t, *archenet.Get[runner.Position](m.World, m.Body(c)))
}

func TestSnapshotsAreSkippedWhileTheStreamIsBehind(t *testing.T) {
	m, c := streamMatch(t, nettest.Good)
	before := m.Server.Stats().SnapshotsSent
	c.Shaper.SetOutage(true)
	m.Play(2500 * time.Millisecond)
	assert.Less(t, m.Server.Stats().SnapshotsSent-before, int64(20), "of 75")

	c.Shaper.SetOutage(false)
	m.Play(500 * time.Millisecond)
	assert.Less(t, m.Server.Tick()-(c.Tick()-c.Stats().Lead), int64(6), "the newest snapshot is fresh again")
	m.Rest()
}

func TestSnapshotsOnTheStreamOutlastAResumeAndAChangeOfLevel(t *testing.T) {
	m, c := streamMatch(t, nettest.Poor)
	backs := 0
	m.Server.OnBack(func(archenet.Player) { backs++ })
	c.Shaper.SetOutage(true)
	m.Play(17 * time.Second)
	spawnRow(m, 2000)
	c.Shaper.SetOutage(false)
	m.Rest()
	assert.Equal(t, 1, backs)

	require.NoError(t, m.Server.ChangeLevel("next"))
	spawnRow(m, 10)
	m.Rest()
	assert.Equal(t, archenet.Playing, c.State())
}

func TestSnapshotsOnTheStreamKeepToInterestAndTheBudget(t *testing.T) {
	const budget = 3000
	m, c := streamMatch(t, nettest.Good)
	c.Script = nil
	m.Server.SetBudget(archenet.Player{ID: c.Player()}, budget)
	require.NoError(t, archenet.SeeWithin(m.Server, archenet.Sight[runner.Position]{
		Radius: 1000, Locate: func(p *runner.Position) (x, y, z float32) { return p.X, p.Y, 0 },
	}))
	row, before := spawnRow(m, 2000), m.Server.Stats().SnapshotBytes
	m.Play(time.Second)
	assert.InEpsilon(t, budget, m.Server.Stats().SnapshotBytes-before, 0.1)
	m.Rest()
	assert.False(t, m.Copy(c, row[900]).IsZero())
	assert.True(t, m.Copy(c, row[1500]).IsZero())
}
