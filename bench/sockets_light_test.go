package main

import (
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

func TestALightClientLooksLikeAWholeOneToTheServer(t *testing.T) {
	serverWorld, clientWorld, game := arche.NewWorld(), arche.NewWorld(), newSocketGame()
	flock, network := newFlock(&serverWorld, 1, 200, 1, fullExtent), transport.NewMemory(transport.Limits{})
	server, err := archenet.NewServer(game, &serverWorld)
	require.NoError(t, err)
	defer server.Close()
	server.Accept(network)
	server.OnJoin(func(p archenet.Player) { server.Own(p, flock.bodies.NewWith(&Position{}, &Velocity{}, &Health{100})) })
	whole, err := archenet.NewClient(network.Dialer(nil), game, &clientWorld)
	require.NoError(t, err)
	shared, err := newLightGame(game)
	require.NoError(t, err)
	light, err := shared.dial(network.Dialer(nil))
	require.NoError(t, err)

	for tick := range 600 {
		now := time.Unix(1e9, 0).Add(time.Duration(tick) * socketTick)
		flock.move(1.0 / socketTickRate)
		require.NoError(t, server.Update(now))
		for _, c := range []socketClient{whole, light} {
			c.SetInput(steering{X: float32(tick / 60 % 2)})
			require.NoError(t, c.Update(now))
		}
	}

	stats := server.Stats()
	require.Len(t, stats.Players, 2)
	assert.Zero(t, stats.BadPackets, "lightAcks.write must follow docs/snapshot-protocol.md")
	first, second := stats.Players[0], stats.Players[1]
	assert.InEpsilon(t, first.UsedInputs, second.UsedInputs, 0.05)
	assert.InEpsilon(t, first.SnapshotBytes, second.SnapshotBytes, 0.2, "without acks, every snapshot would be whole")
}
