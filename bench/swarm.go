package main

func swarmScene(o options) scene {
	return scene{options: o, tickRate: 60, extent: fullExtent, leastLag: 4, lags: 10, timedLag: 7}
}

// runSwarm measures clients that see everything.
func runSwarm(o options) (report, error) {
	s := swarmScene(o)
	ours, err := s.play()
	if err != nil {
		return nil, err
	}
	result := report{
		{"bytes_per_snapshot", ours.timedBytes}, {"encode_us", ours.encode}, {"capture_us", ours.capture}, {"acks_us", ours.acks},
		{"decode_us", ours.decode}, {"allocs_per_tick", ours.allocsPerTick}, {"heap_kb", ours.heapKB}, {"verified", ours.verified},
	}
	if !o.peer {
		return result, nil
	}
	peer, err := runPeer(s)
	if err != nil {
		return nil, err
	}
	return append(result, report{
		{"peer_bytes_per_snapshot", peer.Bytes}, {"peer_encode_views_us", peer.EncodeViews},
		{"peer_encode_shared_us", peer.EncodeShared}, {"peer_decode_us", peer.Decode},
		{"bytes_ratio", peer.Bytes / ours.timedBytes}, {"encode_speedup", peer.EncodeViews / ours.encode},
		{"encode_speedup_over_shared", peer.EncodeShared / ours.encode}, {"decode_speedup", peer.Decode / ours.decode},
	}...), nil
}
