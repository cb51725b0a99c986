package rooms

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

func TestAClientOpensItsRoom(t *testing.T) {
	host, err := rooms.New(rooms.Config{}, openRoom)
	require.NoError(t, err)
	defer host.Close()
	world := ecs.NewWorld()

	network := transport.NewMemory(transport.Limits{})
	host.Accept(network)
	dialer := network.Dialer(transport.NewShaper(nettest.Poor, 1))
	client, err := archenet.NewClient(dialer, game, &world, archenet.ClientConfig{Room: "red"})
	require.NoError(t, err)

	now := time.Unix(0, 0)
	for client.State() != archenet.Playing {
		now = now.Add(game.TickLength())
		require.NoError(t, host.Update(now))
		require.NoError(t, client.Update(now))
	}
	require.Equal(t, "red", host.Rooms()[0].Name)
}
