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

// watched is a match on virtual time whose server is updated through a collector.
type watched struct {
	t         *testing.T
	server    *archenet.Server[runner.Input]
	network   *transport.Memory
	clients   []*archenet.Client[runner.Input]
	collector *metrics.Collector
	registry  *prometheus.Registry
	now       time.Time
}

func watch(t *testing.T) *watched {
	world := ecs.NewWorld()
	server, err := archenet.NewServer(runner.NewGame(archenet.TickRate(50)), &world, archenet.ServerConfig{AdmitInline: true, Seed: 1})
	require.NoError(t, err)
	server.OnJoin(func(p archenet.Player) { server.Own(p, runner.Spawn(&world)) })
	w := &watched{
		t: t, server: server, network: transport.NewMemory(transport.Limits{}),
		collector: metrics.New(), registry: prometheus.NewPedanticRegistry(), now: time.Unix(0, 0),
	}
	server.Accept(w.network)
	w.registry.MustRegister(w.collector)
	require.NoError(t, metrics.Update(w.collector, server, w.now))
	return w
}

func (w *watched) join(link transport.Link, config archenet.ClientConfig) *transport.Shaper {
	world, shaper := ecs.NewWorld(), transport.NewShaper(link, 1)
	client, err := archenet.NewClient(w.network.Dialer(shaper), runner.NewGame(archenet.TickRate(50)), &world, config)
	require.NoError(w.t, err)
	w.clients = append(w.clients, client)
	return shaper
}

// play ends on a sample, so that a scrape and Server.Stats agree.
func (w *watched) play(seconds int) {
	for range 50 * seconds {
		for _, client := range w.clients {
			_ = client.Update(w.now) // some are kicked or cut off on purpose
		}
		w.now = w.now.Add(20 * time.Millisecond)
		require.NoError(w.t, metrics.Update(w.collector, w.server, w.now))
	}
}

// scrape returns each series as "name" or "name/label". A histogram gives its count.
func (w *watched) scrape() map[string]float64 {
	families, err := w.registry.Gather()
	assert.NoError(w.t, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "archenet_")
			for _, label := range m.Label {
				name += "/" + label.GetValue()
			}
			series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func TestSeriesShowABadLink(t *testing.T) {
	w := watch(t)
	w.join(transport.Link{}, archenet.ClientConfig{})
	bad := w.join(transport.Link{Latency: 50 * time.Millisecond, Loss: 0.2}, archenet.ClientConfig{})
	w.play(8)
	bad.SetLink(transport.Link{Latency: 150 * time.Millisecond, Loss: 0.2})
	w.play(8)

	series, stats := w.scrape(), w.server.Stats()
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
	w := watch(t)
	w.join(transport.Link{}, archenet.ClientConfig{Name: "kicked"})
	w.join(transport.Link{}, archenet.ClientConfig{})
	w.join(transport.Link{}, archenet.ClientConfig{Spectator: true})
	cut := w.join(transport.Link{}, archenet.ClientConfig{})
	w.play(1)
	assert.EqualValues(t, 3, w.scrape()["players/playing"])

	w.server.Kick(w.server.Players()[0], "enough")
	cut.SetOutage(true)
	w.play(17)

	series := w.scrape()
	for _, name := range []string{"players/playing", "players/spectating", "players/away", "player_ends_total/kicked", "drops_total/timeout"} {
		assert.EqualValues(t, 1, series[name], name)
	}
}

func TestAnUpdateThatCatchesUpObservesEachTick(t *testing.T) {
	w := watch(t)
	before := w.scrape()["tick_seconds"]
	require.NoError(t, metrics.Update(w.collector, w.server, w.now.Add(time.Millisecond)))
	assert.Equal(t, before, w.scrape()["tick_seconds"])
	require.NoError(t, metrics.Update(w.collector, w.server, w.now.Add(101*time.Millisecond)))
	assert.Equal(t, before+5, w.scrape()["tick_seconds"])
}

func TestUpdateReturnsTheServersError(t *testing.T) {
	w := watch(t)
	require.NoError(t, w.server.Close())
	assert.ErrorIs(t, metrics.Update(w.collector, w.server, w.now), archenet.ErrShutdown)
}

func TestAnotherGoroutineMayScrape(t *testing.T) {
	w := watch(t)
	w.join(transport.Link{}, archenet.ClientConfig{})
	var scraper sync.WaitGroup
	scraper.Go(func() {
		var last float64
		for range 100 {
			ticks := w.scrape()["ticks_total"]
			assert.GreaterOrEqual(t, ticks, last)
			last = ticks
		}
	})
	w.play(20)
	scraper.Wait()
}

func TestNamesFollowTheConventionsAndAreDocumented(t *testing.T) {
	assert.Equal(t, 1, testutil.CollectAndCount(metrics.New()), "only the tick time comes before a sample")
	w := watch(t)
	problems, err := testutil.GatherAndLint(w.registry)
	require.NoError(t, err)
	assert.Empty(t, problems)

	page, err := os.ReadFile("../docs/metrics.md")
	require.NoError(t, err)
	for series := range w.scrape() {
		name, _, _ := strings.Cut(series, "/")
		assert.True(t, strings.Contains(string(page), "`archenet_"+name+"`"), name)
	}
}
