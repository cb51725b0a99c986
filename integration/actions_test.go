package integration_test

import (
	"bytes"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

func TestADragShowsWholeOnTheNextFrameAndStays(t *testing.T) {
	for name, link := range allLinks {
		m := startTown(t, newTown(), nettest.Config{Link: link, Seed: 4}, 2)
		ann, bob := m.Clients[0], m.Clients[1]
		before := ann.Stats()
		for tile := range int32(200) {
			submit(t, ann, Pave{7 * tile})
		}
		m.eachFrame(5*time.Second, func() {
			require.Equal(t, 200, countPaved(ann.World), name)
			require.EqualValues(t, townStock-200, stones(ann.World), name)
		})
		require.Len(t, m.answers[ann], 200, name)
		for i, answer := range m.answers[ann] {
			require.Equal(t, townAnswer{id: archenet.ActionID(i + 1), status: archenet.Accepted}, answer)
		}
		assert.Equal(t, []int{200, 200}, []int{countPaved(m.World), countPaved(bob.World)})
		if link.Loss == 0 {
			assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions, name)
			assert.Equal(t, before.ResimulatedTicks, ann.Stats().ResimulatedTicks, name)
		}
	}
}

func TestOfTwoPlayersOnOneTileOneWinsAndTheOtherHearsWhy(t *testing.T) {
	m := startTown(t, newTown(archenet.Explain(), archenet.Audit()), nettest.Config{Link: nettest.Good}, 2)
	for _, c := range m.Clients {
		archenet.OnAnswer(c.Client, func(archenet.Answer[Pave, Why]) {
			assert.Equal(t, ecs.GetResource[Pavement](m.World).Tiles[5], ecs.GetResource[Pavement](c.World).Tiles[5])
			assert.EqualValues(t, townStock-1, stones(c.World))
		})
		submit(t, c, Pave{5})
	}
	require.NoError(t, m.Step())
	for _, c := range m.Clients {
		assert.EqualValues(t, c.Player(), ecs.GetResource[Pavement](c.World).Tiles[5])
	}
	m.Play(time.Second)

	winner := int(ecs.GetResource[Pavement](m.World).Tiles[5]) - 1
	assert.Equal(t, []townAnswer{{1, archenet.Accepted, 0}}, m.answers[m.Clients[winner]])
	assert.Equal(t, []townAnswer{{1, archenet.Refused, taken}}, m.answers[m.Clients[1-winner]])
	assert.Contains(t, m.Clients[1-winner].Summary().String(), "Pavement")
	assert.NotContains(t, m.Report().Summary.String(), "unknown")
	assert.Empty(t, m.Report().Findings)
	require.NoError(t, m.Difference())
}

func TestNoActionIsLostOrDoubledInAnOutage(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, 5 * time.Second, 25 * time.Second} {
		m := startTown(t, newTown(), nettest.Config{Link: nettest.Poor, Seed: 9}, 1)
		ann := m.Clients[0]
		appeared := 0
		ann.OnAppear(func(ecs.Entity) { appeared++ })
		for i := range int32(20) {
			ann.Shaper.SetOutage(i >= 3)
			submit(t, ann, Pave{i})
			submit(t, ann, Plant{float32(i)})
			m.Play(outage / 17)
		}
		ann.Shaper.SetOutage(false)
		m.Play(15 * time.Second)
		require.Len(t, m.answers[ann], 40)
		assert.Equal(t, []int{20, townStock - 20, 20}, []int{countPaved(m.World), int(stones(m.World)), len(drawnTrees(ann.World))})
		assert.Equal(t, 20, appeared, "each tree keeps its handle through an outage of %v", outage)
		require.NoError(t, m.Difference())
	}
}

func TestActionsOfDifferentFramesKeepTheirOrderWhenTheyComeTogether(t *testing.T) {
	g := newTown()
	var seen []archenet.ActionID
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for a := range archenet.Answers[Pave, Why](commands) {
				seen = append(seen, a.ID)
			}
			for a := range archenet.Answers[Plant, Why](commands) {
				seen = append(seen, a.ID)
			}
		})
	})
	m := startTown(t, g, nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	ann.Shaper.SetOutage(true)
	var submitted []archenet.ActionID
	for i := range int32(12) {
		if i%3 == 0 {
			submitted = append(submitted, submit(t, ann, Plant{}))
		} else {
			submitted = append(submitted, submit(t, ann, Pave{i}))
		}
		m.Play(50 * time.Millisecond)
	}
	ann.Shaper.SetOutage(false)
	m.Play(3 * time.Second)
	assert.Equal(t, submitted, seen)
}

func TestASpawnAnEventAndRandomNumbersFollowTheirAction(t *testing.T) {
	for name, link := range allLinks {
		m := startTown(t, newTown(), nettest.Config{Link: link, Seed: 6}, 2)
		ann, bob := m.Clients[0], m.Clients[1]
		heard := map[*nettest.Client[runner.Input]][]archenet.EventStatus{}
		for _, c := range m.Clients {
			archenet.OnEvent(c.Client, func(_ Planted, h archenet.Heard) { heard[c] = append(heard[c], h.Status) })
		}
		m.Server.Judge(ann.Client)
		before := ann.Stats()
		submit(t, ann, Plant{X: 3})
		require.NoError(t, m.RunUntil(40*time.Millisecond, func() bool { return len(drawnTrees(ann.World)) > 0 }))
		tree := drawnTrees(ann.World)[0]
		height := archenet.Get[Tree](ann.World, tree).Height
		m.eachFrame(3*time.Second, func() {
			require.Equal(t, []ecs.Entity{tree}, drawnTrees(ann.World), name)
			require.Equal(t, height, archenet.Get[Tree](ann.World, tree).Height, name)
		})
		assert.Equal(t, height, archenet.Get[Tree](bob.World, drawnTrees(bob.World)[0]).Height)
		assert.Equal(t, []archenet.EventStatus{archenet.Predicted, archenet.Confirmed}, heard[ann], name)
		assert.Equal(t, []archenet.EventStatus{archenet.Received}, heard[bob], name)
		assert.Nil(t, archenet.Get[archenet.History](ann.World, tree), "its maker watches it")
		assert.Nil(t, archenet.Get[archenet.Owner](ann.World, tree))
		if link.Loss == 0 {
			assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions, name)
			assert.Zero(t, m.Server.Verdict().Glitched, "%v", m.Server.Verdict())
		}

		ann.Close()
		m.Play(20 * time.Second)
		assert.Len(t, drawnTrees(bob.World), 1, "it outlives its maker")
	}
}

func TestAnActionMayNameASpawnThatTheServerHasYetToMake(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: transport.Link{Latency: 150 * time.Millisecond}}, 1)
	ann := m.Clients[0]
	submit(t, ann, Plant{})
	require.NoError(t, m.Step())
	tree := drawnTrees(ann.World)[0]
	height := archenet.Get[Tree](ann.World, tree).Height
	var pruned ecs.Entity
	archenet.OnAnswer(ann.Client, func(a archenet.Answer[Prune, Why]) { pruned = a.Action.Tree })
	m.Play(100 * time.Millisecond)
	submit(t, ann, Prune{tree})
	m.eachFrame(2*time.Second, func() { require.Equal(t, height-1, archenet.Get[Tree](ann.World, tree).Height) })
	assert.Equal(t, []townAnswer{{1, archenet.Accepted, 0}, {2, archenet.Accepted, 0}}, m.answers[ann])
	assert.Equal(t, tree, pruned)
}

func TestAnActionGetsZeroForAnEntityThatIsDeadOrHidden(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	dead, hidden, seen := m.plant(1), m.plant(2), m.plant(3)
	m.Play(time.Second)
	ann.Shaper.SetOutage(true)
	for _, tree := range []ecs.Entity{dead, hidden, seen} {
		submit(t, ann, Prune{m.Copy(ann, tree)})
	}
	m.World.RemoveEntity(dead)
	m.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != hidden })
	m.Play(200 * time.Millisecond)
	ann.Shaper.SetOutage(false)
	m.Play(2 * time.Second)
	assert.Equal(t, []townAnswer{{1, archenet.Refused, noTree}, {2, archenet.Refused, noTree}, {3, archenet.Accepted, 0}}, m.answers[ann])
	assert.EqualValues(t, 10, archenet.Get[Tree](m.World, hidden).Height)
	require.NoError(t, m.Difference())
}

func TestAnAnswerNeverComesBeforeTheStateThatItChanged(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Awful, Seed: 1, Server: archenet.ServerConfig{Budget: 6000}}, 1)
	ann, random := m.Clients[0], rand.New(rand.NewPCG(1, 1))
	var planted []int
	var paved []uint8
	archenet.OnAction(m.Server, func(archenet.Request[Ask, string]) {
		for range 100 {
			m.plant(random.Float32())
		}
		tiles := ecs.GetResource[Pavement](m.World).Tiles
		for i := range 1000 {
			tiles[i] = uint8(random.Uint32())
		}
		paved = slices.Clone(tiles)
	})
	archenet.OnAnswer(ann.Client, func(a archenet.Answer[Ask, string]) {
		assert.Equal(t, "no forest", a.Reply)
		assert.Equal(t, paved, ecs.GetResource[Pavement](ann.World).Tiles)
		query := generic.NewFilter1[Tree]().Query(ann.World)
		planted = append(planted, query.Count())
		query.Close()
	})
	for asked := range 4 {
		submit(t, ann, Ask{"forest"})
		require.NoError(t, m.RunUntil(time.Minute, func() bool { return len(planted) > asked }))
	}
	assert.Equal(t, []int{100, 200, 300, 400}, planted)
}

func TestInAPauseOnlyActionsForTheServerGoOn(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	archenet.OnAction(m.Server, func(r archenet.Request[Ask, string]) {
		m.plant(1)
		if r.Action.Question == "go on" {
			require.NoError(t, m.Server.SetSpeed(1))
		}
	})
	require.NoError(t, m.Server.SetSpeed(0))
	submit(t, ann, Pave{1})
	submit(t, ann, Ask{"tree"})
	m.Play(5 * time.Second)
	assert.Equal(t, []townAnswer{{id: 2, status: archenet.Accepted}}, m.answers[ann])
	assert.Equal(t, []int{0, 0, 1}, []int{countPaved(m.World), countPaved(ann.World), len(drawnTrees(ann.World))})

	submit(t, ann, Ask{"go on"})
	m.Play(time.Second)
	assert.Len(t, m.answers[ann], 3)
	assert.Equal(t, []int{1, 1}, []int{countPaved(m.World), countPaved(ann.World)})
}

func TestEveryActionIsAnsweredWhateverBecomesOfIt(t *testing.T) {
	type Wave struct{}
	g := newTown()
	archenet.Action[Wave, Why](g)
	var log bytes.Buffer
	m := startTown(t, g, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))}}, 1)
	ann := m.Clients[0]
	hearAnswers[Wave](m, ann)
	submit(t, ann, Wave{})
	m.Play(time.Second)
	assert.Contains(t, log.String(), "no system answered Wave")

	submit(t, ann, Pave{1})
	submit(t, ann, Ask{})
	require.NoError(t, m.Server.ChangeLevel("next"))
	m.Play(time.Second)
	assert.Zero(t, countPaved(m.World), "an action does not reach the next level")
	submit(t, ann, Pave{1})
	m.Play(time.Second)
	submit(t, ann, Pave{2})
	ann.Close()
	assert.Equal(t, []townAnswer{
		{1, archenet.Ignored, 0}, {2, archenet.Ignored, 0}, {3, archenet.Accepted, 0}, {4, archenet.Accepted, 0}, {5, archenet.Unknown, 0},
	}, m.answers[ann])
	_, err := archenet.Submit(ann, Pave{3})
	assert.ErrorIs(t, err, archenet.ErrLeft)
}

func TestAnActionSubmittedBeforeAdmissionWaitsForIt(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{Link: nettest.Poor}, 0)
	require.NoError(t, m.Server.ChangeLevel("second"))
	ann, err := m.Join()
	require.NoError(t, err)
	m.listen(ann)
	submit(t, ann, Ask{})
	submit(t, ann, Pave{1})
	m.Play(3 * time.Second)
	assert.Equal(t, []townAnswer{{1, archenet.Accepted, 0}, {2, archenet.Accepted, 0}}, m.answers[ann])
}

func TestSubmitRefusesWhatIsOverALimit(t *testing.T) {
	type Essay struct {
		Text string `net:"maxlen=9000"`
	}
	g := newTown()
	archenet.ServerAction[Essay, struct{}](g)
	perTick := map[int64]int{}
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			for range archenet.Answers[Pave, Why](ecs.GetResource[archenet.Commands](w)) {
				perTick[ecs.GetResource[archenet.Tick](w).Number]++
			}
		})
	})
	m := startTown(t, g, nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]

	_, err := archenet.Submit(ann, Essay{strings.Repeat("a", archenet.MaxActionBytes)})
	assert.ErrorIs(t, err, transport.ErrLimit)
	assert.ErrorContains(t, err, "this Essay takes")
	_, err = archenet.Submit(ann, Pile{})
	assert.ErrorContains(t, err, "call archenet.Action[integration_test.Pile, Reason](game)")

	for range archenet.MaxActionBacklog {
		submit(t, ann, Pave{})
	}
	_, err = archenet.Submit(ann, Pave{})
	assert.ErrorIs(t, err, transport.ErrBacklog)

	// A client that submits all that it may is never dropped.
	submitted := archenet.MaxActionBacklog
	m.eachFrame(6*time.Second, func() {
		for err = nil; err == nil; submitted++ {
			_, err = archenet.Submit(ann, Pave{})
		}
		submitted--
	})
	assert.ErrorIs(t, err, transport.ErrLimit)
	m.Play(5 * time.Second)
	require.NoError(t, ann.Err())
	assert.InDelta(t, archenet.MaxActionBacklog+6*archenet.MaxActionRate, submitted, 100)
	assert.Len(t, m.answers[ann], submitted)
	assert.Equal(t, 1024, slices.Max(slices.Collect(maps.Values(perTick))))
}

func TestASpectatorMayOnlyAskTheServer(t *testing.T) {
	m := startTown(t, newTown(), nettest.Config{}, 0)
	watcher, err := m.Join(archenet.ClientConfig{Spectator: true})
	require.NoError(t, err)
	m.listen(watcher)
	_, err = archenet.Submit(watcher, Pave{})
	assert.ErrorContains(t, err, "a spectator cannot submit Pave")
	submit(t, watcher, Ask{})
	m.Play(time.Second)
	assert.Equal(t, []townAnswer{{1, archenet.Accepted, 0}}, m.answers[watcher])
}

func TestAMisusedActionNamesItsTypeAndTheFix(t *testing.T) {
	type Loose struct{ Target *int }
	for problem, mark := range map[string]func(*runnerGame){
		"Loose.Target is a pointer": func(g *runnerGame) { archenet.Action[Pave, Loose](g) },
		"takes only Named and Tags": func(g *runnerGame) { archenet.Action[Pave, Why](g, archenet.Unreliable()) },
		"Tree has Parent":           func(g *runnerGame) { archenet.Reconcile[Tree](g, archenet.Parent()) },
	} {
		g := runner.NewGame()
		mark(g)
		assert.ErrorContains(t, g.Err(), problem)
	}
	m := startTown(t, newTown(), nettest.Config{}, 1)
	assert.PanicsWithValue(t, "archenet: integration_test.Pave is not marked as an action with the reply string: call archenet.Action[integration_test.Pave, string](game)",
		func() { archenet.OnAnswer(m.Clients[0].Client, func(archenet.Answer[Pave, string]) {}) })
	assert.Panics(t, func() { archenet.OnAction(m.Server, func(archenet.Request[Pave, Why]) {}) })

	other := runner.NewGame()
	archenet.Action[Pave, string](other)
	stranger, err := m.JoinWith(other)
	require.NoError(t, err)
	m.Play(time.Second)
	assert.ErrorIs(t, stranger.Err(), archenet.ErrMismatch)
}

func TestALateActionIsExplained(t *testing.T) {
	m := startTown(t, newTown(archenet.Explain()), nettest.Config{Link: nettest.Good}, 1)
	ann := m.Clients[0]
	var causes []archenet.Cause
	ann.OnMisprediction(func(miss archenet.Misprediction) { causes = append(causes, miss.Cause) })
	ann.Shaper.SetOutage(true)
	submit(t, ann, Pave{1})
	m.Play(300 * time.Millisecond)
	ann.Shaper.SetOutage(false)
	m.Play(2 * time.Second)
	assert.Equal(t, []archenet.Cause{archenet.CauseLateAction}, slices.Compact(causes))
}

func TestASteadyTickOfAGameOfActionsAllocatesNothing(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector allocates")
	}
	m := startTown(t, newTown(), nettest.Config{Server: archenet.ServerConfig{MaxLocalPlayers: 2}}, 1)
	ann := m.Clients[0]
	bob, err := ann.AddLocalPlayer("bob", nil)
	require.NoError(t, err)
	trunk, crown := m.plant(1), m.plant(2)
	archenet.Relate[Crown](m.World, crown, trunk)
	submit(t, ann, Pave{1})
	require.NoError(t, m.Server.SetSpeed(2))
	ann.SetInput(runner.Input{X: 1})
	bob.SetInput(runner.Input{Y: 1})
	m.Play(20 * time.Second)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		for range 30 {
			_ = m.Step()
		}
	}))
	assert.Greater(t, archenet.Get[runner.Position](m.World, m.Bodies[bob.Player()]).Y, float32(400))
}

func TestTheAuditAsksOnlyAboutWhatAClientsOwnActionsRead(t *testing.T) {
	type (
		Hand   struct{ Cards int32 }
		Secret struct{ Bonus int32 }
		Play   struct{ From ecs.Entity }
	)
	for _, readsSecret := range []bool{false, true} {
		g := newTown(archenet.Audit())
		archenet.Reconcile[Hand](g, archenet.OwnerOnly())
		archenet.Action[Play, Why](g)
		g.Simulate(func() archenet.System {
			return archenet.SystemFunc(func(w *ecs.World) {
				for request := range archenet.Actions[Play, Why](ecs.GetResource[archenet.Commands](w)) {
					if hand := archenet.Get[Hand](w, request.Action.From); hand != nil {
						ecs.GetResource[Pile](w).Stones += hand.Cards
					}
					if secret := archenet.Get[Secret](w, request.Action.From); secret != nil && readsSecret {
						ecs.GetResource[Pile](w).Stones += secret.Bonus
					}
					request.Accept()
				}
			})
		})
		m := startTown(t, g, nettest.Config{Server: archenet.ServerConfig{MaxLocalPlayers: 2}}, 2)
		bob := addLocal(t, m.Match, m.Clients[0], "bob")
		for player, body := range m.Bodies {
			archenet.Set(m.World, body, Hand{int32(player)})
			archenet.Set(m.World, body, Secret{1})
		}
		m.Play(time.Second)
		for range 4 {
			submit(t, bob, Play{m.Copy(m.Clients[0], m.Bodies[bob.Player()])})
			for _, c := range m.Clients {
				submit(t, c, Play{m.Copy(c, m.Body(c))})
			}
			m.Play(1100 * time.Millisecond)
		}
		var types []string
		for _, f := range m.Report().Findings {
			types = append(types, f.Type)
		}
		assert.Equal(t, map[bool][]string{true: {"Secret"}}[readsSecret], types)
		assert.GreaterOrEqual(t, stones(m.World), int32(townStock+4*6))
	}
}
