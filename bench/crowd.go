package main

import "math"

const (
	crowdSize = 5000
	// crowdRadius holds 250 of the crowd on average, given that some clients stand near an edge.
	crowdRadius = 128
)

// crowdScenario keeps the density of the full crowd in a smaller one. A larger one gets denser, as positions have a range.
func crowdScenario(o options) scenario {
	extent := fullExtent * math.Sqrt(min(1, float64(o.entities)/crowdSize))
	return scenario{options: o, tickRate: 30, extent: float32(extent), radius: crowdRadius, leastLag: 2, lags: 5, timedLag: 4}
}

// runCrowd measures clients that see what is near, and then a tenth of the world at the same density.
func runCrowd(o options) (report, error) {
	s := crowdScenario(o)
	whole, err := s.play()
	if err != nil {
		return nil, err
	}
	tenth, played, err := s.takeTurnsWithTenth(s.extent/float32(math.Sqrt(10)), &whole)
	if err != nil {
		return nil, err
	}
	return report{
		{"kbit_per_client", whole.meanBytes * 8 * float64(s.tickRate) / 1000}, {"tick_us", whole.acks + whole.encode}, {"capture_us", whole.capture},
		{"acks_us", whole.acks}, {"decode_us", whole.decode}, {"visible_mean", whole.visible},
		{"tenth_tick_us", tenth.acks + tenth.encode}, {"tenth_visible_mean", tenth.visible},
		{"growth", played.median(func(t turn[times]) float64 { return (t.ours.acks + t.ours.encode) / (t.theirs.acks + t.theirs.encode) })},
		{"allocs_per_tick", whole.allocsPerTick}, {"heap_kb", whole.heapKB}, {"verified", whole.verified},
	}, nil
}
