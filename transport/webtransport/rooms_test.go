//go:build !js

package webtransport

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
)

func TestAPlayerInARoomComesBackByWebTransportAfterARestartWithNewHashes(t *testing.T) {
	t.Parallel()
	store := rooms.Directory(t.TempDir())
	var server *archenet.Server[runner.Input]
	var world *ecs.World
	var opened []string
	startHost := func(listener *Listener) *rooms.Host {
		host, err := rooms.New(rooms.Config{Store: store}, func(room *rooms.Room) (err error) {
			fresh := ecs.NewWorld()
			world, opened = &fresh, append(opened, room.Name())
			server, err = rooms.NewServer(room, runner.NewGame(), world)
			require.NoError(t, err)
			server.OnJoin(func(p archenet.Player) { server.Own(p, runner.Spawn(world)) })
			return nil
		})
		require.NoError(t, err)
		host.Accept(listener)
		t.Cleanup(func() { assert.NoError(t, host.Close()) })
		return host
	}
	first := listen(t, Config{})
	s, host, own := newSite(t, first), startHost(first), ecs.NewWorld()
	client, err := archenet.NewClient(Dialer(s.URL, Config{}), runner.NewGame(), &own, archenet.ClientConfig{Room: "red"})
	require.NoError(t, err)
	defer client.Close()
	x := func() float32 {
		if server == nil || len(server.Players()) == 0 {
			return 0
		}
		return archenet.Get[runner.Position](world, server.Owned(server.Players()[0])[0]).X
	}
	runPast := func(mark float32) {
		for start := time.Now(); x() <= mark; time.Sleep(2 * time.Millisecond) {
			require.Less(t, time.Since(start), patience)
			client.SetInput(runner.Input{X: 1})
			require.NoError(t, host.Update(time.Now()))
			require.NoError(t, client.Update(time.Now()))
		}
	}
	runPast(runner.Speed / 2)
	player, reached := client.Player(), x()

	require.NoError(t, host.HandOver())
	<-host.Done()
	second := listen(t, Config{})
	s.offer(second)
	host = startHost(second)
	runPast(reached + runner.Speed)
	assert.Equal(t, player, client.Player())
	assert.Equal(t, []string{"red", "red"}, opened)
	assert.EqualValues(t, 1, second.Stats().Accepted)
}
