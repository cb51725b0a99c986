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

func (l *lobby) cutOff(g *lobbyGuest, d time.Duration) {
	g.Shaper.SetOutage(true)
	l.Play(d)
	g.Shaper.SetOutage(false)
}

func TestAClientCutOffForTwentySecondsComesBackToTheSameEntities(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Poor})
	ann, bob := l.enter("ann"), l.enter("bob")
	gone := l.prop(1)
	ann.Script, bob.Script = runner.Wander(1), runner.Wander(2)
	l.Play(time.Second)
	id, body := ann.Player(), l.Body(ann.Client)
	own, other := l.Copy(ann.Client, body), l.Copy(ann.Client, l.Body(bob.Client))
	appeared, disappeared := 0, 0
	ann.OnAppear(func(ecs.Entity) { appeared++ })
	ann.OnDisappear(func(ecs.Entity) { disappeared++ })
	l.World.RemoveEntity(gone)
	l.prop(2)

	l.cutOff(ann, 20*time.Second)
	require.True(t, l.Server.Stats().Players[0].Away)
	l.Play(2 * time.Second)
	require.Equal(t, []archenet.State{archenet.Loading, archenet.Playing, archenet.Reconnecting, archenet.Playing}, ann.states)
	require.Equal(t, []string{"away ann", "back ann"}, l.story[4:])
	require.Equal(t, id, ann.Player())
	require.Equal(t, []ecs.Entity{body}, l.Server.Owned(l.players["ann"]))
	require.Equal(t, own, l.Copy(ann.Client, body))
	require.Equal(t, other, l.Copy(ann.Client, l.Body(bob.Client)))
	require.Equal(t, [2]int{1, 1}, [2]int{appeared, disappeared})

	l.Rest()
	before := archenet.Get[runner.Position](l.World, body).X
	ann.SetInput(runner.Input{X: 1})
	l.Play(time.Second)
	l.Rest()
	require.InDelta(t, runner.Speed, archenet.Get[runner.Position](l.World, body).X-before, 0.5)
	require.Zero(t, l.Server.Stats().BadPackets+ann.Stats().BadPackets)
}

func TestAnotherClientCannotTakeTheEntitiesOfOneWhoIsAway(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	body, player := l.Body(ann.Client), l.players["ann"]
	ann.Shaper.SetOutage(true)
	l.Play(20 * time.Second)

	namesake := l.enter("ann")
	require.NotEqual(t, ann.Player(), namesake.Player())
	hello := ann.up[1].sent[transport.Stream][0]
	// After the kind, the version and the spectator's bit come the match and then the secret, of 16 bytes each.
	for at, code := range map[int]uint8{4: 7, 20: 8, 34: 8} {
		guess := slices.Clone(hello)
		guess[at] ^= 1
		require.Equal(t, transport.Goodbye{Code: code}, l.goodbyeTo(l.stranger(guess)))
	}
	require.NotContains(t, l.story, "back ann")

	ann.Shaper.SetOutage(false)
	l.awaitState(ann, archenet.Playing)
	require.Equal(t, []ecs.Entity{body}, l.Server.Owned(player))
}

func TestAGoodbyeAKickOrABrokenRuleEndsAStayForGood(t *testing.T) {
	for name, way := range map[string]struct {
		end   func(*lobby, *lobbyGuest)
		cause error
		code  uint8
	}{
		"goodbye": {func(_ *lobby, g *lobbyGuest) { g.Close() }, archenet.ErrLeft, 8},
		"kick":    {func(l *lobby, _ *lobbyGuest) { l.Server.Kick(l.players["ann"], "rude") }, archenet.ErrKicked, 5},
		"rule":    {func(_ *lobby, g *lobbyGuest) { g.up[len(g.up)-1].inject(transport.Stream, nil) }, archenet.ErrProtocol, 6},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLobby(t, nettest.Config{})
			ann := l.enter("ann")
			l.cutOff(ann, 4*time.Second)
			l.Play(time.Second)
			resume, body := ann.up[1].sent[transport.Stream][0], l.Body(ann.Client)

			// A resume that comes in the same frame as the end does not undo it.
			way.end(l, ann)
			early := l.stranger(resume)
			l.Play(100 * time.Millisecond)
			require.False(t, l.World.Alive(body))
			l.requireEnd(ann, "ann", way.cause)
			require.Equal(t, way.code, l.goodbyeTo(early).Code)
			require.Equal(t, way.code, l.goodbyeTo(l.stranger(resume)).Code)
			require.Equal(t, []string{"join ann", "ready ann", "leave ann"}, l.story)
			require.Len(t, l.Server.Stats().Ends, 1)
		})
	}
}

func TestAPlayerKickedWhileCutOffLearnsWhyOnComingBack(t *testing.T) {
	for _, before := range []time.Duration{time.Second, 20 * time.Second} {
		l := newLobby(t, nettest.Config{})
		ann := l.enter("ann")
		ann.Shaper.SetOutage(true)
		l.Play(before)
		l.Server.Kick(l.players["ann"], "idle")
		l.cutOff(ann, 5*time.Second)
		require.EqualError(t, l.requireEnd(ann, "ann", archenet.ErrKicked), "the player was kicked: idle")
	}
}

func TestAPlaceIsGivenUpWhenTheWindowHasPassed(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	body := l.Body(ann.Client)
	ann.Shaper.SetOutage(true)
	l.Play(44 * time.Second)
	require.True(t, l.World.Alive(body))
	l.Play(2 * time.Second)
	require.False(t, l.World.Alive(body))
	require.ErrorIs(t, l.requireEnd(ann, "ann", archenet.ErrResumeExpired), transport.ErrTimeout)
	require.Equal(t, map[string]int64{"expired": 1}, l.Server.Stats().Ends)
}

func TestAClientThatComesBackTooLateDoesNotJoinAsANewPlayer(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	ann.Stalled = true
	l.Play(50 * time.Second)
	ann.Stalled = false
	l.requireEnd(ann, "ann", archenet.ErrResumeExpired)
	require.Equal(t, []string{"join ann", "ready ann", "away ann", "leave ann"}, l.story)
}

func TestWithoutAResumeWindowATimeoutEndsTheStay(t *testing.T) {
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{ResumeWindow: -1}})
	ann := l.enter("ann")
	l.cutOff(ann, 16*time.Second)
	l.requireEnd(ann, "ann", transport.ErrTimeout)
	require.Equal(t, []string{"join ann", "ready ann", "leave ann"}, l.story)
	require.Equal(t, map[string]int64{"timeout": 1}, l.Server.Stats().Ends)
}

func TestANoResumeClientOutlastsAShortCutOnItsOldConnectionAndEndsAtTheTimeout(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.invite(archenet.ClientConfig{Name: "ann", NoResume: true})
	l.awaitState(ann, archenet.Playing)
	l.cutOff(ann, 5*time.Second)
	l.Play(2 * time.Second)
	require.Equal(t, archenet.Playing, ann.State())
	require.NoError(t, ann.up[0].Err())
	require.Equal(t, &transport.Goodbye{Code: 10}, ann.up[1].Err(), "the probe is answered, and takes no seat")
	require.Empty(t, l.Server.Stats().Ends)

	l.cutOff(ann, 16*time.Second)
	require.ErrorIs(t, ann.Err(), transport.ErrTimeout)
}

func TestAClientLearnsOfARestartWithoutJoiningTheNewMatch(t *testing.T) {
	for _, noResume := range []bool{false, true} {
		before, after := newLobby(t, nettest.Config{}), newLobby(t, nettest.Config{})
		ann := before.invite(archenet.ClientConfig{NoResume: noResume})
		before.awaitState(ann, archenet.Playing)
		// The old server is never updated again, and the new one has its address.
		after.Clients = before.Clients
		after.Server.Accept(ann.wire)
		began := after.Elapsed()
		after.awaitState(ann, archenet.Closed)
		require.ErrorIs(t, ann.Err(), archenet.ErrServerRestarted)
		require.Less(t, after.Elapsed()-began, 4*time.Second)
		require.Empty(t, after.story)
		require.Equal(t, map[string]int64{"restarted": 1}, after.Server.Stats().Ends)
	}
}

func TestNoReliableMessageIsLostOrDoubledWhateverTheOutages(t *testing.T) {
	game := lobbyGame(archenet.TickRate(10))
	rapid.Check(t, func(r *rapid.T) {
		link := rapid.SampledFrom([]transport.Link{nettest.LAN, nettest.Poor, nettest.Awful}).Draw(r, "link")
		l := newLobbyOf(t, game, nettest.Config{Link: link})
		ann := l.enter("ann")
		sent := 0
		chatter := func(frames int) {
			for range frames {
				require.NoError(r, archenet.Send(ann.Client.Client, lobbyNote{Number: int32(sent)}))
				require.NoError(r, archenet.Broadcast(l.Server, lobbyNote{Number: int32(sent)}))
				require.NoError(r, l.Step())
				sent++
			}
		}
		// Cuts of up to 18 s, and gaps short enough to cut a resume in half.
		for range 2 {
			chatter(rapid.IntRange(0, 20).Draw(r, "gap"))
			if rapid.Bool().Draw(r, "level") {
				require.NoError(r, l.Server.ChangeLevel("next"))
			}
			ann.Shaper.SetOutage(true)
			chatter(rapid.IntRange(0, 180).Draw(r, "cut"))
			ann.Shaper.SetOutage(false)
		}
		require.NoError(r, l.RunUntil(time.Minute, func() bool { return len(ann.notes) >= sent && len(l.notes["ann"]) >= sent }))
		require.NoError(r, l.Run(time.Second))
		require.True(r, slices.Equal(lobbyCount(sent), ann.notes), "down: %v", ann.notes)
		require.True(r, slices.Equal(lobbyCount(sent), l.notes["ann"]), "up: %v", l.notes["ann"])
		require.NoError(r, l.Converge(20*time.Second))
	})
}

func TestMoreMailThanTheStreamHoldsSurvivesAResume(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	got := 0
	archenet.OnPlayerMessage(l.Server, func(archenet.Player, lobbyBlob) { got++ })
	ann.Shaper.SetOutage(true)
	for range 12 {
		require.NoError(t, archenet.Send(ann.Client.Client, lobbyBlob{make([]byte, 512<<10)}))
	}
	l.cutOff(ann, 16*time.Second)
	l.await(func() bool { return got == 12 || ann.Err() != nil })
	require.NoError(t, ann.Err())
}

func TestPlayersOutlastAServerThatStandsStill(t *testing.T) {
	for _, pause := range []time.Duration{5 * time.Second, 25 * time.Second} {
		l := newLobby(t, nettest.Config{Link: nettest.Good})
		ann := l.enter("ann")
		// Only the client's time passes, and afterwards its clock stays that far ahead.
		var ahead time.Duration
		for ann.Stalled = true; ahead < pause; ahead += l.game.TickLength() {
			require.NoError(t, ann.Update(ann.Now().Add(ahead)))
		}
		require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{Number: 1}))
		for range 300 {
			require.NoError(t, errors.Join(l.Step(), ann.Update(ann.Now().Add(ahead))))
		}
		require.Equal(t, archenet.Playing, ann.State())
		require.NoError(t, l.Difference())
		require.Equal(t, []int32{1}, l.notes["ann"])
		require.Empty(t, l.ends)
	}
}

// Virtual time has none of the runtime's noise, so this sees a leak of a few bytes a player.
func TestTheServerKeepsNothingOfThoseWhoHaveLeft(t *testing.T) {
	if testing.Short() {
		t.Skip("a thousand joins")
	}
	m, err := nettest.New(lobbyGame(), nettest.Config{})
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, runner.Spawn(m.World)) })
	churn := func(joins int) int {
		for range joins {
			c, err := m.Join()
			require.NoError(t, err)
			require.NoError(t, errors.Join(archenet.Send(c.Client, lobbyNote{}), archenet.Broadcast(m.Server, lobbyNote{}), m.Run(80*time.Millisecond)))
			require.NotZero(t, c.Stats().ChunksReceived)
			c.Close()
			m.Clients = nil
		}
		require.NoError(t, m.Run(5*time.Second))
		return lobbyHeap()
	}
	before, after := churn(256), churn(1024)
	t.Logf("heap %d bytes before, and %d after", before, after)
	require.Less(t, after-before, 16<<10)
	require.EqualValues(t, 1280, m.Server.Stats().Ends["left"])
}

func TestAClientThatKeepsUnderTheMessageRateIsNeverDroppedForItsBacklog(t *testing.T) {
	for name, trouble := range map[string]func(g *lobbyGuest, on bool){
		"an outage": func(g *lobbyGuest, on bool) { g.Shaper.SetOutage(on) },
		"a stream that is held up": func(g *lobbyGuest, on bool) {
			g.Shaper.SetLink(transport.Link{Bandwidth: map[bool]int{true: 900}[on]})
		},
	} {
		for _, seconds := range []int{13, 40} {
			t.Run(fmt.Sprint(name, seconds), func(t *testing.T) {
				l := newLobby(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{MaxMessageRate: 120}})
				ann := l.enter("ann")
				var sent int32
				for frame := range (seconds + 3) * 60 {
					trouble(ann, frame < seconds*60)
					for range 2 {
						require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{Number: sent}))
						sent++
					}
					require.NoError(t, l.Step())
				}
				require.NoError(t, l.RunUntil(time.Minute, func() bool { return len(l.notes["ann"]) == int(sent) }), ann.Err())
				require.Equal(t, lobbyCount(int(sent)), l.notes["ann"])
			})
		}
	}
}
