package lobby_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
	"github.com/archenet/archenet/transport"
)

func TestPlayersWhoKnowOnlyTheURLPlayInTheLobbysOwnRooms(t *testing.T) {
	tickets, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{publicKey}})
	require.NoError(t, err)
	game := runner.NewGame()
	// ran has "account in room" for each player whom the server has seen run.
	ran := make(chan string, 4)
	host, err := rooms.New(rooms.Config{MaxRooms: 2, ReservedOnly: true, Server: archenet.ServerConfig{MaxPlayers: 2, SignIn: tickets.SignIn}}, func(room *rooms.Room) error {
		world := ecs.NewWorld()
		server, err := rooms.NewServer(room, game, &world)
		if err != nil {
			return err
		}
		positions, standing := generic.NewMap[runner.Position](&world), map[string]ecs.Entity{}
		server.OnJoin(func(p archenet.Player) {
			standing[server.AccountOf(p)] = runner.Spawn(&world)
			server.Own(p, standing[server.AccountOf(p)])
		})
		room.OnUpdate(func(time.Time) {
			for account, body := range standing {
				if positions.Get(body).X > 1 {
					ran <- account + " in " + room.Name()
					delete(standing, account)
				}
			}
		})
		return nil
	})
	require.NoError(t, err)
	listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
	require.NoError(t, err)
	host.Accept(listener)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer host.Close()
	defer cancel()
	go host.Run(ctx)

	s := newSite(t, lobby.Config{Servers: lobby.Local(host, tickets, func() string { return "wss://arena.test" }), Identify: byBearer})
	web := httptest.NewServer(s.handler)
	defer web.Close()

	var clients []*archenet.Client[runner.Input]
	var placed []string
	for i := range cap(ran) {
		world, account := ecs.NewWorld(), fmt.Sprint("player", i)
		request := lobby.Request{URL: web.URL, Header: http.Header{"Authorization": {"Bearer " + account}}}
		client, place, err := lobby.Dial(ctx, request, game, &world, archenet.ClientConfig{})
		require.NoError(t, err)
		defer client.Close()
		assert.Equal(t, "wss://arena.test", place.WebAddress)
		clients, placed = append(clients, client), append(placed, account+" in "+place.Room)
	}
	for frames := time.Tick(time.Second / 60); len(ran) < cap(ran); {
		require.NoError(t, ctx.Err())
		now := <-frames
		for _, client := range clients {
			client.SetInput(runner.Input{X: 1})
			require.NoError(t, client.Update(now))
		}
	}
	assert.ElementsMatch(t, placed, []string{<-ran, <-ran, <-ran, <-ran})
	assert.Len(t, host.Rooms(), 2)
	assert.Equal(t, http.StatusServiceUnavailable, s.post("", as("fifth")).Code)
	assert.Equal(t, http.StatusNotFound, s.post(code("mistyped"), as("fifth")).Code)
}
