package integration_test

import (
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/transport"
)

func TestALargeMessageLeavesRoomForSnapshotsOnKCP(t *testing.T) {
	if testing.Short() {
		t.Skip("this runs in real time")
	}
	t.Parallel()
	game, serverWorld, clientWorld := runner.NewGame(), ecs.NewWorld(), ecs.NewWorld()
	archenet.Message[blobMessage](game)
	server, err := archenet.Listen("127.0.0.1:0", game, &serverWorld)
	require.NoError(t, err)
	defer server.Close()
	shaper := transport.NewShaper(transport.Link{Latency: 25 * time.Millisecond, Bandwidth: 100_000}, 1)
	dialer, err := transport.KCPDialer(server.Address(), transport.KCPConfig{Shaper: shaper})
	require.NoError(t, err)
	client, err := archenet.NewClient(dialer, game, &clientWorld)
	require.NoError(t, err)
	defer client.Close()

	const size = 250_000
	received := 0
	archenet.OnMessage(client, func(m blobMessage) { received = len(m.Data) })
	server.OnJoin(func(archenet.Player) { require.NoError(t, archenet.Broadcast(server, blobMessage{make([]byte, size)})) })
	start := time.Now()
	for now := range time.Tick(4 * time.Millisecond) {
		require.NoError(t, errors.Join(server.Update(now), client.Update(now)))
		if received > 0 || now.Sub(start) > time.Minute {
			break
		}
	}

	stats, bytesSent := client.Stats(), server.Stats().Listeners[0].BytesSent
	t.Logf("%d of %d snapshots and %d bytes in %v", stats.ChunksReceived, stats.ChunksExpected, bytesSent, time.Since(start))
	assert.Equal(t, size, received)
	assert.Greater(t, stats.ChunksExpected, int64(30))
	assert.Greater(t, float64(stats.ChunksReceived), 0.85*float64(stats.ChunksExpected))
	assert.Less(t, bytesSent, uint64(2*size), "little is sent twice")
}
