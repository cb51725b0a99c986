package metrics_test

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/transport"
)

// meteredMatch is a match on virtual time whose server is updated through a collector.
type meteredMatch struct {
	t         *testing.T
	server    *archenet.Server[runner.Input]
	network   *transport.Memory
	clients   []*archenet.Client[runner.Input]
	collector *metrics.Collector
	registry  *prometheus.Registry
	now       time.Time
	update    func(now time.Time) error
}

func newMeteredMatch(t *testing.T) *meteredMatch {
	world := ecs.NewWorld()
	server, err := archenet.NewServer(runner.NewGame(archenet.TickRate(50)), &world, archenet.ServerConfig{AdmitInline: true, Seed: 1})
	require.NoError(t, err)
	server.OnJoin(func(p archenet.Player) { server.Own(p, runner.Spawn(&world)) })
	m := &meteredMatch{
		t: t, server: server, network: transport.NewMemory(transport.Limits{}),
		collector: metrics.New(), registry: prometheus.NewPedanticRegistry(), now: time.Unix(0, 0),
	}
	server.Accept(m.network)
	m.registry.MustRegister(m.collector)
	m.update = func(now time.Time) error { return metrics.Update(m.collector, server, now) }
	require.NoError(t, m.update(m.now))
	return m
}

func (m *meteredMatch) join(link transport.Link, config archenet.ClientConfig) *transport.Shaper {
	world, shaper := ecs.NewWorld(), transport.NewShaper(link, 1)
	client, err := archenet.NewClient(m.network.Dialer(shaper), runner.NewGame(archenet.TickRate(50)), &world, config)
	require.NoError(m.t, err)
	m.clients = append(m.clients, client)
	return shaper
}

// play ends on a sample, so that a scrape and Server.Stats agree.
func (m *meteredMatch) play(seconds int) {
	for range 50 * seconds {
		for _, client := range m.clients {
			_ = client.Update(m.now) // some are kicked or cut off on purpose
		}
		m.now = m.now.Add(20 * time.Millisecond)
		require.NoError(m.t, m.update(m.now))
	}
}

// scrape returns each series as "name" or "name/label". A histogram gives its count.
func (m *meteredMatch) scrape() map[string]float64 {
	families, err := m.registry.Gather()
	assert.NoError(m.t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "archenet_")
			for _, label := range metric.Label {
				name += "/" + label.GetValue()
			}
			series[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func TestSeriesShowABadLink(t *testing.T) {
	m := newMeteredMatch(t)
	m.join(transport.Link{}, archenet.ClientConfig{})
	bad := m.join(transport.Link{Latency: 50 * time.Millisecond, Loss: 0.2}, archenet.ClientConfig{})
	m.play(8)
	bad.SetLink(transport.Link{Latency: 150 * time.Millisecond, Loss: 0.2})
	m.play(8)

	series, stats := m.scrape(), m.server.Stats()
	assert.InDelta(t, 0.2, series["loss_ratio/max"], 0.1)
	assert.InDelta(t, series["loss_ratio/max"]/2, series["loss_ratio/mean"], 0.001)
	assert.InDelta(t, 0.3, series["round_trip_seconds/max"], 0.06)
	for name, want := range map[string]int64{
		"ticks_total": stats.Ticks, "tick_seconds": stats.Ticks,
		"late_inputs_total": stats.LateInputs, "missing_inputs_total": stats.MissingInputs, "used_inputs_total": stats.UsedInputs,
		"snapshots_total": stats.SnapshotsSent, "snapshot_bytes_total": stats.SnapshotBytes,
		"bytes_total/sent": int64(stats.Listeners[0].BytesSent), "bytes_total/received": int64(stats.Listeners[0].BytesReceived),
		"packets_total/sent": int64(stats.Listeners[0].PacketsSent), "packets_total/received": int64(stats.Listeners[0].PacketsReceived),
	} {
		assert.Positive(t, want, name)
		assert.EqualValues(t, want, series[name], name)
	}
}

func TestPlayersAreCountedByStateAndDropsByReason(t *testing.T) {
	m := newMeteredMatch(t)
	m.join(transport.Link{}, archenet.ClientConfig{Name: "kicked"})
	m.join(transport.Link{}, archenet.ClientConfig{})
	m.join(transport.Link{}, archenet.ClientConfig{Spectator: true})
	cut := m.join(transport.Link{}, archenet.ClientConfig{})
	m.play(1)
	assert.EqualValues(t, 3, m.scrape()["players/playing"])

	m.server.Kick(m.server.Players()[0], "enough")
	cut.SetOutage(true)
	m.play(17)

	series := m.scrape()
	for _, name := range []string{"players/playing", "players/spectating", "players/away", "player_ends_total/kicked", "drops_total/timeout"} {
		assert.EqualValues(t, 1, series[name], name)
	}
}

func TestAnUpdateThatCatchesUpObservesEachTick(t *testing.T) {
	m := newMeteredMatch(t)
	before := m.scrape()["tick_seconds"]
	require.NoError(t, metrics.Update(m.collector, m.server, m.now.Add(time.Millisecond)))
	assert.Equal(t, before, m.scrape()["tick_seconds"])
	require.NoError(t, metrics.Update(m.collector, m.server, m.now.Add(101*time.Millisecond)))
	assert.Equal(t, before+5, m.scrape()["tick_seconds"])
}

func TestUpdateReturnsTheServersError(t *testing.T) {
	m := newMeteredMatch(t)
	require.NoError(t, m.server.Close())
	assert.ErrorIs(t, metrics.Update(m.collector, m.server, m.now), archenet.ErrShutdown)
}

func TestAnotherGoroutineMayScrape(t *testing.T) {
	m := newMeteredMatch(t)
	m.join(transport.Link{}, archenet.ClientConfig{})
	var scraper sync.WaitGroup
	scraper.Go(func() {
		var last float64
		for range 100 {
			ticks := m.scrape()["ticks_total"]
			assert.GreaterOrEqual(t, ticks, last)
			last = ticks
		}
	})
	m.play(20)
	scraper.Wait()
}

func TestNamesFollowTheConventionsAndAreDocumented(t *testing.T) {
	assert.Equal(t, 1, testutil.CollectAndCount(metrics.New()), "only the tick time comes before a sample")
	requireDocumented(t, newMeteredMatch(t))
}

func requireDocumented(t *testing.T, m *meteredMatch) {
	problems, err := testutil.GatherAndLint(m.registry)
	require.NoError(t, err)
	assert.Empty(t, problems)

	page, err := os.ReadFile("../docs/metrics.md")
	require.NoError(t, err)
	for series := range m.scrape() {
		name, _, _ := strings.Cut(series, "/")
		assert.True(t, strings.Contains(string(page), "`archenet_"+name+"`"), name)
	}
}
