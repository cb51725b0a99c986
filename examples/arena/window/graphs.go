package window

import (
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet"
)

const (
	graphSpan    = 10 * time.Second
	samplePeriod = 125 * time.Millisecond
)

// sample is the client's statistics at one time, with the rates that led up to it.
type sample struct {
	when  time.Time
	stats archenet.ClientStats
	// down and up are bytes a second, over the last second. wrong is the mispredictions since the last sample.
	down, up, wrong float32
}

// graphs shows the last ten seconds of the link.
type graphs struct{ samples []sample }

func (g *graphs) due(now time.Time) bool {
	return len(g.samples) == 0 || now.Sub(g.samples[len(g.samples)-1].when) >= samplePeriod
}

func (g *graphs) add(now time.Time, stats archenet.ClientStats) {
	s := sample{when: now, stats: stats}
	if count := len(g.samples); count > 0 {
		earlier := g.samples[max(0, count-int(time.Second/samplePeriod))]
		seconds := float32(now.Sub(earlier.when).Seconds())
		s.down = float32(stats.BytesReceived-earlier.stats.BytesReceived) / seconds
		s.up = float32(stats.BytesSent-earlier.stats.BytesSent) / seconds
		s.wrong = float32(stats.Mispredictions - g.samples[count-1].stats.Mispredictions)
	}
	g.samples = append(slices.DeleteFunc(g.samples, func(old sample) bool { return now.Sub(old.when) > graphSpan }), s)
}

// newest returns the last sample. There must be one.
func (g *graphs) newest() sample { return g.samples[len(g.samples)-1] }

// curve is one line of a graph, with its newest value in words.
type curve struct {
	// row is its graph: the round trip, the payload or the mispredictions.
	row   int
	label string
	tint  tint
	// points are in a square from 0 to 1, with the present on the right and zero at the bottom.
	points []point
}

func (g *graphs) curves() []curve {
	if len(g.samples) == 0 {
		return nil
	}
	roundTrip := func(s sample) float32 { return float32(s.stats.RoundTrip.Seconds() * 1000) }
	down := func(s sample) float32 { return s.down }
	up := func(s sample) float32 { return s.up }
	wrong := func(s sample) float32 { return s.wrong }
	first, last := g.samples[0].stats, g.newest()
	mispredictions, snapshots := last.stats.Mispredictions-first.Mispredictions, last.stats.Snapshots-first.Snapshots
	return []curve{
		{0, fmt.Sprintf("%.0f ms, %.0f%% lost", roundTrip(last), 100*last.stats.DownLoss), blue, g.plot(roundTrip, g.ceiling(roundTrip, 100))},
		{1, fmt.Sprintf("%.1f down", last.down/1000), green, g.plot(down, g.ceiling(down, 2000))},
		{1, fmt.Sprintf("%.1f up", last.up/1000), amber, g.plot(up, g.ceiling(down, 2000))},
		{2, fmt.Sprintf("%d of %d", mispredictions, snapshots), pink, g.plot(wrong, g.ceiling(wrong, 2))},
	}
}

// ceiling is the value at the top of a graph.
func (g *graphs) ceiling(value func(sample) float32, least float32) float32 {
	for _, s := range g.samples {
		least = max(least, value(s))
	}
	return 1.15 * least
}

func (g *graphs) plot(value func(sample) float32, ceiling float32) []point {
	points := make([]point, len(g.samples))
	for i, s := range g.samples {
		age := float32(g.newest().when.Sub(s.when)) / float32(graphSpan)
		points[i] = xy(1-age, 1-min(1, value(s)/ceiling))
	}
	return points
}

// timing says in two lines how far the player is from the server's time.
func (g *graphs) timing() (ahead, behind string) {
	stats := g.newest().stats
	return fmt.Sprintf("you are %d ticks ahead of the last snapshot", stats.Lead),
		fmt.Sprintf("others are drawn %d ms behind it", stats.InterpolationDelay.Milliseconds())
}
