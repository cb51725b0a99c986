package integration_test

import (
	"bytes"
	"math/rand/v2"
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

// Atlas is a resource that does not compress. Its first and last cells are its Edition.
type Atlas struct {
	Edition uint8
	Cells   []uint8 `net:"maxlen=1048576"`
}

// Ticker is a small resource, which has the tick at which it was last written.
type Ticker struct {
	Ticks []int64 `net:"maxlen=1"`
}

// atlasMatch has a player, and a mover that goes one unit a tick.
type atlasMatch struct {
	*runner.Match
	t      *testing.T
	client *nettest.Client[runner.Input]
	atlas  *Atlas
	mover  ecs.Entity
	noise  *rand.ChaCha8
}

func newAtlasMatch(t *testing.T, config nettest.Config, cells int) *atlasMatch {
	m := joinAtlasMatch(t, config, cells)
	require.NoError(t, m.Start())
	return m
}

// joinAtlasMatch returns a match whose client has yet to load.
func joinAtlasMatch(t *testing.T, config nettest.Config, cells int) *atlasMatch {
	g := runner.NewGame()
	archenet.ReplicateResource[Atlas](g)
	archenet.ReplicateResource[Ticker](g)
	m := &atlasMatch{Match: runner.Start(t, g, config, 0), t: t, noise: rand.NewChaCha8([32]byte{})}
	m.atlas, m.mover = ecs.GetResource[Atlas](m.World), runner.Spawn(m.World)
	archenet.Set(m.World, m.mover, archenet.Networked{})
	m.redraw(cells)
	var err error
	m.client, err = m.Join()
	require.NoError(t, err)
	return m
}

func (m *atlasMatch) redraw(cells int) {
	a := m.atlas
	a.Edition, a.Cells = a.Edition+1, make([]uint8, cells)
	_, _ = m.noise.Read(a.Cells)
	a.Cells[0], a.Cells[cells-1] = a.Edition, a.Edition
}

// atlasReport is what the client got. The ages are the worst, in ticks.
type atlasReport struct {
	bytesPerSecond                 float64
	editions                       int
	moverAge, tickerAge, playerAge int64
}

// watch plays for a time, and calls each before every tick.
func (m *atlasMatch) watch(d time.Duration, each func()) (r atlasReport) {
	c, seen := m.client, ecs.GetResource[Atlas](m.client.World)
	sent, edition := m.Server.Stats().SnapshotBytes, seen.Edition
	began := m.Server.Tick()
	for end := m.Elapsed() + d; m.Elapsed() < end; {
		each()
		tick := m.Server.Tick()
		archenet.Get[runner.Position](m.World, m.mover).X = float32(tick)
		ecs.GetResource[Ticker](m.World).Ticks = []int64{tick}
		require.NoError(m.t, m.Step())

		require.True(m.t, seen.Cells[0] == seen.Edition && seen.Cells[len(seen.Cells)-1] == seen.Edition, "a resource changes all at once")
		if seen.Edition != edition {
			r.editions, edition = r.editions+1, seen.Edition
		}
		mover, _ := archenet.Latest[runner.Position](c.Client, m.Copy(c, m.mover))
		_, ownTick, _ := archenet.ServerValue[runner.Position](c.World, m.Copy(c, m.Body(c)))
		r.moverAge, r.playerAge = max(r.moverAge, tick-max(began, int64(mover.X))), max(r.playerAge, tick-ownTick)
		r.tickerAge = max(r.tickerAge, tick-max(began, append(ecs.GetResource[Ticker](c.World).Ticks, 0)[0]))
	}
	r.bytesPerSecond = float64(m.Server.Stats().SnapshotBytes-sent) / d.Seconds()
	return r
}

func TestAResourceThatIsAlwaysRewrittenKeepsToTheBudgetAndStarvesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		link             transport.Link
		budget, cells    int
		editions, oldest int
	}{
		"a budget":      {nettest.Good, 30_000, 50_000, 4, 5},
		"a tight one":   {nettest.Good, 4000, 3000, 8, 5},
		"loss":          {nettest.Poor, 30_000, 50_000, 4, 15},
		"a narrow link": {transport.Link{Latency: 25 * time.Millisecond, Bandwidth: 40_000}, 1_000_000, 50_000, 4, 18},
		"no limit":      {nettest.Good, 1_000_000, 20_000, 60, 5},
	} {
		t.Run(name, func(t *testing.T) {
			m := newAtlasMatch(t, nettest.Config{Link: c.link, Seed: 1, Server: archenet.ServerConfig{Budget: c.budget}}, c.cells)
			m.Play(time.Second)
			r := m.watch(10*time.Second, func() { m.redraw(c.cells) })
			assert.Less(t, r.bytesPerSecond, 1.02*float64(c.budget))
			assert.GreaterOrEqual(t, r.editions, c.editions)
			assert.LessOrEqual(t, max(r.moverAge, r.tickerAge, r.playerAge), int64(c.oldest))
			require.NoError(t, m.Converge(10*time.Second))
		})
	}
}

func TestALargeResourceKeepsToTheBudgetAtTheJoinAndIsThereWhenPlayBegins(t *testing.T) {
	m := newAtlasMatch(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Budget: 10_000}}, 300_000)
	assert.True(t, bytes.Equal(m.atlas.Cells, ecs.GetResource[Atlas](m.client.World).Cells))
	assert.InDelta(t, 2+31, m.Elapsed().Seconds(), 1.5)
	assert.Less(t, m.Server.Stats().SnapshotBytes, int64(315_000))
}

func TestALoadingScreenMovesWhileALargeResourceComes(t *testing.T) {
	m := joinAtlasMatch(t, nettest.Config{Link: nettest.Poor, Server: archenet.ServerConfig{Budget: 10_000}}, 100_000)
	var eachSecond []float64
	for m.client.SyncProgress() < 1 && len(eachSecond) < 20 {
		m.Play(time.Second)
		eachSecond = append(eachSecond, m.client.SyncProgress())
	}
	require.Equal(t, 1.0, m.client.SyncProgress())
	assert.IsIncreasing(t, eachSecond)
	assert.InDelta(t, 0.25, eachSecond[len(eachSecond)/2-1], 0.1)
}

func TestATransferOutlastsAResumeAndAChangeOfLevel(t *testing.T) {
	m := newAtlasMatch(t, nettest.Config{Link: nettest.Poor, Server: archenet.ServerConfig{Budget: 50_000}}, 100_000)
	m.Server.MeterBandwidth(true)
	cutOff := func() (bytes int64) {
		m.client.Shaper.SetOutage(true)
		m.Play(17 * time.Second)
		m.client.Shaper.SetOutage(false)
		before := m.Server.Stats().SnapshotBytes
		m.Play(2 * time.Second)
		require.NoError(t, m.Converge(10*time.Second))
		return m.Server.Stats().SnapshotBytes - before
	}
	before := m.Server.Stats().SnapshotBytes
	m.atlas.Cells[500]++
	assert.Less(t, cutOff(), int64(10_000), "what has been transferred is not sent again")

	m.redraw(100_000)
	m.Play(time.Second)
	cutOff()

	m.redraw(100_000)
	m.Play(time.Second)
	require.NoError(t, m.Server.ChangeLevel("next"))
	m.Play(time.Second)
	require.NoError(t, m.Converge(10*time.Second))
	assert.True(t, bytes.Equal(m.atlas.Cells, ecs.GetResource[Atlas](m.client.World).Cells))

	var metered int64
	for _, bits := range m.Server.Stats().Bits {
		metered += bits
	}
	assert.Equal(t, 8*(m.Server.Stats().SnapshotBytes-before), metered)
}
