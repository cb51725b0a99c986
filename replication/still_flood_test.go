package replication_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/replication/internal/receive"
)

func TestSnapshotsOfAStillWorldCannotPileUpInOneFrame(t *testing.T) {
	const maxBytes, blocks, snapshots = 4 << 20, 100, 100
	r := newRig(t)
	v, all := r.joinWithin(unlimited, maxBytes), spawnMany(r, 64*blocks)
	r.run(40)
	for range snapshots {
		r.send()
		for _, p := range v.packets {
			require.NoError(t, v.decode(p))
		}
		v.acknowledge(v.ack())
	}
	assert.Less(t, len(receive.StateOf(v.receiver).Arrived), blocks*snapshots/3)

	v.apply()
	set(r, all[7], Place{X: 5})
	r.run(2)
	v.requireInSync()
}
