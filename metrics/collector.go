// Package metrics shows a server's statistics to Prometheus.
//
//   - To make a collector and register it, see [New].
//   - To feed it, call [Update] in place of the server's own Update.
//   - For a process with many rooms, see [NewRooms], which needs no feeding.
//
// docs/metrics.md lists the series.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/archenet/archenet"
)

// samplePeriod is how often the statistics are read. Reading them allocates.
const samplePeriod = time.Second

// Collector is a [prometheus.Collector] for one server. Any goroutine may scrape it: a scrape reads the last
// sample, and never touches the server.
type Collector struct {
	tickTime tickTime
	sample   atomic.Pointer[archenet.ServerStats]
	// sampledAt is when the last sample was taken. Only the goroutine that calls Update uses it.
	sampledAt time.Time
}

// New returns a collector to register. Until the first [Update] it has only the tick time, with no observations.
func New() *Collector { return &Collector{tickTime: newTickTime()} }

// tickTime is the histogram of the time for each tick.
type tickTime struct{ prometheus.Histogram }

func newTickTime() tickTime {
	return tickTime{prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "archenet_tick_seconds",
		Help:    "Time that the server spent on each tick, with its receiving and sending.",
		Buckets: prometheus.ExponentialBuckets(125e-6, 2, 12),
	})}
}

// observeUpdate shares an update's time equally between the ticks that it ran.
func (t tickTime) observeUpdate(ticks int, spent time.Duration) {
	for range ticks {
		t.Observe(spent.Seconds() / float64(ticks))
	}
}

// Update calls server.Update(now), times it, and returns its error.
// It samples the server's statistics once in each second of now, and when the server fails.
func Update[I any](c *Collector, server *archenet.Server[I], now time.Time) error {
	before, start := server.Tick(), time.Now()
	err := server.Update(now)
	c.tickTime.observeUpdate(int(server.Tick()-before), time.Since(start))
	if err != nil || c.sample.Load() == nil || now.Sub(c.sampledAt).Abs() >= samplePeriod {
		stats := server.Stats()
		c.sample.Store(&stats)
		c.sampledAt = now
	}
	return err
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descriptions chan<- *prometheus.Desc) {
	c.tickTime.Describe(descriptions)
	serverFamilies.describe(descriptions)
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.tickTime.Collect(metrics)
	if stats := c.sample.Load(); stats != nil {
		serverFamilies.collect(stats, metrics)
	}
}
