package integration_test

import (
	"bytes"
	"fmt"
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
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

func systemOf(update func(w *ecs.World)) func() archenet.System {
	return func() archenet.System { return archenet.SystemFunc(update) }
}

// traceStages notes "(name" before each of the stages and ")" after it. In a rollback, the name has a star.
func traceStages(place func(archenet.Placement, func() archenet.System), stages ...archenet.Stage) *strings.Builder {
	var trace strings.Builder
	for _, stage := range stages {
		place(archenet.Before(stage), systemOf(func(w *ecs.World) {
			fmt.Fprintf(&trace, "(%s", stage)
			if ecs.GetResource[archenet.Tick](w).Resimulating {
				trace.WriteString("*")
			}
		}))
		place(archenet.After(stage), systemOf(func(*ecs.World) { trace.WriteString(")") }))
	}
	return &trace
}

func TestSystemsRunRoundEveryStageAndAgainInARollback(t *testing.T) {
	g := runner.NewGame()
	onServer := traceStages(g.RunOnServerAt, archenet.StageReceive, archenet.StageTicks, archenet.StageApplyInput,
		archenet.StageSimulate, archenet.StageCapture, archenet.StageSend)
	onClient := traceStages(g.RunOnClientAt, archenet.StageReceive, archenet.StageReconcile, archenet.StageTicks, archenet.StageSampleInput,
		archenet.StageSimulate, archenet.StageRecordHistory, archenet.StageSend, archenet.StageUpdateViews)
	m := runner.Start(t, g, nettest.Config{Link: transport.Link{Latency: 50 * time.Millisecond}}, 1)
	c := m.Clients[0]
	before := c.Stats()

	archenet.Get[runner.Position](m.World, m.Body(c)).X = 5
	for c.Stats().Mispredictions == before.Mispredictions {
		onServer.Reset()
		onClient.Reset()
		require.NoError(t, m.Step())
	}

	assert.Equal(t, "(receive)(ticks(apply input)(simulate)(capture)(send))", onServer.String())
	rollback := strings.Repeat("(simulate*)(record history*)", int(c.Stats().ResimulatedTicks-before.ResimulatedTicks))
	require.NotEmpty(t, rollback)
	assert.Equal(t, "(receive)(reconcile"+rollback+")(ticks(sample input)(simulate)(record history))(send)(update views)", onClient.String())
}

// loggingSystem writes down each call of its methods.
type loggingSystem struct {
	name string
	log  *[]string
}

func (s loggingSystem) Initialize(*ecs.World) { *s.log = append(*s.log, "initialize "+s.name) }
func (s loggingSystem) Update(*ecs.World)     { *s.log = append(*s.log, "update "+s.name) }
func (s loggingSystem) Finalize(*ecs.World)   { *s.log = append(*s.log, "finalize "+s.name) }

func TestSystemsAtOnePlaceStartRunAndEndInTheOrderThatTheyWereAdded(t *testing.T) {
	g := runner.NewGame(archenet.Explain())
	var log []string
	for _, name := range []string{"a", "b"} {
		g.RunOnServerAt(archenet.Before(archenet.StageApplyInput), func() archenet.System { return loggingSystem{name, &log} })
	}
	m, err := nettest.New(g, nettest.Config{})
	require.NoError(t, err)
	require.NoError(t, m.Step())
	require.NoError(t, m.Server.Close())
	assert.Equal(t, []string{"initialize a", "initialize b", "update a", "update b", "finalize a", "finalize b"}, log)
}

func TestASystemAtAStageThatItsSideLacksIsRefusedByName(t *testing.T) {
	idle := systemOf(func(*ecs.World) {})
	for told, place := range map[string]func(*archenet.Game[runner.Input]){
		`a server has no stage "reconcile"`: func(g *archenet.Game[runner.Input]) { g.RunOnServerAt(archenet.After(archenet.StageReconcile), idle) },
		`a client has no stage "capture"`:   func(g *archenet.Game[runner.Input]) { g.RunOnClientAt(archenet.Before(archenet.StageCapture), idle) },
		`a client has no stage "physics"`:   func(g *archenet.Game[runner.Input]) { g.RunOnClientAt(archenet.Before("physics"), idle) },
		`at the stage "send" returned nil`: func(g *archenet.Game[runner.Input]) {
			g.RunOnServerAt(archenet.Before(archenet.StageSend), func() archenet.System { return nil })
		},
	} {
		g := runner.NewGame()
		place(g)
		_, err := nettest.New(g, nettest.Config{})
		assert.ErrorContains(t, err, told)
	}
}

func TestStagesThatASchedulerRunsWronglyStopTheirSideByName(t *testing.T) {
	for told, order := range map[string][]int{
		"":                                       {0, 1, 2, 3, 4},
		`"ticks" ran when "reconcile" was due`:   {0, 2, 1, 3, 4},
		`"update views" ran when "send" was due`: {0, 1, 2, 4},
		`"receive" ran when "update views" was due`: {0, 1, 2, 3},
		`"reconcile" ran when "receive" was due`:    {1, 2, 3, 4},
		`"ticks" ran when "send" was due`:           {0, 1, 2, 2, 3, 4},
	} {
		m := runner.Start(t, runner.NewGame(), nettest.Config{Link: nettest.Good}, 1)
		c := m.Clients[0]
		stages := c.Stages(c.Now)
		systems := []archenet.System{stages.Receive, stages.Reconcile, stages.Ticks, stages.Send, stages.UpdateViews}
		c.Stalled = true
		c.SetInput(runner.Input{X: 1})
		for range 60 {
			require.NoError(t, m.Step())
			for _, i := range order {
				systems[i].Update(c.World)
			}
		}
		if told != "" {
			assert.ErrorContains(t, c.Err(), told)
			assert.Equal(t, archenet.Closed, c.State())
			continue
		}
		require.NoError(t, c.Err())
		assert.Zero(t, c.Stats().Mispredictions)
		assert.InDelta(t, runner.Speed, archenet.Get[runner.Position](m.World, m.Body(c)).X, 1.5)
	}

	m := runner.Start(t, runner.NewGame(), nettest.Config{}, 0)
	m.Server.Stages(m.Now).Ticks.Update(m.World)
	assert.ErrorContains(t, m.Server.Err(), `"ticks" ran when "receive" was due`)
}

func TestSystemsAtEveryPlaceOnAServerAreRecordedVerifiedAndExplained(t *testing.T) {
	stages := []archenet.Stage{archenet.StageReceive, archenet.StageTicks, archenet.StageApplyInput, archenet.StageSimulate, archenet.StageCapture, archenet.StageSend}
	for _, stage := range stages {
		for _, place := range []archenet.Placement{archenet.Before(stage), archenet.After(stage)} {
			g := runner.NewGame(archenet.Explain())
			g.RunOnServerAt(place, func() archenet.System { return &Wind{} })
			m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
			var recorded bytes.Buffer
			recording, err := m.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
			require.NoError(t, err)
			var causes []string
			m.Clients[0].OnMisprediction(func(miss archenet.Misprediction) { causes = append(causes, miss.System) })
			m.Play(time.Second)
			hash := m.Server.StateHash()
			require.NoError(t, recording.Close())

			// Between these two, a change can reach its predictor one snapshot before its cause does.
			if place != archenet.After(archenet.StageCapture) && place != archenet.Before(archenet.StageSend) {
				assert.Equal(t, []string{"Wind"}, slices.Compact(causes), "%v", place)
			}
			file, err := replay.Open(bytes.NewReader(recorded.Bytes()))
			require.NoError(t, err)
			world := ecs.NewWorld()
			verified, err := archenet.Verify(file, g, &world)
			require.NoError(t, err, "%v", place)
			assert.Equal(t, hash, verified.StateHash, "%v", place)
		}
	}
}

// Wind shoves every runner twice a second.
type Wind struct{}

func (*Wind) Initialize(*ecs.World) {}
func (*Wind) Finalize(*ecs.World)   {}

func (*Wind) Update(w *ecs.World) {
	for query := generic.NewFilter1[runner.Position]().Query(w); query.Next(); {
		if ecs.GetResource[archenet.Tick](w).Number%30 == 20 {
			query.Get().Y++
		}
	}
}

func TestASystemReadsHistoryInputsAndCorrectionsFromTheWorld(t *testing.T) {
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: transport.Link{Latency: 50 * time.Millisecond}}, 2)
	c, other := m.Clients[0], m.Clients[1]
	w, own := c.World, m.Copy(c, m.Body(c))
	_, corrected := archenet.LastCorrection[runner.Position](w, own)
	require.False(t, corrected)

	c.SetInput(runner.Input{X: 1, Jump: true})
	require.NoError(t, m.Step())
	pressedAt, log := c.Tick(), *archenet.Get[archenet.Log[runner.Input]](w, own)
	assert.Equal(t, runner.Input{X: 1}, log.Held())
	m.Play(time.Second / 2)
	pressed, _ := log.At(pressedAt)
	assert.Equal(t, runner.Input{X: 1, Jump: true}, pressed)

	confirmed, tick, _ := archenet.ServerValue[runner.Position](w, own)
	predicted, _ := archenet.PredictedValue[runner.Position](w, own, tick)
	assert.InDelta(t, float64(tick-pressedAt+1)*runner.Speed/60, confirmed.X, 1e-4)
	assert.Equal(t, confirmed, predicted)
	_, watchedTick, known := archenet.ServerValue[runner.Position](w, m.Copy(c, m.Body(other)))
	assert.True(t, known)
	assert.Equal(t, tick, watchedTick)

	shovedAt := m.Server.Tick()
	archenet.Get[runner.Position](m.World, m.Body(c)).Y = 3
	m.Play(3 * time.Second)
	correction, corrected := archenet.LastCorrection[runner.Position](w, own)
	require.True(t, corrected)
	assert.InDelta(t, shovedAt+1, correction.Tick, 1)
	assert.Equal(t, runner.Position{X: correction.Before.X, Y: 3}, correction.After)
	assert.Zero(t, correction.Before.Y)

	_, _, known = archenet.ServerValue[runner.Position](m.World, m.Body(c))
	assert.False(t, known, "a server has no history")
}

func TestEntitiesMayComeAndGoBetweenCaptureAndSend(t *testing.T) {
	type Chime struct{}
	for _, fromHook := range []bool{false, true} {
		for _, withInterest := range []bool{false, true} {
			var churn func()
			g := runner.NewGame()
			archenet.Event[Chime](g)
			g.RunOnServer(systemOf(func(w *ecs.World) { archenet.Emit(ecs.GetResource[archenet.Commands](w), ecs.Entity{}, Chime{}) }))
			maybeChurn := func() {
				if churn != nil {
					churn()
				}
			}
			if !fromHook {
				g.RunOnServerAt(archenet.Before(archenet.StageSend), systemOf(func(*ecs.World) { maybeChurn() }))
			}
			m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 2)
			if fromHook {
				archenet.OnEmitted(m.Server, func(Chime, ecs.Entity) { maybeChurn() })
			}
			if withInterest {
				locate := func(p *runner.Position) (x, y, z float32) { return p.X, p.Y, 0 }
				require.NoError(t, archenet.SeeWithin(m.Server, archenet.Sight[runner.Position]{Radius: 50, Locate: locate}))
			}
			var gifts []ecs.Entity
			churn = func() {
				if m.Server.Tick()%3 > 0 {
					gifts = append(gifts, runner.Spawn(m.World))
					m.Server.Own(m.Server.Players()[0], gifts[len(gifts)-1])
				} else if len(gifts) > 5 {
					archenet.Remove(m.World, gifts[0])
					gifts = gifts[1:]
				}
			}
			m.Play(2 * time.Second)
			churn = nil
			m.Rest()
			assert.Greater(t, len(gifts), 30)
			assert.Zero(t, m.Clients[1].Stats().BadPackets)
		}
	}
}
