package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

func (m *tappedMatch) cutOff(c *tappedClient, d time.Duration) {
	c.Shaper.SetOutage(true)
	m.Play(d)
	c.Shaper.SetOutage(false)
}

func TestAClientCutOffForTwentySecondsComesBackToTheSameEntities(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
	ann, bob := m.join("ann"), m.join("bob")
	gone := m.spawnUnowned(1)
	ann.Script, bob.Script = runner.Wander(1), runner.Wander(2)
	m.Play(time.Second)
	id, body := ann.Player(), m.Body(ann.Client)
	own, other := m.Copy(ann.Client, body), m.Copy(ann.Client, m.Body(bob.Client))
	appeared, disappeared := 0, 0
	ann.OnAppear(func(ecs.Entity) { appeared++ })
	ann.OnDisappear(func(ecs.Entity) { disappeared++ })
	m.World.RemoveEntity(gone)
	m.spawnUnowned(2)

	m.cutOff(ann, 20*time.Second)
	require.True(t, m.Server.Stats().Players[0].Away)
	m.Play(2 * time.Second)
	require.Equal(t, []archenet.State{archenet.Loading, archenet.Playing, archenet.Reconnecting, archenet.Playing}, ann.states)
	require.Equal(t, []string{"away ann", "back ann"}, m.hookCalls[4:])
	require.Equal(t, id, ann.Player())
	require.Equal(t, []ecs.Entity{body}, m.Server.Owned(m.players["ann"]))
	require.Equal(t, own, m.Copy(ann.Client, body))
	require.Equal(t, other, m.Copy(ann.Client, m.Body(bob.Client)))
	require.Equal(t, [2]int{1, 1}, [2]int{appeared, disappeared})

	m.Rest()
	before := archenet.Get[runner.Position](m.World, body).X
	ann.SetInput(runner.Input{X: 1})
	m.Play(time.Second)
	m.Rest()
	require.InDelta(t, runner.Speed, archenet.Get[runner.Position](m.World, body).X-before, 0.5)
	require.Zero(t, m.Server.Stats().BadPackets+ann.Stats().BadPackets)
}

func TestAnotherClientCannotTakeTheEntitiesOfOneWhoIsAway(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	body, player := m.Body(ann.Client), m.players["ann"]
	ann.Shaper.SetOutage(true)
	m.Play(20 * time.Second)

	namesake := m.join("ann")
	require.NotEqual(t, ann.Player(), namesake.Player())
	hello := ann.up[1].sent[transport.Stream][0]
	// After the kind, the version and the spectator's bit come the match and then the secret, of 16 bytes each.
	for at, code := range map[int]uint8{4: 7, 20: 8, 34: 8} {
		guess := slices.Clone(hello)
		guess[at] ^= 1
		require.Equal(t, transport.Goodbye{Code: code}, m.awaitGoodbye(m.dialRaw(guess)))
	}
	require.NotContains(t, m.hookCalls, "back ann")

	ann.Shaper.SetOutage(false)
	m.awaitState(ann, archenet.Playing)
	require.Equal(t, []ecs.Entity{body}, m.Server.Owned(player))
}

func TestAGoodbyeAKickOrABrokenRuleEndsASessionForGood(t *testing.T) {
	for name, way := range map[string]struct {
		end   func(*tappedMatch, *tappedClient)
		cause error
		code  uint8
	}{
		"goodbye": {func(_ *tappedMatch, c *tappedClient) { c.Close() }, archenet.ErrLeft, 8},
		"kick":    {func(m *tappedMatch, _ *tappedClient) { m.Server.Kick(m.players["ann"], "rude") }, archenet.ErrKicked, 5},
		"rule":    {func(_ *tappedMatch, c *tappedClient) { c.up[len(c.up)-1].inject(transport.Stream, nil) }, archenet.ErrProtocol, 6},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTappedMatch(t, nettest.Config{})
			ann := m.join("ann")
			m.cutOff(ann, 4*time.Second)
			m.Play(time.Second)
			resume, body := ann.up[1].sent[transport.Stream][0], m.Body(ann.Client)

			// A resume that comes in the same frame as the end does not undo it.
			way.end(m, ann)
			early := m.dialRaw(resume)
			m.Play(100 * time.Millisecond)
			require.False(t, m.World.Alive(body))
			m.requireEnd(ann, "ann", way.cause)
			require.Equal(t, way.code, m.awaitGoodbye(early).Code)
			require.Equal(t, way.code, m.awaitGoodbye(m.dialRaw(resume)).Code)
			require.Equal(t, []string{"join ann", "ready ann", "leave ann"}, m.hookCalls)
			require.Len(t, m.Server.Stats().Ends, 1)
		})
	}
}

func TestAPlayerKickedWhileCutOffLearnsWhyOnComingBack(t *testing.T) {
	for _, before := range []time.Duration{time.Second, 20 * time.Second} {
		m := newTappedMatch(t, nettest.Config{})
		ann := m.join("ann")
		ann.Shaper.SetOutage(true)
		m.Play(before)
		m.Server.Kick(m.players["ann"], "idle")
		m.cutOff(ann, 5*time.Second)
		require.EqualError(t, m.requireEnd(ann, "ann", archenet.ErrKicked), "the player was kicked: idle")
	}
}

func TestAPlaceIsGivenUpWhenTheWindowHasPassed(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	body := m.Body(ann.Client)
	ann.Shaper.SetOutage(true)
	m.Play(44 * time.Second)
	require.True(t, m.World.Alive(body))
	m.Play(2 * time.Second)
	require.False(t, m.World.Alive(body))
	require.ErrorIs(t, m.requireEnd(ann, "ann", archenet.ErrResumeExpired), transport.ErrTimeout)
	require.Equal(t, map[string]int64{"expired": 1}, m.Server.Stats().Ends)
}

func TestAClientThatComesBackTooLateDoesNotJoinAsANewPlayer(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	ann.Stalled = true
	m.Play(50 * time.Second)
	ann.Stalled = false
	m.requireEnd(ann, "ann", archenet.ErrResumeExpired)
	require.Equal(t, []string{"join ann", "ready ann", "away ann", "leave ann"}, m.hookCalls)
}

func TestWithoutAResumeWindowATimeoutEndsTheSession(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{ResumeWindow: -1}})
	ann := m.join("ann")
	m.cutOff(ann, 16*time.Second)
	m.requireEnd(ann, "ann", transport.ErrTimeout)
	require.Equal(t, []string{"join ann", "ready ann", "leave ann"}, m.hookCalls)
	require.Equal(t, map[string]int64{"timeout": 1}, m.Server.Stats().Ends)
}

func TestANoResumeClientOutlastsAShortCutOnItsOldConnectionAndEndsAtTheTimeout(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.connect(archenet.ClientConfig{Name: "ann", NoResume: true})
	m.awaitState(ann, archenet.Playing)
	m.cutOff(ann, 5*time.Second)
	m.Play(2 * time.Second)
	require.Equal(t, archenet.Playing, ann.State())
	require.NoError(t, ann.up[0].Err())
	require.Equal(t, &transport.Goodbye{Code: 10}, ann.up[1].Err(), "the probe is answered, and takes no seat")
	require.Empty(t, m.Server.Stats().Ends)

	m.cutOff(ann, 16*time.Second)
	require.ErrorIs(t, ann.Err(), transport.ErrTimeout)
}

func TestAClientLearnsOfARestartWithoutJoiningTheNewMatch(t *testing.T) {
	for _, noResume := range []bool{false, true} {
		before, after := newTappedMatch(t, nettest.Config{}), newTappedMatch(t, nettest.Config{})
		ann := before.connect(archenet.ClientConfig{NoResume: noResume})
		before.awaitState(ann, archenet.Playing)
		// The old server is never updated again, and the new one has its address.
		after.Clients = before.Clients
		after.Server.Accept(ann.network)
		began := after.Elapsed()
		after.awaitState(ann, archenet.Closed)
		require.ErrorIs(t, ann.Err(), archenet.ErrServerRestarted)
		require.Less(t, after.Elapsed()-began, 4*time.Second)
		require.Empty(t, after.hookCalls)
		require.Equal(t, map[string]int64{"restarted": 1}, after.Server.Stats().Ends)
	}
}

func TestNoReliableMessageIsLostOrDoubledWhateverTheOutages(t *testing.T) {
	game := newMessagingGame(archenet.TickRate(10))
	rapid.Check(t, func(r *rapid.T) {
		link := rapid.SampledFrom([]transport.Link{nettest.LAN, nettest.Poor, nettest.Awful}).Draw(r, "link")
		m := newTappedMatchOf(t, game, nettest.Config{Link: link})
		ann := m.join("ann")
		sent := 0
		chatter := func(frames int) {
			for range frames {
				require.NoError(r, archenet.Send(ann.Client.Client, noteMessage{Number: int32(sent)}))
				require.NoError(r, archenet.Broadcast(m.Server, noteMessage{Number: int32(sent)}))
				require.NoError(r, m.Step())
				sent++
			}
		}
		// Cuts of up to 18 s, and gaps short enough to cut a resume in half.
		for range 2 {
			chatter(rapid.IntRange(0, 20).Draw(r, "gap"))
			if rapid.Bool().Draw(r, "level") {
				require.NoError(r, m.Server.ChangeLevel("next"))
			}
			ann.Shaper.SetOutage(true)
			chatter(rapid.IntRange(0, 180).Draw(r, "cut"))
			ann.Shaper.SetOutage(false)
		}
		require.NoError(r, m.RunUntil(time.Minute, func() bool { return len(ann.notes) >= sent && len(m.notes["ann"]) >= sent }))
		require.NoError(r, m.Run(time.Second))
		require.True(r, slices.Equal(numbersBelow(sent), ann.notes), "down: %v", ann.notes)
		require.True(r, slices.Equal(numbersBelow(sent), m.notes["ann"]), "up: %v", m.notes["ann"])
		require.NoError(r, m.Converge(20*time.Second))
	})
}

func TestMoreMessagesThanTheStreamHoldsSurviveAResume(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	got := 0
	archenet.OnPlayerMessage(m.Server, func(archenet.Player, blobMessage) { got++ })
	ann.Shaper.SetOutage(true)
	for range 12 {
		require.NoError(t, archenet.Send(ann.Client.Client, blobMessage{make([]byte, 512<<10)}))
	}
	m.cutOff(ann, 16*time.Second)
	m.await(func() bool { return got == 12 || ann.Err() != nil })
	require.NoError(t, ann.Err())
}

func TestPlayersOutlastAServerThatStandsStill(t *testing.T) {
	for _, pause := range []time.Duration{5 * time.Second, 25 * time.Second} {
		m := newTappedMatch(t, nettest.Config{Link: nettest.Good})
		ann := m.join("ann")
		// Only the client's time passes, and afterwards its clock stays that far ahead.
		var ahead time.Duration
		for ann.Stalled = true; ahead < pause; ahead += m.game.TickLength() {
			require.NoError(t, ann.Update(ann.Now().Add(ahead)))
		}
		require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{Number: 1}))
		for range 300 {
			require.NoError(t, errors.Join(m.Step(), ann.Update(ann.Now().Add(ahead))))
		}
		require.Equal(t, archenet.Playing, ann.State())
		require.NoError(t, m.Difference())
		require.Equal(t, []int32{1}, m.notes["ann"])
		require.Empty(t, m.leaveErrors)
	}
}

// Virtual time has none of the runtime's noise, so this sees a leak of a few bytes a player.
func TestTheServerKeepsNothingOfThoseWhoHaveLeft(t *testing.T) {
	if testing.Short() {
		t.Skip("a thousand joins")
	}
	m, err := nettest.New(newMessagingGame(), nettest.Config{})
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, runner.Spawn(m.World)) })
	churn := func(joins int) int {
		for range joins {
			c, err := m.Join()
			require.NoError(t, err)
			require.NoError(t, errors.Join(archenet.Send(c.Client, noteMessage{}), archenet.Broadcast(m.Server, noteMessage{}), m.Run(80*time.Millisecond)))
			require.NotZero(t, c.Stats().ChunksReceived)
			c.Close()
			m.Clients = nil
		}
		require.NoError(t, m.Run(5*time.Second))
		return heapInUse()
	}
	before, after := churn(256), churn(1024)
	t.Logf("heap %d bytes before, and %d after", before, after)
	require.Less(t, after-before, 16<<10)
	require.EqualValues(t, 1280, m.Server.Stats().Ends["left"])
}

func TestAClientThatKeepsUnderTheMessageRateIsNeverDroppedForItsBacklog(t *testing.T) {
	for name, trouble := range map[string]func(c *tappedClient, on bool){
		"an outage": func(c *tappedClient, on bool) { c.Shaper.SetOutage(on) },
		"a stream that is held up": func(c *tappedClient, on bool) {
			c.Shaper.SetLink(transport.Link{Bandwidth: map[bool]int{true: 900}[on]})
		},
	} {
		for _, seconds := range []int{13, 40} {
			t.Run(fmt.Sprint(name, seconds), func(t *testing.T) {
				m := newTappedMatch(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{MaxMessageRate: 120}})
				ann := m.join("ann")
				var sent int32
				for frame := range (seconds + 3) * 60 {
					trouble(ann, frame < seconds*60)
					for range 2 {
						require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{Number: sent}))
						sent++
					}
					require.NoError(t, m.Step())
				}
				require.NoError(t, m.RunUntil(time.Minute, func() bool { return len(m.notes["ann"]) == int(sent) }), ann.Err())
				require.Equal(t, numbersBelow(int(sent)), m.notes["ann"])
			})
		}
	}
}
