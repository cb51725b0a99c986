// Package metrics shows a server's statistics to Prometheus.
//
//   - To make a collector and register it, see [New].
//   - To feed it, call [Update] in place of the server's own Update.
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
	tickTime prometheus.Histogram
	sample   atomic.Pointer[archenet.ServerStats]
	// sampledAt is when the last sample was taken. Only the goroutine that calls Update uses it.
	sampledAt time.Time
}

// New returns a collector to register. Until the first [Update] it has only the tick time, with no observations.
func New() *Collector {
	return &Collector{tickTime: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "archenet_tick_seconds",
		Help:    "Time that the server spent on each tick, with its receiving and sending.",
		Buckets: prometheus.ExponentialBuckets(125e-6, 2, 12),
	})}
}

// Update calls server.Update(now), times it, and returns its error.
// It samples the server's statistics once in each second of now, and when the server fails.
func Update[I any](c *Collector, server *archenet.Server[I], now time.Time) error {
	before, start := server.Tick(), time.Now()
	err := server.Update(now)
	spent, ticks := time.Since(start), server.Tick()-before
	for range ticks {
		c.tickTime.Observe(spent.Seconds() / float64(ticks))
	}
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
	for _, f := range families {
		descriptions <- f.description
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.tickTime.Collect(metrics)
	stats := c.sample.Load()
	if stats == nil {
		return
	}
	for _, f := range families {
		for label, value := range f.read(stats) {
			metrics <- f.metric(label, value)
		}
	}
}
