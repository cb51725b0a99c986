package integration_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

func TestClientsCarryOnAfterAHandOverWithTheSameHandlesAndNoHookIsCalled(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	ann, bob := m.join("ann", "ann@example"), m.await(m.connect(archenet.ClientConfig{Name: "bob", NoResume: true}))
	ann.Script, bob.Script = runner.Wander(1), runner.Wander(2)
	m.play(2 * time.Second)
	id, calls, appeared := m.idOf(m.body(bob.Player())), len(m.hookCalls), ann.appeared
	handle, drawn := ann.Entity(id), *archenet.Get[sprite](ann.World, ann.Entity(id))

	file := m.handOver()
	m.play(3 * time.Second)
	m.restart(newYardGame(), file)
	restartedAt := m.Elapsed()
	m.await(ann)
	assert.Less(t, m.Elapsed()-restartedAt, 500*time.Millisecond)

	m.requireRuns(ann.Player(), ann.SetInput)
	m.requireRuns(bob.Player(), bob.SetInput)
	assert.Equal(t, handle, ann.Entity(id))
	assert.Equal(t, drawn, *archenet.Get[sprite](ann.World, handle))
	assert.Equal(t, appeared, ann.appeared)
	assert.Equal(t, []archenet.State{archenet.Loading, archenet.Playing, archenet.Reconnecting, archenet.Playing}, ann.states)
	assert.Empty(t, m.callsSince(calls))
	assert.Zero(t, ann.wentBack)
	assert.Zero(t, m.Server.Stats().BadPackets+ann.Stats().BadPackets)
	_, isOfOtherType := archenet.ProfileOf[struct{ Admin bool }](m.Server, m.player(ann.Player()))
	assert.False(t, isOfOtherType)
	rank, _ := archenet.ProfileOf[yardRank](m.Server, m.player(ann.Player()))
	assert.Equal(t, yardRank{len("ann@example")}, rank)
}

func TestWhatIsDrawnOfARunnerNeverStepsBackAcrossAHandOver(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	ann, bob := m.join("ann", ""), m.join("bob", "")
	bob.SetInput(runner.Input{X: 1})
	m.play(2 * time.Second)
	id := m.idOf(m.body(bob.Player()))
	drawnBy := func(c *yardClient) float32 {
		return archenet.Get[archenet.View[runner.Position]](c.World, c.Entity(id)).Value.X
	}
	last, worstBack, worstLeap := [2]float32{drawnBy(ann), drawnBy(bob)}, float32(0), float32(0)
	watch := func(d time.Duration) {
		for range d / m.game.TickLength() {
			require.NoError(t, m.Step())
			for i, c := range []*yardClient{ann, bob} {
				worstBack, worstLeap, last[i] = max(worstBack, last[i]-drawnBy(c)), max(worstLeap, drawnBy(c)-last[i]), drawnBy(c)
			}
		}
	}
	file, before := m.handOver(), last[0]
	watch(2 * time.Second)
	m.restart(m.game, file)
	watch(3 * time.Second)

	// What was predicted or extrapolated past the save is eased away, by less in a frame than a runner covers in two.
	const step = float32(runner.Speed) / 60
	assert.Less(t, worstBack, 2*step)
	assert.Less(t, worstLeap, 3*step)
	assert.Greater(t, last[0]-before, float32(2*runner.Speed))
}

func TestEveryMessageAndActionArrivesOnceAndInOrderAcrossHandOvers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		link := rapid.SampledFrom([]transport.Link{nettest.LAN, nettest.Good, nettest.Poor, nettest.Awful}).Draw(t, "link")
		m := newYard(t, newYardGame(), nettest.Config{Link: link, Seed: rapid.Uint64().Draw(t, "seed"), Server: archenet.ServerConfig{MixedBuilds: true}})
		clients := []*yardClient{m.join("ann", ""), m.join("bob", "")}
		require.NoError(t, m.RunUntil(time.Minute, func() bool { return clients[0].SyncProgress()+clients[1].SyncProgress() == 2 }))
		target := m.idOf(m.body(clients[0].Player()))
		var sent, told int32
		act := func(frames int, isUp bool) {
			for frame := range frames {
				if frame%4 == 0 {
					sent++
					for _, c := range clients {
						require.NoError(t, archenet.Send(c.Client.Client, yardNote{Number: sent}))
						mustSubmit(t, c, stackCrate{sent, c.Entity(target)})
						mustSubmit(t, c, askYard{sent})
					}
				}
				if isUp && frame%3 == 0 {
					told++
					require.NoError(t, archenet.Broadcast(m.Server, yardNote{told, m.body(clients[0].Player())}))
				}
				require.NoError(t, m.Step())
			}
		}
		for i, c := range clients {
			c.Script = runner.Wander(uint64(i))
		}
		for range rapid.IntRange(1, 3).Draw(t, "hand-overs") {
			act(rapid.IntRange(0, 60).Draw(t, "frames up"), true)
			// One client may miss the goodbye.
			clients[1].Shaper.SetOutage(rapid.Bool().Draw(t, "outage"))
			file := m.handOver()
			act(rapid.IntRange(0, 40).Draw(t, "frames down"), false)
			clients[1].Shaper.SetOutage(false)
			m.restart(rapid.SampledFrom([]func(...archenet.GameOption) *runnerGame{newYardGame, newPatchedYardGame}).Draw(t, "build")(), file)
		}
		act(30, true)
		require.NoError(t, m.RunUntil(time.Minute, func() bool {
			return !slices.ContainsFunc(clients, func(c *yardClient) bool {
				return c.Err() == nil && (len(c.replies) < int(sent) || len(c.notes) < int(told))
			})
		}))
		m.rest()

		for _, c := range clients {
			require.NoError(t, c.Err())
			require.Zero(t, c.wentBack)
			require.Equal(t, countTo(sent), m.notes[c.Player()])
			require.Equal(t, countTo(sent), m.asks[c.Player()])
			require.Equal(t, countTo(sent), c.replies)
			var heard, answered, stacked []int32
			for _, note := range c.notes {
				heard = append(heard, note.Number)
				require.Equal(t, c.Entity(target), note.About)
			}
			for _, answer := range c.answers {
				answered = append(answered, answer.Reply)
			}
			for _, crate := range valuesOf[yardCrate](m.World) {
				if crate.Maker == c.Player() {
					stacked = append(stacked, crate.Number)
					require.Equal(t, m.body(clients[0].Player()), crate.On)
				}
			}
			require.Equal(t, [][]int32{countTo(told), countTo(sent), countTo(sent)}, [][]int32{heard, answered, stacked})
			require.NotZero(t, *archenet.Get[runner.Position](m.World, m.body(c.Player())))
		}
	})
}

func countTo(n int32) (numbers []int32) {
	for i := range n {
		numbers = append(numbers, i+1)
	}
	return numbers
}

func TestWhatWentOrLeftSightWhileAClientWaitedIsTakenOutOfItsWorld(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Poor})
	ann := m.join("ann", "")
	for i := range 300 {
		e := m.World.NewEntity()
		archenet.Set(m.World, e, runner.Position{X: float32(i)})
		archenet.Set(m.World, e, archenet.Networked{})
	}
	m.rest()
	require.Len(t, valuesOf[runner.Position](ann.World), 301)

	m.restart(m.game, m.handOver())
	require.NoError(t, archenet.SeeWithin(m.Server, archenet.Sight[runner.Position]{
		Radius: 9.5, Hysteresis: 0.1, Locate: func(p *runner.Position) (x, y, z float32) { return p.X, p.Y, 0 },
	}))
	m.rest()
	assert.Len(t, valuesOf[runner.Position](ann.World), 11)
}

func TestAHandOverKeepsLocalPlayersTheSpeedAndThoseWhoAreAwayOrJoining(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	ann, away := m.join("ann", ""), m.join("away", "")
	cat, err := ann.AddLocalPlayer("cat", nil)
	require.NoError(t, err)
	away.Shaper.SetOutage(true)
	require.NoError(t, m.Server.SetSpeed(1.5))
	m.play(17 * time.Second)
	dog, err := ann.AddLocalPlayer("dog", nil)
	require.NoError(t, err)
	late, calls := m.connect(archenet.ClientConfig{Name: "late"}), len(m.hookCalls)
	m.play(80 * time.Millisecond)

	m.restart(m.game, m.handOver())
	away.Shaper.SetOutage(false)
	m.await(late)
	m.await(away)
	tick := m.Server.Tick()
	m.play(2 * time.Second)
	assert.InDelta(t, 180, m.Server.Tick()-tick, 2)
	assert.InDelta(t, m.Server.Tick()+8, ann.Tick(), 8)
	assert.ElementsMatch(t, []string{"join dog", "ready dog", "join late", "ready late", "back away"}, m.hookCalls[calls:])
	require.NoError(t, m.Server.SetSpeed(1))
	m.requireRuns(cat.Player(), cat.SetInput)
	m.requireRuns(dog.Player(), dog.SetInput)
}

func TestAHandOverThatCannotSaveDoesNotHappen(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	ann, full := m.join("ann", ""), errors.New("no space left on device")
	require.ErrorIs(t, m.Server.HandOver(func(*archenet.Save) error { return full }), full)
	m.requireRuns(ann.Player(), ann.SetInput)
	assert.Equal(t, []archenet.State{archenet.Loading, archenet.Playing}, ann.states)
}

func TestAClientGivesUpOnAHandOverThatNobodyFinishesAndTheNextServerOnAClient(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Server: archenet.ServerConfig{ResumeWindow: 5 * time.Second}})
	ann := m.join("ann", "")
	file, calls := m.handOver(), len(m.hookCalls)
	m.play(17 * time.Second)
	require.NoError(t, ann.Err())
	m.play(2 * time.Second)
	require.ErrorIs(t, ann.Err(), archenet.ErrResumeExpired)

	m.restart(m.game, file)
	m.play(14 * time.Second)
	assert.Equal(t, "away ann", m.callsSince(calls))
	m.play(2 * time.Second)
	assert.Equal(t, "away ann, leave ann", m.callsSince(calls))
	assert.Empty(t, valuesOf[runner.Position](m.World))
}

func TestAClientThatTheNextBuildCannotPlayWithIsToldWhy(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{})
	ann := m.join("ann", "ann")
	m.restart(newPatchedYardGame(), m.handOver())
	m.play(time.Second)
	require.ErrorIs(t, ann.Err(), archenet.ErrMismatch)
	assert.ErrorIs(t, ann.Err(), archenet.ErrServerRestarted)
	assert.ErrorContains(t, ann.Err(), "yardBanner")

	updated := m.join("ann", "ann")
	assert.Equal(t, ann.Player(), updated.Player())
}

func TestAfterACrashTheMatchGoesBackToItsLastSave(t *testing.T) {
	for name, link := range map[string]transport.Link{"good": nettest.Good, "awful": nettest.Awful} {
		t.Run(name, func(t *testing.T) {
			m := newYard(t, newYardGame(), nettest.Config{Link: link})
			ann := m.join("ann", "")
			cat, err := ann.AddLocalPlayer("cat", nil)
			require.NoError(t, err)
			mustSubmit(t, ann, stackCrate{Number: 1})
			m.rest()
			file, savedTick, ids := m.save(), m.Server.Tick(), [2]archenet.PlayerID{ann.Player(), cat.Player()}

			bob := m.join("bob", "")
			ann.Script = runner.Wander(1)
			mustSubmit(t, ann, stackCrate{Number: 2})
			require.NoError(t, archenet.Send(ann.Client.Client, yardNote{Number: 1}))
			require.NoError(t, archenet.Broadcast(m.Server, yardNote{Number: 1}))
			m.play(5 * time.Second)
			lostPlayer, lostEntity := bob.Player(), m.idOf(m.body(bob.Player()))
			m.Stop()
			pending := mustSubmit(t, ann, stackCrate{Number: 3})
			m.play(time.Second)
			m.restart(m.game, file)
			require.Equal(t, savedTick, m.Server.Tick())
			require.NoError(t, m.RunUntil(time.Minute, func() bool { return ann.wentBack+bob.wentBack == 2 }))

			require.Len(t, ann.answers, 3)
			assert.Equal(t, []any{pending, archenet.Unknown}, []any{ann.answers[2].ID, ann.answers[2].Status})
			next := mustSubmit(t, ann, stackCrate{Number: 4})
			require.NoError(t, archenet.Send(ann.Client.Client, yardNote{Number: 2}))
			require.NoError(t, archenet.Broadcast(m.Server, yardNote{Number: 2}))
			m.requireRuns(ann.Player(), ann.SetInput)
			m.requireRuns(cat.Player(), cat.SetInput)
			m.requireRuns(bob.Player(), bob.SetInput)
			assert.Equal(t, ids, [2]archenet.PlayerID{ann.Player(), cat.Player()})
			assert.Greater(t, bob.Player(), lostPlayer)
			assert.Greater(t, m.idOf(m.body(bob.Player())), lostEntity+1)
			assert.Equal(t, []yardCrate{{Number: 1, Maker: ids[0]}, {Number: 4, Maker: ids[0]}}, valuesOf[yardCrate](ann.World))
			assert.Equal(t, []any{pending + 1, next, archenet.Accepted}, []any{next, ann.answers[3].ID, ann.answers[3].Status})
			assert.Equal(t, []int32{1, 2}, m.notes[ann.Player()])
			assert.Equal(t, []yardNote{{Number: 1}, {Number: 2}}, ann.notes)
			assert.InDelta(t, m.Server.Tick(), ann.ViewTick(), 60)

			jumps := archenet.Get[runner.Tally](m.World, m.body(ann.Player())).Jumps
			ann.SetInput(runner.Input{Jump: true})
			m.rest()
			assert.Equal(t, jumps+1, archenet.Get[runner.Tally](m.World, m.body(ann.Player())).Jumps)
		})
	}
}

func TestAHandOverIsGoodForOneRestore(t *testing.T) {
	// A file is marked by the server that restores it. Bytes cannot be, and there each client's last welcome tells.
	path := t.TempDir() + "/match"
	for name, open := range map[string]func(file []byte) *archenet.Save{
		"bytes": func(file []byte) *archenet.Save { return mustReadSave(t, file) },
		"file": func([]byte) *archenet.Save {
			saved, err := archenet.OpenSave(path)
			require.NoError(t, err)
			return saved
		},
	} {
		m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
		ann := m.join("ann", "")
		file := m.handOver()
		require.NoError(t, mustReadSave(t, file).WriteFile(path))
		var firstIDs []archenet.NetID
		for restores := range 3 {
			require.NoError(t, m.Restart(m.game, open(file)))
			m.addHooks()
			m.play(5 * time.Second)
			mustSubmit(t, ann, stackCrate{Number: 1})
			require.NoError(t, archenet.Send(ann.Client.Client, yardNote{Number: int32(restores) + 1}))
			m.requireRuns(ann.Player(), ann.SetInput)
			require.Equal(t, restores, ann.wentBack, name)
			require.Len(t, valuesOf[yardCrate](ann.World), 1)
			all := valuesOf[archenet.Networked](m.World)
			firstIDs = append(firstIDs, all[len(all)-1].ID)
		}
		assert.Equal(t, countTo(3), m.notes[ann.Player()])
		if name == "file" {
			assert.Len(t, slices.Compact(firstIDs), 3)
		}
	}
}

func TestAHostTakesItsPlaceInARestoredMatch(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{})
	host := func() archenet.PlayerID {
		world := ecs.NewWorld()
		c, err := m.Server.Host(&world, archenet.ClientConfig{Name: "host"})
		require.NoError(t, err)
		require.NoError(t, m.RunUntil(time.Second, func() bool { return c.Update(m.Now()) != nil || c.State() == archenet.Playing }))
		return c.Player()
	}
	id := host()
	m.restart(m.game, m.handOver())
	assert.Equal(t, id, host())
	assert.NotEqual(t, id, host())
}

func TestAFileFromAHandOverThatFailedIsAnOrdinarySave(t *testing.T) {
	m, path := newYard(t, newYardGame(), nettest.Config{}), t.TempDir()+"/match"
	ann := m.join("ann", "")
	require.Error(t, m.Server.HandOver(func(s *archenet.Save) error { return errors.Join(s.WriteFile(path), errors.New("the upload failed")) }))
	bob := m.join("bob", "")
	lost := bob.Player()
	require.NoError(t, archenet.Broadcast(m.Server, yardNote{}))
	m.play(time.Second)
	saved, err := archenet.OpenSave(path)
	require.NoError(t, errors.Join(err, m.Restart(m.game, saved)))
	m.addHooks()
	m.requireRuns(ann.Player(), ann.SetInput)
	assert.Equal(t, 2, ann.wentBack+bob.wentBack)
	assert.Greater(t, bob.Player(), lost)
}

func TestAClientThatIsLoadingGetsItsAnswersAfterAHandOver(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	ann := m.connect(archenet.ClientConfig{})
	ann.OnLevel(func(string) bool { return len(ann.replies) > 0 })
	m.play(time.Second)
	mustSubmit(t, ann, askYard{1})
	m.restart(m.game, m.handOver())
	m.await(ann)
	m.requireRuns(ann.Player(), ann.SetInput)
}

func TestAClientThatTookAPlaceByTokenAfterTheSaveHasItAfterACrash(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{Link: nettest.Good})
	first := m.join("ann", "")
	file := m.save()
	first.Stalled = true
	second := m.await(m.connect(archenet.ClientConfig{ResumeToken: first.ResumeToken()}))
	mustSubmit(t, second, stackCrate{Number: 1})
	m.play(time.Second)
	m.restart(m.game, file)
	m.play(5 * time.Second)
	mustSubmit(t, second, stackCrate{Number: 2})
	m.requireRuns(first.Player(), second.SetInput)
	assert.Equal(t, []yardCrate{{Number: 2, Maker: first.Player()}}, valuesOf[yardCrate](m.World))
	assert.NotEqual(t, first.Player(), m.await(m.connect(archenet.ClientConfig{ResumeToken: first.ResumeToken()})).Player())
}

func TestAServerThatCrashesAtEveryStartDoesNotUseItsSaveUp(t *testing.T) {
	m := newYard(t, newYardGame(), nettest.Config{})
	file, _, err := save.Read(bytes.NewReader(m.save()))
	require.NoError(t, err)
	file.Restores = 1_000_000
	m.restart(m.game, file.Bytes())
	ann := m.join("ann", "")
	m.requireRuns(ann.Player(), ann.SetInput)
}
