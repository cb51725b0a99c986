package integration_test

import (
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// storm is a crowd of bare connections that have all said hello at once.
type storm struct {
	*tappedMatch
	conns []transport.Conn
}

// startStorm repeats the hello of a client who has joined.
func (m *tappedMatch) startStorm(model *tappedClient, size int) storm {
	s := storm{tappedMatch: m}
	for range size {
		s.conns = append(s.conns, m.dialRaw(model.up[0].sent[transport.Stream][0]))
	}
	return s
}

// step lets a frame pass, and returns how many players joined in it.
func (s storm) step() (joined int) {
	before := len(s.Server.Players())
	for _, conn := range s.conns {
		conn.Update(s.Now())
		require.NoError(s.t, conn.Err())
	}
	require.NoError(s.t, s.Step())
	return len(s.Server.Players()) - before
}

func TestAStormOfJoinsIsAdmittedInTurnAndDisturbsNobody(t *testing.T) {
	// The storm is larger than both queues, and lasts longer than AdmitTimeout.
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{AdmitTimeout: 500 * time.Millisecond}})
	ann := m.join("ann")
	s := m.startStorm(ann, 1000)
	most, began := 0, m.Elapsed()
	for len(m.Server.Players()) < 1001 {
		most = max(most, s.step())
		require.Less(t, m.Elapsed()-began, 2500*time.Millisecond)
	}
	require.Equal(t, 8, most)
	require.Empty(t, m.Server.Stats().Ends)
	require.Equal(t, []archenet.State{archenet.Loading, archenet.Playing}, ann.states)
}

func TestASlowServerAdmitsMoreSlowlyAndTurnsNobodyAway(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Frame: 200 * time.Millisecond, Server: archenet.ServerConfig{MaxApplicants: 100}})
	s := m.startStorm(m.join("ann"), 160)
	for s.step() == 0 {
	}
	for range 19 {
		require.Equal(t, 8, s.step())
	}
	require.Empty(t, m.Server.Stats().Ends)
}

func TestAResumeAndAHostDoNotWaitForAStormOfJoins(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	ann.Shaper.SetOutage(true)
	m.await(func() bool { return slices.Contains(m.hookCalls, "away ann") })
	s := m.startStorm(ann, 400)
	for s.step() == 0 {
	}

	ann.Shaper.SetOutage(false)
	world := ecs.NewWorld()
	host, err := m.Server.Host(&world, archenet.ClientConfig{Name: "host"})
	require.NoError(t, err)
	for !slices.Contains(m.hookCalls, "back ann") || !slices.Contains(m.hookCalls, "join host") {
		require.NoError(t, host.Update(m.Now()))
		s.step()
		require.Less(t, len(m.Server.Players()), 200)
	}
}

func TestThoseWhoWaitForTheirTurnAreRefusedOnceTheMatchIsFull(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{MaxPlayers: 21}})
	s := m.startStorm(m.join("ann"), 50)
	m.await(func() bool {
		for _, conn := range s.conns {
			conn.Update(m.Now())
		}
		return len(m.Server.Players()) == 21
	})
	require.Equal(t, map[string]int64{"full": 30}, m.Server.Stats().Ends)
}
