package main

import "slices"

func swarmScenario(o options) scenario {
	return scenario{options: o, tickRate: 60, extent: fullExtent, leastLag: 4, lags: 10, timedLag: 7}
}

// runSwarm measures clients that see everything.
func runSwarm(o options) (report, error) {
	s := swarmScenario(o)
	ours, err := s.play()
	var growth, peer report
	if err == nil && o.growth {
		growth, err = s.againstTenth(&ours)
	}
	if err == nil && o.peer {
		peer, err = s.againstPeer(&ours)
	}
	return slices.Concat(report{
		{"bytes_per_snapshot", ours.timedBytes}, {"encode_us", ours.encode}, {"capture_us", ours.capture}, {"acks_us", ours.acks},
		{"decode_us", ours.decode}, {"allocs_per_tick", ours.allocsPerTick}, {"heap_kb", ours.heapKB}, {"verified", ours.verified},
	}, growth, peer), err
}

func (s scenario) againstTenth(ours *outcome) (report, error) {
	tenth, played, err := s.takeTurnsWithTenth(s.extent, ours)
	if err != nil {
		return nil, err
	}
	return report{
		{"encode_growth", played.median(func(t turn[times]) float64 { return t.ours.encode / t.theirs.encode })},
		{"acks_growth", played.median(func(t turn[times]) float64 { return t.ours.acks / t.theirs.acks })},
		{"decode_growth", played.median(func(t turn[times]) float64 { return t.ours.decode / t.theirs.decode })},
		{"heap_growth", ours.heapKB / tenth.heapKB},
	}, nil
}

// againstPeer replaces our times with those taken by turns with the peer.
func (s scenario) againstPeer(ours *outcome) (report, error) {
	played, err := s.takeTurnsWithPeer(ours)
	if err != nil {
		return nil, err
	}
	type both = turn[peerModes]
	ours.times = played.ours()
	bytes := played[len(played)-1].theirs.shared.Bytes
	return report{
		{"peer_bytes_per_snapshot", bytes},
		{"peer_encode_views_us", played.median(func(t both) float64 { return t.theirs.views.Encode })},
		{"peer_encode_shared_us", played.median(func(t both) float64 { return t.theirs.shared.Encode })},
		{"peer_decode_us", played.median(func(t both) float64 { return t.theirs.shared.Decode })},
		{"bytes_ratio", bytes / ours.timedBytes},
		{"encode_speedup", played.median(func(t both) float64 { return t.theirs.views.Encode / t.ours.encode })},
		{"encode_speedup_over_shared", played.median(func(t both) float64 { return t.theirs.shared.Encode / t.ours.encode })},
		{"decode_speedup", played.median(func(t both) float64 { return t.theirs.shared.Decode / t.ours.decode })},
	}, nil
}
