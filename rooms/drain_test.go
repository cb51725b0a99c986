package rooms_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/rooms"
)

func TestADrainingHostLetsItsMatchesFinish(t *testing.T) {
	s := newSite(t, rooms.Config{})
	p := s.join("red")
	s.join("blue").Close()
	s.Drain(math.MaxInt64)
	s.play(time.Second)
	assert.Equal(t, []string{"red"}, s.names(), "an empty room does not wait for its timeout")
	assert.Zero(t, s.FreeRooms())
	assert.ErrorIs(t, s.Reserve("green", 0), rooms.ErrDraining)
	requireEnded(t, s.try(archenet.ClientConfig{Room: "green"}), archenet.ErrFull, "draining")

	friend := s.join("red")
	p.shaper.SetOutage(true)
	s.play(20 * time.Second)
	p.shaper.SetOutage(false)
	s.play(12 * time.Second)
	s.requireMoves(p)

	p.Close()
	friend.Close()
	s.play(100 * time.Millisecond)
	assert.ErrorIs(t, s.Update(s.now), archenet.ErrShutdown)
	<-s.Done()
}

func TestDrainingEndsAtItsDeadline(t *testing.T) {
	s := newSite(t, rooms.Config{})
	p := s.join("red")
	s.Drain(time.Hour)
	s.Drain(10 * time.Second)
	s.Drain(time.Minute)
	s.play(9900 * time.Millisecond)
	require.NoError(t, p.Err())
	s.play(200 * time.Millisecond)
	assert.ErrorIs(t, p.Err(), archenet.ErrShutdown)
	assert.ErrorIs(t, s.Update(s.now), archenet.ErrShutdown)
}

func TestDrainingWaitsForThoseWhoWereSentToARoom(t *testing.T) {
	s := newSite(t, rooms.Config{})
	require.NoError(t, s.Reserve("red", 10*time.Second))
	require.NoError(t, s.Reserve("blue", 10*time.Second))
	require.NoError(t, s.Reserve("unwanted", 3*time.Second))
	require.NoError(t, s.Hold("blue", "", 10*time.Second))
	s.Drain(time.Minute)
	s.play(5 * time.Second)
	s.requireMoves(s.join("red"))
	s.requireMoves(s.join("blue"))
	assert.Equal(t, []string{"red", "blue"}, s.names())
}

func TestAHostThatNeverRanCloses(t *testing.T) {
	s := newSite(t, rooms.Config{})
	require.NoError(t, s.Reserve("red", 0))
	require.NoError(t, s.Close())
	assert.Empty(t, s.opened)
	assert.ErrorIs(t, s.Reserve("blue", 0), rooms.ErrDraining)
}
