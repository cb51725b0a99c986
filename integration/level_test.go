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
func (m *tappedMatch) respawnOnReady() {
	m.Server.OnReady(func(p archenet.Player) {
		if !m.World.Alive(m.Bodies[p.ID]) {
			m.Bodies[p.ID] = runner.Spawn(m.World)
			m.Server.Own(p, m.Bodies[p.ID])
		}
	})
}

func TestALevelChangeAppliesNothingOldAndWaitsForNobody(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: transport.Link{Latency: 50 * time.Millisecond, Jitter: 300 * time.Millisecond}})
	m.respawnOnReady()
	quick, slow := m.join("quick"), m.join("slow")
	quick.Script, slow.Script = runner.Wander(1), runner.Wander(2)
	old := m.spawnUnowned(-500)
	m.Play(time.Second)
	newestOld := archenet.Get[archenet.Networked](m.World, old).ID

	slowIsDone, loaded := false, map[*tappedClient]string{}
	for _, g := range []*tappedClient{quick, slow} {
		g.OnLevel(func(name string) bool { loaded[g] = name; return g == quick || slowIsDone })
		g.OnAppear(func(e ecs.Entity) { require.Greater(t, archenet.Get[archenet.Networked](g.World, e).ID, newestOld) })
		archenet.OnMessage(g.Client.Client, func(pingMessage) { require.Empty(t, loaded[g]) })
	}
	for range 50 {
		require.NoError(t, archenet.Broadcast(m.Server, pingMessage{}))
	}
	require.NoError(t, m.Server.ChangeLevel("cave"))
	crate := m.spawnUnowned(500)
	m.Play(20 * time.Second)
	require.Equal(t, map[*tappedClient]string{quick: "cave", slow: "cave"}, loaded)
	require.Equal(t, [2]archenet.State{archenet.Playing, archenet.Loading}, [2]archenet.State{quick.State(), slow.State()})
	require.Zero(t, slow.Entity(newestOld))
	require.Zero(t, m.Copy(slow.Client, crate))

	slowIsDone = true
	m.awaitState(slow, archenet.Playing)
	m.Rest()
	require.Equal(t, []string{"ready quick", "ready slow"}, m.hookCalls[4:])
	require.Equal(t, [2]int{1, 1}, [2]int{len(quick.up), len(slow.up)}, "nobody reconnects")
	require.NotZero(t, quick.Stats().OldLevelPackets)
	require.NotZero(t, m.Server.Stats().OldLevelPackets)
	require.Zero(t, m.Server.Stats().BadPackets+quick.Stats().BadPackets+slow.Stats().BadPackets)
}

func TestMoreLevelChangesThanThePrefixCountsEndOnTheLast(t *testing.T) {
	for _, changes := range []int{2, 32, 33} {
		m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
		m.respawnOnReady()
		ann, away := m.join("ann"), m.join("away")
		away.Shaper.SetOutage(true)
		m.Play(16 * time.Second)
		for range changes {
			require.NoError(t, m.Server.ChangeLevel("next"))
		}
		away.Shaper.SetOutage(false)
		m.Play(3 * time.Second)
		m.Rest()
		require.NotZero(t, m.Copy(ann.Client, m.Body(away.Client)))
	}
}

func TestMessagesKeepTheirPlaceAroundALevelChange(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
	ann := m.join("ann")
	winner := m.Copy(ann.Client, m.Body(ann.Client))
	got := collectMessages[pointMessage](ann)
	ann.OnLevel(func(string) bool {
		require.Equal(t, []pointMessage{{At: winner}}, *got)
		return len(ann.notes) > 0
	})
	require.NoError(t, errors.Join(
		archenet.Broadcast(m.Server, pointMessage{At: m.Body(ann.Client)}), m.Server.ChangeLevel("next"), archenet.Broadcast(m.Server, noteMessage{}),
	))
	m.awaitState(ann, archenet.Loading)
	m.awaitState(ann, archenet.Playing)
}

func TestAMessageFromTheOldLevelDoesNotReferToTheNewLevelsKeys(t *testing.T) {
	var door ecs.Entity
	m := newTappedMatch(t, nettest.Config{Link: nettest.Good})
	ann := m.join("ann")
	for _, w := range []*ecs.World{m.World, ann.World} {
		door = w.NewEntity()
		archenet.Set(w, door, archenet.Key{Value: 1})
	}
	var got []pointMessage
	archenet.OnPlayerMessage(m.Server, func(_ archenet.Player, p pointMessage) { got = append(got, p) })
	require.NoError(t, errors.Join(archenet.Send(ann.Client.Client, pointMessage{At: door}), m.Server.ChangeLevel("next")))
	m.Play(time.Second)
	require.Equal(t, []pointMessage{{}}, got)
}

func TestAHostPlaysInTheServersProcessWithoutAdmission(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Poor, Server: archenet.ServerConfig{Admit: func(_ context.Context, a archenet.Applicant) error {
		require.Equal(t, "guest", a.Name)
		return nil
	}}})
	_, err := m.Server.Host(m.World)
	require.ErrorContains(t, err, "give each its own world")
	world := ecs.NewWorld()
	c, err := m.Server.Host(&world, archenet.ClientConfig{Name: "host"})
	require.NoError(t, err)
	host := &nettest.Client[runner.Input]{Client: c, World: &world, Script: runner.Wander(1)}
	m.Clients = append(m.Clients, host)
	m.join("guest").Script = runner.Wander(2)
	m.Play(5 * time.Second)
	m.Rest()
	require.NotZero(t, *archenet.Get[runner.Position](m.World, m.Body(host)))
	require.True(t, world.Has(m.Copy(host, m.Body(host)), ecs.ComponentID[archenet.Mine](&world)))
}

func TestASpectatorSeesEverythingAndOwnsNothing(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
	ann, fan := m.join("ann"), m.connect(archenet.ClientConfig{Name: "fan", Spectator: true})
	m.awaitState(fan, archenet.Playing)
	gift := runner.Spawn(m.World)
	m.Server.Own(m.players["fan"], gift)
	ann.Script, fan.Script = runner.Wander(1), runner.Wander(2)
	require.NoError(t, archenet.Send(fan.Client.Client, noteMessage{Number: 1}))
	m.Play(3 * time.Second)
	m.Rest()
	require.True(t, m.players["fan"].Spectator)
	require.Empty(t, m.Server.Owned(m.players["fan"]))
	require.Zero(t, *archenet.Get[runner.Position](m.World, gift))
	require.Equal(t, []int32{1}, m.notes["fan"])
}

func TestAShutdownTellsPlayersAndApplicantsAlike(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, away := m.join("ann"), m.join("away")
	away.Shaper.SetOutage(true)
	m.Play(16 * time.Second)
	silent := m.dialRaw()
	require.NoError(t, m.Step())
	unseen := m.connect(archenet.ClientConfig{})

	require.NoError(t, errors.Join(m.Server.Close(), m.Server.Close()))
	require.ErrorIs(t, m.Step(), archenet.ErrShutdown)
	silent.Update(m.Now())
	require.Equal(t, &transport.Goodbye{Code: 1}, silent.Err())
	for _, err := range []error{ann.Err(), unseen.Err(), m.leaveErrors["ann"], m.leaveErrors["away"]} {
		require.ErrorIs(t, err, archenet.ErrShutdown)
	}
	require.Equal(t, archenet.Closed, ann.State())
	require.Empty(t, m.Server.Players())
}

func TestEveryServerHookMayKickCloseOrChangeTheLevel(t *testing.T) {
	hooks := map[string]func(*archenet.Server[runner.Input], func(archenet.Player)){
		"join": (*archenet.Server[runner.Input]).OnJoin, "ready": (*archenet.Server[runner.Input]).OnReady,
		"away": (*archenet.Server[runner.Input]).OnAway, "back": (*archenet.Server[runner.Input]).OnBack,
		"leave": func(s *archenet.Server[runner.Input], hook func(archenet.Player)) {
			s.OnLeave(func(p archenet.Player, _ error) { hook(p) })
		},
		"message": func(s *archenet.Server[runner.Input], hook func(archenet.Player)) {
			archenet.OnPlayerMessage(s, func(p archenet.Player, _ noteMessage) { hook(p) })
		},
	}
	for hook, register := range hooks {
		for _, action := range []string{"kick", "close", "level"} {
			t.Run(hook+" "+action, func(t *testing.T) {
				m := newTappedMatchOf(t, newMessagingGame(archenet.TickRate(10)), nettest.Config{})
				m.respawnOnReady()
				bob, calls, level := m.join("bob"), 0, ""
				bob.OnLevel(func(name string) bool { level = name; return true })
				register(m.Server, func(p archenet.Player) {
					calls++
					if calls > 1 {
						return
					}
					switch action {
					case "kick":
						m.Server.Kick(p, "")
						m.Server.Kick(m.players["bob"], "")
					case "close":
						require.NoError(t, m.Server.Close())
					case "level":
						require.NoError(t, m.Server.ChangeLevel("next"))
					}
				})
				// ann triggers every one of the server's hooks.
				ann := m.connect(archenet.ClientConfig{Name: "ann"})
				require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{}))
				for frame := range 260 {
					ann.Shaper.SetOutage(frame > 10 && frame < 200)
					if frame == 240 {
						ann.Close()
					}
					_ = m.Step() // a closed server says so each time
				}
				require.NotZero(t, calls)
				require.Error(t, m.leaveErrors["ann"])
				switch action {
				case "kick":
					m.requireEnd(bob, "bob", archenet.ErrKicked)
				case "close":
					m.requireEnd(bob, "bob", archenet.ErrShutdown)
				case "level":
					require.Equal(t, "next", level)
					require.ErrorIs(t, m.leaveErrors["ann"], archenet.ErrLeft)
					m.Rest()
				}
			})
		}
	}
}

func TestAClientMayCloseFromItsHooks(t *testing.T) {
	for hook, register := range map[string]func(c *tappedClient){
		"state":     func(c *tappedClient) { c.OnState(func(archenet.State) { c.Close() }) },
		"level":     func(c *tappedClient) { c.OnLevel(func(string) bool { c.Close(); return true }) },
		"appear":    func(c *tappedClient) { c.OnAppear(func(ecs.Entity) { c.Close() }) },
		"reconcile": func(c *tappedClient) { c.OnReconcile(func(int64) { c.Close() }) },
		"message":   func(c *tappedClient) { archenet.OnMessage(c.Client.Client, func(noteMessage) { c.Close() }) },
	} {
		m := newTappedMatch(t, nettest.Config{})
		m.Server.OnJoin(func(p archenet.Player) {
			require.NoError(t, errors.Join(archenet.SendTo(m.Server, noteMessage{}, p), m.Server.ChangeLevel("next")))
		})
		m.respawnOnReady()
		ann := m.connect(archenet.ClientConfig{Name: "ann"})
		register(ann)
		m.requireEnd(ann, "ann", archenet.ErrLeft)
		require.Equal(t, archenet.Closed, ann.State(), hook)
	}
}

func TestResettingAWorldUnderAConnectionEndsItWithAnError(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, bob := m.join("ann"), m.join("bob")
	ann.World.Reset()
	m.Play(time.Second)
	require.ErrorIs(t, ann.Err(), archenet.ErrWorldReset)
	require.ErrorIs(t, m.leaveErrors["ann"], archenet.ErrLeft)

	require.NoError(t, archenet.Broadcast(m.Server, pointMessage{At: m.Body(bob.Client)}))
	m.World.Reset()
	require.ErrorIs(t, m.Step(), archenet.ErrWorldReset)
	require.ErrorIs(t, bob.Err(), archenet.ErrShutdown)
}
