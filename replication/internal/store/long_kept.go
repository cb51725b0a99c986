package store

// A round trip of seconds has more versions in flight than a client keeps. So a client keeps a few versions for longer:
// those of every longKeptTicks-th tick, and those that came in a packet with no sequence. On such a link only these
// long-kept versions become baselines.
const (
	longKeptTicks = 16
	// LateVersions is how many newer versions may have been sent when an ack comes, for any version to become a baseline.
	// It leaves time for a long-kept one to follow.
	LateVersions = UsableVersions - longKeptTicks - 4
	// maxLongKeptAge bounds the age of a long-kept version, in ticks.
	maxLongKeptAge = 2048
	// longKeptMargin is how many ticks a block's baseline may lag for its own losses.
	longKeptMargin = 96
	// LongKeptSpare is how many ticks further back a client keeps them, for packets that were overtaken.
	LongKeptSpare = 32
)

// IsKeptLong reports whether the versions of a tick are long-kept, and no older than since.
func IsKeptLong(tick, since int64) bool { return tick%longKeptTicks == 0 && tick >= since }

// LongKeptSince returns the oldest tick whose long-kept version the snapshot of a tick may name. privateBase is the tick of
// its private section's baseline, or zero, and so says how long the round trip is. A block's first state waits one round
// trip for its ack, and is then the baseline for another.
func LongKeptSince(tick, privateBase int64) int64 {
	return tick - min(2*(tick-privateBase)+longKeptMargin, maxLongKeptAge)
}
