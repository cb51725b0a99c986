package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// The yard is a game of runners who stack crates, for the tests of saves, hand-overs and takeovers.
type (
	yardCrate struct {
		Number int32
		Maker  archenet.PlayerID
		On     ecs.Entity
	}
	yardLedger struct {
		Stacked int32
		Tiles   []uint16 `net:"maxlen=100000"`
	}
	// yardLuck is the server's alone.
	yardLuck struct{ Drawn uint64 }

	stackCrate struct {
		Number int32
		On     ecs.Entity
	}
	askYard  struct{ Number int32 }
	yardNote struct {
		Number int32
		About  ecs.Entity
	}
	// yardRank is a player's profile.
	yardRank struct{ Stars int }
	// sprite is a client's own component.
	sprite struct{ Number int }
)

func newYardGame(options ...archenet.GameOption) *runnerGame {
	g := runner.NewGame(options...)
	archenet.Reconcile[yardCrate](g)
	archenet.ReplicateResource[yardLedger](g)
	archenet.Recorded[yardLuck](g)
	archenet.Action[stackCrate, int32](g)
	archenet.ServerAction[askYard, int32](g)
	archenet.Message[yardNote](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for request := range archenet.Actions[stackCrate, int32](commands) {
				crate := yardCrate{request.Action.Number, request.Player, request.Action.On}
				commands.Spawn(ecs.Entity{}, func(e ecs.Entity) { archenet.Set(w, e, crate) })
				request.Reply(crate.Number)
			}
		})
	})
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for range archenet.Answers[stackCrate, int32](commands) {
				ecs.GetResource[yardLedger](w).Stacked++
			}
			lucky := ecs.All(ecs.ComponentID[yardLuck](w))
			for query := w.Query(&lucky); query.Next(); {
				random := commands.Random(query.Entity())
				(*yardLuck)(query.Get(ecs.ComponentID[yardLuck](w))).Drawn += random.Uint64()
			}
		})
	})
	return g
}

// yard is a match that keeps what its servers were told, over any number of restarts.
type yard struct {
	*nettest.Match[runner.Input]
	t    require.TestingT
	game *runnerGame
	// hookCalls has each hook that a server called, as "join ann".
	hookCalls []string
	// notes and asks have the numbers that came from each player.
	notes, asks map[archenet.PlayerID][]int32
}

type yardClient struct {
	*nettest.Client[runner.Input]
	notes   []yardNote
	answers []archenet.Answer[stackCrate, int32]
	replies []int32
	states  []archenet.State
	// appeared counts the entities that have, and wentBack the times that the match did.
	appeared, wentBack int
}

// signInByToken gives each applicant the account that their token names, and as many stars as it has letters.
func signInByToken(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
	return archenet.Admission{Account: string(who.Token), Profile: archenet.NewProfile(yardRank{len(who.Token)})}, nil
}

func newYard(t require.TestingT, game *runnerGame, config nettest.Config) *yard {
	config.Server.SignIn, config.Server.MaxLocalPlayers = signInByToken, 3
	match, err := nettest.New(game, config)
	require.NoError(t, err)
	m := &yard{Match: match, t: t, game: game, notes: map[archenet.PlayerID][]int32{}, asks: map[archenet.PlayerID][]int32{}}
	if config.Server.Load == nil && config.Server.Restore == nil {
		ecs.GetResource[yardLedger](m.World).Tiles = make([]uint16, 5000)
	}
	m.addHooks()
	return m
}

func (m *yard) addHooks() {
	s, w := m.Server, m.World
	record := func(what string) func(archenet.Player) {
		return func(p archenet.Player) { m.hookCalls = append(m.hookCalls, what+" "+p.Name) }
	}
	s.OnJoin(func(p archenet.Player) {
		record("join")(p)
		if !p.Spectator && len(s.Owned(p)) == 0 {
			body := runner.Spawn(w)
			archenet.Set(w, body, yardLuck{})
			s.Own(p, body)
		}
	})
	s.OnReady(record("ready"))
	s.OnAway(record("away"))
	s.OnBack(record("back"))
	s.OnTakeOver(record("takeover"))
	s.OnLeave(func(p archenet.Player, _ error) { record("leave")(p) })
	archenet.OnPlayerMessage(s, func(p archenet.Player, note yardNote) { m.notes[p.ID] = append(m.notes[p.ID], note.Number) })
	archenet.OnAction(s, func(r archenet.Request[askYard, int32]) {
		m.asks[r.Player] = append(m.asks[r.Player], r.Action.Number)
		r.Reply(r.Action.Number)
	})
}

// connect adds a client, which connects as time passes.
func (m *yard) connect(config archenet.ClientConfig) *yardClient {
	return m.connectWith(m.game, config)
}

func (m *yard) connectWith(game *runnerGame, config archenet.ClientConfig) *yardClient {
	joined, err := m.JoinWith(game, config)
	require.NoError(m.t, err)
	c := &yardClient{Client: joined}
	c.OnAppear(func(e ecs.Entity) {
		c.appeared++
		archenet.Set(c.World, e, sprite{c.appeared})
	})
	c.OnState(func(state archenet.State) { c.states = append(c.states, state) })
	c.OnWentBack(func() { c.wentBack++ })
	archenet.OnMessage(joined.Client, func(note yardNote) { c.notes = append(c.notes, note) })
	archenet.OnAnswer(joined.Client, func(a archenet.Answer[stackCrate, int32]) { c.answers = append(c.answers, a) })
	archenet.OnAnswer(joined.Client, func(a archenet.Answer[askYard, int32]) { c.replies = append(c.replies, a.Reply) })
	return c
}

// join adds a client with a name and an account, which may be empty, and waits until it plays.
func (m *yard) join(name, account string) *yardClient {
	return m.await(m.connect(archenet.ClientConfig{Name: name, Token: []byte(account)}))
}

func (m *yard) await(c *yardClient) *yardClient {
	require.NoError(m.t, m.RunUntil(time.Minute, func() bool { return c.State() == archenet.Playing || c.Err() != nil }))
	require.NoError(m.t, c.Err())
	return c
}

func (m *yard) play(d time.Duration) { require.NoError(m.t, m.Run(d)) }

// rest releases every input, forgets the clients that have ended, and requires the match to converge.
func (m *yard) rest() {
	var playing []*nettest.Client[runner.Input]
	for _, c := range m.Clients {
		if c.Err() == nil && !c.Stalled {
			c.Script, playing = nil, append(playing, c)
			c.SetInput(runner.Input{})
		}
	}
	m.Clients = playing
	m.play(4 * time.Second)
	require.NoError(m.t, m.Converge(20*time.Second))
}

func (m *yard) player(id archenet.PlayerID) archenet.Player {
	for _, p := range m.Server.Players() {
		if p.ID == id {
			return p
		}
	}
	require.Fail(m.t, fmt.Sprint("no player has the ID ", id))
	return archenet.Player{}
}

func (m *yard) body(id archenet.PlayerID) ecs.Entity { return m.Server.Owned(m.player(id))[0] }

func (m *yard) idOf(e ecs.Entity) archenet.NetID {
	return archenet.Get[archenet.Networked](m.World, e).ID
}

// requireRuns has a player run for a second, and requires that the server moved them by that much.
func (m *yard) requireRuns(id archenet.PlayerID, setInput func(runner.Input)) {
	m.rest()
	before := archenet.Get[runner.Position](m.World, m.body(id)).X
	setInput(runner.Input{X: 1})
	m.play(time.Second)
	setInput(runner.Input{})
	m.rest()
	require.InDelta(m.t, runner.Speed, archenet.Get[runner.Position](m.World, m.body(id)).X-before, 1)
}

// save returns the bytes of a save.
func (m *yard) save() []byte {
	saved, err := m.Server.Save()
	require.NoError(m.t, err)
	var file bytes.Buffer
	_, err = saved.WriteTo(&file)
	require.NoError(m.t, err)
	return file.Bytes()
}

// handOver stops the server, and returns the bytes of its last save.
func (m *yard) handOver() []byte {
	var file bytes.Buffer
	require.NoError(m.t, m.Server.HandOver(func(saved *archenet.Save) error {
		_, err := saved.WriteTo(&file)
		return err
	}))
	m.Stop()
	return file.Bytes()
}

func (m *yard) restart(game *runnerGame, file []byte) {
	require.NoError(m.t, m.Restart(game, mustReadSave(m.t, file)))
	m.game = game
	m.addHooks()
}

func mustReadSave(t require.TestingT, file []byte) *archenet.Save {
	saved, err := archenet.ReadSave(bytes.NewReader(file))
	require.NoError(t, err)
	return saved
}

// callsSince returns the hooks that have been called after so many, as one line.
func (m *yard) callsSince(n int) string { return strings.Join(m.hookCalls[n:], ", ") }

func valuesOf[T any](w *ecs.World) (all []T) {
	var ordered archenet.Ordered
	for _, e := range ordered.Entities(w, ecs.All(ecs.ComponentID[T](w), ecs.ComponentID[archenet.Networked](w))) {
		all = append(all, *archenet.Get[T](w, e))
	}
	return all
}

func mustSubmit[A any](t require.TestingT, by archenet.Actor, action A) archenet.ActionID {
	id, err := archenet.Submit(by, action)
	require.NoError(t, err)
	return id
}
