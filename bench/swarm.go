package main

func swarmScene(o options) scene {
	return scene{options: o, tickRate: 60, extent: fullExtent, leastLag: 4, lags: 10, timedLag: 7}
}

// runSwarm measures clients that see everything.
func runSwarm(o options) (report, error) {
	s := swarmScene(o)
	var ours outcome
	recordings, err := s.rehearse(&ours)
	if err != nil {
		return nil, err
	}
	var peer peerFigures
	if o.peer {
		peer, err = s.race(recordings, &ours)
	} else {
		err = s.perform(recordings, &ours)
	}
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
	return append(result, report{
		{"peer_bytes_per_snapshot", peer.Bytes}, {"peer_encode_views_us", peer.EncodeViews},
		{"peer_encode_shared_us", peer.EncodeShared}, {"peer_decode_us", peer.Decode},
		{"bytes_ratio", peer.Bytes / ours.timedBytes}, {"encode_speedup", peer.EncodeViews / ours.encode},
		{"encode_speedup_over_shared", peer.EncodeShared / ours.encode}, {"decode_speedup", peer.Decode / ours.decode},
	}...), nil
}

// race times us and the peer by turns, and keeps each side's lowest medians, as a shared machine's speed drifts.
func (s scene) race(recordings []recording, ours *outcome) (peer peerFigures, err error) {
	const rounds = 3
	for round := range rounds {
		oursBefore, peerBefore := *ours, peer
		if err := s.perform(recordings, ours); err != nil {
			return peer, err
		}
		if peer, err = runPeer(s); err != nil {
			return peer, err
		}
		if round > 0 {
			ours.encode, ours.capture = min(ours.encode, oursBefore.encode), min(ours.capture, oursBefore.capture)
			ours.acks, ours.decode = min(ours.acks, oursBefore.acks), min(ours.decode, oursBefore.decode)
			peer.EncodeViews, peer.EncodeShared = min(peer.EncodeViews, peerBefore.EncodeViews), min(peer.EncodeShared, peerBefore.EncodeShared)
			peer.Decode = min(peer.Decode, peerBefore.Decode)
		}
	}
	return peer, nil
}
