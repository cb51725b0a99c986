package integration_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// addLocal has one more player join on a client's connection.
func addLocal(t *testing.T, m *runner.Match, c *nettest.Client[runner.Input], name string) *archenet.LocalPlayer[runner.Input] {
	local, err := c.AddLocalPlayer(name, []byte(name))
	require.NoError(t, err)
	require.NoError(t, m.RunUntil(10*time.Second, func() bool { return local.Player() != 0 || local.Err() != nil }))
	return local
}

func TestLocalPlayersEachHaveTheirOwnInputPressesAndEntities(t *testing.T) {
	for name, link := range allLinks {
		g := runner.NewGame(archenet.Audit(), archenet.Explain())
		m := runner.Start(t, g, nettest.Config{Link: link, Seed: 8, Server: archenet.ServerConfig{MaxLocalPlayers: 3}}, 2)
		couch := m.Clients[0]
		bob, cat := addLocal(t, m, couch, "bob"), addLocal(t, m, couch, "cat")
		m.Play(2 * time.Second)
		m.Server.Judge(couch.Client)
		before, jumps := couch.Stats(), map[archenet.PlayerID]int32{}
		setInputs := map[archenet.PlayerID]func(runner.Input){couch.Player(): couch.SetInput, bob.Player(): bob.SetInput, cat.Player(): cat.SetInput}
		scripts := map[archenet.PlayerID]func(time.Duration) runner.Input{}
		for player := range setInputs {
			scripts[player] = runner.Wander(uint64(player))
		}
		for range 600 {
			for player, setInput := range setInputs {
				input := scripts[player](m.Elapsed())
				if input.Jump {
					jumps[player]++
				}
				setInput(input)
			}
			require.NoError(t, m.Step())
		}
		bob.SetInput(runner.Input{})
		cat.SetInput(runner.Input{})
		m.Rest()

		places := map[runner.Position]bool{}
		for player, pressed := range jumps {
			body := m.Bodies[player]
			assert.Equal(t, pressed, archenet.Get[runner.Tally](m.World, body).Jumps, name)
			assert.NotNil(t, archenet.Get[archenet.Mine](couch.World, m.Copy(couch, body)))
			places[*archenet.Get[runner.Position](m.World, body)] = true
		}
		assert.Len(t, places, 3, "each went their own way")
		assert.Empty(t, m.Report().Findings)
		assert.NotContains(t, couch.Summary().String(), "unknown", name)
		if link.Loss == 0 {
			assert.Equal(t, before.Mispredictions, couch.Stats().Mispredictions, name)
			assert.Zero(t, m.Server.Verdict().Glitched)
		}

		bob.SetInput(runner.Input{X: 1})
		m.Play(100 * time.Millisecond)
		logOf := func(player archenet.PlayerID) runner.Input {
			return archenet.Get[archenet.Log[runner.Input]](couch.World, m.Copy(couch, m.Bodies[player])).Held()
		}
		assert.Equal(t, []runner.Input{{X: 1}, {}}, []runner.Input{logOf(bob.Player()), logOf(cat.Player())})
	}
}

func TestTheServerLimitsLocalPlayersAndCanRefuseEach(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{}, 1)
	err := addLocal(t, m, m.Clients[0], "bob").Err()
	assert.ErrorIs(t, err, archenet.ErrFull)
	assert.ErrorContains(t, err, "MaxLocalPlayers allows 1")

	var asked []archenet.Applicant
	m = runner.Start(t, runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{MaxLocalPlayers: 3, MaxPlayers: 5, Admit: func(_ context.Context, who archenet.Applicant) error {
		asked = append(asked, who)
		if string(who.Token) == "mal" {
			return errors.New("banned")
		}
		return nil
	}}}, 2)
	first, second := m.Clients[0], m.Clients[1]
	assert.EqualError(t, addLocal(t, m, first, "mal").Err(), "the server refused the player: banned")
	assert.Equal(t, first.Player(), asked[2].LocalTo)
	require.NoError(t, errors.Join(addLocal(t, m, first, "b\x1bb").Err(), addLocal(t, m, first, "cat").Err()))
	assert.Equal(t, "b\ufffdb", m.Server.Players()[2].Name)
	assert.ErrorContains(t, addLocal(t, m, first, "dan").Err(), "MaxLocalPlayers allows 3")
	require.NoError(t, addLocal(t, m, second, "eve").Err())
	assert.ErrorContains(t, addLocal(t, m, second, "fay").Err(), "it holds 5 players")
	require.NoError(t, errors.Join(first.Err(), second.Err()))

	_, err = nettest.New(runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{MaxLocalPlayers: 9}})
	assert.ErrorContains(t, err, "MaxLocalPlayers is 9: keep it to 8")
}

func TestLocalPlayersLeaveAloneAndShareTheFateOfTheirConnection(t *testing.T) {
	g := runner.NewGame()
	archenet.Message[noteMessage](g)
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{MaxLocalPlayers: 4}}, 1)
	couch, news := m.Clients[0], []string{}
	m.Server.OnAway(func(p archenet.Player) { news = append(news, fmt.Sprint(p.ID, " away")) })
	m.Server.OnBack(func(p archenet.Player) { news = append(news, fmt.Sprint(p.ID, " back")) })
	m.Server.OnLeave(func(p archenet.Player, why error) { news = append(news, fmt.Sprint(p.ID, ": ", why)) })
	bob, cat, dan := addLocal(t, m, couch, "bob"), addLocal(t, m, couch, "cat"), addLocal(t, m, couch, "dan")

	notes := 0
	archenet.OnMessage(couch.Client, func(noteMessage) { notes++ })
	require.NoError(t, errors.Join(archenet.Broadcast(m.Server, noteMessage{}), archenet.SendTo(m.Server, noteMessage{}, m.Server.Players()[2])))
	m.Server.Kick(m.Server.Players()[2], "rude")
	m.Play(time.Second)
	bob.Leave()
	m.Play(time.Second)
	assert.Equal(t, 2, notes)
	assert.ErrorIs(t, bob.Err(), archenet.ErrLeft)
	assert.ErrorIs(t, cat.Err(), archenet.ErrKicked)
	assert.False(t, m.World.Alive(m.Bodies[bob.Player()]))

	couch.Shaper.SetOutage(true)
	m.Play(20 * time.Second)
	couch.Shaper.SetOutage(false)
	dan.SetInput(runner.Input{X: 1})
	m.Play(8 * time.Second)
	assert.Positive(t, archenet.Get[runner.Position](m.World, m.Bodies[dan.Player()]).X)
	couch.Close()
	m.Play(time.Second)
	assert.ErrorIs(t, dan.Err(), archenet.ErrLeft)
	assert.Equal(t, []string{
		"3: the player was kicked: rude", "2: the player left", "1 away", "4 away", "1 back", "4 back", "4: the player left", "1: the player left",
	}, news)
}

func TestAConnectionSeesWhatAnyOfItsPlayersSees(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Server: archenet.ServerConfig{MaxLocalPlayers: 2}}, 1)
	couch := m.Clients[0]
	bob := addLocal(t, m.Match, couch, "bob")
	archenet.Set(m.World, m.Bodies[bob.Player()], runner.Position{X: 500})
	require.NoError(t, archenet.SeeWithin(m.Server, archenet.Sight[runner.Position]{Radius: 50, Locate: func(p *runner.Position) (x, y, z float32) { return p.X, p.Y, 0 }}))
	var trees []ecs.Entity
	for _, x := range []float32{10, 20, 250, 510, 520} {
		trees = append(trees, m.plant(x))
		archenet.Set(m.World, trees[len(trees)-1], runner.Position{X: x})
	}
	seen := func() (places []float32) {
		m.Play(time.Second)
		for _, e := range drawnTrees(couch.World) {
			places = append(places, archenet.Get[Spot](couch.World, e).X)
		}
		return places
	}
	assert.Equal(t, []float32{10, 20, 510, 520}, seen())

	// What is hidden from the only player who is near it stays hidden.
	m.Server.SeeIf(func(player archenet.PlayerID, e ecs.Entity) bool {
		return player == couch.Player() && e != trees[0] || player == bob.Player() && e != trees[4]
	})
	assert.Equal(t, []float32{20, 510}, seen())
	m.Server.Focus(m.Server.Players()[1], trees[2])
	assert.Equal(t, []float32{20, 250}, seen())
	bob.Leave()
	assert.Equal(t, []float32{20}, seen())
}

func TestAnActionIsItsLocalPlayers(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{MaxLocalPlayers: 2}}, 1)
	couch := m.Clients[0]
	bob := addLocal(t, m.Match, couch, "bob")
	var players []archenet.PlayerID
	archenet.OnAnswer(couch.Client, func(a archenet.Answer[Pave, Why]) { players = append(players, a.Player) })
	submit(t, bob, Pave{0})
	submit(t, couch, Pave{1})
	m.eachFrame(time.Second, func() { require.Equal(t, []uint8{2, 1}, ecs.GetResource[Pavement](couch.World).Tiles[:2]) })
	assert.Equal(t, []archenet.PlayerID{2, 1}, players)
}

func TestAPayloadFindsItsPulseInsideNestedAndRepeatedStructs(t *testing.T) {
	type Hand struct {
		Fire bool `net:"pulse"`
		Aim  int8 `net:"with=Fire"`
	}
	type Input struct {
		Hands [2]Hand
		Tail  struct{ Tip Hand }
	}
	g := archenet.NewGame[Input]()
	archenet.Reconcile[Tree](g)
	var pressed []Input
	g.RunOnServer(func() archenet.System {
		inputs := generic.NewFilter1[Input]()
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := inputs.Query(w); query.Next(); {
				if *query.Get() != (Input{}) {
					pressed = append(pressed, *query.Get())
				}
			}
		})
	})
	m, err := nettest.New(g, nettest.Config{})
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, m.World.NewEntity()) })
	c, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, errors.Join(m.Start(), m.Run(time.Second)))

	input := Input{Hands: [2]Hand{{Aim: 1}, {Fire: true, Aim: 2}}}
	input.Tail.Tip = Hand{Fire: true, Aim: 3}
	c.SetInput(input)
	require.NoError(t, m.Run(time.Second))
	input.Hands[0].Aim = 0
	assert.Equal(t, []Input{input}, pressed)
}
