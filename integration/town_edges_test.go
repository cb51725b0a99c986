package integration_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

func countTrees(w *ecs.World) int {
	q := generic.NewFilter1[Tree]().Query(w)
	defer q.Close()
	return q.Count()
}

func TestSeeIfHidesAChildAloneFromItsRootsOwner(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	bug := m.plant(7)
	m.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != bug })
	m.Play(time.Second)
	require.Zero(t, countTrees(ann.World))
	archenet.Relate[Crown](m.World, bug, m.Body(ann))
	m.Play(time.Second)
	assert.Zero(t, countTrees(ann.World), "a hidden child was sent")
}

func TestAnEventAtAHiddenSourceIsNotSentToTheActor(t *testing.T) {
	g := newTown()
	var trap ecs.Entity
	type Walk struct{}
	archenet.Action[Walk, Why](g)
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for r := range archenet.Actions[Walk, Why](commands) {
				archenet.Emit(commands, trap, Planted{archenet.Get[Spot](w, trap).X})
				r.Accept()
			}
		})
	})
	m := startTown(t, g, nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	trap = m.plant(77)
	m.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != trap })
	var heard []Planted
	archenet.OnEvent(ann.Client, func(e Planted, _ archenet.Heard) { heard = append(heard, e) })
	m.Play(time.Second)
	submit(t, ann, Walk{})
	m.Play(time.Second)
	assert.Empty(t, heard)
}

func TestAServerActionIsAnsweredAtATinySpeed(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	require.NoError(t, m.Server.SetSpeed(0.0001))
	m.Play(2 * time.Second)
	submit(t, ann, Pave{1})
	submit(t, ann, Ask{"go on"})
	m.Play(time.Minute)
	assert.NotEmpty(t, m.answers[ann])
}

func TestTheViewTickNeverGoesBack(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	last := 0.0
	check := func() {
		require.GreaterOrEqual(t, ann.ViewTick(), last)
		last = ann.ViewTick()
	}
	require.NoError(t, m.Server.SetSpeed(8))
	m.eachFrame(time.Second, check)
	ann.Shaper.SetOutage(true)
	require.NoError(t, m.Server.SetSpeed(0))
	m.eachFrame(300*time.Millisecond, check)
	ann.Shaper.SetOutage(false)
	m.eachFrame(2*time.Second, check)
}

func TestNoChildGetsOver256Ancestors(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.LAN}, 1)
	ann := m.Clients[0]
	var trees []ecs.Entity
	for range 400 {
		trees = append(trees, m.plant(1))
	}
	m.Play(time.Second)
	for i := range len(trees) - 1 {
		submit(t, ann, Graft{m.Copy(ann, trees[i]), m.Copy(ann, trees[i+1])})
	}
	m.Play(time.Second)
	depth := 0
	for e := trees[0]; m.World.Alive(crownOf(m.World, e)); e = crownOf(m.World, e) {
		depth++
	}
	assert.Equal(t, 256, depth)
}

func TestALocalPlayerWhoGivesUpEndsTheirCallOfAdmit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := make(chan context.Context, 1)
		m := runner.Start(t, runner.NewGame(), nettest.Config{}, 0)
		require.NoError(t, m.Server.Close())
		var err error
		m.Server, err = archenet.NewServer(runner.NewGame(), m.World, archenet.ServerConfig{MaxLocalPlayers: 2, Admit: func(ctx context.Context, _ archenet.Applicant) error {
			asked <- ctx
			<-ctx.Done()
			return nil
		}})
		require.NoError(t, err)
		world := ecs.NewWorld()
		host, err := m.Server.Host(&world)
		require.NoError(t, err)
		play := func() {
			for range 30 {
				require.NoError(t, errors.Join(m.Step(), host.Update(m.Now())))
			}
		}
		play()
		local, err := host.AddLocalPlayer("bob", nil)
		require.NoError(t, err)
		play()
		ctx := <-asked
		local.Leave()
		play()
		assert.ErrorIs(t, ctx.Err(), context.Canceled)
	})
}

func TestTheAnswerToALevelChangeComesAfterItsState(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	archenet.OnAction(m.Server, func(archenet.Request[Ask, string]) {
		require.NoError(t, m.Server.ChangeLevel("two"))
		m.plant(1)
	})
	archenet.OnAnswer(ann.Client, func(archenet.Answer[Ask, string]) { assert.Equal(t, 1, countTrees(ann.World)) })
	submit(t, ann, Ask{"restart"})
	m.Play(2 * time.Second)
	require.Len(t, m.answers[ann], 1)
	require.NoError(t, m.Converge(time.Second))
}

func TestActionsThatAnOutageHeldUpAreNotUndoneWhileTheServerWorksThemOff(t *testing.T) {
	for name, link := range allLinks {
		m := startTown(t, newTown(), nettest.Config{Link: link, Seed: 1}, 1)
		ann, old, planted := m.Clients[0], m.plant(0), 0
		m.Play(2 * time.Second)
		check := func() {
			require.GreaterOrEqual(t, len(drawnTrees(ann.World)), planted, name)
			planted = len(drawnTrees(ann.World))
		}
		ann.Shaper.SetOutage(true)
		for tile := range int32(20) {
			submit(t, ann, Prune{m.Copy(ann, old)})
			m.eachFrame(40*time.Millisecond, check)
			submit(t, ann, Plant{float32(tile)})
			m.eachFrame(40*time.Millisecond, check)
		}
		ann.Shaper.SetOutage(false)
		m.eachFrame(8*time.Second, check)
		assert.Equal(t, 21, planted)
		assert.Len(t, m.answers[ann], 40)
		require.NoError(t, m.Converge(5*time.Second))
	}
}

func TestAPlayersOwnSpawnIsNoGhostAndMayBeTouchedAtOnce(t *testing.T) {
	for _, link := range []transport.Link{nettest.Good, {Latency: 150 * time.Millisecond}} {
		m := startTown(t, newTown(), nettest.Config{Link: link, Seed: 1, Judge: true}, 1)
		ann := m.Clients[0]
		before := ann.Stats().Mispredictions
		submit(t, ann, Plant{3})
		require.NoError(t, m.Step())
		submit(t, ann, Prune{drawnTrees(ann.World)[0]})
		m.Play(time.Second)
		submit(t, ann, Plant{5})
		m.Play(2 * time.Second)
		assert.Equal(t, archenet.Accepted, m.answers[ann][1].status)
		assert.Equal(t, before, ann.Stats().Mispredictions)
		assert.Zero(t, m.Report().Verdict.Glitched, m.Report().Verdict)
	}
}

func TestTheAuditFindsAnActionThatIsHandledWithoutItsTouchOrItsCommand(t *testing.T) {
	type Chop struct{ Tree ecs.Entity }
	for advice, chop := range map[string]func(w *ecs.World, commands *archenet.Commands, tree ecs.Entity){
		"Touch this one first": func(w *ecs.World, commands *archenet.Commands, tree ecs.Entity) {
			archenet.Get[Tree](w, tree).Height--
			commands.Touch(tree)
		},
		"Touch the entity first": func(_ *ecs.World, commands *archenet.Commands, tree ecs.Entity) { commands.Remove(tree) },
		"Commands.Remove":        func(w *ecs.World, _ *archenet.Commands, tree ecs.Entity) { archenet.Remove(w, tree) },
		"Commands.Spawn": func(w *ecs.World, _ *archenet.Commands, _ ecs.Entity) {
			archenet.Set(w, w.NewEntity(), archenet.Networked{})
		},
	} {
		g := newTown(archenet.Audit())
		archenet.Action[Chop, Why](g)
		g.Simulate(systemOf(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for request := range archenet.Actions[Chop, Why](commands) {
				if w.Alive(request.Action.Tree) {
					chop(w, commands, request.Action.Tree)
				}
				request.Accept()
			}
		}))
		m := startTown(t, g, nettest.Config{Link: nettest.Good}, 1)
		ann, tree := m.Clients[0], m.plant(1)
		m.Play(300 * time.Millisecond)
		require.Empty(t, ann.Findings())
		submit(t, ann, Chop{m.Copy(ann, tree)})
		m.Play(300 * time.Millisecond)
		assert.Contains(t, fmt.Sprint(ann.Findings()), advice)
	}
}

// limitedConn refuses what a small Limits.MaxMessage would.
type limitedConn struct {
	transport.Conn
	transport.Dialer
}

func (c *limitedConn) Dial() transport.Conn {
	c.Conn = c.Dialer.Dial()
	return c
}

func (c *limitedConn) Send(lane transport.Lane, packet []byte) error {
	if len(packet) > 8192 {
		return transport.ErrLimit
	}
	return c.Conn.Send(lane, packet)
}

func TestManyActionsFitASmallLimitOnMessages(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{}, 0)
	world := ecs.NewWorld()
	ann, err := archenet.NewClient(&limitedConn{Dialer: m.Network.Dialer(nil)}, newTown(), &world, archenet.ClientConfig{})
	require.NoError(t, err)
	answers := 0
	archenet.OnAnswer(ann, func(archenet.Answer[Ask, string]) { answers++ })
	for range 250 {
		submit(t, ann, Ask{strings.Repeat("x", 40)})
	}
	m.eachFrame(2*time.Second, func() { require.NoError(t, ann.Update(m.Now())) })
	assert.Equal(t, 250, answers)
}

func TestAWriteDeepInAWatchedEntitysSlicesIsUndone(t *testing.T) {
	type Shelf struct {
		Label string  `net:"maxlen=8"`
		Jars  []int16 `net:"maxlen=8"`
	}
	type Pantry struct {
		Shelves []Shelf `net:"maxlen=8"`
	}
	g := runner.NewGame()
	archenet.Replicate[Pantry](g)
	m := runner.Start(t, g, nettest.Config{}, 1)
	ann, e := m.Clients[0], m.World.NewEntity()
	archenet.Set(m.World, e, Pantry{[]Shelf{{"jam", []int16{1, 2}}, {"salt", []int16{3}}}})
	archenet.Set(m.World, e, archenet.Networked{})
	for _, write := range []func(*Pantry){
		func(p *Pantry) { p.Shelves[1].Jars[0]++ },
		func(p *Pantry) { p.Shelves[0].Label = "ham" },
		func(p *Pantry) { p.Shelves = p.Shelves[:1] },
	} {
		m.Play(2 * time.Second)
		write(archenet.Get[Pantry](ann.World, m.Copy(ann, e)))
		require.Error(t, m.Difference())
		require.NoError(t, m.Step())
		require.NoError(t, m.Difference())
	}
}
