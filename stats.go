package archenet

import (
	"maps"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

type (
	// PredictionStats counts a client's predicted ticks, and what became of each snapshot.
	PredictionStats = prediction.Stats
	// ReceiveStats counts the chunks of snapshots that a client got.
	ReceiveStats = replication.ReceiverStats
	// InputStats counts what became of players' inputs on the server.
	InputStats = inputlog.Stats
	// SnapshotStats counts the snapshots that the server sent.
	SnapshotStats = replication.PeerStats
)

// Traffic counts payload, before the transport's headers. Sent covers snapshots and inputs, and Received everything.
type Traffic struct {
	PacketsSent, PacketsReceived int64
	BytesSent, BytesReceived     int64
	// BadPackets did not parse, and OldLevelPackets belonged to another level. Both were dropped.
	BadPackets, OldLevelPackets int64
}

func cloneCounts(counts map[string]int64) map[string]int64 {
	if len(counts) == 0 {
		return nil
	}
	return maps.Clone(counts)
}
