package lobby_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
)

func TestCallersFillTheFullestRoomsBeforeOneIsOpened(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a", room("two", 2), room("full", 4)), server("b", room("three", 3)))
		s := newSite(t, lobby.Config{Servers: servers})

		first := s.join("")
		assert.Equal(t, lobby.Place{Address: "b.test:7777", Room: "three", Server: "b", Ticket: first.Ticket}, first)
		assert.Equal(t, "two", s.join("").Room)
		assert.Equal(t, "two", s.join("{}").Room)
		assert.Zero(t, servers.opens)

		assert.NoError(t, rooms.CheckName(s.join("").Room))
		assert.Equal(t, 1, servers.opens)
	})
}

func TestACrowdFillsAsFewRoomsAsItCanAndOpensThemTogether(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"))
		began := time.Now()
		players := map[string]int{}
		for _, answer := range newSite(t, lobby.Config{Servers: servers, UnjoinedRooms: 100}).crowd(400) {
			var place lobby.Place
			require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &place))
			players[place.Room]++
		}
		assert.Len(t, players, 100)
		for name, count := range players {
			assert.Equal(t, roomSize, count, name)
		}
		assert.Equal(t, 100, servers.opens)
		assert.LessOrEqual(t, time.Since(began), 2*time.Second, "an opening takes half a second")
		assert.LessOrEqual(t, servers.lists, 3)
	})
}

func TestOneLobbyNeverGivesARoomMorePlayersThanItHolds(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		// Each caller comes after a pause, and then the server may list all who have come so far.
		pauses := rapid.SliceOfN(rapid.IntRange(0, 1500), 1, 40).Draw(r, "pauses")
		listed := rapid.SliceOfN(rapid.Bool(), len(pauses), len(pauses)).Draw(r, "listed")
		players := map[string]int{}
		virtually(t, func(t *testing.T) {
			servers := newFakeServers(server("a"))
			s := newSite(t, lobby.Config{Servers: servers})
			for i, pause := range pauses {
				time.Sleep(time.Duration(pause) * time.Millisecond)
				players[s.join("").Room]++
				if listed[i] || i%4 == 0 {
					a := server("a")
					for name, count := range players {
						a.Rooms = append(a.Rooms, room(name, count))
					}
					servers.edit(func() { servers.list = []lobby.Server{a} })
				}
			}
		})
		assert.Len(r, players, (len(pauses)+roomSize-1)/roomSize)
		for _, count := range players {
			assert.LessOrEqual(r, count, roomSize)
		}
	})
}

func TestThePlaceOfOneWhoNeverCameIsGivenAgain(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 3)))})
		s.join("")
		assert.Equal(t, []lobby.Room{room("den", 4)}, s.rooms())
		s.join("")
		assert.Len(t, s.rooms(), 2)

		time.Sleep(11 * time.Second)
		assert.Equal(t, []lobby.Room{room("den", 3)}, s.rooms())
		assert.Equal(t, "den", s.join("").Room)
	})
}

func TestANewTicketDoesNotRenewThePlacesOfThoseWhoNeverCame(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 0)))})
		for range 100 {
			s.join(code("den"))
		}
		for _, expected := range []int{4, 1, 2, 2} {
			time.Sleep(9 * time.Second)
			s.join(code("den"))
			assert.Equal(t, []lobby.Room{room("den", expected)}, s.rooms())
		}
	})
}

func TestAnAccountThatAsksAgainIsExpectedOnce(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 0))), Identify: byBearer})
		for _, account := range []string{"ann", "ann", "bob", "ann", "ann"} {
			assert.Equal(t, "den", s.join("", as(account)).Room)
			s.join(code("den"), as(account))
		}
		request := s.request()
		request.Header = http.Header{"Authorization": {"Bearer ann"}}
		listed, err := lobby.List(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []lobby.Room{room("den", 2)}, listed)
	})
}

func TestOneWhoHasComeIsNotCountedTwiceNorAgainWhenTheyLeave(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a", room("den", 1)))
		s := newSite(t, lobby.Config{Servers: servers})
		s.join("")
		s.join("")
		servers.set(server("a", room("den", 2)))
		assert.Equal(t, []lobby.Room{room("den", 3)}, s.rooms())
		servers.set(server("a", room("den", 1)))
		assert.Equal(t, []lobby.Room{room("den", 2)}, s.rooms())
	})
}

func TestANewRoomIsForgottenWithItsServer(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"), server("b"))
		s := newSite(t, lobby.Config{Servers: servers})
		assert.Equal(t, "a", s.join("").Server)
		servers.set(server("b"))
		assert.Equal(t, "b", s.join("").Server)
	})
}

func TestADrainingServerIsSentOnlyFriends(t *testing.T) {
	virtually(t, func(t *testing.T) {
		draining := server("a", room("den", 1))
		draining.Draining = true
		s := newSite(t, lobby.Config{Servers: newFakeServers(draining, server("b"))})
		assert.Empty(t, s.rooms())
		assert.Equal(t, "b", s.join("").Server)
		assert.Equal(t, "a", s.join(code("den")).Server)
	})
}

func TestTheListHasRoomsWithSpaceFirstAndIsBounded(t *testing.T) {
	virtually(t, func(t *testing.T) {
		a := server("a", room("one", 1), room("three", 3))
		for i := range 2000 {
			a.Rooms = append(a.Rooms, room(fmt.Sprint("full", i), 4))
		}
		listed := newSite(t, lobby.Config{Servers: newFakeServers(a)}).rooms()
		assert.Len(t, listed, 1000)
		assert.Equal(t, []lobby.Room{room("three", 3), room("one", 1), room("full0", 4)}, listed[:3])
	})
}

func TestAPrivateRoomIsReachedOnlyByItsCode(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a", room("den", 3)))
		s, other := newSite(t, lobby.Config{Servers: servers}), newSite(t, lobby.Config{Servers: servers})
		private := s.join(`{"private":true}`).Room
		assert.NotEqual(t, "den", private)
		assert.Equal(t, private, s.join(code(private)).Room)

		// The other lobby is asked before the server has listed the room.
		go func() {
			time.Sleep(2500 * time.Millisecond)
			servers.set(server("a", room(private, 2)))
		}()
		assert.Equal(t, private, other.join(code(private)).Room)
		for _, either := range []site{s, other} {
			assert.Empty(t, either.rooms())
			assert.NotEqual(t, private, either.join("").Room)
		}
	})
}

func TestACodeWorksAsPeopleTypeAndPasteIt(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("ab01cd1z", 1), room("Lobby", 1)))})
		for _, typed := range []string{"AB01CD1Z", " ab01cd1z\r\n", "“abOIcdlz”", "\ufeff`ab01cd1z`\u00a0"} {
			body, err := json.Marshal(map[string]string{"room": typed})
			require.NoError(t, err)
			assert.Equal(t, "ab01cd1z", s.join(string(body)).Room, typed)
		}
		assert.Equal(t, "Lobby", s.join(code("Lobby")).Room)
	})
}

func TestAnUnknownCodeOpensNothingAndIsNotRepeated(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"))
		answer := newSite(t, lobby.Config{Servers: servers}).post(code("../<script>"))
		assert.Equal(t, http.StatusNotFound, answer.Code)
		assert.JSONEq(t, `{"error":"no room has that code"}`, answer.Body.String())
		assert.Zero(t, servers.opens)
	})
}

func TestACallerIsNotSentBackToWhereTheyFailed(t *testing.T) {
	for name, c := range map[string]struct{ failed, server, room string }{
		"a full room":                 {`{"room":"three","server":"a","full":true}`, "a", "two"},
		"a room that has ended":       {`{"room":"three","server":"a","ended":true}`, "a", "two"},
		"a server that is lost":       {`{"room":"three","server":"a"}`, "b", "one"},
		"another start of the server": {`{"room":"gone","server":"old"}`, "a", "three"},
	} {
		virtually(t, func(t *testing.T) {
			s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("three", 3), room("two", 2)), server("b", room("one", 1)))})
			place := s.join(`{"failed":[` + c.failed + `]}`)
			assert.Equal(t, []string{c.server, c.room}, []string{place.Server, place.Room}, name)
		})
	}
}

func TestOnlyAServerThatRefusedToOpenARoomIsAvoidedForTheNext(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 4)), server("b"))})
		opened := s.join(`{"failed":[{"room":"den","server":"a","full":true}]}`)
		assert.Equal(t, "a", opened.Server)
		assert.Equal(t, "b", s.join(`{"failed":[{"room":"`+opened.Room+`","server":"a","full":true}]}`).Server)
	})
}

func TestOneCallersFailureMovesNobodyElse(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := newSite(t, lobby.Config{Servers: newFakeServers(server("a", room("den", 1)))})
		assert.Equal(t, http.StatusServiceUnavailable, s.post(`{"failed":[{"room":"den","server":"a"}]}`).Code)
		assert.Equal(t, "den", s.join("").Room)
		assert.Equal(t, "a", s.join(`{"private":true}`).Server)
	})
}

func TestAfterThreeFullRoomsACallerGetsANewOne(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a", room("1", 3), room("2", 3), room("3", 3), room("4", 3)))
		full := `{"room":"%d","server":"a","full":true}`
		newSite(t, lobby.Config{Servers: servers}).join(fmt.Sprintf(`{"failed":[`+full+","+full+","+full+`]}`, 1, 2, 3))
		assert.Equal(t, 1, servers.opens)
	})
}

func TestAFullFleetGives503AndIsNotAskedByEveryCaller(t *testing.T) {
	virtually(t, func(t *testing.T) {
		servers := newFakeServers(server("a"))
		servers.spare = 0
		s := newSite(t, lobby.Config{Servers: servers, RoomsPerMinute: 1})
		for _, answer := range append(s.crowd(100), s.crowd(100)...) {
			assert.Equal(t, http.StatusServiceUnavailable, answer.Code)
			assert.Equal(t, "2", answer.Header().Get("Retry-After"))
			assert.NotContains(t, answer.Body.String(), "10.0.0.1")
		}
		assert.Equal(t, 1, servers.opens)

		servers.edit(func() { servers.spare = 1 })
		time.Sleep(2 * time.Second)
		assert.Equal(t, "a", s.join("").Server, "the failure did not use up the address's one room")
	})
}

func TestServersThatFailOrHangGive503InTime(t *testing.T) {
	for name, fault := range map[string]func(context.Context) error{
		"refusing":  func(context.Context) error { return errors.New("forbidden") },
		"slow":      func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"deaf":      func(context.Context) error { time.Sleep(30 * time.Second); return errors.New("too late") },
		"panicking": func(context.Context) error { panic("a fault of the author's") },
	} {
		virtually(t, func(t *testing.T) {
			servers := newFakeServers(server("a"))
			servers.fault = fault
			var log strings.Builder
			s := newSite(t, lobby.Config{Servers: servers, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			began := time.Now()
			for _, answer := range s.crowd(50) {
				assert.Equal(t, http.StatusServiceUnavailable, answer.Code, name)
				assert.Equal(t, "2", answer.Header().Get("Retry-After"), name)
			}
			assert.LessOrEqual(t, time.Since(began), 10*time.Second, name)

			servers.edit(func() { servers.fault = nil })
			time.Sleep(30 * time.Second)
			assert.Equal(t, "a", s.join("").Server, name)
			assert.Equal(t, 1, strings.Count(log.String(), "the lobby cannot list its servers"), name)
		})
	}
}
