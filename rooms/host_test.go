package rooms_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/rooms"
)

func TestEachRoomIsAMatchOfItsOwn(t *testing.T) {
	s := newSite(t, rooms.Config{Server: archenet.ServerConfig{MaxPlayers: 2}})
	s.link = nettest.Good
	ann, bob, cy := s.join("red"), s.join("red"), s.join("blue")
	requireEnded(t, s.try(archenet.ClientConfig{Room: "red"}), archenet.ErrFull, "2 players")
	s.requireMoves(ann)

	assert.Equal(t, []rooms.Info{{Name: "red", Players: 2, MaxPlayers: 2}, {Name: "blue", Players: 1, MaxPlayers: 2, Free: 1}}, s.Rooms())
	assert.NoError(t, s.matches["red"].Compare(bob.Client))
	assert.NoError(t, s.matches["blue"].Compare(cy.Client))
	assert.Zero(t, cy.x())
}

func TestAClientThatNamesNoRoomPlaysInTheDefault(t *testing.T) {
	s := newSite(t, rooms.Config{})
	s.requireMoves(s.join(""))
	assert.Equal(t, []string{rooms.Default}, s.names())
}

func TestARoomMayHaveItsOwnSettingsAndLoop(t *testing.T) {
	s := newSite(t, rooms.Config{})
	var updatedAt time.Time
	s.before = func(room *rooms.Room) error {
		room.Config.MaxPlayers = 1
		room.OnUpdate(func(now time.Time) { updatedAt = now })
		return nil
	}
	s.join("solo")
	assert.Equal(t, []rooms.Info{{Name: "solo", Players: 1, MaxPlayers: 1}}, s.Rooms())
	assert.ErrorIs(t, s.try(archenet.ClientConfig{Room: "solo"}).Err(), archenet.ErrFull)
	assert.Equal(t, s.now, updatedAt)
}

func TestARoomEndsWhenItHasBeenEmptyForAWhile(t *testing.T) {
	s := newSite(t, rooms.Config{EmptyTimeout: 5 * time.Second})
	var ends []error
	s.after = func(m *match) { m.room.OnEnd(func(err error) { ends = append(ends, err) }) }
	s.join("red").Close()
	s.play(4 * time.Second)
	s.join("red").Close()
	s.play(4900 * time.Millisecond)
	assert.Equal(t, []string{"red"}, s.names())
	s.play(200 * time.Millisecond)
	assert.Empty(t, s.names())
	assert.Equal(t, []error{nil}, ends)

	s.requireMoves(s.join("red"))
	assert.Equal(t, []string{"red", "red"}, s.opened)
}

func TestAPlayerWhoIsAwayKeepsTheRoomAndResumesInIt(t *testing.T) {
	s := newSite(t, rooms.Config{EmptyTimeout: time.Second})
	s.join("blue")
	p := s.join("red")
	s.requireMoves(p)
	p.shaper.SetOutage(true)
	s.play(25 * time.Second)
	require.True(t, s.Stats().Rooms[1].Server.Players[0].Away)
	p.shaper.SetOutage(false)
	s.until(15*time.Second, func() bool { return p.State() == archenet.Playing })
	s.play(2 * time.Second)

	s.requireMoves(p)
	assert.Equal(t, []string{"blue", "red"}, s.opened)
	assert.NoError(t, s.matches["red"].Compare(p.Client))
}

func TestAResumeOpensNoRoom(t *testing.T) {
	s := newSite(t, rooms.Config{})
	p := s.join("red")
	p.shaper.SetOutage(true)
	require.NoError(t, s.matches["red"].Close())
	s.play(5 * time.Second)
	p.shaper.SetOutage(false)
	s.until(time.Minute, func() bool { return p.Err() != nil })

	requireEnded(t, p, archenet.ErrServerRestarted, "the room has ended")
	assert.Equal(t, []string{"red"}, s.opened)
}

func TestAResumeTokenTakesItsPlaceInItsOwnRoomOnly(t *testing.T) {
	s := newSite(t, rooms.Config{})
	s.join("blue")
	old := s.join("red")
	s.requireMoves(old)
	token := old.ResumeToken()
	old.Suspend()

	stranger := s.try(archenet.ClientConfig{Room: "blue", ResumeToken: token})
	back := s.try(archenet.ClientConfig{Room: "red", ResumeToken: token})
	s.play(time.Second)
	require.NoError(t, stranger.Err())
	assert.Zero(t, stranger.x())
	assert.InDelta(t, 10, back.x(), 1)
}

func TestTheGameEndsARoomByClosingItsServer(t *testing.T) {
	s := newSite(t, rooms.Config{})
	s.after = func(m *match) {
		archenet.OnPlayerMessage(m.server, func(archenet.Player, Note) { _ = m.Close() })
	}
	p, other := s.join("red"), s.join("blue")
	require.NoError(t, archenet.Send(p.Client, Note{"resign"}))
	s.play(time.Second)

	assert.ErrorIs(t, p.Err(), archenet.ErrShutdown)
	assert.EqualValues(t, 1, s.Stats().Ends["closed"])
	s.requireMoves(other)
}

func TestARoomThatCannotOpenRefusesThoseWhoWait(t *testing.T) {
	for reason, open := range map[string]func(*rooms.Room) error{
		"the room could not be opened": func(*rooms.Room) error { return errors.New("open /srv/secret: no such file") },
		"there is no such map": func(*rooms.Room) error {
			return &archenet.EndError{Cause: archenet.ErrRefused, Reason: "there is no such map"}
		},
		"the room crashed": func(*rooms.Room) error { panic("secret") },
	} {
		s := newSite(t, rooms.Config{})
		s.before = open
		p := s.try(archenet.ClientConfig{Room: "red"})
		assert.ErrorContains(t, p.Err(), reason)
		assert.NotContains(t, p.Err().Error(), "secret")
		assert.Equal(t, []string{"red"}, s.opened)
		assert.Equal(t, s.MaxRooms(), s.FreeRooms())
	}
}

func TestMisuseIsNamed(t *testing.T) {
	_, err := rooms.New(rooms.Config{}, nil)
	assert.ErrorContains(t, err, "the function that opens a room is nil")
	_, err = rooms.New(rooms.Config{EmptyTimeout: -1}, func(*rooms.Room) error { return nil })
	assert.ErrorContains(t, err, "Config.EmptyTimeout is negative")

	for want, servers := range map[string]int{"without calling rooms.NewServer": 0, "called twice": 2} {
		var ended error
		host, err := rooms.New(rooms.Config{}, func(room *rooms.Room) (err error) {
			room.OnEnd(func(err error) { ended = err })
			for range servers {
				world := ecs.NewWorld()
				_, err = rooms.NewServer(room, newGame(), &world)
			}
			return err
		})
		require.NoError(t, err)
		require.NoError(t, host.Reserve("red", 0))
		require.NoError(t, host.Update(time.Unix(1, 0)))
		assert.ErrorContains(t, ended, want)
		assert.ErrorContains(t, host.Run(context.Background()), "one or the other")
	}
}

func TestStatisticsAreByRoomAndOutliveIt(t *testing.T) {
	s := newSite(t, rooms.Config{EmptyTimeout: time.Second})
	ticks := 0
	s.OnTicks(func(ran rooms.Ticks) { ticks += ran.Count })
	leaver := s.join("red")
	s.join("blue")
	s.join("blue")
	s.play(2 * time.Second)
	before := s.Stats()
	require.Len(t, before.Rooms, 2)
	assert.Len(t, before.Rooms[1].Server.Players, 2)
	assert.Len(t, before.Total.Players, 3)
	assert.Positive(t, before.Rooms[0].Server.SnapshotBytes)
	assert.Equal(t, before.Rooms[0].Server.SnapshotBytes+before.Rooms[1].Server.SnapshotBytes, before.Total.SnapshotBytes)
	assert.EqualValues(t, 3, before.Total.Listeners[0].Accepted)

	leaver.Close()
	s.play(2 * time.Second)
	s.join("green")
	assert.Equal(t, "green", s.Stats().Rooms[0].Name, "it has the slot that red had")
	require.NoError(t, s.Close())
	after := s.Stats()
	assert.EqualValues(t, ticks, after.Total.Ticks)
	assert.Equal(t, map[string]int64{"left": 1, "shutdown": 3}, after.Total.Ends)
	assert.Equal(t, map[string]int64{"empty": 1, "shutdown": 2, "closed": 0, "handed_over": 0, "failed": 0, "panicked": 0, "hung": 0}, after.Ends)
	assert.EqualValues(t, 3, after.Opened)
}
