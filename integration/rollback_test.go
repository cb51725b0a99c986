package integration_test

import (
	"math"
	"testing"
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

// sixTicksAhead is a link on which a client is six ticks ahead of each snapshot.
var sixTicksAhead = nettest.Config{Link: transport.Link{Latency: 40 * time.Millisecond}}

// tickRun is one run of the shared systems, as it left a runner.
type tickRun struct {
	tick         int64
	resimulating bool
	input        runner.Input
	position     runner.Position
	tally        runner.Tally
}

// tickRunLog has every run of the shared systems, by world. It is for matches of one player.
type tickRunLog map[*ecs.World][]tickRun

func logTickRuns(g *archenet.Game[runner.Input]) tickRunLog {
	diary := tickRunLog{}
	forEachSimulated(g, func(w *ecs.World, e ecs.Entity, input *runner.Input) {
		tick := ecs.GetResource[archenet.Tick](w)
		diary[w] = append(diary[w], tickRun{tick.Number, tick.Resimulating, *input, *archenet.Get[runner.Position](w, e), *archenet.Get[runner.Tally](w, e)})
	})
	return diary
}

// runs returns a world's first simulations or its resimulations, by tick.
func (d tickRunLog) runs(w *ecs.World, resimulating bool) map[int64]tickRun {
	byTick := map[int64]tickRun{}
	for _, run := range d[w] {
		if run.resimulating == resimulating {
			byTick[run.tick] = run
		}
	}
	return byTick
}

// forEachSimulated adds a shared system that visits each simulated T, with the world unlocked.
func forEachSimulated[T, I any](g *archenet.Game[I], visit func(w *ecs.World, e ecs.Entity, value *T)) {
	g.Simulate(func() archenet.System {
		var ordered archenet.Ordered
		filter := generic.NewFilter1[T]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for _, e := range ordered.Entities(w, filter.Filter(w)) {
				visit(w, e, archenet.Get[T](w, e))
			}
		})
	})
}

// beforeSnapshotTick steps until the server's next tick is one that it sends, and returns that tick.
func beforeSnapshotTick(t *testing.T, m *runner.Match) int64 {
	require.NoError(t, m.RunUntil(time.Second, func() bool { return m.Server.Tick()%2 == 1 }))
	return m.Server.Tick() + 1
}

// shoveRunner moves a client's runner on the server alone.
func shoveRunner(m *runner.Match, c *nettest.Client[runner.Input]) {
	archenet.Get[runner.Position](m.World, m.Body(c)).Y += 5
}

// predictionSince returns what a client has counted since before.
func predictionSince(c *nettest.Client[runner.Input], before archenet.ClientStats) archenet.PredictionStats {
	now := c.Stats()
	return archenet.PredictionStats{
		PredictedTicks: now.PredictedTicks - before.PredictedTicks, ResimulatedTicks: now.ResimulatedTicks - before.ResimulatedTicks,
		Snapshots: now.Snapshots - before.Snapshots, Confirmed: now.Confirmed - before.Confirmed,
		Mispredictions: now.Mispredictions - before.Mispredictions, LostHistory: now.LostHistory - before.LostHistory,
		Handovers: now.Handovers - before.Handovers,
	}
}

func TestAgreeingSnapshotRunsNoSystem(t *testing.T) {
	g := runner.NewGame()
	diary := logTickRuns(g)
	m := runner.Start(t, g, sixTicksAhead, 1)
	c := m.Clients[0]
	before := c.Stats()
	clear(diary)

	c.SetInput(runner.Input{X: 1})
	m.Play(2 * time.Second)

	assert.Equal(t, archenet.PredictionStats{PredictedTicks: 120, Snapshots: 60, Confirmed: 60}, predictionSince(c, before))
	assert.Len(t, diary[c.World], 120)
	assert.InDelta(t, 2*runner.Speed, archenet.Get[runner.Position](c.World, m.Copy(c, m.Body(c))).X, 0.001)
}

func TestShoveResimulatesOnlyTheTicksSinceIt(t *testing.T) {
	for name, options := range inputModes {
		t.Run(name, func(t *testing.T) {
			g := runner.NewGame(options...)
			diary := logTickRuns(g)
			m := runner.Start(t, g, sixTicksAhead, 1)
			c := m.Clients[0]
			own := m.Copy(c, m.Body(c))
			frame := 0
			c.Script = func(time.Duration) runner.Input {
				frame++
				return runner.Input{X: float32(frame%8) / 8, Jump: frame%4 == 0}
			}
			m.Play(time.Second)
			moved := map[int64]float64{}
			c.OnReconcile(func(tick int64) {
				if distance := archenet.Moved[runner.Position](c.Client, own); distance != 0 {
					moved[tick] = distance
				}
			})
			shoved := beforeSnapshotTick(t, m)
			before := c.Stats()

			shoveRunner(m, c)
			m.Play(time.Second)

			assert.Equal(t, archenet.PredictionStats{PredictedTicks: 60, ResimulatedTicks: 6, Snapshots: 30, Confirmed: 29, Mispredictions: 1}, predictionSince(c, before))
			assert.Equal(t, map[int64]float64{shoved: 5}, moved)
			first, again, server := diary.runs(c.World, false), diary.runs(c.World, true), diary.runs(m.World, false)
			for tick := shoved + 1; tick <= shoved+6; tick++ {
				assert.Equal(t, first[tick].input, again[tick].input)
				assert.Equal(t, server[tick].position, again[tick].position)
				assert.Equal(t, server[tick].tally, again[tick].tally)
			}
			predicted, held := archenet.PredictedAt[runner.Position](c.Client, own, m.Server.Tick())
			assert.True(t, held)
			assert.Equal(t, *archenet.Get[runner.Position](m.World, m.Body(c)), predicted)
		})
	}
}

func TestRollbackRestoresStaminaThatRanOut(t *testing.T) {
	// sprintsLost shoves a sprinter just before their stamina ends, and counts the sprints missing from the resimulation.
	sprintsLost := func(g *archenet.Game[runner.Input]) (lost int32, mispredictions int64) {
		diary := logTickRuns(g)
		m := runner.Start(t, g, sixTicksAhead, 1)
		c := m.Clients[0]
		archenet.Set(c.World, m.Copy(c, m.Body(c)), runner.Stamina{Value: runner.MaxStamina})
		before := c.Stats()
		c.SetInput(runner.Input{X: 1, Sprint: true})
		require.NoError(t, m.RunUntil(3*time.Second, func() bool { return archenet.Get[runner.Stamina](m.World, m.Body(c)).Value < 0.55 }))
		shoved := beforeSnapshotTick(t, m)
		shoveRunner(m, c)
		require.NoError(t, m.RunUntil(time.Second, func() bool { return predictionSince(c, before).Mispredictions > 0 }))
		first, again := diary.runs(c.World, false), diary.runs(c.World, true)
		sprints := first[shoved+6].tally.SprintTicks - first[shoved].tally.SprintTicks
		require.True(t, sprints >= 3 && sprints < 6, "stamina must run out within the rollback, but %d ticks sprinted", sprints)
		m.Play(time.Second)
		return first[shoved+6].tally.SprintTicks - again[shoved+6].tally.SprintTicks, predictionSince(c, before).Mispredictions
	}

	lost, mispredictions := sprintsLost(runner.NewGame())
	assert.Zero(t, lost)
	assert.EqualValues(t, 1, mispredictions)

	forgetful := archenet.NewGame[runner.Input]()
	archenet.Reconcile[runner.Position](forgetful)
	archenet.Reconcile[runner.Tally](forgetful)
	forgetful.Simulate(func() archenet.System { return &runner.Move{} })
	lost, mispredictions = sprintsLost(forgetful)
	assert.Positive(t, lost)
	assert.Greater(t, mispredictions, int64(1))
}

func TestSprintHeldPastEmptyIsTheSameOnBothSides(t *testing.T) {
	g := runner.NewGame()
	diary := logTickRuns(g)
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	c := m.Clients[0]
	before, from := c.Stats(), c.Tick()

	c.SetInput(runner.Input{X: 1, Sprint: true})
	m.Play(5 * time.Second)
	assert.Less(t, archenet.Get[runner.Stamina](m.World, m.Body(c)).Value, float32(0.2))
	c.SetInput(runner.Input{X: 1})
	m.Play(4 * time.Second)

	client, server := diary.runs(c.World, false), diary.runs(m.World, false)
	for tick := from; tick <= m.Server.Tick(); tick++ {
		require.Equal(t, server[tick], client[tick])
	}
	// Full stamina lasts 99 ticks. After that, there is enough to sprint on one tick in three.
	assert.InDelta(t, 99+(300-99)/3, server[m.Server.Tick()].tally.SprintTicks, 1)
	assert.EqualValues(t, runner.MaxStamina, archenet.Get[runner.Stamina](m.World, m.Body(c)).Value)
	assert.EqualValues(t, runner.MaxStamina, archenet.Get[runner.Stamina](c.World, m.Copy(c, m.Body(c))).Value)
	assert.Zero(t, predictionSince(c, before).Mispredictions)
}

func TestChangeThatOnlyTheClientMadeIsCorrected(t *testing.T) {
	type Coins struct{ Count int32 }
	type Shield struct{}
	for name, mistake := range map[string]func(w *ecs.World, e ecs.Entity){
		"a changed value":     func(w *ecs.World, e ecs.Entity) { archenet.Get[Coins](w, e).Count++ },
		"an added component":  func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Shield{}) },
		"a removed component": func(w *ecs.World, e ecs.Entity) { w.Remove(e, ecs.ComponentID[Coins](w)) },
	} {
		t.Run(name, func(t *testing.T) {
			g := runner.NewGame()
			archenet.Reconcile[Coins](g)
			archenet.Reconcile[Shield](g)
			m := runner.Start(t, g, sixTicksAhead, 1)
			c := m.Clients[0]
			archenet.Set(m.World, m.Body(c), Coins{7})
			m.Play(time.Second)
			own, before := m.Copy(c, m.Body(c)), c.Stats()

			mistake(c.World, own)
			m.Play(time.Second)

			assert.Equal(t, &Coins{7}, archenet.Get[Coins](c.World, own))
			assert.Nil(t, archenet.Get[Shield](c.World, own))
			assert.EqualValues(t, 1, predictionSince(c, before).Mispredictions)
		})
	}
}

func TestEachSystemStepsAnEntityOncePerTick(t *testing.T) {
	type Steps struct{ Count int64 }
	g := runner.NewGame()
	archenet.Reconcile[Steps](g, archenet.Interpolate())
	forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, steps *Steps) { steps.Count++ })
	m := runner.Start(t, g, sixTicksAhead, 2)
	c := m.Clients[0]
	flail := runner.Spawn(m.World)
	owner, _ := m.Server.OwnerOf(m.Body(c))
	m.Server.Own(owner, flail)
	bodies := []ecs.Entity{m.Body(c), flail}
	for _, e := range bodies {
		archenet.Set(m.World, e, Steps{m.Server.Tick()})
	}
	m.Play(time.Second)
	before := c.Stats()

	c.SetInput(runner.Input{X: 1})
	shoveRunner(m, c)
	m.Play(time.Second)

	assert.EqualValues(t, 1, predictionSince(c, before).Mispredictions)
	for _, e := range bodies {
		assert.Equal(t, c.Tick(), archenet.Get[Steps](c.World, m.Copy(c, e)).Count)
		assert.InDelta(t, runner.Speed, archenet.Get[runner.Position](c.World, m.Copy(c, e)).X, 0.001)
	}
}

func TestValuesThatAreNotNumbersCauseNoEndlessRollback(t *testing.T) {
	type Sensor struct {
		Raw    float64
		Scaled float32 `net:"min=-10,max=10,step=0.5"`
	}
	for name, test := range map[string]struct {
		value   float64
		watched float32
	}{"NaN": {math.NaN(), 0}, "infinity": {math.Inf(1), 10}, "minus infinity": {math.Inf(-1), -10}} {
		t.Run(name, func(t *testing.T) {
			g := runner.NewGame()
			archenet.Reconcile[Sensor](g, archenet.Interpolate(), archenet.Smooth())
			forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, s *Sensor) { s.Raw *= 2 })
			m := runner.Start(t, g, sixTicksAhead, 2)
			c, watcher := m.Clients[0], m.Clients[1]
			archenet.Set(m.World, m.Body(c), Sensor{})
			m.Play(time.Second)
			before := c.Stats()

			c.SetInput(runner.Input{X: 1})
			archenet.Set(m.World, m.Body(c), Sensor{test.value, float32(test.value)})
			m.Play(2 * time.Second)

			counts := predictionSince(c, before)
			assert.EqualValues(t, 1, counts.Mispredictions)
			assert.EqualValues(t, 59, counts.Confirmed)
			assert.Equal(t, test.watched, archenet.Get[Sensor](watcher.World, m.Copy(watcher, m.Body(c))).Scaled)
			clamped := m.Server.Stats().Clamped
			assert.Len(t, clamped, 1)
			assert.GreaterOrEqual(t, clamped["Sensor.Scaled"], int64(60))

			// The view keeps no trace of it.
			archenet.Set(m.World, m.Body(c), Sensor{Scaled: 1})
			m.Rest()
		})
	}
}

func TestToleranceDecidesWhatIsAMisprediction(t *testing.T) {
	type Gauge struct {
		Plain   float32
		Stepped float32 `net:"min=-10,max=10,step=0.1"`
		Loose   float32 `net:"tolerance=2"`
	}
	for name, test := range map[string]struct {
		options        []archenet.Option
		nudge          Gauge
		mispredictions int64
	}{
		"within the default":      {nil, Gauge{Plain: 0.00005}, 0},
		"beyond the default":      {nil, Gauge{Plain: 0.001}, 1},
		"within half a step":      {nil, Gauge{Stepped: 0.04}, 0},
		"beyond half a step":      {nil, Gauge{Stepped: 0.06}, 1},
		"within the tag's":        {nil, Gauge{Loose: 1.9}, 0},
		"beyond the tag's":        {nil, Gauge{Loose: 2.1}, 1},
		"within the option's":     {[]archenet.Option{archenet.Tolerance(1)}, Gauge{0.9, 0.9, 0.9}, 0},
		"beyond the option's":     {[]archenet.Option{archenet.Tolerance(1)}, Gauge{Loose: 1.1}, 1},
		"anything, if it is zero": {[]archenet.Option{archenet.Tolerance(0)}, Gauge{Plain: 1e-9}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			g := runner.NewGame()
			archenet.Reconcile[Gauge](g, test.options...)
			m := runner.Start(t, g, sixTicksAhead, 1)
			c := m.Clients[0]
			archenet.Set(m.World, m.Body(c), Gauge{})
			m.Play(time.Second)
			before := c.Stats()

			archenet.Set(m.World, m.Body(c), test.nudge)
			m.Play(time.Second)

			counts := predictionSince(c, before)
			assert.Equal(t, test.mispredictions, counts.Mispredictions)
			assert.Equal(t, 30-test.mispredictions, counts.Confirmed)
			assert.Equal(t, test.mispredictions == 1, *archenet.Get[Gauge](c.World, m.Copy(c, m.Body(c))) == test.nudge)
		})
	}
}

func TestRelationsAndSlicesAreSentAndRollBack(t *testing.T) {
	type Follows struct{ ecs.Relation }
	type Bag struct {
		Items []int32 `net:"maxlen=4"`
	}
	g := runner.NewGame()
	archenet.Reconcile[Follows](g)
	archenet.Reconcile[Bag](g)
	forEachSimulated(g, func(w *ecs.World, e ecs.Entity, bag *Bag) {
		if archenet.Get[runner.Input](w, e).Jump {
			bag.Items[0]++
		}
	})
	m := runner.Start(t, g, sixTicksAhead, 2)
	c, body := m.Clients[0], m.Body(m.Clients[0])
	first, second := m.World.NewEntity(ecs.ComponentID[archenet.Networked](m.World)), m.Body(m.Clients[1])
	follow := func(w *ecs.World, e, target ecs.Entity) { w.Relations().Set(e, ecs.ComponentID[Follows](w), target) }
	everyoneHas := func(target ecs.Entity, items ...int32) {
		t.Helper()
		m.Play(time.Second)
		for _, c := range m.Clients {
			var want ecs.Entity
			if !target.IsZero() {
				want = m.Copy(c, target)
			}
			// As on the server, arche may keep the handle of a target that is gone.
			got := c.World.Relations().Get(m.Copy(c, body), ecs.ComponentID[Follows](c.World))
			assert.True(t, got == want || want.IsZero() && !c.World.Alive(got), "the target is %v, not %v", got, want)
			assert.Equal(t, items, archenet.Get[Bag](c.World, m.Copy(c, body)).Items)
		}
	}
	archenet.Set(m.World, body, Follows{})
	archenet.Set(m.World, body, Bag{[]int32{1, 2}})
	follow(m.World, body, first)
	everyoneHas(first, 1, 2)
	before := c.Stats()

	follow(m.World, body, second)
	everyoneHas(second, 1, 2)
	archenet.Get[Bag](m.World, body).Items[1] = 9
	everyoneHas(second, 1, 9)
	assert.EqualValues(t, 2, predictionSince(c, before).Mispredictions)

	follow(c.World, m.Copy(c, body), m.Copy(c, first))
	everyoneHas(second, 1, 9)
	archenet.Get[Bag](c.World, m.Copy(c, body)).Items[1] = 5
	everyoneHas(second, 1, 9)
	assert.EqualValues(t, 4, predictionSince(c, before).Mispredictions)

	// An edit in place must not reach back into the history, or be made twice by a resimulation.
	c.SetInput(runner.Input{Jump: true})
	shoveRunner(m, c)
	everyoneHas(second, 2, 9)
	assert.EqualValues(t, 5, predictionSince(c, before).Mispredictions)

	follow(m.World, body, first)
	everyoneHas(first, 2, 9)
	m.World.RemoveEntity(first)
	everyoneHas(ecs.Entity{}, 2, 9)
}
