package integration_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// respawnOnReady gives each player a new runner in each later level.
func (l *lobby) respawnOnReady() {
	l.Server.OnReady(func(p archenet.Player) {
		if !l.World.Alive(l.Bodies[p.ID]) {
			l.Bodies[p.ID] = runner.Spawn(l.World)
			l.Server.Own(p, l.Bodies[p.ID])
		}
	})
}

func TestALevelChangeAppliesNothingOldAndWaitsForNobody(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: transport.Link{Latency: 50 * time.Millisecond, Jitter: 300 * time.Millisecond}})
	l.respawnOnReady()
	quick, slow := l.enter("quick"), l.enter("slow")
	quick.Script, slow.Script = runner.Wander(1), runner.Wander(2)
	old := l.prop(-500)
	l.Play(time.Second)
	newestOld := archenet.Get[archenet.Networked](l.World, old).ID

	slowIsDone, loaded := false, map[*lobbyGuest]string{}
	for _, g := range []*lobbyGuest{quick, slow} {
		g.OnLevel(func(name string) bool { loaded[g] = name; return g == quick || slowIsDone })
		g.OnAppear(func(e ecs.Entity) { require.Greater(t, archenet.Get[archenet.Networked](g.World, e).ID, newestOld) })
		archenet.OnMessage(g.Client.Client, func(lobbyPing) { require.Empty(t, loaded[g]) })
	}
	for range 50 {
		require.NoError(t, archenet.Broadcast(l.Server, lobbyPing{}))
	}
	require.NoError(t, l.Server.ChangeLevel("cave"))
	crate := l.prop(500)
	l.Play(20 * time.Second)
	require.Equal(t, map[*lobbyGuest]string{quick: "cave", slow: "cave"}, loaded)
	require.Equal(t, [2]archenet.State{archenet.Playing, archenet.Loading}, [2]archenet.State{quick.State(), slow.State()})
	require.Zero(t, slow.Entity(newestOld))
	require.Zero(t, l.Copy(slow.Client, crate))

	slowIsDone = true
	l.awaitState(slow, archenet.Playing)
	l.Rest()
	require.Equal(t, []string{"ready quick", "ready slow"}, l.story[4:])
	require.Equal(t, [2]int{1, 1}, [2]int{len(quick.up), len(slow.up)}, "nobody reconnects")
	require.NotZero(t, quick.Stats().OldLevelPackets)
	require.NotZero(t, l.Server.Stats().OldLevelPackets)
	require.Zero(t, l.Server.Stats().BadPackets+quick.Stats().BadPackets+slow.Stats().BadPackets)
}

func TestMoreLevelChangesThanThePrefixCountsEndOnTheLast(t *testing.T) {
	for _, changes := range []int{2, 32, 33} {
		l := newLobby(t, nettest.Config{Link: nettest.Poor})
		l.respawnOnReady()
		ann, away := l.enter("ann"), l.enter("away")
		away.Shaper.SetOutage(true)
		l.Play(16 * time.Second)
		for range changes {
			require.NoError(t, l.Server.ChangeLevel("next"))
		}
		away.Shaper.SetOutage(false)
		l.Play(3 * time.Second)
		l.Rest()
		require.NotZero(t, l.Copy(ann.Client, l.Body(away.Client)))
	}
}

func TestMessagesKeepTheirPlaceAroundALevelChange(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Poor})
	ann := l.enter("ann")
	winner := l.Copy(ann.Client, l.Body(ann.Client))
	got := lobbyInbox[lobbyPoint](ann)
	ann.OnLevel(func(string) bool {
		require.Equal(t, []lobbyPoint{{At: winner}}, *got)
		return len(ann.notes) > 0
	})
	require.NoError(t, errors.Join(
		archenet.Broadcast(l.Server, lobbyPoint{At: l.Body(ann.Client)}), l.Server.ChangeLevel("next"), archenet.Broadcast(l.Server, lobbyNote{}),
	))
	l.awaitState(ann, archenet.Loading)
	l.awaitState(ann, archenet.Playing)
}

func TestAMessageFromTheOldLevelDoesNotReferToTheNewLevelsKeys(t *testing.T) {
	var door ecs.Entity
	l := newLobby(t, nettest.Config{Link: nettest.Good})
	ann := l.enter("ann")
	for _, w := range []*ecs.World{l.World, ann.World} {
		door = w.NewEntity()
		archenet.Set(w, door, archenet.Key{Value: 1})
	}
	var got []lobbyPoint
	archenet.OnPlayerMessage(l.Server, func(_ archenet.Player, p lobbyPoint) { got = append(got, p) })
	require.NoError(t, errors.Join(archenet.Send(ann.Client.Client, lobbyPoint{At: door}), l.Server.ChangeLevel("next")))
	l.Play(time.Second)
	require.Equal(t, []lobbyPoint{{}}, got)
}

func TestAHostPlaysInTheServersProcessWithoutAdmission(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Poor, Server: archenet.ServerConfig{Admit: func(_ context.Context, a archenet.Applicant) error {
		require.Equal(t, "guest", a.Name)
		return nil
	}}})
	_, err := l.Server.Host(l.World)
	require.ErrorContains(t, err, "give each its own world")
	world := ecs.NewWorld()
	c, err := l.Server.Host(&world, archenet.ClientConfig{Name: "host"})
	require.NoError(t, err)
	host := &nettest.Client[runner.Input]{Client: c, World: &world, Script: runner.Wander(1)}
	l.Clients = append(l.Clients, host)
	l.enter("guest").Script = runner.Wander(2)
	l.Play(5 * time.Second)
	l.Rest()
	require.NotZero(t, *archenet.Get[runner.Position](l.World, l.Body(host)))
	require.True(t, world.Has(l.Copy(host, l.Body(host)), ecs.ComponentID[archenet.Mine](&world)))
}

func TestASpectatorSeesEverythingAndOwnsNothing(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Poor})
	ann, fan := l.enter("ann"), l.invite(archenet.ClientConfig{Name: "fan", Spectator: true})
	l.awaitState(fan, archenet.Playing)
	gift := runner.Spawn(l.World)
	l.Server.Own(l.players["fan"], gift)
	ann.Script, fan.Script = runner.Wander(1), runner.Wander(2)
	require.NoError(t, archenet.Send(fan.Client.Client, lobbyNote{Number: 1}))
	l.Play(3 * time.Second)
	l.Rest()
	require.True(t, l.players["fan"].Spectator)
	require.Empty(t, l.Server.Owned(l.players["fan"]))
	require.Zero(t, *archenet.Get[runner.Position](l.World, gift))
	require.Equal(t, []int32{1}, l.notes["fan"])
}

func TestAShutdownTellsPlayersAndApplicantsAlike(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, away := l.enter("ann"), l.enter("away")
	away.Shaper.SetOutage(true)
	l.Play(16 * time.Second)
	silent := l.stranger()
	require.NoError(t, l.Step())
	unseen := l.invite(archenet.ClientConfig{})

	require.NoError(t, errors.Join(l.Server.Close(), l.Server.Close()))
	require.ErrorIs(t, l.Step(), archenet.ErrShutdown)
	silent.Update(l.Now())
	require.Equal(t, &transport.Goodbye{Code: 1}, silent.Err())
	for _, err := range []error{ann.Err(), unseen.Err(), l.ends["ann"], l.ends["away"]} {
		require.ErrorIs(t, err, archenet.ErrShutdown)
	}
	require.Equal(t, archenet.Closed, ann.State())
	require.Empty(t, l.Server.Players())
}

func TestEveryServerHookMayKickCloseOrChangeTheLevel(t *testing.T) {
	hooks := map[string]func(*archenet.Server[runner.Input], func(archenet.Player)){
		"join": (*archenet.Server[runner.Input]).OnJoin, "ready": (*archenet.Server[runner.Input]).OnReady,
		"away": (*archenet.Server[runner.Input]).OnAway, "back": (*archenet.Server[runner.Input]).OnBack,
		"leave": func(s *archenet.Server[runner.Input], hook func(archenet.Player)) {
			s.OnLeave(func(p archenet.Player, _ error) { hook(p) })
		},
		"message": func(s *archenet.Server[runner.Input], hook func(archenet.Player)) {
			archenet.OnPlayerMessage(s, func(p archenet.Player, _ lobbyNote) { hook(p) })
		},
	}
	for hook, register := range hooks {
		for _, action := range []string{"kick", "close", "level"} {
			t.Run(hook+" "+action, func(t *testing.T) {
				l := newLobbyOf(t, lobbyGame(archenet.TickRate(10)), nettest.Config{})
				l.respawnOnReady()
				bob, calls, level := l.enter("bob"), 0, ""
				bob.OnLevel(func(name string) bool { level = name; return true })
				register(l.Server, func(p archenet.Player) {
					calls++
					if calls > 1 {
						return
					}
					switch action {
					case "kick":
						l.Server.Kick(p, "")
						l.Server.Kick(l.players["bob"], "")
					case "close":
						require.NoError(t, l.Server.Close())
					case "level":
						require.NoError(t, l.Server.ChangeLevel("next"))
					}
				})
				// ann does all that a hook can be told of.
				ann := l.invite(archenet.ClientConfig{Name: "ann"})
				require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{}))
				for frame := range 260 {
					ann.Shaper.SetOutage(frame > 10 && frame < 200)
					if frame == 240 {
						ann.Close()
					}
					_ = l.Step() // a closed server says so each time
				}
				require.NotZero(t, calls)
				require.Error(t, l.ends["ann"])
				switch action {
				case "kick":
					l.requireEnd(bob, "bob", archenet.ErrKicked)
				case "close":
					l.requireEnd(bob, "bob", archenet.ErrShutdown)
				case "level":
					require.Equal(t, "next", level)
					require.ErrorIs(t, l.ends["ann"], archenet.ErrLeft)
					l.Rest()
				}
			})
		}
	}
}

func TestAClientMayCloseFromItsHooks(t *testing.T) {
	for hook, register := range map[string]func(g *lobbyGuest){
		"state":     func(g *lobbyGuest) { g.OnState(func(archenet.State) { g.Close() }) },
		"level":     func(g *lobbyGuest) { g.OnLevel(func(string) bool { g.Close(); return true }) },
		"appear":    func(g *lobbyGuest) { g.OnAppear(func(ecs.Entity) { g.Close() }) },
		"reconcile": func(g *lobbyGuest) { g.OnReconcile(func(int64) { g.Close() }) },
		"message":   func(g *lobbyGuest) { archenet.OnMessage(g.Client.Client, func(lobbyNote) { g.Close() }) },
	} {
		l := newLobby(t, nettest.Config{})
		l.Server.OnJoin(func(p archenet.Player) {
			require.NoError(t, errors.Join(archenet.SendTo(l.Server, lobbyNote{}, p), l.Server.ChangeLevel("next")))
		})
		l.respawnOnReady()
		ann := l.invite(archenet.ClientConfig{Name: "ann"})
		register(ann)
		l.requireEnd(ann, "ann", archenet.ErrLeft)
		require.Equal(t, archenet.Closed, ann.State(), hook)
	}
}

func TestResettingAWorldUnderAConnectionEndsItWithAnError(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, bob := l.enter("ann"), l.enter("bob")
	ann.World.Reset()
	l.Play(time.Second)
	require.ErrorIs(t, ann.Err(), archenet.ErrWorldReset)
	require.ErrorIs(t, l.ends["ann"], archenet.ErrLeft)

	require.NoError(t, archenet.Broadcast(l.Server, lobbyPoint{At: l.Body(bob.Client)}))
	l.World.Reset()
	require.ErrorIs(t, l.Step(), archenet.ErrWorldReset)
	require.ErrorIs(t, bob.Err(), archenet.ErrShutdown)
}
