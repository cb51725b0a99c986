package window

import (
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

const (
	graphSpan    = 10 * time.Second
	samplePeriod = 125 * time.Millisecond
	graphPitch   = 70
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

func graphBox(row float32) rules.Box {
	return box(panelLeft, graphsTop+row*graphPitch+12, panelWidth, 42)
}

func (g *graphs) draw(p *painter) {
	if len(g.samples) == 0 {
		return
	}
	roundTrip := func(s sample) float32 { return float32(s.stats.RoundTrip.Seconds() * 1000) }
	down := func(s sample) float32 { return s.down }
	wrong := func(s sample) float32 { return s.wrong }
	g.plot(p, graphBox(0), roundTrip, g.ceiling(roundTrip, 100), blue)
	g.plot(p, graphBox(1), down, g.ceiling(down, 2000), green)
	g.plot(p, graphBox(1), func(s sample) float32 { return s.up }, g.ceiling(down, 2000), amber)
	g.plot(p, graphBox(2), wrong, g.ceiling(wrong, 2), pink)

	first, last := g.samples[0].stats, g.newest()
	label := func(row, inset float32, t tint, format string, values ...any) {
		p.write(fmt.Sprintf(format, values...), xy(panelLeft+panelWidth-inset, graphsTop+row*graphPitch), plain.in(t).right())
	}
	label(0, 0, blue, "%.0f ms, %.0f%% lost", roundTrip(last), 100*last.stats.DownLoss)
	label(1, 50, green, "%.1f down", last.down/1000)
	label(1, 0, amber, "%.1f up", last.up/1000)
	label(2, 0, pink, "%d of %d", last.stats.Mispredictions-first.Mispredictions, last.stats.Snapshots-first.Snapshots)
}

// ceiling is the value at the top of a graph.
func (g *graphs) ceiling(value func(sample) float32, least float32) float32 {
	for _, s := range g.samples {
		least = max(least, value(s))
	}
	return 1.15 * least
}

func (g *graphs) plot(p *painter, b rules.Box, value func(sample) float32, ceiling float32, t tint) {
	var last point
	for i, s := range g.samples {
		age := float32(g.newest().when.Sub(s.when)) / float32(graphSpan)
		at := xy(b.Max.X-age*(b.Max.X-b.Min.X), b.Max.Y-1-min(1, value(s)/ceiling)*(b.Max.Y-b.Min.Y-2))
		if i > 0 {
			p.quad(last, at, xy(at.X, b.Max.Y), xy(last.X, b.Max.Y), t.faded(0.25), t.faded(0.04))
			p.line(last, at, 1.5, t)
		}
		last = at
	}
}
