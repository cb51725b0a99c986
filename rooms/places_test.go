package rooms_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/rooms"
)

func TestAReservedRoomEndsIfNobodyComes(t *testing.T) {
	s := newSite(t, rooms.Config{MaxRooms: 2, ReservedOnly: true})
	require.NoError(t, s.Reserve("red", 2*time.Second))
	require.NoError(t, s.Reserve("blue", 2*time.Second))
	assert.ErrorIs(t, s.Reserve("red", 0), rooms.ErrExists)
	assert.ErrorIs(t, s.Reserve("green", 0), rooms.ErrTooManyRooms)
	assert.ErrorContains(t, s.Reserve("../green", 0), "U+002E")
	p := s.join("blue")
	s.play(3 * time.Second)

	assert.Equal(t, []string{"blue"}, s.names())
	assert.ErrorIs(t, s.Hold("red", "ann", time.Second), rooms.ErrNoRoom)
	requireEnded(t, s.try(archenet.ClientConfig{Room: "red"}), archenet.ErrShutdown, "no room of that name")
	s.requireMoves(p)
}

func TestAHeldPlaceIsOnlyForItsAccount(t *testing.T) {
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{MaxPlayers: 2, SignIn: signInByToken}})
	require.NoError(t, s.Reserve("red", time.Second))
	for _, account := range []string{"ann", "ann", "bob"} {
		require.NoError(t, s.Hold("red", account, 5*time.Second))
	}
	assert.ErrorIs(t, s.Hold("red", "cy", time.Second), archenet.ErrFull)
	s.play(2 * time.Second)
	requireEnded(t, s.tryAs("cy", "red"), archenet.ErrFull, "held for others")
	require.NoError(t, s.tryAs("ann", "red").Err())
	assert.Equal(t, []rooms.Info{{Name: "red", Players: 1, MaxPlayers: 2}}, s.Rooms())

	s.play(3 * time.Second)
	s.requireMoves(s.tryAs("cy", "red"))
}

func TestWithNoAccountsAnyPlayerUsesUpAHeldPlace(t *testing.T) {
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{MaxPlayers: 2}})
	require.NoError(t, s.Reserve("red", 0))
	require.NoError(t, s.Hold("red", "ann", time.Minute))
	s.join("red")
	assert.Equal(t, 1, s.Rooms()[0].Free)
}

func TestAnAccountIsFoundAndTakesItsPlaceOverInAFullRoom(t *testing.T) {
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{MaxPlayers: 1, SignIn: signInByToken}})
	s.tryAs("bob", "blue")
	crashed := s.tryAs("ann", "red")
	s.requireMoves(crashed)
	crashed.shaper.SetOutage(true)

	name, found := s.RoomOf("ann")
	require.True(t, found)
	require.NoError(t, s.Hold(name, "ann", time.Second))
	back := s.tryAs("ann", name)
	s.play(time.Second)
	assert.InDelta(t, 10, back.x(), 1)
	for _, account := range []string{"", "cy"} {
		_, found = s.RoomOf(account)
		assert.False(t, found)
	}
}

func TestWhateverHappensTheListIsTrueAndEveryRoomEnds(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := newSite(t, rooms.Config{
			MaxRooms: 2, EmptyTimeout: time.Second, Server: archenet.ServerConfig{MaxPlayers: 2, SignIn: signInByToken},
		})
		room, account := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "ann", "bob", "cy"})
		for range rapid.IntRange(1, 15).Draw(r, "steps") {
			name, who := room.Draw(r, "room"), account.Draw(r, "account")
			switch rapid.IntRange(0, 5).Draw(r, "step") {
			case 0:
				_ = s.Reserve(name, time.Second) // the checks below hold whether or not it works
			case 1:
				if s.Hold(name, who, time.Second) == nil {
					require.NoError(r, s.tryAs(who, name).Err(), "a held place is a promise")
				}
			case 2:
				_ = s.Hold(name, who, time.Second)
			case 3:
				s.dial(archenet.ClientConfig{Room: name, Token: []byte(who)})
			case 4:
				if len(s.players) > 0 {
					rapid.SampledFrom(s.players).Draw(r, "leaver").Close()
				}
			case 5:
				s.play(time.Second)
			}
			s.play(5 * frame)
			require.Equal(r, 2-len(s.Rooms()), s.FreeRooms())
			for _, info := range s.Rooms() {
				require.Len(r, s.matches[info.Name].Players(), info.Players, fmt.Sprint(info))
			}
		}
		for _, p := range s.players {
			p.Close()
		}
		s.play(2 * time.Second)
		require.Empty(r, s.Rooms())
	})
}
