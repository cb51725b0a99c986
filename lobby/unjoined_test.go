package lobby_test

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
	"github.com/archenet/archenet/transport"
)

func TestOneAddressThatNeverConnectsHoldsAQuarterOfAHostAtMost(t *testing.T) {
	virtually(t, func(t *testing.T) {
		tickets, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{publicKey}})
		require.NoError(t, err)
		game := runner.NewGame(archenet.TickRate(5))
		host, err := rooms.New(rooms.Config{MaxRooms: 12}, func(room *rooms.Room) error {
			world := ecs.NewWorld()
			_, err := rooms.NewServer(room, game, &world)
			return err
		})
		require.NoError(t, err)
		defer host.Close()
		host.Accept(transport.NewMemory(transport.Limits{}))
		go host.Run(t.Context())

		s, most := newSite(t, lobby.Config{Servers: lobby.Local(host, tickets, nil)}), 0
		for range 90 {
			time.Sleep(time.Second)
			for range 15 {
				s.post(private)
			}
			most = max(most, len(host.Rooms()))
		}
		assert.Equal(t, 3, most)
		assert.EqualValues(t, 9, host.Stats().Opened, "it gets three more each time that those have ended")
		s.join("", from("192.0.2.9:1000"))
	})
}

func TestARoomStopsCountingWhenItIsJoinedOrGone(t *testing.T) {
	for name, then := range map[string]func(servers *fakeServers, opened string){
		"joined":           func(servers *fakeServers, opened string) { servers.set(server("a", room(opened, 1))) },
		"its server gone":  func(servers *fakeServers, _ string) { servers.set(server("b")) },
		"long not in list": func(*fakeServers, string) { time.Sleep(40 * time.Second) },
	} {
		virtually(t, func(t *testing.T) {
			servers := newFakeServers(server("a"))
			s := newSite(t, lobby.Config{Servers: servers, UnjoinedRooms: 1})
			opened := s.join(private).Room
			time.Sleep(30 * time.Second)
			refused := s.post(private)
			assert.Equal(t, http.StatusTooManyRequests, refused.Code, name)
			assert.Contains(t, refused.Body.String(), "nobody has joined", name)

			then(servers, opened)
			assert.Equal(t, http.StatusOK, s.post(private).Code, name)
		})
	}
}

func TestUnjoinedRoomsAreCountedWhileTheyOpenAndByAccount(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"))
		s := newSite(t, lobby.Config{Servers: servers, Identify: byBearer})
		var all sync.WaitGroup
		for i := range 10 {
			all.Go(func() { s.post(private, as("ann"), from(fmt.Sprintf("192.0.2.%d:1000", i))) })
		}
		all.Wait()
		assert.Equal(t, 4, servers.opens)
		s.join(private, as("bob"))
	})
}

func TestASchoolBehindOneAddressAllGetsIn(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers, players := newFakeServers(server("a")), map[string]int{}
		request := newSite(t, lobby.Config{Servers: servers}).request()
		// A fleet's server lists a player up to 2 s after they join.
		connect := func(place lobby.Place) error {
			time.Sleep(2 * time.Second)
			servers.edit(func() {
				players[place.Room]++
				a := server("a")
				for name, count := range players {
					a.Rooms = append(a.Rooms, room(name, count))
				}
				servers.list = []lobby.Server{a}
			})
			return nil
		}
		var all sync.WaitGroup
		for range 256 {
			all.Go(func() {
				_, err := lobby.Join(t.Context(), request, connect)
				assert.NoError(t, err)
			})
		}
		all.Wait()
		assert.Len(t, players, 256/roomSize)
	})
}
